//! Whatever calls, waits, failures, panics and drains interleave, each accepted call ends up in
//! exactly one place.
//!
//! A seed fixes the steps, though not the threads' timing. `AFTERWARD_SEED=7` runs just that one.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use afterward::{CancelledCall, Error, ErrorKind, JobContext, JobId, JobState, Queue, Ticket};
use fastrand::Rng;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use crate::{
    stores::{Store, suite},
    support::{AMPLE, HOUR, counts},
};

suite! {
    everywhere: [
        every_accepted_call_is_accounted_for_exactly_once,
        calls_that_are_aborted_or_expire_as_they_run_add_up_too,
    ],
}

const SEEDS: u64 = 12;
const STEPS: usize = 120;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Plan {
    Succeed,
    Sleep(Duration),
    FailOnce,
    PanicOnce,
    FailAlways,
    PanicAlways,
    GiveUp,
    PostponeOnce(Duration),
    Call { delay: Duration, awaits: bool },
}

/// Every call that was made, at the index which it has as its argument.
#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<Vec<Account>>>);

#[derive(Debug, Default)]
struct Account {
    ticket: Option<Ticket<usize>>,
    /// The id of its latest run, which changes when it is restored.
    ran_as: Option<JobId>,
    runs: u32,
    finished: u32,
    buried: u32,
    handed_back: u32,
    restored: u32,
}

impl Ledger {
    fn accounts(&self) -> MutexGuard<'_, Vec<Account>> {
        self.0.lock().unwrap()
    }

    async fn call(
        &self,
        queue: &Queue,
        plan: Plan,
        delay: Duration,
        priority: u32,
    ) -> Ticket<usize> {
        let index = {
            let mut accounts = self.accounts();
            accounts.push(Account::default());
            accounts.len() - 1
        };
        let func = FOLLOW.on(queue).after(delay).priority(priority);
        let ticket = func.call(index, plan).await.unwrap();
        self.accounts()[index].ticket = Some(ticket.clone());
        ticket
    }

    fn enter(&self, calls: &[CancelledCall], column: fn(&mut Account) -> &mut u32) {
        for call in calls {
            let (index, _) = FOLLOW.arguments_of(call).unwrap();
            *column(&mut self.accounts()[index]) += 1;
        }
    }
}

#[afterward::func(retries = 2, backoff = "1ms", concurrency = 6)]
async fn follow(ctx: JobContext, index: usize, plan: Plan) -> anyhow::Result<usize> {
    let ledger = ctx.state::<Ledger>()?;
    let is_first_run = {
        let account = &mut ledger.accounts()[index];
        account.ran_as = Some(ctx.id());
        account.runs += 1;
        account.runs == 1
    };
    // Skips the panic hook, whose output would drown the seed.
    let panic = || std::panic::resume_unwind(Box::new("planned"));
    match plan {
        Plan::Sleep(time) => sleep(time).await,
        Plan::FailOnce if is_first_run => anyhow::bail!("planned"),
        Plan::FailAlways => anyhow::bail!("planned"),
        Plan::PanicOnce if is_first_run => panic(),
        Plan::PanicAlways => panic(),
        Plan::GiveUp => return Err(Error::permanent("planned").into()),
        Plan::PostponeOnce(delay) if is_first_run => return Err(Error::retry_after(delay).into()),
        Plan::Call { delay, awaits } => {
            let ticket = ledger.call(&Queue::current()?, Plan::FailOnce, delay, 1).await;
            if awaits {
                ticket.wait().await?;
            }
        }
        Plan::Succeed | Plan::FailOnce | Plan::PanicOnce | Plan::PostponeOnce(_) => {}
    }
    ledger.accounts()[index].finished += 1;
    Ok(index)
}

fn brief(rng: &mut Rng) -> Duration {
    Duration::from_micros(rng.u64(0..4_000))
}

fn delay(rng: &mut Rng) -> Duration {
    [Duration::ZERO, Duration::ZERO, brief(rng), brief(rng), HOUR][rng.usize(0..5)]
}

fn plan(rng: &mut Rng) -> Plan {
    let plans = [
        Plan::Succeed,
        Plan::Sleep(brief(rng)),
        Plan::Sleep(3 * brief(rng)),
        Plan::FailOnce,
        Plan::PanicOnce,
        Plan::FailAlways,
        Plan::PanicAlways,
        Plan::GiveUp,
        Plan::PostponeOnce(delay(rng)),
        Plan::Call { delay: delay(rng), awaits: false },
        Plan::Call { delay: delay(rng), awaits: true },
    ];
    rng.choice(plans).unwrap()
}

/// A drain that may end well, miss its limit or be dropped, and may restore what it cut.
async fn drain_somehow(queue: Queue, ledger: Ledger, mut rng: Rng) {
    let (limit, patience) = match rng.u8(0..3) {
        0 => (AMPLE, HOUR),
        1 => (brief(&mut rng), HOUR),
        _ => (AMPLE, brief(&mut rng)),
    };
    let cut = match timeout(patience, queue.drain(limit)).await {
        Ok(Ok(drained)) => drained.cancelled,
        Ok(Err(error)) => {
            assert!(error.kind() == ErrorKind::DeadlineMissed && limit < AMPLE, "{error}");
            error.into_cancelled()
        }
        Err(_dropped) => Vec::new(),
    };
    if rng.bool() {
        ledger.enter(&cut, |account| &mut account.restored);
        queue.restore(cut).await.unwrap();
    } else {
        ledger.enter(&cut, |account| &mut account.handed_back);
    }
}

