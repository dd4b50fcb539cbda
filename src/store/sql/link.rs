//! Runs scripts on one connection at a time, and replaces the connection when it is lost.
//!
//! 1. A script is tried again only after a conflict, when it is known to have done nothing.
//! 2. A connection whose script was cut short is closed, never used again.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, MutexGuard},
    time::{Instant, timeout},
};

use super::{
    Dialect,
    dialer::Dialer,
    driver::{Answer, Lent, Session, Trouble, explain},
    patience::{BRIEF_PATIENCE, Conflicts, PATIENCE, within},
    script::{PICKED, Script, Statement},
};
use crate::error::{Error, ErrorKind};

/// A connection that has been idle for longer is tested before it is trusted with a write.
const TRUSTED_IDLE: Duration = Duration::from_millis(500);
const PING_LIMIT: Duration = Duration::from_secs(2);

/// The second half of a transaction, which depends on what the first has read. After a conflict it
/// is asked again.
pub(super) trait Decision: Send {
    fn decide(&mut self, answer: &Answer) -> sqlx::Result<Script<'_>>;
}

pub(super) struct Link {
    dialer: Arc<Dialer>,
    borrows: bool,
    /// With the time of its last use.
    kept: Mutex<Option<(Box<dyn Lent>, Instant)>>,
}

/// The sole use of a link's connection, which is closed unless it is given back.
pub(super) struct Loan<'a> {
    connection: Box<dyn Lent>,
    kept: MutexGuard<'a, Option<(Box<dyn Lent>, Instant)>>,
}

impl Loan<'_> {
    pub fn session(&mut self) -> &mut dyn Session {
        self.connection.session()
    }

    pub fn give_back(mut self) {
        *self.kept = self.connection.release().map(|connection| (connection, Instant::now()));
    }
}

impl Link {
    /// With `may_borrow`, it takes a connection from the application's pool for each script.
    pub fn new(dialer: &Arc<Dialer>, may_borrow: bool) -> Arc<Self> {
        let borrows = may_borrow && dialer.source.lends();
        Arc::new(Self { dialer: dialer.clone(), borrows, kept: Mutex::default() })
    }

    pub async fn run(&self, script: &Script<'_>) -> Result<Answer, Error> {
        self.run_patiently(script, None).await
    }

    /// Runs `read`, and in the same transaction the script that `decision` makes of its answer.
    pub async fn run_deciding(
        &self,
        read: &Script<'_>,
        decision: &mut dyn Decision,
    ) -> Result<(), Error> {
        self.run_patiently(read, Some(decision)).await.map(drop)
    }

    async fn run_patiently(
        &self,
        script: &Script<'_>,
        then: Option<&mut dyn Decision>,
    ) -> Result<Answer, Error> {
        self.run_for(PATIENCE, script, then).await.map_err(|error| match error.kind() {
            ErrorKind::Conflict => error.followed_by(format_args!(
                "gave up after {PATIENCE:?}. If that transaction is the caller's, use `call_in`"
            )),
            _ => error,
        })
    }

    /// For work that will come round again, and that a drain must not have to wait for. Gives
    /// `None` if other transactions are in the way.
    pub async fn run_if_free(&self, script: &Script<'_>) -> Result<Option<Answer>, Error> {
        match self.run_for(BRIEF_PATIENCE, script, None).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn run_for(
        &self,
        patience: Duration,
        script: &Script<'_>,
        mut then: Option<&mut dyn Decision>,
    ) -> Result<Answer, Error> {
        let dialect = script.dialect;
        let mut loan = self.lend().await?;
        let mut conflicts = Conflicts::new(patience);
        let outcome = loop {
            match within(self.attempt(loan.session(), script, &mut then)).await {
                Err(error) if conflicts.wait_after(dialect, &error).await => {}
                outcome => break outcome,
            }
        };
        let trouble = outcome.as_ref().err().map(|error| Trouble::of(dialect, error));
        if trouble != Some(Trouble::Connection) {
            loan.give_back();
        }
        outcome.map_err(|error| explain(dialect, error))
    }

    pub fn is_direct(&self) -> bool {
        self.dialer.is_direct
    }

    pub async fn lend(&self) -> Result<Loan<'_>, Error> {
        if self.dialer.source.is_closed() {
            return Err(explain(self.dialer.source.dialect(), sqlx::Error::PoolClosed));
        }
        let mut kept = self.kept.lock().await;
        let connection = match still_open(kept.take()).await {
            Some(connection) => connection,
            None => self.dialer.open(self.borrows).await?,
        };
        Ok(Loan { connection, kept })
    }

