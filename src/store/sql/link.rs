//! Runs scripts on one connection at a time, and replaces the connection when it is lost.
//!
//! 1. A script is tried again only after a conflict, when it is known to have done nothing.
//! 2. A connection whose script was cut short is closed, never used again.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use tokio::{
    sync::{Mutex, MutexGuard},
    time::{Instant, timeout},
};

use super::{
    Dialect,
    dialer::Dialer,
    driver::{Answer, Lent, Session, Trouble, explain},
    patience::{BRIEF_PATIENCE, Conflicts, PATIENCE, within},
    script::{Script, Statement},
    sending::{Manner, perform},
    talk::{Frame, Talk},
};
use crate::{
    error::{Error, ErrorKind},
    store::memory::Closed,
};

/// A connection that has been idle for longer is tested before it is trusted with a write.
const TRUSTED_IDLE: Duration = Duration::from_millis(500);
const PING_LIMIT: Duration = Duration::from_secs(2);

/// For how long a transaction puts up with others that are in its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Waits {
    Patiently,
    Briefly,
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

    /// Gives the connection back unless `outcome` shows that it is lost.
    fn conclude<T>(self, dialect: Dialect, outcome: sqlx::Result<T>) -> Result<T, Error> {
        let trouble = outcome.as_ref().err().map(|error| Trouble::of(dialect, error));
        if trouble != Some(Trouble::Connection) {
            self.give_back();
        }
        outcome.map_err(|error| explain(dialect, error))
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
        self.run_for(PATIENCE, script).await.map_err(gave_up)
    }

    /// Does `work` in one transaction.
    pub async fn transact<'env, T: Send>(
        &self,
        waits: Waits,
        work: impl for<'t> Fn(Talk<'t, 'env>) -> BoxFuture<'t, sqlx::Result<T>> + Sync,
    ) -> Result<T, Error> {
        let (dialect, work) = (self.dialer.source.dialect(), &work);
        let (patience, frame) = match waits {
            Waits::Patiently => (PATIENCE, Frame::plain(dialect)),
            Waits::Briefly => (BRIEF_PATIENCE, Frame::brief(dialect)),
        };
        let mut loan = self.lend().await?;
        let mut conflicts = Conflicts::new(patience);
        let outcome = loop {
            let session = loan.session();
            let attempt = async {
                let outcome = async {
                    session.run(&frame.begin).await?;
                    let value = work(Talk::new(session, self.manner())).await?;
                    session.run(&frame.commit).await.map(|_| value)
                };
                let outcome = outcome.await;
                frame.undo_if_failed(session, outcome).await
            };
            match within(attempt).await {
                Err(error) if conflicts.wait_after(dialect, &error).await => {}
                outcome => break outcome,
            }
        };
        let outcome = loan.conclude(dialect, outcome);
        if waits == Waits::Patiently { outcome.map_err(gave_up) } else { outcome }
    }

    /// For work that will come round again, and that a drain must not have to wait for. Gives
    /// `None` if other transactions are in the way.
    pub async fn run_if_free(&self, script: &Script<'_>) -> Result<Option<Answer>, Error> {
        match self.run_for(BRIEF_PATIENCE, script).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn run_for(&self, patience: Duration, script: &Script<'_>) -> Result<Answer, Error> {
        let dialect = script.dialect;
        let mut loan = self.lend().await?;
        let mut conflicts = Conflicts::new(patience);
        let outcome = loop {
            match within(self.attempt(loan.session(), script)).await {
                Err(error) if conflicts.wait_after(dialect, &error).await => {}
                outcome => break outcome,
            }
        };
        loan.conclude(dialect, outcome)
    }

    pub fn manner(&self) -> Manner {
        let Dialer { source, is_direct, .. } = &*self.dialer;
        let may_spell = source.dialect() == Dialect::MySql && !source.lends();
        if may_spell { Manner::Spelled } else { Manner::on_direct(*is_direct) }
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
    ) -> sqlx::Result<Answer> {
        let (dialect, is_direct) = (script.dialect, self.dialer.is_direct);
        let needs_transaction = script.statements.len() > 1
            || match dialect {
                Dialect::Sqlite => false,
                // It pins a pooler's connection, and holds our settings.
                Dialect::Postgres => !is_direct || (self.borrows && script.searches),
                // The application may have turned autocommit off.
                Dialect::MySql => self.borrows,
            };
        if !needs_transaction {
            return perform(session, script, self.manner(), None).await;
        }
        let frame = Frame::plain(dialect);
        let outcome = match in_one_text(script) {
            Some(whole) => session.execute(&whole, true).await.map(|mut answer| {
                answer.effects.pop();
                answer.effects.drain(..answer.effects.len().min(1));
                answer
            }),
            None => perform(session, script, self.manner(), Some(&frame)).await,
        };
        frame.undo_if_failed(session, outcome).await
    }
}

/// Runs the database work of a stream or a long wait in a task. Those may be kept but not polled, as
/// when another branch of a `select!` wins, and would then keep a link from everybody else.
pub(crate) async fn apart<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    tokio::spawn(work).await.map_err(|_| Closed::RuntimeGone.error())?
}

pub(super) fn gave_up(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Conflict => error.followed_by(format_args!(
            "gave up after {PATIENCE:?}. If that transaction is the caller's, use `call_in`"
        )),
        _ => error,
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

async fn still_open(kept: Option<(Box<dyn Lent>, Instant)>) -> Option<Box<dyn Lent>> {
    let (mut connection, used) = kept?;
    if used.elapsed() > TRUSTED_IDLE && connection.session().dialect() != Dialect::Sqlite {
        let ping = Statement::plain("SELECT 1");
        timeout(PING_LIMIT, connection.session().run(&ping)).await.ok()?.ok()?;
    }
    Some(connection)
}
