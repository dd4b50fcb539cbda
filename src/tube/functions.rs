//! Working on the jobs of named functions: find one, then complete, fail or abort it.

use std::time::Duration;

use super::{Backend, Tube, local::Local, selection::checked};
use crate::{
    error::Error,
    job::{FunctionJob, JobId, hand::Verb, names},
};

impl Tube {
    /// Names the functions whose jobs this `Tube` works on, in place of any named before.
    ///
    /// Those are the jobs that were [put with the name](crate::Put::function), and the calls of the
    /// function that no runner has started. To any other `Tube`, a call does not exist.
    ///
    /// # Errors
    /// `InvalidInput` for a bad name. `Config` on beanstalkd, whose jobs have no functions.
    pub fn set_functions(
        &mut self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<(), Error> {
        self.local()?.functions = checked(names, names::check_function)?.into();
        Ok(())
    }

    /// Reserves the best ready job of the [named functions](Self::set_functions), in any tube that
    /// is not paused. It does not wait. Cancel safe.
    ///
    /// # Errors
    /// `Config` if no function is named. `BadJson` if a call's arguments cannot be encoded, in which
    /// case it is buried.
    pub async fn find(&mut self) -> Result<Option<FunctionJob>, Error> {
        self.find_timeout(Duration::ZERO).await
    }

    /// [`find`](Self::find), which waits up to `timeout` for a job. Cancel safe.
    ///
    /// # Errors
    /// As for `find`, and while it waits, as for [`reserve`](Self::reserve).
    pub async fn find_timeout(&mut self, timeout: Duration) -> Result<Option<FunctionJob>, Error> {
        self.local()?.find(timeout).await
    }

    /// Reserves this job of a [named function](Self::set_functions), if it is ready, delayed or
    /// buried. If the future is dropped, the job may be left ready.
    ///
    /// # Errors
    /// As for [`find`](Self::find).
    pub async fn lookup(&mut self, id: JobId) -> Result<Option<FunctionJob>, Error> {
        self.local()?.lookup(id).await
    }

    /// Finishes a reserved job. Unlike [`delete`](Self::delete), it is refused once the time to run
    /// has passed. A call's tickets get `null` for its result, which suits `()` and `Option`.
    ///
    /// # Errors
    /// `NotFound` unless this `Tube` has it reserved.
    pub async fn complete(&mut self, id: JobId) -> Result<(), Error> {
        self.apply(id, Verb::Complete).await
    }

    /// Gives a reserved job back, to be retried after `delay` with the same priority.
    ///
    /// # Errors
    /// `NotFound` unless this `Tube` has it reserved.
    pub async fn fail(&mut self, id: JobId, delay: Duration) -> Result<(), Error> {
        self.apply(id, Verb::Release { priority: None, delay }).await
    }

    /// Gives a reserved job up for good.
    ///
    /// # Errors
    /// `NotFound` unless this `Tube` has it reserved.
    pub async fn abort(&mut self, id: JobId) -> Result<(), Error> {
        self.apply(id, Verb::Abort).await
    }

    fn local(&mut self) -> Result<&mut Local, Error> {
        match &mut self.backend {
            Backend::Local(local) => Ok(local),
            #[cfg(feature = "beanstalkd")]
            Backend::Beanstalkd(_) => Err(super::beanstalkd::no_functions()),
        }
    }
}
