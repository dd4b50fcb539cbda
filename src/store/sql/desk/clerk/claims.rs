//! Reserves jobs for the clients that ask in one round, and shares them out.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use super::{Clerk, MOST_A_STATEMENT};
use crate::{
    error::Error,
    job::{
        DEFAULT_PRIORITY,
        hand::{PLAIN, Want},
        names::DEFAULT_TUBE,
    },
    registry,
    store::sql::{
        database::RETRY_PAUSE,
        desk::{Order, Recipient},
        verbs::{
            PUT, UNSET_PRIORITY, UNSET_TUBE,
            claim::{LINES_A_STATEMENT, Line},
            reserve::{Offer, Source},
        },
    },
};

impl Clerk {
    /// To those who want the same, or else back.
    pub(super) fn pass_on_unclaimed(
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

    pub(super) async fn claim(&mut self, want: &Want, mut recipients: VecDeque<Recipient>) {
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
