//! Moves commands out and replies in. All progress is kept here, so a caller may stop at any point.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Buf, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    time::{Instant, Sleep, sleep, timeout},
};
use tokio_util::{
    codec::Decoder,
    io::{poll_read_buf, poll_write_buf},
};

use super::{
    command::Command,
    fault::Fault,
    outbox::Outbox,
    reply::{MAX_LINE_BYTES, Parser, Reply},
};

/// How long a server that owes a reply may neither send nor take a byte.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// One read can take the largest job of a server with default settings.
const READ_BYTES: usize = (64 << 10) + MAX_LINE_BYTES;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send {}
impl<S: AsyncRead + AsyncWrite + Send> Stream for S {}

pub(super) struct Wire {
    stream: Pin<Box<dyn Stream>>,
    outgoing: Outbox,
    needs_flush: bool,
    incoming: BytesMut,
    parser: Parser,
    /// One timer for all commands, since putting it off is cheaper than making another.
    patience: Pin<Box<Sleep>>,
    has_moved: bool,
}

impl Wire {
    pub fn new(stream: impl Stream + 'static) -> Self {
        Self {
            stream: Box::pin(stream),
            outgoing: Outbox::default(),
            needs_flush: false,
            incoming: BytesMut::new(),
            parser: Parser::default(),
            patience: Box::pin(sleep(PATIENCE)),
            has_moved: false,
        }
    }

    /// The command is written while a reply is waited for.
    pub fn queue(&mut self, command: Command<'_>) {
        command.encode(&mut self.outgoing);
        self.has_moved = true;
        if matches!(command, Command::Reserve { .. }) {
            // Not sooner: by now the last job is likely dropped, and its buffer can be used again.
            self.incoming.reserve(READ_BYTES);
        }
    }

    pub fn unsent_bytes(&self) -> usize {
        self.outgoing.remaining()
    }

    /// Reads even while it cannot write, since the server does not read while it cannot write.
    pub fn poll_reply(&mut self, cx: &mut Context<'_>) -> Poll<Result<Reply, Fault>> {
        loop {
            if let Some(reply) = self.parser.decode(&mut self.incoming)? {
                return Poll::Ready(Ok(reply));
            }
            let written = self.poll_write(cx);
            // A write's failure comes second: replies that were sent before it still count.
            if self.poll_read(cx)?.is_pending() {
                _ = written?;
                return self.poll_patience(cx).map(|()| Err(Fault::Silent));
            }
        }
    }

    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.outgoing.has_remaining() {
            if ready!(poll_write_buf(self.stream.as_mut(), cx, &mut self.outgoing))? == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            (self.has_moved, self.needs_flush) = (true, true);
        }
        if self.needs_flush {
            ready!(self.stream.as_mut().poll_flush(cx))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        if self.incoming.capacity() - self.incoming.len() < MAX_LINE_BYTES {
            self.incoming.reserve(READ_BYTES);
        }
        if ready!(poll_read_buf(self.stream.as_mut(), cx, &mut self.incoming))? == 0 {
            return Poll::Ready(Err(Fault::HungUp));
        }
        self.has_moved = true;
        Poll::Ready(Ok(()))
    }

    fn poll_patience(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.has_moved {
            self.patience.as_mut().reset(Instant::now() + PATIENCE);
            self.has_moved = false;
        }
        self.patience.as_mut().poll(cx)
    }

    pub fn close(&mut self) {
        self.stream = Box::pin(tokio::io::empty());
    }

    /// Closes the connection, and waits up to `limit` for the server to have noticed.
    pub async fn hang_up(mut self, limit: Duration) {
        let farewell = async {
            self.stream.shutdown().await?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        };
        // If this fails, the connection is closed all the same.
        _ = timeout(limit, farewell).await;
    }
}
