//! Listings of random jobs, against a plain list of what was made.
//!
//! `AFTERWARD_SEED=7` makes other jobs and filters.

use std::time::SystemTime;

use afterward::{
    JobId,
    JobKind::{self, Call, Outside},
    JobResult,
    JobState::{self, *},
    OutsideJob, Put, Queue, Tube,
};
use fastrand::Rng;
use futures::{StreamExt, stream};

use crate::{site::*, stores::suite};

suite!(everywhere: [every_filter_gives_what_the_model_does]);

/// So many stay unfinished that a database cannot find a page among the newest alone.
const JOBS: usize = 640;
/// Each kind of job has some of these, and one name starts another.
const FUNCTIONS: [&str; 7] = ["double", "hold", "fail", "", "double ", "export", "unused"];
const TUBES: [&str; 5] = ["default", "mail", "mail2", "urgent", "unused"];
const OWNERS: [&str; 3] = ["ann", "bob", "nobody"];

#[derive(Clone, Copy, Debug)]
struct Plan {
    kind: JobKind,
    state: JobState,
    function: &'static str,
    tube: &'static str,
    priority: u32,
    owner: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
struct Filter {
    state: Option<JobState>,
    function: Option<&'static str>,
    tube: Option<&'static str>,
    owner: Option<&'static str>,
}

fn pick<T: Copy>(random: &mut Rng, from: &[T]) -> T {
    from[random.usize(..from.len())]
}

impl Plan {
    fn random(random: &mut Rng) -> Self {
        let (tube, priority) = (pick(random, &TUBES[..3]), pick(random, &[0, u32::MAX]));
        let owner = pick(random, &[None, Some("ann"), Some("bob")]);
        let call = Self { kind: Call, state: Waiting, function: "double", tube, priority, owner };
        match random.u8(..10) {
            // Lines with more priorities than are sought one by one.
            0..2 => Self { tube: "mail", priority: random.u32(..40), ..call },
            2..4 => Self { state: Ready, tube: "urgent", priority: random.u32(..40), ..call },
            4..6 => match pick(random, &[Waiting, Running, Buried, Finished, Aborted, Expired]) {
                Running => Self { state: Running, function: "hold", ..call },
                Buried => Self { state: Buried, function: "fail", ..call },
                state => Self { state, ..call },
            },
            6..8 => Self {
                kind: JobKind::Put,
                state: pick(random, &[Waiting, Ready, Ready, Running, Buried, Aborted, Expired]),
                function: pick(random, &["", "", "double"]),
                owner: None,
                ..call
            },
            _ => Self {
                kind: Outside,
                state: pick(
                    random,
                    &[Created, Created, Running, Running, Finished, Aborted, Expired],
                ),
                function: pick(random, &["double", "double ", "export"]),
                tube: "default",
                priority: 1024,
                owner: owner.or(Some("ann")),
            },
        }
    }

    /// The `Tube` holds the job if it is reserved.
    async fn make(self, queue: &Queue) -> (JobId, Self, Tube) {
        let mut tube = queue.tube();
        let id = match self.kind {
            Call => self.call(queue).await,
            Outside => self.create(queue).await,
            _ => self.put(&mut tube).await,
        };
        let job = queue.job(id);
        match self.state {
            Aborted => job.cancel("").await.unwrap(),
            Expired => job.expire().await.unwrap(),
            Finished if self.kind == Outside => job.finish(JobResult::new("")).await.unwrap(),
            Finished | Buried => assert_eq!(ended(&job).await, self.state),
            _ => {}
        }
        (id, self, tube)
    }

    async fn call(self, queue: &Queue) -> JobId {
        let arguments = match self.function {
            "double" => r#"{"n": 1}"#,
            "fail" => r#"{"reason": ""}"#,
            _ => "{}",
        };
        let mut call = afterward::Func::named(self.function).on(queue);
        call = call.tube(self.tube).priority(self.priority);
        if let Some(owner) = self.owner {
            call = call.owner(owner);
        }
        if matches!(self.state, Waiting | Aborted | Expired) {
            call = call.after(HOUR);
        }
        call.call(arguments).await.unwrap().id()
    }

    async fn create(self, queue: &Queue) -> JobId {
        let mut work = OutsideJob::new(self.owner.unwrap(), "", self.function);
        if self.state == Running {
            work = work.started_at(SystemTime::now());
        }
        queue.create(work).await.unwrap().id()
    }

