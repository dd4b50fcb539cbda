//! What both stores' trackers take and give.

use crate::{
    context::JobContext,
    error::Error,
    job::{JobId, JobResult, JobState, Owner},
    registry::{Outcome, Output, Receipt},
};

/// A function, a tube and a state.
pub(crate) type Group = (String, String, JobState);

/// A job, and who asks for it.
#[derive(Clone)]
pub(crate) struct Target {
    pub id: JobId,
    /// The job is found only if it has this owner.
    pub owner: Option<Owner>,
    /// A change is allowed only while this attempt has the job.
    pub attempt: Option<JobContext>,
}

/// A finished job's result.
pub(crate) enum Kept {
    Encoded(JobResult),
    /// Encoding a function's value runs users' code, so it is left until the lock is released.
    Value(Receipt),
}

impl Kept {
    pub async fn read(self) -> Result<Option<JobResult>, Error> {
        let receipt = match self {
            Self::Encoded(result) => return Ok(Some(result)),
            Self::Value(receipt) => receipt,
        };
        let json = match receipt.outcome().await {
            Outcome::Finished(Output::Value(value)) => receipt.spec().encode_result(value)?,
            Outcome::Finished(Output::Json(json)) => json.clone(),
            _ => return Ok(None),
        };
        Ok(Some(JobResult::of_call(json)))
    }
}
