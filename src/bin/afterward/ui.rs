//! `ui`: the dashboard on loopback, behind a token that lasts as long as the process.

use std::net::Ipv4Addr;

use afterward::{dashboard::Dashboard, http::Access};
use clap::Args;
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    database::Database,
    failure::{Failure, Outcome},
    output::{self, Output},
};

#[derive(Args)]
pub struct Ui {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, short, default_value_t = 0)]
    port: u16,
    /// Refuse every change
    #[arg(long)]
    read_only: bool,
}

impl Ui {
    pub async fn run(self, database: &Database, out: Output) -> Outcome {
        let (queue, token) = (database.connect().await?, new_token()?);
        let dashboard = Dashboard::new(&queue, Access::token(&token)?);
        let dashboard = if self.read_only { dashboard.read_only() } else { dashboard };

        let failure = |error| Failure::Failed(format!("cannot serve port {}: {error}", self.port));
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await.map_err(failure)?;
        let link = format!("http://{}/?token={token}", listener.local_addr().map_err(failure)?);
        if !out.is_json {
            output::note("The dashboard is at this link until you press Ctrl-C:");
        }
        out.either(&json!({ "link": link }), &link)?;
        tokio::select! {
            served = axum::serve(listener, dashboard.router()) => served.map_err(failure),
            Ok(()) = tokio::signal::ctrl_c() => Ok(()),
        }
    }
}

fn new_token() -> Outcome<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Failure::Failed(format!("cannot make a token: {error}")))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
