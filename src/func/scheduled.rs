//! Calls that a schedule makes.

use std::sync::Arc;

use super::{Func, Linked, Signature};
use crate::{
    queue::{Builder, Planned},
    schedule::Schedule,
};

impl Builder {
    /// Calls `function` at each tick of `schedule`, with its options and these `arguments`: `()`,
    /// its only parameter, or a tuple of its parameters.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use afterward::{Queue, Schedule};
    ///
    /// #[afterward::func]
    /// async fn refresh(feed: String) {}
    ///
    /// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
    /// let often = Schedule::every(Duration::from_secs(300));
    /// let queue = Queue::builder().schedule(often, &REFRESH, "news".to_owned()).build()?;
    /// # Ok(()) }
    /// ```
    pub fn schedule<A, S>(mut self, schedule: Schedule, function: &Func<S>, arguments: A) -> Self
    where
        S: Signature<Arguments = A, Target = Linked<A>>,
        A: Clone + Send + Sync + 'static,
    {
        let (spec, request, job_of) = function.parts();
        let make = Arc::new(move || Ok(job_of(arguments.clone())));
        self.schedules.push(Planned { schedule, spec, request, make });
        self
    }
}
