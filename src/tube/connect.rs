//! Making a [`Tube`] on beanstalkd, and what only such a `Tube` needs.

#[cfg(feature = "beanstalkd")]
use tokio::io::{AsyncRead, AsyncWrite};

#[cfg(feature = "beanstalkd")]
use super::{Backend, beanstalkd::Client};
use super::{Tube, on_backend};
use crate::{error::Error, job::JobId};

impl Tube {
    /// Opens a connection of its own to the beanstalkd at `beanstalk://host:port`. The port defaults
    /// to 11300, and an IPv6 address goes in brackets. It needs the `beanstalkd` feature.
    ///
    /// If the connection breaks, or the server is silent for 30 seconds, a command fails with
    /// `ConnectionLost` and the reservations are gone. The next command reconnects, with the same
    /// used and watched tubes.
    ///
    /// Nothing can interrupt beanstalkd while it waits for a job. So after a dropped reserve, a
    /// command other than a reserve moves to a new connection; or, if that would end a reservation,
    /// waits for up to a second.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), afterward::Error> {
    /// let mut tube = afterward::Tube::connect("beanstalk://127.0.0.1:11300").await?;
    /// tube.put(afterward::Put::new("hello")).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// `Config` for a bad URL, or without the feature. `Unavailable` if the server cannot be reached
    /// within 10 seconds. `Protocol` if what answers is not beanstalkd.
    #[cfg_attr(docsrs, doc(cfg(feature = "beanstalkd")))]
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, Error> {
        #[cfg(feature = "beanstalkd")]
        return Ok(Self { backend: Backend::Beanstalkd(Client::connect(url.as_ref()).await?) });
        #[cfg(not(feature = "beanstalkd"))]
        {
            _ = url;
            let message = "`Tube::connect` needs afterward's `beanstalkd` feature, which is off; turn \
                           it on with `cargo add afterward --features beanstalkd`";
            Err(Error::new(crate::ErrorKind::Config, message))
        }
    }

    /// Takes over an open stream to beanstalkd, such as a Unix socket, on which no reply is
    /// outstanding. The tubes that it uses and watches stay as they are, and so do its reservations.
    ///
    /// It works as after [`connect`](Self::connect), but cannot reconnect: once the stream is lost,
    /// every command fails with `ConnectionLost`.
    ///
    /// # Errors
    /// `Unavailable` if the stream fails, or there is no answer within 10 seconds. `Protocol` if what
    /// answers is not beanstalkd.
    #[cfg(feature = "beanstalkd")]
    pub async fn from_stream(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
    ) -> Result<Self, Error> {
        Ok(Self { backend: Backend::Beanstalkd(Client::take_over(stream).await?) })
    }

    /// The id of the job that has this [number](JobId::number) here, such as one that another client
    /// of the same beanstalkd has put. It does not check that there is such a job, and goes by the
    /// server that this `Tube` last reached.
    pub fn job_id(&self, number: u64) -> JobId {
        JobId { origin: on_backend!(&self.backend, |backend| backend.origin()), serial: number }
    }
}

/// What a failed put carries.
pub(super) struct Stored(pub Vec<Option<JobId>>);

impl Error {
    /// After a [`Tube::put_many`] that beanstalkd took only part of: for each job in order, its id if
    /// it was stored. If the connection was lost, some of the others may have been stored as well.
    ///
    /// It also gives the id of a single put that the server buried for want of memory. It is empty
    /// for any other error, and when nothing was sent.
    pub fn stored(&self) -> &[Option<JobId>] {
        self.carried().map_or(&[], |Stored(ids)| ids)
    }
}
