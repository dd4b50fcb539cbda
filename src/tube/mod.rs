//! [`Tube`]: putting and taking jobs by hand.
//!
//! A tube checks its input and words its errors here. The rest is its back end's: a [`local`]
//! session on a queue's store, or a connection to beanstalkd. The two have the same methods.

#[cfg(feature = "beanstalkd")]
mod beanstalkd;
mod connect;
mod functions;
mod holds;
mod inspect;
mod local;
mod pause;
mod selection;

use std::{fmt, time::Duration};

use self::{local::Local, selection::Selection};
use crate::{
    error::{Error, ErrorKind},
    job::{JobId, Put, TubeJob, hand::Verb, names},
    queue::Queue,
};

/// One client of a queue's tubes, which answers as a connection to beanstalkd does.
///
/// It puts jobs into the tube that it *uses*, and reserves them from those that it *watches*. Both
/// start as `default`. A reservation belongs to the `Tube` that made it, and ends when the job's
/// time to run passes or the `Tube` is dropped. So make one for each worker.
///
/// ```
/// use afterward::{Put, Queue};
///
/// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
/// let queue = Queue::builder().build()?;
/// let mut tube = queue.tube();
/// tube.put(Put::new("hello")).await?;
///
/// let job = tube.reserve().await?;
/// assert_eq!(job.body, "hello");
/// tube.delete(job.id).await?;
/// # Ok(()) }
/// ```
///
/// Every method may also fail as its database or server does. Dropping any of their futures leaves
/// the `Tube` fit for use. A dropped reserve takes no job; another dropped command may have taken
/// effect.
pub struct Tube {
    backend: Backend,
}

enum Backend {
    Local(Local),
    #[cfg(feature = "beanstalkd")]
    Beanstalkd(beanstalkd::Client),
}

/// Evaluates `$body` with whichever back end `$backend` refers to.
macro_rules! on_backend {
    ($backend:expr, |$name:ident| $body:expr) => {
        match $backend {
            $crate::tube::Backend::Local($name) => $body,
            #[cfg(feature = "beanstalkd")]
            $crate::tube::Backend::Beanstalkd($name) => $body,
        }
    };
}
use on_backend;

/// What a [`Tube`] is connected to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Peer<'a> {
    /// The queue that made it.
    Queue(&'a Queue),
    /// The beanstalkd that was named to [`Tube::connect`].
    Beanstalkd {
        /// Its name or IP address, as in the URL but without brackets.
        host: &'a str,
        /// Its TCP port.
        port: u16,
    },
    /// A beanstalkd at the other end of a stream that was handed over.
    Stream,
}

impl Queue {
    /// A new client for putting and taking this queue's jobs by hand.
    pub fn tube(&self) -> Tube {
        Tube { backend: Backend::Local(Local::new(self.clone())) }
    }
}

impl Tube {
    /// The tube that a new `Tube` uses and watches.
    pub const DEFAULT_NAME: &str = names::DEFAULT_TUBE;
    /// The most bytes in a tube's name.
    pub const MAX_NAME_LEN: usize = names::MAX_NAME_BYTES;

