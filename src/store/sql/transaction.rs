//! Writes inside the application's own transaction. Nothing here is retried, since a conflict has
//! already undone the application's part.

use super::{
    NewJob, Session, Sql,
    driver::{Answer, explain},
    link::perform,
    script::Script,
};
use crate::{
    error::{Error, ErrorKind},
    job::{JobId, Lease},
};

impl Sql {
    pub async fn store_in(
        &self,
        session: &mut dyn Session,
        jobs: &[NewJob],
    ) -> Result<Vec<JobId>, Error> {
        if let Some(skip) = self.database.skip_ids() {
            self.perform_in(session, &skip).await?;
        }
        let insertions: Vec<_> = jobs.iter().map(|job| (job, None)).collect();
        let script = self.database.insert(&insertions, self.calls.notices.is_time());
        let serials = self.database.inserted_ids(&self.perform_in(session, &script).await?)?;
        // The commit is likely to come soon, and the worker looks often after news.
        self.worker.tell_news();
        Ok(serials.into_iter().map(|serial| self.database.id_of(serial)).collect())
    }

    pub async fn finish_in(
        &self,
        session: &mut dyn Session,
        lease: Lease,
        function: &str,
        result: &str,
    ) -> Result<(), Error> {
        self.database.check_bytes("result", function, result.len())?;
        if self.perform_in(session, &self.database.finish(&[(lease, result)])).await?.changed() > 0
        {
            self.worker.note_may_be_gone(lease);
            return Ok(());
        }
        let message = format!(
            "this attempt no longer holds job {}: its lease was lost, or it is already finished. \
             Roll the transaction back",
            self.database.id_of(lease.job),
        );
        Err(Error::new(ErrorKind::LeaseLost, message))
    }

    async fn perform_in(
        &self,
        session: &mut dyn Session,
        script: &Script<'_>,
    ) -> Result<Answer, Error> {
        let (ours, theirs) = (self.database.dialect, session.dialect());
        let message = if ours != theirs {
            format!("the queue is kept in {ours}, and the transaction is on {theirs}")
        } else if !session.has_transaction() {
            "the connection is in no transaction; `begin` one, or use `call`".to_owned()
        } else {
            // The application's connection may pass through a pooler, even if ours do not.
            let prepares = ours != super::Dialect::Postgres;
            return perform(session, script, prepares).await.map_err(|error| explain(ours, error));
        };
        Err(Error::new(ErrorKind::Config, message))
    }
}