    async fn put(self, tube: &mut Tube) -> JobId {
        let mut put = Put::new("").priority(self.priority).ttr(HOUR);
        if !self.function.is_empty() {
            put = put.function(self.function);
            tube.set_functions([self.function]).unwrap();
        }
        if self.state == Waiting {
            put = put.delay(HOUR);
        }
        tube.use_tube(self.tube).await.unwrap();
        let id = tube.put(put).await.unwrap();
        match (self.state, self.function) {
            (Running | Buried, "") => assert!(tube.reserve_job(id).await.unwrap().is_some()),
            (Running | Buried, _) => assert!(tube.lookup(id).await.unwrap().is_some()),
            _ => {}
        }
        if self.state == Buried {
            tube.bury(id, self.priority).await.unwrap();
        }
        id
    }
}

impl Filter {
    /// Each state with each set of the other filters. Their values are a job's, or else any.
    fn all(random: &mut Rng, plans: &[Plan]) -> Vec<Self> {
        let states = JobState::ALL.map(Some).into_iter().chain([None]);
        let sets = states.flat_map(|state| (0..8).map(move |set| (state, set)));
        let fill = |(state, set): (Option<JobState>, u8)| {
            let fits = plans.iter().filter(|plan| state.is_none_or(|state| plan.state == state));
            let mut plan = pick(random, &Vec::from_iter(fits.copied()));
            if random.u8(..4) == 0 {
                (plan.function, plan.tube) = (pick(random, &FUNCTIONS), pick(random, &TUBES));
            }
            Self {
                state,
                function: (set & 1 != 0).then_some(plan.function),
                tube: (set & 2 != 0).then_some(plan.tube),
                owner: (set & 4 != 0).then(|| plan.owner.unwrap_or(pick(random, &OWNERS))),
            }
        };
        sets.map(fill).collect()
    }

    fn has(self, plan: &Plan) -> bool {
        self.state.is_none_or(|state| state == plan.state)
            && self.function.is_none_or(|function| function == plan.function)
            && self.tube.is_none_or(|tube| tube == plan.tube)
            && self.owner.is_none_or(|owner| Some(owner) == plan.owner)
    }

    async fn read(self, queue: &Queue, limit: usize) -> Vec<JobId> {
        let mut listing = queue.jobs().limit(limit);
        listing = self.state.into_iter().fold(listing, |all, state| all.state(state));
        listing = self.function.into_iter().fold(listing, |all, name| all.function(name));
        listing = self.tube.into_iter().fold(listing, |all, name| all.tube(name));
        listing = self.owner.into_iter().fold(listing, |all, owner| all.owner(owner));
        let mut found = Vec::new();
        loop {
            let page = listing.page().await.unwrap();
            found.extend(ids_of(&page.jobs));
            let Some(next) = page.next else { return found };
            assert_eq!(page.jobs.len(), limit, "{self:?}");
            listing = listing.after(next);
        }
    }
}

pub async fn every_filter_gives_what_the_model_does(store: Store) {
    let seed = std::env::var("AFTERWARD_SEED").map_or(0, |seed| seed.parse().unwrap());
    let random = &mut Rng::with_seed(seed);
    let plans = Vec::from_iter((0..JOBS).map(|_| Plan::random(random)));
    let holds = plans.iter().filter(|plan| (plan.kind, plan.state) == (Call, Running)).count();
    let site = Site::new(store, Queue::builder().concurrency(holds)).await;
    let (queue, mut made) = (&site.queue, Vec::new());
    // Calls that must end come first. Then come those that fill every slot, so the last stay ready.
    let mut waves: [Vec<Plan>; 3] = Default::default();
    for plan in &plans {
        let wave = match (plan.kind, plan.state) {
            (Call, Finished | Buried) => 0,
            (Call, Running) => 1,
            (Call, Ready) => 2,
            _ => random.usize(..3),
        };
        waves[wave].push(*plan);
    }
    for (wave, held) in waves.into_iter().zip([0, holds, holds]) {
        let making = stream::iter(wave).map(|plan| plan.make(queue)).buffer_unordered(64);
        made.extend(making.collect::<Vec<_>>().await);
        site.probe.until_notes(held).await;
    }
    for state in JobState::ALL {
        let planned = plans.iter().filter(|plan| plan.state == state).count();
        assert_eq!(queue.count(state).await.unwrap(), planned as u64, "{state}");
    }

    // Only the store knows in which order they ended, so the whole listing gives the order.
    let all = queue.jobs().all().await.unwrap();
    let unfinished = plans.iter().filter(|plan| !plan.state.is_final()).count();
    assert!(all.len() == JOBS && unfinished > 400);
    assert!(all[..unfinished].is_sorted_by(|a, b| a.id > b.id));
    assert!(
        all[unfinished..].is_sorted_by(|a, b| a.ended_at.unwrap() + MOMENT >= b.ended_at.unwrap())
    );
    let model = Vec::from_iter(all.iter().map(|job| {
        let &(id, plan, _) = made.iter().find(|(id, ..)| *id == job.id).unwrap();
        assert_eq!((job.kind, job.state, job.priority), (plan.kind, plan.state, plan.priority));
        assert_eq!((&*job.function, &*job.tube), (plan.function, plan.tube));
        (id, plan)
    }));

    let rounds = if site.store.is_durable() { 1 } else { 10 };
    for filter in Vec::from_iter((0..rounds).flat_map(|_| Filter::all(random, &plans))) {
        let expected =
            Vec::from_iter(model.iter().filter(|job| filter.has(&job.1)).map(|job| job.0));
        let limit = (expected.len() / random.usize(1..=5)).max(1);
        assert_eq!(filter.read(queue, limit).await, expected, "{filter:?}, {limit} a page");
    }
}
