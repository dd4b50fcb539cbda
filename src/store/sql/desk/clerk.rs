//! Carries out tubes' commands in rounds. Those that arrive during one round share the statements
//! of the next, and none waits for a timer.
//!
//! A client has one command under way, besides any that it has dropped. A round puts, then takes
//! steps, then reserves, so a dropped command still comes before its client's next.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use tokio::sync::mpsc;

use super::{Answer, Order, Parcel, Puts, Recipient, Request, lookout::Lookout};
use crate::{
    error::Error,
    job::{
        DEFAULT_PRIORITY, JobState,
        hand::{PLAIN, Verb, Want},
        names::DEFAULT_TUBE,
    },
    registry,
    store::{
        lobby::Lobby,
        sql::{
            calls::{Notices, share_commit, split},
            database::RETRY_PAUSE,
            verbs::{
                CALL, PUT, UNSET_PRIORITY, UNSET_TUBE,
                by_hand::Moved,
                claim::{LINES_A_STATEMENT, Line},
                reserve::{Offer, Source},
            },
            worker::Worker,
        },
    },
};

const MOST_A_ROUND: usize = 2048;
/// Bounds the bodies that one statement carries.
const MOST_A_STATEMENT: usize = 256;

pub(super) struct Clerk {
    worker: Arc<Worker>,
    lobby: Arc<Lobby>,
    lookout: Lookout,
    notices: Notices,
    /// Jobs whose reserves were dropped during this round. A loop with a timeout shorter than a
    /// round would starve, if the next round's reserves could not have them.
    unclaimed: Vec<(Want, Parcel)>,
    /// What the last claim wanted, if every recipient got a job.
    plentiful: Option<Want>,
}

