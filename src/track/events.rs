//! A job's changes as a stream.
//!
//! 1. Nothing is queued for a reader. It is only told to look again, and reads from the store.
//! 2. Each look takes a snapshot, and then the messages up to that snapshot's last. So statuses and
//!    messages come in the order of their ids, and the final state after all of them.

use std::{
    collections::VecDeque,
    fmt,
    pin::{Pin, pin},
    task::{Context, Poll},
    time::Duration,
};

use futures::{
    Stream, StreamExt,
    future::select,
    stream::{self, BoxStream},
};
use tokio::sync::watch;

use super::JobHandle;
#[cfg(feature = "sql")]
use crate::store::sql::{Sql, apart};
use crate::{
    context::JobContext,
    engine::clock::LONGEST_SLEEP,
    error::{Error, ErrorKind},
    job::{
        Cancellation, JobKind, JobState, Message, MessageId, Snapshot, StatusUpdate, message::Note,
        track::MESSAGE_PAGE,
    },
    queue::on_store,
};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Something that happened to a job.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// It is in this state. A reader may not see a state that passes quickly, but sees the final one.
    State(JobState),
    /// It has a new status. A reader that is behind gets only the latest.
    Status(StatusUpdate),
    /// A message was posted to one of its channels.
    Message(Message),
    /// Somebody asked to cancel it.
    CancelRequested(Cancellation),
}

impl Event {
    /// The id to resume from, for a status or a message.
    pub fn id(&self) -> Option<MessageId> {
        match self {
            Self::Status(status) => Some(status.id),
            Self::Message(message) => Some(message.id),
            Self::State(_) | Self::CancelRequested(_) => None,
        }
    }
}

