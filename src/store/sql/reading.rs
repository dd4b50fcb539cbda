//! Several reads that all see the database as it was at one moment.

use super::{
    Dialect,
    driver::{Answer, explain},
    link::{Link, Loan},
    patience::{Conflicts, PATIENCE, within},
    script::{Script, Statement},
    sending::{Manner, perform},
};
use crate::error::Error;

/// Dropped without [`end`](Self::end), it closes its connection.
pub(super) struct Reading<'a> {
    loan: Loan<'a>,
    dialect: Dialect,
    manner: Manner,
}

impl<'a> Reading<'a> {
    pub async fn begin(link: &'a Link, dialect: Dialect) -> Result<Self, Error> {
        let mut reading = Self { loan: link.lend().await?, dialect, manner: link.manner() };
        reading.say(dialect.begin_reading()).await?;
        Ok(reading)
    }

    async fn say(&mut self, text: String) -> Result<(), Error> {
        let said = within(self.loan.session().run(&Statement::plain(text))).await;
        said.map(drop).map_err(|error| explain(self.dialect, error))
    }

    pub async fn run(&mut self, script: &Script<'_>) -> Result<Answer, Error> {
        let mut conflicts = Conflicts::new(PATIENCE);
        loop {
            match within(perform(self.loan.session(), script, self.manner, None)).await {
                // Elsewhere an error ends the transaction.
                Err(error)
                    if self.dialect == Dialect::Sqlite
                        && conflicts.wait_after(self.dialect, &error).await => {}
                outcome => return outcome.map_err(|error| explain(self.dialect, error)),
            }
        }
    }

    pub async fn end(mut self) -> Result<(), Error> {
        self.say("COMMIT".to_owned()).await?;
        self.loan.give_back();
        Ok(())
    }
}