impl Clerk {
    pub fn new(worker: &Arc<Worker>, lobby: &Arc<Lobby>, lookout: Lookout) -> Self {
        Self {
            worker: worker.clone(),
            lobby: lobby.clone(),
            lookout,
            notices: Notices::default(),
            unclaimed: Vec::new(),
            plentiful: None,
        }
    }

    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        let mut round = Vec::new();
        loop {
            if self.unclaimed.is_empty() || !requests.is_empty() {
                let count = requests.recv_many(&mut round, MOST_A_ROUND).await;
                if count == 0 {
                    return;
                }
            }
            let is_shared = round.len() > 1;
            let (mut puts, mut orders, mut flushes) = (Vec::new(), Vec::new(), Vec::new());
            let mut claims = BTreeMap::<_, VecDeque<_>>::new();
            for request in round.drain(..) {
                match request {
                    Request::Put(one) => puts.push(one),
                    Request::Order(order) => orders.push(order),
                    Request::Claim(want, to) => claims.entry(want).or_default().push_back(to),
                    Request::Flush(reply) => flushes.push(reply),
                }
            }
            self.pass_on_unclaimed(&mut claims, &mut orders);
            self.put(puts).await;
            self.take_steps(orders).await;
            for (want, recipients) in claims {
                self.claim(&want, recipients).await;
            }
            if !flushes.is_empty() && !self.unclaimed.is_empty() {
                let mut orders = Vec::new();
                self.pass_on_unclaimed(&mut BTreeMap::new(), &mut orders);
                self.take_steps(orders).await;
            }
            flushes.into_iter().for_each(|reply| drop(reply.send(Ok(()))));
            if is_shared {
                // Lets the clients that were just answered join the next round.
                tokio::task::yield_now().await;
            }
        }
    }

    /// To those who want the same, or else back.
    fn pass_on_unclaimed(
        &mut self,
        claims: &mut BTreeMap<Want, VecDeque<Recipient>>,
        orders: &mut Vec<Order>,
    ) {
        for (want, mut parcel) in self.unclaimed.drain(..) {
            while parcel.taken.is_some()
                && let Some(next) = claims.get_mut(&want).and_then(VecDeque::pop_front)
            {
                let refused = next.deliver(Ok(parcel.taken.take()));
                parcel.taken = refused.and_then(|mut refused| refused.taken.take());
            }
            orders.extend(
                parcel.taken.take().map(|taken| Order::let_go(taken.job.id.serial, taken.token)),
            );
        }
    }

    /// Negative, which marks a reservation by hand.
    fn new_token(&self) -> i64 {
        -self.worker.new_token() - 1
    }

    async fn put(&self, group: Vec<Puts>) {
        let outcomes = share_commit(&group, |some| self.insert(some)).await;
        group.into_iter().zip(outcomes).for_each(|(puts, outcome)| _ = puts.reply.send(outcome));
    }

    async fn insert(&self, group: &[Puts]) -> Result<Vec<Vec<i64>>, Error> {
        let jobs = group.iter().flat_map(|puts| puts.jobs.iter().map(|job| (&puts.tube, job)));
        let jobs: Vec<_> = jobs.collect();
        let serials = self.worker.database.put(&jobs, self.notices.is_time()).await?;
        for run in jobs.chunk_by(|a, b| a.0 == b.0 && a.1.function == b.1.function) {
            self.lobby.ring(run[0].1.function.as_deref().unwrap_or(PLAIN), run[0].0);
        }
        Ok(split(serials, group.iter().map(|puts| puts.jobs.len())))
    }

    async fn take_steps(&self, mut orders: Vec<Order>) {
        orders.retain(|order| !matches!(&order.answer, Answer::Job(to) if to.reply.is_closed()));
        // A job whose reserve was dropped comes back later than that client's next command.
        orders.sort_by_key(|order| order.verb != Verb::LetGo);
        while let Some(first) = orders.first() {
            let (verb, reach, mut seen) = (first.verb, first.reach.clone(), HashSet::new());
            // No order passes another for the same job.
            let joins = |order: &mut Order| {
                seen.insert(order.id) && order.verb == verb && order.reach == reach
            };
            let batch: Vec<_> = orders.extract_if(.., joins).take(MOST_A_STATEMENT).collect();
            let jobs: Vec<_> = batch.iter().map(|order| (order.id, order.token)).collect();
            let moved = self.worker.database.step(&jobs, verb, &reach, self.new_token()).await;
            match &moved {
                Ok(moved) if verb.step().is_news() => {
                    moved.iter().for_each(|job| self.announce(job))
                }
                Ok(moved) if verb.step().to.is_some_and(JobState::is_final) => {
                    let kinds = moved.iter().map(|job| if job.is_call { CALL } else { PUT });
                    kinds.for_each(|kind| self.worker.prune_also(kind));
                }
                Err(error) if verb == Verb::LetGo => tracing::warn!(
                    count = jobs.len(),
                    error = error.to_string(),
                    "cannot give reserved jobs back; they return when their time to run has passed"
                ),
                _ => {}
            }
            answer(batch, moved);
        }
    }

    fn announce(&self, job: &Moved) {
        self.lobby.ring(&job.line.function, &job.line.tube);
        if job.is_call {
            self.worker.tell_news();
        }
    }

    async fn claim(&mut self, want: &Want, mut recipients: VecDeque<Recipient>) {
        let outcome = self.serve(want, &mut recipients).await;
        if outcome.is_err() {
            self.lookout.expect(Some(RETRY_PAUSE));
        }
        self.plentiful = recipients.is_empty().then(|| want.clone());
        for recipient in recipients {
            recipient.deliver(outcome.as_ref().map(|()| None).map_err(Error::duplicate));
        }
    }

    /// Delivers jobs until there are no more, or no more recipients.
    async fn serve(&mut self, want: &Want, waiting: &mut VecDeque<Recipient>) -> Result<(), Error> {
        let database = self.worker.database.clone();
        waiting.retain(|recipient| !recipient.reply.is_closed());
        if let Some(source) =
            self.plentiful.as_ref().filter(|last| *last == want).and_then(only_source)
            && !waiting.is_empty()
        {
            self.reserve(want, &[(&source, waiting.len().min(MOST_A_STATEMENT))], true, waiting)
                .await?;
        }
        // Sources whose jobs are all being taken by others.
        let (mut spent, mut has_adopted) = (Vec::new(), false);
        while !waiting.is_empty() {
            let wanted = waiting.len().min(MOST_A_STATEMENT);
            let mut offer = database.offer(&database.tubes, &[want], wanted).await?;
            if offer.is_behind {
                let (ahead, behind): (_, VecDeque<_>) =
                    waiting.drain(..).partition(|one| one.has_caught_up);
                behind.into_iter().for_each(Recipient::send_to_catch_up);
                *waiting = ahead;
            }
            if !has_adopted && self.adopt(&offer).await? {
                has_adopted = true;
                continue;
            }
            offer.sources.retain(|(source, _)| !spent.contains(source));
            let (shares, offered) = share_out(&offer, wanted.min(waiting.len()));
            if shares.is_empty() {
                self.lookout.expect(offer.next_change);
                break;
            }
            let count = self.reserve(want, &shares, false, waiting).await?;
            if count == 0 {
                spent.extend(shares.into_iter().map(|(source, _)| source.clone()));
            } else if count == offered && offered < wanted {
                // What was just reserved may lapse, and the lookout has yet to learn when.
                self.lookout.expect(Some(Duration::ZERO));
                break;
            }
        }
        Ok(())
    }

    /// Gives how many jobs it got.
    async fn reserve(
        &mut self,
        want: &Want,
        shares: &[(&Source, usize)],
        is_blind: bool,
        waiting: &mut VecDeque<Recipient>,
    ) -> Result<usize, Error> {
        let moved = self.worker.database.reserve(shares, self.new_token(), is_blind).await?;
        let mut jobs: Vec<_> = moved.into_iter().filter_map(|job| job.taken).collect();
        jobs.sort_by_key(|taken| (taken.job.priority, taken.job.id));
        let count = jobs.len();
        for (taken, recipient) in jobs.into_iter().zip(waiting.drain(..count)) {
            self.unclaimed
                .extend(recipient.deliver(Ok(Some(taken))).map(|parcel| (want.clone(), parcel)));
        }
        Ok(count)
    }

    /// A tube that takes a function's calls is their worker, so it sets the options that their
    /// producer left open. Gives whether there were any.
    async fn adopt(&self, offer: &Offer) -> Result<bool, Error> {
        let mut count = 0;
        for ((_, line), places) in &offer.sources {
            if line.tube == UNSET_TUBE || places[0].0 == UNSET_PRIORITY {
                let spec = registry::functions()?.get(line.function.as_str());
                let own = spec
                    .map_or((DEFAULT_TUBE, DEFAULT_PRIORITY), |spec| (spec.tube, spec.priority));
                count += self.worker.database.adopt(line, own).await?;
            }
        }
        Ok(count > 0)
    }
}

