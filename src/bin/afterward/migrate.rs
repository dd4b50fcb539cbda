//! `migrate`: the one command that creates a file or tables.

use afterward::Dialect;
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::{
    database::Database,
    failure::{Failure, Outcome},
    output::{self, Output},
};

#[derive(Args)]
pub struct Migrate {
    /// Print the SQL, and connect to nothing. Without a value it is for the URL's database
    #[arg(long, value_name = "DATABASE", ignore_case = true)]
    print: Option<Option<Product>>,
}

/// Named like the schemes of their URLs.
#[derive(Clone, Copy, ValueEnum)]
enum Product {
    Sqlite,
    #[value(alias = "postgresql")]
    Postgres,
    #[value(alias = "mariadb")]
    Mysql,
}

impl Migrate {
    pub async fn run(self, database: &Database, out: Output) -> Outcome {
        let Some(product) = self.print else {
            database.builder().connect(database.url()?).await?;
            return out.either(&json!({ "up_to_date": true }), "The tables are up to date");
        };
        let of_url = || Product::from_str(database.url().ok()?.split_once(':')?.0, true).ok();
        let dialect = match product.or_else(of_url) {
            Some(Product::Sqlite) => Dialect::Sqlite,
            Some(Product::Postgres) => Dialect::Postgres,
            Some(Product::Mysql) => Dialect::MySql,
            None => {
                return Err(Failure::usage(
                    "say which database: --print sqlite, postgres or mysql, or its --url",
                ));
            }
        };
        let sql = database.builder().schema_sql(dialect)?;
        if out.is_json { output::json(&json!({ "sql": sql })) } else { output::verbatim(sql) }
    }
}
