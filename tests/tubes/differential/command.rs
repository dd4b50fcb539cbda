//! The commands, and how they are drawn. Jobs are numbered in the order in which they were made.

use std::time::Duration;

use fastrand::Rng;

use crate::support::HOUR;

/// An observer watches this one all along.
pub const KEPT: &str = "kept";
pub const NAMES: [&str; 5] = ["default", KEPT, "mail", "Mail", "a+b/(c)"];

#[derive(Clone, Debug)]
pub struct NewJob {
    pub body: Vec<u8>,
    pub priority: u32,
    pub delay: Duration,
    pub ttr: Duration,
}

#[derive(Clone, Debug)]
pub enum Command {
    Use(&'static str),
    Watch(Vec<&'static str>),
    Ignore(Vec<&'static str>),
    Put(NewJob),
    PutMany(Vec<NewJob>),
    Reserve,
    ReserveJob(usize),
    Delete(usize),
    Release(usize, u32, Duration),
    Bury(usize, u32),
    Touch(usize),
    Kick(u64),
    KickJob(usize),
    Peek(usize),
    PeekReady,
    PeekDelayed,
    PeekBuried,
    JobStats(usize),
    TubeStats(&'static str),
    Tubes,
    Pause(&'static str, Duration),
    /// Drops the `Tube`, and makes a new one.
    Replace,
}

impl Command {
    /// `held` are the jobs that this client has reserved, which are the likeliest to be named.
    pub fn random(rng: &mut Rng, made: usize, held: &[usize]) -> Self {
        if made == 0 {
            return Self::Put(new_job(rng));
        }
        let any = if rng.bool() { rng.usize(..made) } else { made - 1 - rng.usize(..made.min(8)) };
        let own = rng.choice(held).filter(|_| rng.u8(..5) > 0).map_or(any, |&job| job);
        match rng.u8(..100) {
            0..4 => Self::Use(name(rng)),
            4..8 => Self::Watch(names(rng)),
            8..12 => Self::Ignore(names(rng)),
            12..22 => Self::Put(new_job(rng)),
            22..24 => Self::PutMany((0..rng.u8(..5)).map(|_| new_job(rng)).collect()),
            24..40 => Self::Reserve,
            40..44 => Self::ReserveJob(any),
            44..48 => Self::Delete(own),
            48..52 => Self::Delete(any),
            52..59 => Self::Release(own, priority(rng), delay(rng)),
            59..67 => Self::Bury(own, priority(rng)),
            67..69 => Self::Touch(own),
            69..73 => Self::Kick(rng.choice([0, 1, 1, 2, 3, 1000]).unwrap()),
            73..76 => Self::KickJob(any),
            76..78 => Self::Peek(any),
            78..80 => Self::PeekReady,
            80..82 => Self::PeekDelayed,
            82..85 => Self::PeekBuried,
            85..90 => Self::JobStats(any),
            90..94 => Self::TubeStats(name(rng)),
            94..95 => Self::Tubes,
            // Only a tube that stays, since beanstalkd alone forgets a pause with its tube.
            95..96 => Self::Pause(NAMES[rng.usize(..2)], long_time(rng)),
            96..98 => Self::Pause(NAMES[rng.usize(..3)], Duration::ZERO),
            _ => Self::Replace,
        }
    }

    /// Looks at everything, for a difference that no answer has shown yet.
    pub fn survey(made: usize) -> Vec<Self> {
        let jobs = (0..made).map(Self::JobStats);
        jobs.chain(NAMES.map(Self::TubeStats)).chain([Self::Tubes]).collect()
    }
}

/// Mostly the first few, so that clients meet.
fn name(rng: &mut Rng) -> &'static str {
    NAMES[rng.usize(..NAMES.len()).min(rng.usize(1..=NAMES.len()))]
}

fn names(rng: &mut Rng) -> Vec<&'static str> {
    (0..rng.u8(1..3)).map(|_| name(rng)).collect()
}

fn new_job(rng: &mut Rng) -> NewJob {
    let body = (0..rng.u8(..6)).map(|_| rng.choice(*b"\0\r\n a\xff").unwrap()).collect();
    NewJob { body, priority: priority(rng), delay: delay(rng), ttr: long_time(rng) }
}

/// Few, so that ties are common.
fn priority(rng: &mut Rng) -> u32 {
    rng.choice([0, 1023, 1024, 1024, u32::MAX]).unwrap()
}

fn delay(rng: &mut Rng) -> Duration {
    if rng.u8(..3) == 0 { long_time(rng) } else { Duration::ZERO }
}

/// Whole hours out of many, so that the order of due times does not hang on the clock.
fn long_time(rng: &mut Rng) -> Duration {
    HOUR * rng.u32(1..500_000)
}