fn only_source(want: &Want) -> Option<Source> {
    let Want::Tubes(names) = want else { return None };
    let tube = names.first().filter(|_| names.len() == 1)?;
    Some((PUT, Line { function: PLAIN.to_owned(), tube: tube.to_string() }))
}

/// How many of the best `wanted` jobs each source has, and how many jobs there are in all.
fn share_out(offer: &Offer, wanted: usize) -> (Vec<(&Source, usize)>, usize) {
    let sources = offer.sources.iter();
    let places =
        sources.flat_map(|(source, places)| places.iter().map(move |place| (place, source)));
    let mut places: Vec<_> = places.collect();
    places.sort_unstable();
    let mut shares = BTreeMap::new();
    for &(_, source) in places.iter().take(wanted) {
        if shares.len() == LINES_A_STATEMENT {
            break;
        }
        *shares.entry(source).or_default() += 1;
    }
    (shares.into_iter().collect(), places.len())
}

fn answer(orders: Vec<Order>, moved: Result<Vec<Moved>, Error>) {
    let by_id = |moved: Vec<Moved>| moved.into_iter().map(|job| (job.id, job.taken)).collect();
    let mut moved: Result<HashMap<_, _>, _> = moved.map(by_id);
    for Order { id, answer, .. } in orders {
        let own = moved.as_mut().map(|moved| moved.remove(&id)).map_err(|error| error.duplicate());
        match answer {
            Answer::Unwanted => {}
            Answer::IsDone(reply) => _ = reply.send(own.map(|own| own.is_some())),
            Answer::Job(recipient) => drop(recipient.deliver(own.map(Option::flatten))),
        }
    }
}