async fn play(queue: &Queue, ledger: &Ledger, rng: &mut Rng) {
    let mut tasks = Vec::new();
    for _ in 0..STEPS {
        let (queue, ledger) = (queue.clone(), ledger.clone());
        let (plan, delay, priority) = (plan(rng), delay(rng), rng.u32(0..3));
        match rng.u8(0..20) {
            0..8 => drop(ledger.call(&queue, plan, delay, priority).await),
            8..14 => tasks.push(tokio::spawn(async move {
                let ticket = ledger.call(&queue, plan, delay, priority).await;
                // A wait that is given up must not disturb the call.
                let _ = timeout(Duration::from_millis(2), ticket.wait()).await;
            })),
            14..16 => tasks.push(tokio::spawn(drain_somehow(queue, ledger, rng.fork()))),
            16..18 => tokio::task::yield_now().await,
            _ => sleep(brief(rng)).await,
        }
    }
    try_join_all(tasks).await.unwrap();
    let drained = queue.drain(AMPLE).await.unwrap();
    ledger.enter(&drained.cancelled, |account| &mut account.handed_back);
}

async fn audit(store: &Store, queue: &Queue, mut accounts: Vec<Account>) {
    let runs = accounts.iter().enumerate();
    let index_of: HashMap<_, _> =
        runs.filter_map(|(index, account)| Some((account.ran_as?, index))).collect();
    for call in queue.buried(usize::MAX).await.unwrap() {
        assert!(call.errors.iter().all(|error| error.contains("planned")), "{call:?}");
        accounts[index_of[&call.id]].buried += 1;
    }

    let mut stored = 0;
    for (index, account) in accounts.iter().enumerate() {
        let places = account.finished + account.buried + account.handed_back;
        if places == 0 && store.is_durable() {
            stored += 1;
            continue;
        }
        assert_eq!(places, 1, "call {index}: {account:?}");
        let expected = match account {
            Account { handed_back: 1.., .. } | Account { restored: 1.., .. } => {
                Err(ErrorKind::Cancelled)
            }
            Account { buried: 1.., .. } => Err(ErrorKind::Failed),
            _ => Ok(index),
        };
        let told = account.ticket.as_ref().unwrap().wait().await.map_err(|error| error.kind());
        assert_eq!(told, expected, "call {index}: {account:?}");
    }
    let [waiting, ready, running, _] = counts(queue).await;
    assert_eq!((waiting + ready, running), (stored, 0));
}

pub async fn every_accepted_call_is_accounted_for_exactly_once(store: Store) {
    let chosen = std::env::var("AFTERWARD_SEED").ok().map(|seed| seed.parse().unwrap());
    for seed in chosen.map_or(0..=SEEDS - 1, |seed| seed..=seed) {
        // The test harness shows this only on a failure.
        println!("AFTERWARD_SEED={seed}");
        let mut rng = Rng::with_seed(seed);
        let ledger = Ledger::default();
        let concurrency = rng.choice([1, 2, 4, 64]).unwrap();
        let builder = Queue::builder().concurrency(concurrency).state(ledger.clone());
        let queue = store.queue(builder).await;

        play(&queue, &ledger, &mut rng).await;
        let accounts = std::mem::take(&mut *ledger.accounts());
        audit(&store, &queue, accounts).await;
    }
}

#[afterward::func(retries = 0)]
async fn take_a_moment(succeeds: bool) -> anyhow::Result<()> {
    sleep(Duration::from_millis(2)).await;
    anyhow::ensure!(succeeds, "planned");
    Ok(())
}

pub async fn calls_that_are_aborted_or_expire_as_they_run_add_up_too(store: Store) {
    use JobState::{Aborted, Buried, Expired, Finished};

    let queue = store.queue(Queue::builder().concurrency(8)).await;
    let call_and_meddle = async |n: u64| {
        // The delayed calls are sure to be overruled, and the others race with their runs.
        let delay = if n.is_multiple_of(7) && n % 5 < 3 { HOUR } else { Duration::ZERO };
        let ticket = TAKE_A_MOMENT.on(&queue).after(delay).call(n.is_multiple_of(2)).await.unwrap();
        sleep(Duration::from_millis(n / 3)).await;
        let job = queue.job(ticket.id());
        let (change, promised) = match n % 5 {
            0 => (job.abort("").await, Some(Aborted)),
            1 => (job.expire().await, Some(Expired)),
            2 => (job.cancel("").await, None),
            _ => (Ok(()), None),
        };
        assert!(change.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::WrongState));
        let told = ticket.wait().await.map_err(|error| error.kind());
        (ticket.id(), told, change.ok().and(promised))
    };
    let calls = futures::future::join_all((0..300).map(call_and_meddle)).await;
    assert!(queue.drain(AMPLE).await.unwrap().cancelled.is_empty());

    let listed = queue.jobs().all().await.unwrap();
    assert_eq!(listed.len(), calls.len());
    for (id, told, promised) in calls {
        let state = listed.iter().find(|job| job.id == id).unwrap().state;
        let agrees = matches!(
            (told, state),
            (Ok(()), Finished)
                | (Err(ErrorKind::Failed), Buried | Aborted | Expired)
                | (Err(ErrorKind::Cancelled), Aborted)
                | (Err(ErrorKind::Expired), Expired)
        );
        assert!(agrees, "{id} is {state}, and its ticket gave {told:?}");
        assert!(promised.is_none_or(|promised| promised == state), "{id} is {state}");
    }
    for state in [Finished, Buried, Aborted, Expired] {
        let found = listed.iter().filter(|job| job.state == state).count() as u64;
        assert!(found > 0, "no call became {state}");
        assert_eq!(queue.count(state).await.unwrap(), found, "{state}");
    }
}
