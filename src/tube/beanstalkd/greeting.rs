//! The first words on a connection: which server this is, and which tubes to work on.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::{net::TcpStream, runtime::Handle, time::timeout};

use super::{
    address::Address,
    command::Command,
    connection::{Connection, out_of_turn},
    fault::Fault,
    reply::Reply,
    stats::{self, Server},
    wire::{Stream, Wire},
};
use crate::{
    error::{Error, ErrorKind},
    tube::selection::{Change, Selection},
};

/// For finding the host, connecting and greeting together.
const LIMIT: Duration = Duration::from_secs(10);

/// A connection that has been greeted.
pub(super) struct Session {
    pub connection: Connection,
    pub server: Server,
    /// The one that drives its socket and its timer.
    pub runtime: Handle,
}

pub(super) async fn dial(address: Address, selection: Selection) -> Result<Box<Session>, Error> {
    bounded(&format!("beanstalkd at {address}"), async {
        let stream = TcpStream::connect((address.host.as_str(), address.port)).await?;
        stream.set_nodelay(true)?;
        let mut session = greet(stream).await?;
        for change in changes_to(&selection) {
            session.connection.send_change(&change);
        }
        session.connection.settle().await?;
        Ok(session)
    })
    .await
}

/// Also asks which tubes the stream's last owner left it with.
pub(super) async fn take_over(
    stream: impl Stream + 'static,
) -> Result<(Box<Session>, Selection), Error> {
    bounded("beanstalkd over this stream", async {
        let mut session = greet(stream).await?;
        let watched = stats::tubes(&yaml(&mut session.connection, Command::Watched).await?)?;
        if watched.is_empty() {
            return Err(Fault::Garbled("an empty list of watched tubes".into()));
        }
        session.connection.send(Command::Used);
        let used = match session.connection.reply().await? {
            Reply::Using(tube) => tube.into(),
            other => return Err(out_of_turn(&other)),
        };
        let watched = Arc::new(watched.into_iter().map(Into::into).collect());
        Ok((session, Selection { used, watched }))
    })
    .await
}

async fn bounded<T>(
    server: &str,
    opening: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Error> {
    let Ok(opened) = timeout(LIMIT, opening).await else {
        let message = format!("cannot reach {server}: there was no answer within {LIMIT:?}");
        return Err(Error::new(ErrorKind::Unavailable, message));
    };
    opened.map_err(|fault| fault.into_unreachable(server))
}

async fn greet(stream: impl Stream + 'static) -> Result<Box<Session>, Fault> {
    let mut connection = Connection::new(Wire::new(stream));
    let server = stats::server(&yaml(&mut connection, Command::Stats).await?)?;
    Ok(Box::new(Session { connection, server, runtime: Handle::current() }))
}

async fn yaml(connection: &mut Connection, command: Command<'_>) -> Result<Bytes, Fault> {
    connection.send(command);
    match connection.reply().await? {
        Reply::Yaml(yaml) => Ok(yaml),
        Reply::Refused(why) => Err(Fault::Refused(why)),
        other => Err(out_of_turn(&other)),
    }
}

/// From what a new connection has. Ignoring comes last, since one tube must always be watched.
fn changes_to(wanted: &Selection) -> impl Iterator<Item = Change> {
    let fresh = Selection::default();
    let used = (wanted.used != fresh.used).then(|| Change::Use(wanted.used.clone()));
    used.into_iter().chain([
        Change::Watch(&*wanted.watched - &*fresh.watched),
        Change::Ignore(&*fresh.watched - &*wanted.watched),
    ])
}
