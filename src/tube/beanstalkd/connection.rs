//! One connection: which replies it is owed, and which jobs it holds.
//!
//! 1. Each command that is sent adds one entry to `owed`, and each reply removes one. Nothing else
//!    pairs them, so a dropped future cannot put them out of step.
//! 2. A reply that nobody waits for any more is read by `poll_settle`, which gives back a job in it.
//! 3. After a fault the connection is broken, and is only good for dropping.

use std::{
    collections::{HashSet, VecDeque},
    future::poll_fn,
    task::{Context, Poll, ready},
    time::Duration,
};

use super::{command::Command, fault::Fault, reply::Reply, stats, wire::Wire};
use crate::tube::selection::Change;

/// Nothing tells of a reservation that lapses, so the list of them needs a bound.
const MAX_HELD: usize = 4096;

/// What a reply will be the answer to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owed {
    Put,
    Selection,
    Reserve {
        waits: bool,
    },
    ReserveJob,
    /// The statistics of a job that was reserved for nobody. Its release needs its priority.
    Unwanted(u64),
    /// A command that ends this job's reservation, or finds that there is none.
    End(u64),
    Touch(u64),
    Other,
}

pub(super) struct Connection {
    pub wire: Wire,
    owed: VecDeque<Owed>,
    /// Every job that is reserved, and some that no longer are. Once it is full it stays so.
    held: HashSet<u64>,
    is_broken: bool,
    has_lost_a_put: bool,
}

impl Connection {
    pub fn new(wire: Wire) -> Self {
        let (owed, held) = Default::default();
        Self { wire, owed, held, is_broken: false, has_lost_a_put: false }
    }

    pub fn owed(&self) -> &VecDeque<Owed> {
        &self.owed
    }

    pub fn may_hold_jobs(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    /// Whether a put was unanswered when it broke.
    pub fn has_lost_a_put(&self) -> bool {
        self.has_lost_a_put
    }

    pub fn send(&mut self, command: Command<'_>) {
        self.wire.queue(command);
        self.owed.push_back(match command {
            Command::Put(_) => Owed::Put,
            Command::Use(_) | Command::Watch(_) | Command::Ignore(_) => Owed::Selection,
            Command::Reserve { waits } => Owed::Reserve { waits },
            Command::ReserveJob(_) => Owed::ReserveJob,
            Command::Delete(job) | Command::Release { job, .. } | Command::Bury { job, .. } => {
                Owed::End(job)
            }
            Command::Touch(job) => Owed::Touch(job),
            _ => Owed::Other,
        });
    }

    /// Settling checks the replies.
    pub fn send_change(&mut self, change: &Change) {
        match change {
            Change::Use(tube) => self.send(Command::Use(tube)),
            Change::Watch(tubes) => tubes.iter().for_each(|tube| self.send(Command::Watch(tube))),
            Change::Ignore(tubes) => tubes.iter().for_each(|tube| self.send(Command::Ignore(tube))),
        }
    }

    /// The reply that has been owed for the longest.
    pub async fn reply(&mut self) -> Result<Reply, Fault> {
        poll_fn(|cx| self.poll_reply(cx)).await
    }

    fn poll_reply(&mut self, cx: &mut Context<'_>) -> Poll<Result<Reply, Fault>> {
        let reply = ready!(self.wire.poll_reply(cx)).and_then(|reply| self.note(reply));
        Poll::Ready(reply.map_err(|fault| self.broken_by(fault)))
    }

    fn note(&mut self, reply: Reply) -> Result<Reply, Fault> {
        let has_room = self.held.len() < MAX_HELD;
        match (self.owed.front(), &reply) {
            (Some(Owed::Selection), Reply::Using(_) | Reply::Watching) => {}
            // Going on would put jobs into, or take them from, the wrong tubes.
            (Some(Owed::Selection), Reply::Refused(why)) => return Err(Fault::Refused(*why)),
            // The server may go on to read the body as commands.
            (Some(Owed::Put), Reply::Refused(why)) if why.is_misunderstanding() => {
                return Err(Fault::Refused(*why));
            }
            (_, Reply::Refused(_))
            | (Some(Owed::Put), Reply::Inserted(_) | Reply::InsertedBuried(_)) => {}
            (Some(Owed::Selection | Owed::Put), _) => return Err(out_of_turn(&reply)),
            (_, Reply::Reserved(job, _)) if has_room => _ = self.held.insert(*job),
            (Some(Owed::End(job)), _) | (Some(Owed::Touch(job)), Reply::NotFound) if has_room => {
                self.held.remove(job);
            }
            _ => {}
        }
        self.owed.pop_front();
        Ok(reply)
    }

    pub fn broken_by(&mut self, fault: Fault) -> Fault {
        self.has_lost_a_put |= self.owed.contains(&Owed::Put);
        self.is_broken = true;
        self.owed.clear();
        fault
    }

    /// Reads replies until none is owed.
    pub async fn settle(&mut self) -> Result<(), Fault> {
        poll_fn(|cx| self.poll_settle(cx)).await
    }

    pub fn poll_settle(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        while let Some(&owed) = self.owed.front() {
            let reply = ready!(self.poll_reply(cx))?;
            self.tidy_after(owed, reply).map_err(|fault| self.broken_by(fault))?;
        }
        Poll::Ready(Ok(()))
    }

    fn tidy_after(&mut self, owed: Owed, reply: Reply) -> Result<(), Fault> {
        match (owed, reply) {
            (_, Reply::Reserved(job, _)) => {
                self.wire.queue(Command::JobStats(job));
                self.owed.push_back(Owed::Unwanted(job));
            }
            (Owed::Unwanted(job), Reply::Yaml(yaml)) => {
                let priority = stats::priority(&yaml)?;
                self.send(Command::Release { job, priority, delay: Duration::ZERO });
            }
            // Only closing the connection can give the job back now.
            (Owed::Unwanted(_), Reply::Refused(why)) => return Err(Fault::Refused(why)),
            _ => {}
        }
        Ok(())
    }
}

/// For a reply that cannot be the answer to its command.
pub(super) fn out_of_turn(reply: &Reply) -> Fault {
    Fault::Garbled(format!("{}, which does not answer the command", reply.word()))
}
