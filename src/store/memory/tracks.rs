//! What a job has once somebody reports on it, follows it or gives it an expiry.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tokio::sync::watch;

use super::catalog::Key;
use crate::job::{
    Cancellation, JobKind,
    message::Note,
    track::{MESSAGE_PAGE, Tally},
};

#[derive(Debug, Default)]
pub(super) struct Track {
    pub tally: Tally,
    pub status: Option<Note>,
    messages: Vec<Note>,
    /// The places of each channel's messages.
    channels: BTreeMap<Arc<str>, Vec<u32>>,
    pub cancellation: Option<Cancellation>,
    /// By the queue's clock.
    pub expires: Option<u64>,
    /// Where its call was last seen among the running.
    pub seat: usize,
    signal: Option<watch::Sender<()>>,
}

impl Track {
    pub fn post(&mut self, mut note: Note) {
        let channel = self.channels.entry(note.channel);
        note.channel = channel.key().clone();
        channel.or_default().push(self.messages.len() as u32);
        self.messages.push(note);
    }

    pub fn channels(&self) -> Vec<String> {
        self.channels.keys().map(ToString::to_string).collect()
    }

    /// A page of one channel's messages, or of all.
    pub fn page(&self, channel: Option<&str>, after: u64) -> Vec<Note> {
        let first = self.messages.partition_point(|note| note.id.0 <= after);
        let Some(channel) = channel else {
            return self.messages[first..].iter().take(MESSAGE_PAGE).cloned().collect();
        };
        let places = self.channels.get(channel).map_or(&[][..], Vec::as_slice);
        let places = &places[places.partition_point(|&place| (place as usize) < first)..];
        places.iter().take(MESSAGE_PAGE).map(|&at| self.messages[at as usize].clone()).collect()
    }

    pub fn follow(&mut self) -> watch::Receiver<()> {
        self.signal.get_or_insert_default().subscribe()
    }

    pub fn is_followed(&self) -> bool {
        self.signal.as_ref().is_some_and(|signal| !signal.is_closed())
    }

    /// To tell its followers with, once the lock is released.
    pub fn signal(&self) -> Option<watch::Sender<()>> {
        self.signal.clone().filter(|signal| !signal.is_closed())
    }
}

/// The tracks of unfinished jobs.
#[derive(Debug, Default)]
pub(super) struct Tracks {
    by_serial: BTreeMap<u64, Box<Track>>,
    /// These the timer sleeps for.
    pub call_expiries: BTreeSet<Key>,
    /// These take effect when somebody looks, since a timer would keep the queue alive for a week.
    outside_expiries: BTreeSet<Key>,
}

impl Tracks {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_serial.is_empty()
    }

    #[inline]
    pub fn get(&self, serial: u64) -> Option<&Track> {
        self.by_serial.get(&serial).map(|track| &**track)
    }

    pub fn ensure(&mut self, serial: u64) -> &mut Track {
        self.by_serial.entry(serial).or_default()
    }

    pub fn set_expiry(&mut self, serial: u64, kind: JobKind, time: u64) {
        let old = self.ensure(serial).expires.replace(time);
        let is_outside = kind == JobKind::Outside;
        let expiries =
            if is_outside { &mut self.outside_expiries } else { &mut self.call_expiries };
        old.inspect(|&old| _ = expiries.remove(&(old, serial)));
        expiries.insert((time, serial));
    }

    pub fn signals(&self) -> impl Iterator<Item = watch::Sender<()>> {
        self.by_serial.values().filter_map(|track| track.signal())
    }

    /// Any job whose expiry has come.
    pub fn expired_by(&self, now: u64) -> Option<u64> {
        let firsts = self.call_expiries.first().into_iter().chain(self.outside_expiries.first());
        firsts.min().filter(|(time, _)| *time <= now).map(|&(_, serial)| serial)
    }

    pub fn remove(&mut self, serial: u64) -> Option<Box<Track>> {
        let mut track = self.by_serial.remove(&serial)?;
        if let Some(time) = track.expires.take() {
            self.call_expiries.remove(&(time, serial));
            self.outside_expiries.remove(&(time, serial));
        }
        Some(track)
    }
}