/// The stream from [`JobHandle::events`].
#[must_use = "a stream does nothing unless it is polled"]
pub struct Events(BoxStream<'static, Result<Event, Error>>);

impl Stream for Events {
    type Item = Result<Event, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}

impl JobHandle {
    /// The job's state, latest status and messages, from its beginning or `after` an
    /// [id](Event::id), and then its changes as they come. It ends with the job's final state.
    ///
    /// A slow reader holds nobody back and misses no message. While the database cannot be reached
    /// the stream waits. Any other error is its last item. A buried job may yet be kicked, so its
    /// stream goes on.
    pub fn events(&self, after: Option<MessageId>) -> Events {
        let reader = Reader::new(self, after.map_or(0, |id| id.0));
        let next = async |mut reader: Reader| Some((reader.next().await?, reader));
        Events(stream::unfold(reader, next).fuse().boxed())
    }

    /// Waits until the job is in a final state or buried, and gives that state. Cancel safe.
    ///
    /// A function gives up its concurrency slots meanwhile, as it does for a
    /// [ticket](crate::Ticket::wait). But only a ticket tells it when a drain will not run the job.
    pub async fn ended(&self) -> Result<JobState, Error> {
        let mut reader = Reader::new(self, u64::MAX);
        let ended = async {
            loop {
                if let Some(Event::State(state)) = reader.next().await.transpose()?
                    && (state.is_final() || state == JobState::Buried)
                {
                    return Ok(state);
                }
            }
        };
        match JobContext::current() {
            Some(ctx) => ctx.signals().awaiting_ticket(ended).await,
            None => ended.await,
        }
    }

    /// Waits until somebody asks to cancel the job, as the doer of outside work may. It gives
    /// `None` if the job ends without that. Cancel safe.
    pub async fn cancelled(&self) -> Result<Option<Cancellation>, Error> {
        let mut reader = Reader::new(self, u64::MAX);
        while let Some(event) = reader.next().await.transpose()? {
            if let Event::CancelRequested(cancellation) = event {
                return Ok(Some(cancellation));
            }
        }
        Ok(None)
    }

    async fn read_apart(&self, after: u64) -> Result<(Snapshot, Vec<Note>), Error> {
        #[cfg(feature = "sql")]
        if self.memory.backing::<Sql>().is_some() {
            let job = self.clone();
            return apart(async move { job.read(after).await }).await;
        }
        self.read(after).await
    }

    /// A snapshot, and a page of the messages that follow the id `after`.
    async fn read(&self, after: u64) -> Result<(Snapshot, Vec<Note>), Error> {
        let snapshot = self.snapshot().await?;
        let has_status = snapshot.status.as_ref().is_some_and(|status| status.id.0 > after);
        let mut notes = Vec::new();
        if snapshot.last_note > after.saturating_add(has_status.into()) {
            notes = on_store!(self.memory, tracker.messages(&self.target, None, after))?;
        }
        Ok((snapshot, notes))
    }
}

struct Reader {
    job: JobHandle,
    /// In memory it also keeps the job from being forgotten.
    changes: Option<watch::Receiver<()>>,
    unread: VecDeque<Event>,
    last_id: u64,
    state: Option<JobState>,
    is_cancelled: bool,
    /// It is a call that has yet to start.
    needs_a_runner: bool,
    then: Then,
}

#[derive(Clone, Copy)]
enum Then {
    Look,
    /// For a change, or for this long.
    Wait(Option<Duration>),
    End,
}

impl Reader {
    fn new(job: &JobHandle, last_id: u64) -> Self {
        let changes = on_store!(job.memory, sync tracker.follow(&job.target));
        let (job, unread) = (job.clone(), VecDeque::new());
        Self {
            job,
            changes,
            unread,
            last_id,
            state: None,
            is_cancelled: false,
            needs_a_runner: false,
            then: Then::Look,
        }
    }

    async fn next(&mut self) -> Option<Result<Event, Error>> {
        while self.unread.is_empty() {
            let looked = match self.then {
                Then::Look => self.look().await,
                Then::Wait(limit) => self.wait(limit).await.map(|()| Then::Look),
                Then::End => return None,
            };
            match looked {
                Ok(then) => self.then = then,
                Err(error)
                    if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Conflict) =>
                {
                    self.job.memory.sleep(RETRY_PAUSE).await;
                    self.then = Then::Look;
                }
                Err(error) => {
                    (self.then, self.unread) = (Then::End, VecDeque::new());
                    return Some(Err(error));
                }
            }
        }
        self.unread.pop_front().map(Ok)
    }

    async fn wait(&mut self, limit: Option<Duration>) -> Result<(), Error> {
        if self.needs_a_runner {
            self.job.memory.check_can_wait()?;
        }
        let Some(changes) = &mut self.changes else {
            // Nothing will tell of a change: the job or its queue is gone, as the next look shows.
            self.job.memory.sleep(RETRY_PAUSE).await;
            return Ok(());
        };
        let timer = async {
            match limit {
                Some(limit) => self.job.memory.sleep(limit.min(LONGEST_SLEEP)).await,
                None => std::future::pending().await,
            }
        };
        select(pin!(changes.changed()), pin!(timer)).await;
        self.changes.take_if(|changes| changes.has_changed().is_err());
        Ok(())
    }

    async fn look(&mut self) -> Result<Then, Error> {
        self.changes.iter_mut().for_each(watch::Receiver::mark_unchanged);
        let after = self.last_id;
        let (snapshot, notes) = self.job.read_apart(after).await?;
        let status = snapshot.status.filter(|status| status.id.0 > after);
        let page_end = notes.get(MESSAGE_PAGE - 1).map_or(u64::MAX, |last| last.id.0);
        let end = page_end.min(snapshot.last_note);

        let state = snapshot.info.state;
        self.needs_a_runner = snapshot.info.kind == JobKind::Call
            && matches!(state, JobState::Waiting | JobState::Ready);
        if !state.is_final() {
            self.tell_state(state);
        }
        let mut events = Vec::new();
        for note in notes.iter().filter(|note| note.id.0 <= end) {
            events.push(Event::Message(note.to_message()?));
        }
        if let Some(status) = status.filter(|status| status.id.0 <= end) {
            let place = events.partition_point(|event| event.id() < Some(status.id));
            events.insert(place, Event::Status(status.to_status()?));
        }
        self.unread.extend(events);
        self.last_id = after.max(end);
        if let Some(cancellation) = snapshot.info.cancellation.filter(|_| !self.is_cancelled) {
            self.is_cancelled = true;
            self.unread.push_back(Event::CancelRequested(cancellation));
        }
        Ok(if self.last_id < snapshot.last_note {
            Then::Look
        } else if state.is_final() {
            self.tell_state(state);
            Then::End
        } else {
            Then::Wait(snapshot.changes_in)
        })
    }

    fn tell_state(&mut self, state: JobState) {
        if self.state.replace(state) != Some(state) {
            self.unread.push_back(Event::State(state));
        }
    }
}