    async fn attempt(
        &self,
        session: &mut dyn Session,
        script: &Script<'_>,
        then: &mut Option<&mut dyn Decision>,
    ) -> sqlx::Result<Answer> {
        let (dialect, is_direct) = (script.dialect, self.dialer.is_direct);
        let needs_transaction = script.statements.len() > 1
            || then.is_some()
            || match dialect {
                Dialect::Sqlite => false,
                // It pins a pooler's connection, and holds our settings.
                Dialect::Postgres => !is_direct || (self.borrows && script.searches),
                // The application may have turned autocommit off.
                Dialect::MySql => self.borrows,
            };
        if !needs_transaction {
            return perform(session, script, is_direct).await;
        }
        let outcome = match in_one_text(script).filter(|_| then.is_none()) {
            Some(whole) => session.execute(&whole, true).await.map(|mut answer| {
                answer.effects.pop();
                answer.effects.drain(..answer.effects.len().min(1));
                answer
            }),
            None => {
                let transaction = async {
                    session.run(&Statement::plain(dialect.begin())).await?;
                    let answer = perform(session, script, is_direct).await?;
                    if let Some(decision) = then {
                        perform(session, &decision.decide(&answer)?, is_direct).await?;
                    }
                    session.run(&Statement::plain(dialect.end("COMMIT"))).await?;
                    Ok(answer)
                };
                transaction.await
            }
        };
        if outcome.as_ref().is_err_and(|error| Trouble::of(dialect, error) != Trouble::Connection) {
            // This fails if the error has already ended the transaction.
            let _ = session.run(&Statement::plain(dialect.end("ROLLBACK"))).await;
        }
        outcome
    }
}

/// SQLite's thread then runs the whole transaction, and holds the file's lock without waiting for
/// a task of ours. It copies the rest of the text for each statement, so there must be few.
fn in_one_text<'a>(script: &Script<'a>) -> Option<Statement<'a>> {
    let picks = script.statements.iter().any(|statement| statement.picks);
    if script.dialect != Dialect::Sqlite || script.statements.len() > 4 || picks {
        return None;
    }
    let mut whole =
        Statement { text: script.dialect.begin(), is_reused: true, ..Statement::default() };
    for statement in &script.statements {
        whole.text.extend(["; ", &statement.text]);
        whole.values.extend_from_slice(&statement.values);
        whole.is_reused &= statement.is_reused;
    }
    whole.text += "; COMMIT";
    Some(whole)
}

/// Runs a script's statements in whatever transaction the session is in.
pub(super) async fn perform(
    session: &mut dyn Session,
    script: &Script<'_>,
    prepares: bool,
) -> sqlx::Result<Answer> {
    let mut whole = Answer::default();
    let mut picked = None::<String>;
    for statement in &script.statements {
        let mut answer = match &picked {
            Some(ids) if statement.text.contains(PICKED) => {
                if ids.is_empty() {
                    continue;
                }
                let text = statement.text.replace(PICKED, ids);
                session.run(&Statement { text, ..statement.clone() }).await?
            }
            _ => session.execute(statement, prepares).await?,
        };
        if statement.picks {
            let ids = answer.rows.iter().map(|row| Ok(row.int(0)?.to_string()));
            picked = Some(ids.collect::<sqlx::Result<Vec<_>>>()?.join(","));
        }
        if !statement.is_silent {
            whole.rows.append(&mut answer.rows);
            whole.effects.append(&mut answer.effects);
        }
    }
    Ok(whole)
}

async fn still_open(kept: Option<(Box<dyn Lent>, Instant)>) -> Option<Box<dyn Lent>> {
    let (mut connection, used) = kept?;
    if used.elapsed() > TRUSTED_IDLE && connection.session().dialect() != Dialect::Sqlite {
        let ping = Statement::plain("SELECT 1");
        timeout(PING_LIMIT, connection.session().run(&ping)).await.ok()?.ok()?;
    }
    Some(connection)
}
