//! The jobs that have ended, for as long as they are kept.
//!
//! Every call passes through here, so the usual one costs a few words in a ring and no index. The
//! ring is small enough to search.

use std::collections::{BTreeMap, VecDeque};

use super::tracks::Track;
use crate::{
    job::{JobInfo, JobResult, JobState, Owner},
    registry::{Receipt, Spec},
};

const MOST_JOBS: usize = 10_000;
/// Of results and messages.
const MOST_BYTES: u64 = 256 << 20;
/// About what a message takes besides its JSON.
const MESSAGE_BYTES: u64 = 100;

/// Times are those of [`Locked::time`](super::schedule::Locked::time).
pub(super) struct Ended {
    pub serial: u64,
    pub started: u64,
    pub ended: u64,
    pub remains: Remains,
}

pub(super) enum Remains {
    /// A finished call with no options, no failures and no value.
    Bare(&'static Spec),
    /// Any other finished call that nobody tracked, with about the size of its value.
    Call(Receipt, usize),
    Full(Box<Full>),
}

pub(super) struct Full {
    pub info: JobInfo,
    pub owner: Option<Owner>,
    pub track: Track,
    pub receipt: Option<Receipt>,
    pub result: Option<JobResult>,
    /// Of its result or its value.
    pub bytes: usize,
}

impl Ended {
    pub fn full(&self) -> Option<&Full> {
        match &self.remains {
            Remains::Full(full) => Some(full),
            Remains::Bare(_) | Remains::Call(..) => None,
        }
    }

    pub fn state(&self) -> JobState {
        self.full().map_or(JobState::Finished, |full| full.info.state)
    }

    /// Its function, tube and owner.
    pub fn labels(&self) -> (&str, &str, Option<Owner>) {
        match &self.remains {
            Remains::Bare(spec) => (spec.name, spec.tube, None),
            Remains::Call(receipt, _) => {
                let (spec, options) = (receipt.spec(), receipt.options());
                (spec.name, spec.tube_with(options), options.owner)
            }
            Remains::Full(full) => (&full.info.function, &full.info.tube, full.owner),
        }
    }

    fn bytes(&self) -> u64 {
        match &self.remains {
            Remains::Bare(_) => 0,
            Remains::Call(_, bytes) => *bytes as u64,
            Remains::Full(full) => {
                let tally = full.track.tally;
                full.bytes as u64 + tally.bytes + tally.messages * MESSAGE_BYTES
            }
        }
    }

    fn is_followed(&self) -> bool {
        self.full().is_some_and(|full| full.track.is_followed())
    }
}

#[derive(Default)]
pub(super) struct Archive {
    /// Oldest first.
    ring: VecDeque<Ended>,
    /// Out of the ring, but with a stream that has yet to read them.
    followed: BTreeMap<u64, Ended>,
    bytes: u64,
    /// A task will prune it.
    pub is_swept: bool,
}

/// What these methods pass to `discard` may hold users' values.
impl Archive {
    /// What [`push`](Self::push) comes to in a stream of plain calls. Gives whether it applied.
    #[inline]
    pub fn replace_bare(
        &mut self,
        serial: u64,
        started: u64,
        ended: u64,
        spec: &'static Spec,
    ) -> bool {
        let is_bare = |oldest: &mut Ended| matches!(oldest.remains, Remains::Bare(_));
        if self.ring.len() < MOST_JOBS {
            return false;
        }
        let Some(oldest) = self.ring.pop_front_if(is_bare) else { return false };
        // It owns nothing, and its drop would not be inlined.
        std::mem::forget(oldest);
        self.ring.push_back(Ended { serial, started, ended, remains: Remains::Bare(spec) });
        true
    }

    pub fn push(&mut self, ended: Ended, mut discard: impl FnMut(Ended)) {
        self.bytes += ended.bytes();
        while self.ring.len() >= MOST_JOBS || (self.bytes > MOST_BYTES && !self.ring.is_empty()) {
            self.evict(&mut discard);
        }
        self.ring.push_back(ended);
    }

    fn evict(&mut self, discard: &mut impl FnMut(Ended)) {
        let Some(oldest) = self.ring.pop_front() else { return };
        self.bytes -= oldest.bytes();
        if oldest.is_followed() {
            self.followed.insert(oldest.serial, oldest);
        } else if !matches!(oldest.remains, Remains::Bare(_)) {
            discard(oldest);
        }
    }

    /// Forgets the jobs that ended before `time`.
    pub fn prune(&mut self, time: u64, mut discard: impl FnMut(Ended)) {
        while self.ring.front().is_some_and(|oldest| oldest.ended < time) {
            self.evict(&mut discard);
        }
        let left = self.followed.extract_if(.., |_, ended| !ended.is_followed());
        left.for_each(|(_, ended)| discard(ended));
    }

    pub fn remove(&mut self, is_meant: impl Fn(&Ended) -> bool) -> Vec<Ended> {
        let (mut gone, kept): (Vec<_>, Vec<_>) = self.ring.drain(..).partition(&is_meant);
        self.ring.extend(kept);
        self.bytes -= gone.iter().map(Ended::bytes).sum::<u64>();
        gone.extend(
            self.followed.extract_if(.., |_, ended| is_meant(ended)).map(|(_, ended)| ended),
        );
        gone
    }

    /// When the oldest job ended, if any job has memory to give back.
    pub fn next_to_free(&self) -> Option<u64> {
        self.ring.front().filter(|_| self.bytes > 0).map(|oldest| oldest.ended)
    }

    pub fn get(&self, serial: u64) -> Option<&Ended> {
        self.followed.get(&serial).or_else(|| self.ring.iter().rfind(|one| one.serial == serial))
    }

    pub fn get_mut(&mut self, serial: u64) -> Option<&mut Ended> {
        let followed = self.followed.get_mut(&serial);
        followed.or_else(|| self.ring.iter_mut().rfind(|one| one.serial == serial))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Ended> {
        self.ring.iter()
    }
}

impl std::fmt::Debug for Archive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Archive").field("jobs", &self.ring.len()).finish_non_exhaustive()
    }
}
