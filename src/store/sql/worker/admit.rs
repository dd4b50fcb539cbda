//! Turns leased rows into jobs for the runners, and deals with those that cannot run.

use std::time::Duration;

use super::{Worker, reporter::Fate};
use crate::{
    error::{Error, ErrorKind},
    job::{
        Chosen, Lease, Metadata, Options,
        life::{self, History, Risk},
    },
    json::UnknownField,
    registry::{Job, Spec},
    store::{
        memory::Memory,
        sql::verbs::{claim::Claimed, settle::Return},
    },
};

impl Worker {
    pub(super) fn admit(&self, memory: &Memory, rows: Vec<Claimed>) {
        let mut jobs = Vec::with_capacity(rows.len());
        for row in rows {
            if row.is_doomed {
                self.report(row.lease, Fate::Returned(Return::AS_IT_WAS));
                continue;
            }
            if row.lacks_pass {
                // When it comes due, it is sent for one.
                let (wait, was_declined) = (Duration::from_micros(1), !row.declined_for.is_zero());
                let returned =
                    if was_declined { Return::declined(wait) } else { Return::postponed(wait) };
                self.report(row.lease, Fate::Returned(returned));
                continue;
            }
            let spec = self.functions[row.line.function.as_str()];
            match decode(&row, spec) {
                Ok(job) if row.lost_leases > 0 && row.history.is_once(&job.options().metadata) => {
                    let mut history = row.history;
                    history.record_failure("its worker lost the lease".to_owned());
                    self.report(row.lease, Fate::Returned(Return::aborted(&history)));
                }
                Ok(job) => jobs.push((row.lease, job.with_history(row.history), row.waited)),
                Err(error) => {
                    let fate = self.refusal(row.lease, spec, row.history, row.declined_for, &error);
                    self.report(row.lease, fate);
                }
            }
        }
        memory.admit(jobs);
    }

    /// The row keeps its arguments, for a newer worker or a person to look at.
    pub(super) fn refusal(
        &self,
        lease: Lease,
        spec: &Spec,
        mut history: History,
        declined_for: Duration,
        cause: &Error,
    ) -> Fate {
        let (function, id) = (spec.name, self.database.id_of(lease.job));
        let mut error = cause.to_string();
        if cause.carried::<UnknownField>().is_some() {
            if let Some(delay) = life::wait_for_newer_worker(declined_for) {
                if declined_for.is_zero() {
                    tracing::warn!(function, %id, error, "a call is left for a newer worker");
                }
                return Fate::Returned(Return::declined(delay));
            }
            error += "; no worker that knows it has taken the call in a day";
        }
        tracing::error!(function, %id, error, "call is buried");
        history.record_error(error.clone());
        Fate::Returned(Return::buried(error, &history))
    }
}

fn decode(row: &Claimed, spec: &'static Spec) -> Result<Job, Error> {
    if life::risk(row.lost_leases) == Risk::Bury {
        let message = format!(
            "its lease ran out {} times, so it may be what kills or freezes its worker",
            row.lost_leases,
        );
        return Err(Error::new(ErrorKind::LeaseLost, message));
    }
    let damaged = |what| Error::new(ErrorKind::BadJson, format!("the stored {what} are damaged"));
    let metadata = match &row.metadata[..] {
        [] => Metadata::new(),
        json => serde_json::from_slice(json).map_err(|_| damaged("metadata"))?,
    };
    let options = Options::from(Chosen {
        priority: u32::try_from(row.priority).ok().filter(|&own| own != spec.priority),
        tube: (row.line.tube != spec.tube).then(|| row.line.tube.as_str().into()),
        metadata,
        ..Chosen::default()
    });
    let arguments = str::from_utf8(&row.arguments).map_err(|_| damaged("arguments"))?;
    Ok(spec.decode_arguments(arguments)?.with_options(options))
}
