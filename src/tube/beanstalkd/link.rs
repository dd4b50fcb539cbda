//! Gives each command a connection that is ready for it, and makes a new one when it must.

use std::time::Duration;

use futures::FutureExt;
use tokio_util::task::AbortOnDropHandle;

use super::{
    address::Address,
    command::Command,
    connection::{Connection, Owed, out_of_turn},
    dock::Dock,
    fault::Fault,
    greeting::{self, Session},
    reply::Reply,
    stats::Server,
};
use crate::{
    error::{Error, ErrorKind},
    job::JobId,
    tube::selection::Selection,
};

/// The longest that a reserve waits on the server, which can be told nothing meanwhile.
pub(super) const SLICE: Duration = Duration::from_secs(1);

const NO_REDIAL: &str = "a `Tube` that was made from a stream cannot reconnect, so make another";

pub(super) struct Link {
    /// `None` for a stream that was handed over.
    pub address: Option<Address>,
    /// As of the latest connection.
    pub server: Server,
    dock: Dock,
    /// A task, so that commands that are dropped sooner than it can finish still get somewhere.
    dialing: Option<AbortOnDropHandle<Result<Box<Session>, Error>>>,
}

impl Link {
    pub fn new(address: Option<Address>, session: Box<Session>) -> Self {
        let mut link =
            Self { address, server: session.server, dock: Dock::default(), dialing: None };
        link.dock.put(session);
        link
    }

    /// The connection, with no reply owed.
    pub async fn line(&mut self, selection: &Selection) -> Result<Line<'_>, Error> {
        let mut line = self.line_as_left(selection).await?;
        line.clear(selection).await?;
        Ok(line)
    }

    pub async fn line_as_left(&mut self, selection: &Selection) -> Result<Line<'_>, Error> {
        let (session, fault) = match self.dock.take() {
            Some(docked) => docked,
            None => (self.dial(selection).await?, None),
        };
        let mut line = Line { link: self, session: Some(session) };
        match fault {
            Some(fault) => Err(line.lose(fault)),
            None => Ok(line),
        }
    }

    async fn dial(&mut self, selection: &Selection) -> Result<Box<Session>, Error> {
        let Some(address) = &self.address else {
            let message = format!("the connection to beanstalkd was lost earlier; {NO_REDIAL}");
            return Err(Error::new(ErrorKind::ConnectionLost, message));
        };
        // A failure that nobody waited for is old news.
        let earlier = self.dialing.take_if(|dialing| dialing.is_finished());
        let session = if let Some(Ok(Ok(session))) = earlier.and_then(FutureExt::now_or_never) {
            session
        } else {
            let spawn = || tokio::spawn(greeting::dial(address.clone(), selection.clone()));
            let dialed = self.dialing.get_or_insert_with(|| AbortOnDropHandle::new(spawn())).await;
            self.dialing = None;
            dialed.map_err(|cause| {
                let message = format!("connecting to beanstalkd at {address} was cut short");
                Error::new(ErrorKind::Unavailable, message).caused_by(cause)
            })??
        };
        self.server = session.server;
        Ok(session)
    }
}

/// The connection, on loan to one command. Dropping this docks it, unless it is broken.
pub(super) struct Line<'a> {
    link: &'a mut Link,
    session: Option<Box<Session>>,
}

impl Line<'_> {
    pub fn connection(&mut self) -> &mut Connection {
        &mut self.session.as_mut().expect("it is taken only on drop").connection
    }

    pub fn server(&self) -> Server {
        self.link.server
    }

    pub fn id(&self, number: u64) -> JobId {
        JobId { origin: self.link.server.origin, serial: number }
    }

    /// The server's number for this job, unless it is some other server's or store's.
    pub fn number(&self, id: JobId) -> Option<u64> {
        id.serial_in(self.link.server.origin)
    }

    /// Whether a new connection would be as good as this one.
    pub fn is_replaceable(&mut self) -> bool {
        self.link.address.is_some() && !self.connection().may_hold_jobs()
    }

    /// If a reserve was dropped lately and is unanswered, gives whether it is one that waits. After
    /// a slice it does not count: its wait is over, and a job in its reply may have lapsed.
    pub fn abandoned_reserve(&mut self) -> Option<bool> {
        let &Owed::Reserve { waits } = self.connection().owed().front()? else { return None };
        (self.link.dock.abandoned_at?.elapsed() < SLICE).then_some(waits)
    }

    /// Sees to whatever dropped commands have left.
    pub async fn clear(&mut self, selection: &Selection) -> Result<(), Error> {
        if self.abandoned_reserve() == Some(true) && self.is_replaceable() {
            // Boxed, so that every command does not carry this future's size.
            Box::pin(self.replace(selection)).await;
        }
        self.link.dialing = None;
        self.settle().await
    }

    /// Ends a wait in the only way there is. The new connection comes first: the server forgets a
    /// tube, and its pause, when nobody refers to it. If there is none to be had, the old one stays.
    async fn replace(&mut self, selection: &Selection) {
        if let Ok(new) = self.link.dial(selection).await
            && let Some(old) = self.session.replace(new)
        {
            old.connection.wire.hang_up(SLICE).await;
        }
    }

    pub async fn settle(&mut self) -> Result<(), Error> {
        self.connection().settle().await.map_err(|fault| self.lose(fault))
    }

    pub async fn ask(&mut self, command: Command<'_>) -> Result<Reply, Error> {
        self.connection().send(command);
        self.reply().await
    }

    /// The next reply, with a refusal as an error.
    pub async fn reply(&mut self) -> Result<Reply, Error> {
        match self.connection().reply().await {
            Ok(Reply::Refused(refusal)) => Err(refusal.error()),
            Ok(reply) => Ok(reply),
            Err(fault) => Err(self.lose(fault)),
        }
    }

    pub fn unexpected(&mut self, reply: &Reply) -> Error {
        self.lose(out_of_turn(reply))
    }

    /// Gives the connection up.
    pub fn lose(&mut self, fault: Fault) -> Error {
        let connection = self.connection();
        let error = connection.broken_by(fault).into_loss(connection.has_lost_a_put());
        let can_redial = self.link.address.is_some();
        error.followed_by(if can_redial { "the next command reconnects" } else { NO_REDIAL })
    }
}

impl Drop for Line<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.session.take().filter(|it| !it.connection.is_broken()) {
            self.link.dock.put(session);
        }
    }
}
