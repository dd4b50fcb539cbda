//! A transaction whose statements depend on the answers to earlier ones.

use std::marker::PhantomData;

use super::{
    Dialect,
    driver::{Answer, Row, Session, Trouble},
    script::{Script, Statement},
    sending::{Manner, perform},
};

/// The session of an open transaction. `'env` is that of what the work in it borrows.
pub(super) struct Talk<'t, 'env: 't> {
    session: &'t mut dyn Session,
    manner: Manner,
    env: PhantomData<&'env ()>,
}

/// What begins and ends a transaction.
pub(super) struct Frame {
    pub begin: Statement<'static>,
    pub commit: Statement<'static>,
    rollback: Statement<'static>,
}

impl Frame {
    pub fn plain(dialect: Dialect) -> Self {
        Self::of([dialect.begin(), dialect.end("COMMIT"), dialect.end("ROLLBACK")])
    }

    pub fn brief(dialect: Dialect) -> Self {
        Self::of([
            dialect.begin_briefly(),
            dialect.end_briefly("COMMIT"),
            dialect.end_briefly("ROLLBACK"),
        ])
    }

    fn of(texts: [String; 3]) -> Self {
        let [begin, commit, rollback] =
            texts.map(|text| Statement { is_silent: true, ..Statement::plain(text) });
        Self { begin, commit, rollback }
    }

    pub async fn undo_if_failed<T>(
        &self,
        session: &mut dyn Session,
        outcome: sqlx::Result<T>,
    ) -> sqlx::Result<T> {
        let dialect = session.dialect();
        if outcome.as_ref().is_err_and(|error| Trouble::of(dialect, error) != Trouble::Connection) {
            // This fails if the error has already ended the transaction.
            let _ = session.run(&self.rollback).await;
        }
        outcome
    }
}

impl<'t> Talk<'t, '_> {
    pub fn new(session: &'t mut dyn Session, manner: Manner) -> Self {
        Self { session, manner, env: PhantomData }
    }

    pub async fn run(&mut self, script: &Script<'_>) -> sqlx::Result<Answer> {
        perform(self.session, script, self.manner, None).await
    }

    pub async fn read<T>(
        &mut self,
        script: &Script<'_>,
        read: impl Fn(&dyn Row) -> sqlx::Result<T>,
    ) -> sqlx::Result<Vec<T>> {
        self.run(script).await?.rows.iter().map(|row| read(&**row)).collect()
    }
}