    /// What this is connected to.
    pub fn peer(&self) -> Peer<'_> {
        on_backend!(&self.backend, |backend| backend.peer())
    }

    fn selection(&self) -> &Selection {
        on_backend!(&self.backend, |backend| &backend.selection)
    }

    /// Puts a job into the used tube. On a database it returns once that is committed.
    ///
    /// # Errors
    /// `TooLarge` for a body past 1 MiB, or past beanstalkd's own limit. `InvalidInput` for a bad
    /// function name. In memory, `Full` or `Closed`. On beanstalkd, `Full` or `Draining`, and
    /// `Config` for a job with a function.
    pub async fn put(&mut self, job: Put) -> Result<JobId, Error> {
        on_backend!(&mut self.backend, |backend| backend.put(job).await)
    }

    /// Puts many jobs, and gives their ids in order. A queue takes all of them or none.
    ///
    /// To beanstalkd they are sent without waiting for each answer. It may take only some, and then
    /// [`Error::stored`] tells which.
    ///
    /// # Errors
    /// As for [`put`](Self::put).
    pub async fn put_many(
        &mut self,
        jobs: impl IntoIterator<Item = Put>,
    ) -> Result<Vec<JobId>, Error> {
        let jobs = jobs.into_iter().collect();
        on_backend!(&mut self.backend, |backend| backend.put_many(jobs).await)
    }

    /// Waits for a plain job in a watched tube, and reserves it. The lowest priority goes first,
    /// and then the oldest job. It goes on waiting while a database cannot be reached.
    ///
    /// Cancel safe. Drop the future when it is no longer awaited, since one that is kept and not
    /// polled can be woken for a job in another waiter's place.
    ///
    /// # Errors
    /// `DeadlineSoon` if no job is ready during the last second of one of this `Tube`'s
    /// reservations. `Closed` if none is ready in a queue in memory that was shut down.
    pub async fn reserve(&mut self) -> Result<TubeJob, Error> {
        loop {
            if let Some(job) = self.reserve_timeout(Duration::MAX).await? {
                return Ok(job);
            }
        }
    }

    /// [`reserve`](Self::reserve), which gives `None` after `timeout`. Zero does not wait.
    ///
    /// # Errors
    /// As for `reserve`, and `Unavailable` if the database cannot be reached when the time is up.
    pub async fn reserve_timeout(&mut self, timeout: Duration) -> Result<Option<TubeJob>, Error> {
        on_backend!(&mut self.backend, |backend| backend.reserve(timeout).await)
    }

    /// Reserves this plain job, if it is ready, delayed or buried. If the future is dropped, the
    /// job may be left ready.
    ///
    /// # Errors
    /// Only those of the database or server.
    pub async fn reserve_job(&mut self, id: JobId) -> Result<Option<TubeJob>, Error> {
        on_backend!(&mut self.backend, |backend| backend.reserve_job(id).await)
    }

    /// Removes a job that this `Tube` has reserved, or one that is ready, delayed or buried.
    ///
    /// # Errors
    /// `NotFound` if there is no such job, or somebody else has it reserved.
    pub async fn delete(&mut self, id: JobId) -> Result<(), Error> {
        self.apply(id, Verb::Delete).await
    }

    /// Gives a reserved job back, to be ready after `delay`. Among jobs of its priority it regains
    /// its place.
    ///
    /// # Errors
    /// `NotFound` unless this `Tube` has it reserved.
    pub async fn release(
        &mut self,
        id: JobId,
        priority: u32,
        delay: Duration,
    ) -> Result<(), Error> {
        self.apply(id, Verb::Release { priority: Some(priority), delay }).await
    }

    /// Sets a reserved job aside until it is kicked or deleted.
    ///
    /// # Errors
    /// `NotFound` unless this `Tube` has it reserved.
    pub async fn bury(&mut self, id: JobId, priority: u32) -> Result<(), Error> {
        self.apply(id, Verb::Bury { priority }).await
    }

    /// Starts a reserved job's time to run afresh.
    ///
    /// # Errors
    /// `NotFound` unless this `Tube` has it reserved.
    pub async fn touch(&mut self, id: JobId) -> Result<(), Error> {
        self.apply(id, Verb::Touch).await
    }

    /// Makes ready up to `bound` plain jobs of the used tube, and gives their number. It takes the
    /// buried ones, oldest burial first; only if there are none, the delayed ones, soonest first.
    ///
    /// # Errors
    /// Only those of the database or server.
    pub async fn kick(&mut self, bound: u64) -> Result<u64, Error> {
        on_backend!(&mut self.backend, |backend| backend.kick(bound).await)
    }

    /// Makes this job ready.
    ///
    /// # Errors
    /// `NotFound` unless it is buried or delayed.
    pub async fn kick_job(&mut self, id: JobId) -> Result<(), Error> {
        self.apply(id, Verb::Kick).await
    }

    /// Lets no client reserve from a tube for this long, and no runner start its calls. It replaces
    /// any earlier pause, so zero ends one.
    ///
    /// # Errors
    /// `InvalidInput` for a bad name. `NotFound` if it is not among the [`tubes`](Self::tubes).
    pub async fn pause_tube(&mut self, name: impl AsRef<str>, time: Duration) -> Result<(), Error> {
        let name = name.as_ref();
        names::check_tube(name)?;
        if on_backend!(&mut self.backend, |backend| backend.pause(name, time).await)? {
            return Ok(());
        }
        let message = format!(
            "there is no tube {name:?}: it has no plain jobs, and is not used or watched; to pause it \
             all the same, use it first"
        );
        Err(Error::new(ErrorKind::NotFound, message))
    }

    async fn apply(&mut self, id: JobId, verb: Verb) -> Result<(), Error> {
        if on_backend!(&mut self.backend, |backend| backend.apply(id, verb).await)? {
            return Ok(());
        }
        let message = match verb {
            Verb::Delete => format!("there is no job {id}, or somebody else has it reserved"),
            Verb::Kick => format!("there is no buried or delayed job {id}"),
            _ => format!(
                "this `Tube` has no reservation of job {id}: it made none, or that has ended, as it \
                 does when the time to run passes"
            ),
        };
        Err(Error::new(ErrorKind::NotFound, message))
    }
}

fn deadline_soon() -> Error {
    let message = "a job that this `Tube` has reserved is in the last second of its time to run; \
                   finish, release or touch it before waiting for another";
    Error::new(ErrorKind::DeadlineSoon, message)
}

impl fmt::Debug for Tube {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Selection { used, watched } = self.selection();
        f.debug_struct("Tube")
            .field("peer", &self.peer())
            .field("using", used)
            .field("watching", watched)
            .finish()
    }
}
