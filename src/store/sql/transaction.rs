//! Writes inside the application's own transaction. Nothing here is retried, since a conflict has
//! already undone the application's part.

use super::{NewJob, Session, Sql, driver::explain, sending::Manner, talk::Talk};
use crate::{
    error::{Error, ErrorKind},
    job::{JobId, Lease},
};

impl Sql {
    pub async fn store_in(
        &self,
        session: &mut dyn Session,
        jobs: &[NewJob],
    ) -> Result<Vec<(JobId, bool)>, Error> {
        let (database, mut talk) = (&self.database, self.talk_in(session)?);
        let insert = async {
            if let Some(skip) = database.skip_ids() {
                talk.run(&skip).await?;
            }
            let announces = self.calls.notices.is_time();
            database.insert_keyed(&mut talk, &Vec::from_iter(jobs), announces, true).await
        };
        let placed = insert.await.map_err(|error| explain(database.dialect, error))?;
        // The commit is likely to come soon, and the worker looks often after news.
        self.worker.tell_news();
        Ok(placed
            .into_iter()
            .map(|(serial, has_joined)| (database.id_of(serial), has_joined))
            .collect())
    }

    pub async fn finish_in(
        &self,
        session: &mut dyn Session,
        lease: Lease,
        function: &str,
        result: &str,
    ) -> Result<(), Error> {
        self.database.check_bytes("result", function, result.len())?;
        let (database, keyed) = (&self.database, self.worker.with_keys([lease].into_iter()));
        let script = database.after_attempts(&keyed, database.finish(&[(lease, result)]));
        let finished = self.talk_in(session)?.run(&script).await;
        if finished.map_err(|error| explain(database.dialect, error))?.changed() > 0 {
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

    fn talk_in<'t>(&self, session: &'t mut dyn Session) -> Result<Talk<'t, 't>, Error> {
        let (ours, theirs) = (self.database.dialect, session.dialect());
        let message = if ours != theirs {
            format!("the queue is kept in {ours}, and the transaction is on {theirs}")
        } else if !session.has_transaction() {
            "the connection is in no transaction; `begin` one, or use `call`".to_owned()
        } else {
            // The application's connection may pass through a pooler, even if ours do not.
            let prepares = ours != super::Dialect::Postgres;
            return Ok(Talk::new(session, Manner::on_direct(prepares)));
        };
        Err(Error::new(ErrorKind::Config, message))
    }
}
