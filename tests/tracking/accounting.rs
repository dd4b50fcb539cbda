//! Whatever is done to calls in memory, and whenever, each ends once and the counts add up.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use afterward::{
    Error, ErrorKind, JobContext, JobId, JobState, JobState::*, Queue, Status, Ticket,
};
use fastrand::Rng;
use futures::future::join_all;
use tokio::{task::yield_now, time::sleep};

use crate::{site::*, stores::suite};

suite!(@store memory_multi_thread, Memory, Multi: each_call_ends_once_and_its_room_comes_back);
suite!(@store memory_current_thread, Memory, Current: each_call_ends_once_and_its_room_comes_back);

const CAPACITY: usize = 64;
const CONCURRENCY: usize = 4;

#[derive(Default)]
struct Books {
    tickets: Vec<Ticket<u64>>,
    successes: Vec<JobId>,
    handed_back: Vec<JobId>,
    /// A final state that a change brought about or a look-up saw.
    endings: HashMap<JobId, JobState>,
}

type Shared = Arc<Mutex<Books>>;

#[afterward::func(retries = 2, backoff = "1ms")]
async fn wander(ctx: JobContext, seed: u64) -> anyhow::Result<u64> {
    let mut random = Rng::with_seed(seed + u64::from(ctx.attempt()));
    match random.u8(..4) {
        0 => sleep(Duration::from_millis(1)).await,
        1 => drop(ctx.job().set_status(Status::new("")).await?),
        2 => yield_now().await,
        _ => {}
    }
    match random.u8(..8) {
        0..3 => anyhow::bail!("by chance"),
        3 => std::panic::resume_unwind(Box::new("by chance")),
        _ => ctx.state::<Shared>()?.lock().unwrap().successes.push(ctx.id()),
    }
    Ok(seed)
}

async fn call(queue: &Queue, books: &Shared, random: &mut Rng) {
    let mut function = WANDER.on(queue).priority(random.u32(..3));
    if random.u8(..4) == 0 {
        function = function.after(Duration::from_micros(random.u64(..3000)));
    }
    if random.u8(..4) == 0 {
        function = function.expires_after(Duration::from_micros(random.u64(..5000)));
    }
    match function.call(random.u64(..1 << 60)).await {
        Ok(ticket) => books.lock().unwrap().tickets.push(ticket),
        Err(error) if error.kind() == ErrorKind::Full => sleep(Duration::from_millis(1)).await,
        Err(error) => panic!("{error}"),
    }
}

/// Gives the state that the job is then known to be in.
async fn meddle(queue: &Queue, id: JobId, random: &mut Rng) -> Result<Option<JobState>, Error> {
    let job = queue.job(id);
    match random.u8(..8) {
        0 | 1 => job.cancel("").await.map(|()| None),
        2 => job.abort("").await.map(|()| Some(Aborted)),
        3 => job.expire().await.map(|()| Some(Expired)),
        4 => job.post("log", 0).await.map(|_| None),
        5 => queue.jobs().limit(5).page().await.map(|_| None),
        _ => job.state().await.map(Some),
    }
}

async fn act(queue: Queue, books: Shared, mut random: Rng) {
    for _ in 0..1500 {
        let back = random.usize(..12);
        let recent = books.lock().unwrap().tickets.iter().nth_back(back).map(Ticket::id);
        match (random.u8(..200), recent) {
            (0, _) => {
                let cut = queue.drain(AMPLE).await.unwrap().cancelled;
                books.lock().unwrap().handed_back.extend(ids(&cut));
            }
            (1..20, _) => sleep(Duration::from_millis(1)).await,
            (20..110, Some(id)) => match meddle(&queue, id, &mut random).await {
                Ok(Some(state)) if state.is_final() => {
                    let earlier = books.lock().unwrap().endings.insert(id, state);
                    assert!(earlier.is_none_or(|earlier| earlier == state), "{id} ended twice");
                }
                Ok(_) => {}
                Err(error) => assert!(
                    matches!(error.kind(), ErrorKind::WrongState | ErrorKind::NotFound),
                    "{error}"
                ),
            },
            _ => call(&queue, &books, &mut random).await,
        }
    }
}

pub async fn each_call_ends_once_and_its_room_comes_back(store: Store) {
    for seed in 0..4 {
        let books = Shared::default();
        let builder = Queue::builder().capacity(CAPACITY).concurrency(CONCURRENCY);
        let site = Site::new(store.clone(), builder.state(books.clone())).await;
        let (queue, mut random) = (&site.queue, Rng::with_seed(seed));
        let actors = (0..3).map(|_| tokio::spawn(act(queue.clone(), books.clone(), random.fork())));
        join_all(actors).await.into_iter().for_each(Result::unwrap);
        let cut = queue.drain(AMPLE).await.unwrap().cancelled;
        // For the expiries of buried calls to pass.
        sleep(MOMENT).await;
        let mut books = std::mem::take(&mut *books.lock().unwrap());
        books.handed_back.extend(ids(&cut));

        audit(queue, &books).await;
        assert_has_all_its_room(&site).await;
    }
}

async fn audit(queue: &Queue, books: &Books) {
    let listed = queue.jobs().all().await.unwrap();
    let states: HashMap<_, _> = listed.iter().map(|job| (job.id, job.state)).collect();
    assert_eq!(listed.len() + books.handed_back.len(), books.tickets.len());
    for ticket in &books.tickets {
        let (id, state) = (ticket.id(), states.get(&ticket.id()).copied());
        let outcome = soon("a ticket", ticket.wait()).await.map_err(|error| error.kind());
        let times = |ids: &[JobId]| ids.iter().filter(|&&one| one == id).count();
        let (successes, handed_back) = (times(&books.successes), times(&books.handed_back));
        let agrees = match (outcome, state) {
            (Ok(_), Some(Finished)) => successes == 1,
            (Err(ErrorKind::Failed), Some(Buried | Aborted | Expired)) => successes == 0,
            (Err(ErrorKind::Cancelled), Some(Aborted)) => successes <= 1,
            (Err(ErrorKind::Expired), Some(Expired)) => successes <= 1,
            (Err(ErrorKind::Cancelled), None) => successes == 0,
            _ => false,
        };
        assert!(agrees, "{id} is {state:?} after {successes} successes; its ticket: {outcome:?}");
        assert_eq!(handed_back, usize::from(state.is_none()), "{id}");
        assert!(books.endings.get(&id).is_none_or(|&seen| Some(seen) == state), "{id}");
    }
    for state in JobState::ALL {
        let found = states.values().filter(|&&own| own == state).count();
        assert_eq!(queue.count(state).await.unwrap(), found as u64, "{state}");
        assert!(found > 0 || !state.is_final(), "no call became {state}");
    }
}

async fn assert_has_all_its_room(site: &Site) {
    let hold = HOLD.on(&site.queue);
    for _ in 0..CAPACITY {
        hold.call().await.unwrap();
    }
    assert_error(hold.call().await, ErrorKind::Full, &[]);
    site.probe.until_notes(CONCURRENCY).await;
    assert_eq!(site.queue.count(Running).await.unwrap(), CONCURRENCY as u64);
}
