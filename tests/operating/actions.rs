//! Kicking, hastening, cancelling and deleting, for one job and for a filter.

use std::{future::poll_fn, pin::pin, task::Poll};

use afterward::{
    Action, ErrorKind, JobKind,
    JobState::{self, *},
    Jobs, Put, Queue,
};
use futures::future::{join, join_all, maybe_done};
use tokio::time::timeout;

use crate::{site::*, specimens::*, stores::suite};

suite! {
    everywhere: [
        each_action_changes_just_the_kinds_and_states_that_allow_it,
        so_does_each_action_on_a_filter,
        a_kick_restores_retries_and_no_action_gets_around_a_key,
        a_debounced_call_can_be_run_now_as_soon_as_it_is_made,
        a_filter_is_changed_page_by_page_and_other_jobs_are_left_alone,
        an_action_does_not_wake_a_drained_worker,
        a_job_that_is_kicked_as_the_buried_are_deleted_or_cancelled_gets_only_one_of_the_two,
    ],
    in_memory: [a_kick_needs_room],
}

fn cancel() -> Action {
    Action::Cancel("by hand".into())
}

/// Where the action leaves a job, which is `Ok(None)` if it is gone.
fn model(action: &Action, kind: JobKind, state: JobState) -> Result<Option<JobState>, ErrorKind> {
    match (action, state) {
        (Action::Kick, Buried) | (Action::RunNow, Waiting) => Ok(Some(Ready)),
        // It is only asked to stop.
        (Action::Cancel(_), Running) => Ok(Some(Running)),
        (Action::Cancel(_), _) if !state.is_final() => Ok(Some(Aborted)),
        (Action::Delete, _) if state.is_final() => Ok(None),
        (Action::Delete, Waiting | Ready | Buried) if kind != JobKind::Outside => Ok(None),
        _ => Err(ErrorKind::WrongState),
    }
}

/// Each order lets every action meet every state.
fn orders() -> [Vec<Action>; 3] {
    [vec![Action::Kick, Action::RunNow], vec![cancel()], vec![Action::Delete]]
}

pub async fn each_action_changes_just_the_kinds_and_states_that_allow_it(site: Site) {
    for actions in orders() {
        site.queue.resume_tube("graves").await.unwrap();
        let specimens = Specimens::new(&site).await;
        site.queue.pause_tube("graves").await.unwrap();
        for (kind, state, job) in &specimens.jobs {
            let (job, mut state) = (site.other.job(job.id()), *state);
            for action in &actions {
                let (expected, outcome) = (model(action, *kind, state), job.apply(action).await);
                let case = format!("{action:?} on a {state} {kind:?}: {outcome:?}");
                assert_eq!(outcome.is_ok(), expected.is_ok(), "{case}");
                if let Err(kind) = expected {
                    assert_error(outcome, kind, &[&job.id().to_string(), &state.to_string()]);
                }
                assert_eq!(state_of(&job).await, expected.unwrap_or(Some(state)), "{case}");
                match expected {
                    Ok(None) => {
                        drop(assert_error(job.apply(action).await, ErrorKind::NotFound, &[]))
                    }
                    Ok(Some(new)) => state = new,
                    Err(_) => {}
                }
                if *action == cancel() && expected.is_ok() {
                    assert_eq!(job.info().await.unwrap().cancellation.unwrap().reason, "by hand");
                }
            }
        }
    }
}

pub async fn so_does_each_action_on_a_filter(site: Site) {
    let specimens = Specimens::new(&site).await;
    site.queue.pause_tube("graves").await.unwrap();
    let mut jobs = specimens.jobs.clone();
    let finished = site.other.jobs().state(Finished);
    assert_eq!(apply_all(&finished, &Action::Kick).await, (0, 0));
    assert_eq!(apply_all(&site.other.jobs().state(Running), &Action::Delete).await, (0, 3));

    for action in [Action::Kick, Action::RunNow, cancel(), Action::Delete] {
        let (changed, _) = apply_all(&site.other.jobs().limit(4), &action).await;
        let (mut allowed, mut left) = (0, Vec::new());
        for (kind, state, job) in jobs {
            let expected = model(&action, kind, state);
            let now = state_of(&job).await;
            assert_eq!(now, expected.unwrap_or(Some(state)), "{action:?} on a {state} {kind:?}");
            allowed += u64::from(expected.is_ok());
            left.extend(now.map(|now| (kind, now, job)));
        }
        assert_eq!(changed, allowed, "{action:?}");
        jobs = left;
    }
    assert_eq!(site.queue.jobs().all().await.unwrap().len(), 3);
}

pub async fn a_kick_restores_retries_and_no_action_gets_around_a_key(site: Site) {
    let Site { queue, other, puppets, .. } = &site;
    let serial = ACT.on(queue).serial("account");
    let mut jobs = Vec::new();
    for n in 0..4 {
        jobs.push(other.job(serial.call(n).await.unwrap().id()));
    }
    for _ in 0..2 {
        for _ in 0..4 {
            puppets.start_of(0).await.exit(Exit::Fail);
        }
        until_in(&jobs[0], Buried).await;
        assert_error(jobs[1].apply(&Action::RunNow).await, ErrorKind::WrongState, &["key"]);
        assert_eq!(apply_all(&other.jobs(), &Action::RunNow).await, (0, 3));
        jobs[0].apply(&Action::Kick).await.unwrap();
    }
    puppets.start_of(0).await.exit(Exit::GiveUp);
    until_in(&jobs[0], Buried).await;
    jobs[1].apply(&cancel()).await.unwrap();
    jobs[0].apply(&Action::Delete).await.unwrap();
    puppets.run([2, 3]).await;

    let unique = ACT.on(queue).unique("report").after(HOUR);
    let first = unique.call(4).await.unwrap();
    other.job(first.id()).apply(&Action::Delete).await.unwrap();
    assert!(soon("the deleted call's ticket", first.wait()).await.is_err());
    let second = unique.call(5).await.unwrap();
    assert!(!second.joined());
    other.job(second.id()).apply(&Action::RunNow).await.unwrap();
    puppets.run([5]).await;
    site.assert_all_ended().await;
}

pub async fn a_filter_is_changed_page_by_page_and_other_jobs_are_left_alone(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(0)).await;
    let mail = DOUBLE.on(&queue).tube("mail").after(HOUR);
    mail.call_many(0..25).await.unwrap();
    mail.tube("post").call(0).await.unwrap();
    ACT.on(&queue).tube("mail").after(HOUR).call(0).await.unwrap();

    let filter = queue.jobs().function("double").tube("mail").limit(10);
    let first = filter.apply(&Action::RunNow).await.unwrap();
    assert_eq!((first.changed, first.skipped), (10, 0));
    let late = queue.job(mail.call(25).await.unwrap().id());
    assert_eq!(apply_all(&filter.clone().after(first.next), &Action::RunNow).await, (15, 0));
    assert_eq!((state_of(&late).await, counts(&queue).await), (Some(Waiting), [3, 25, 0, 0]));

    assert_eq!(apply_all(&filter.clone().state(Ready), &cancel()).await, (25, 0));
    assert_eq!(apply_all(&filter, &Action::Delete).await, (26, 0));
    assert_eq!(queue.jobs().all().await.unwrap().len(), 2);
    assert_error(filter.limit(0).apply(&Action::Delete).await, ErrorKind::InvalidInput, &[]);
}

pub async fn a_debounced_call_can_be_run_now_as_soon_as_it_is_made(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = DOUBLE.on(&queue).debounce("save", HOUR).call(3).await.unwrap();
    queue.job(ticket.id()).apply(&Action::RunNow).await.unwrap();
    assert_eq!(result(&ticket).await, 6);
}

pub async fn an_action_does_not_wake_a_drained_worker(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let buried = bury(&queue).await;
    queue.drain(AMPLE).await.unwrap();
    buried.apply(&Action::Kick).await.unwrap();
    if store.is_durable() {
        linger().await;
        assert_eq!(state_of(&buried).await, Some(Ready));
    } else {
        // No other process could run it.
        until_in(&buried, Buried).await;
    }
}

/// The kicks come at each of the action's awaits in turn, so also between its read and its write.
pub async fn a_job_that_is_kicked_as_the_buried_are_deleted_or_cancelled_gets_only_one_of_the_two(
    site: Site,
) {
    // In memory an action awaits only when it has used up tokio's budget.
    let count = if site.store.is_durable() { 1 } else { 300 };
    let (buried, mut tube) = (site.queue.jobs().state(Buried).limit(count), site.queue.tube());
    for action in [Action::Delete, cancel()] {
        for awaits in 1.. {
            let ids = tube.put_many(vec![Put::new("body"); count]).await.unwrap();
            for &id in &ids {
                tube.reserve_job(id).await.unwrap().unwrap();
                tube.bury(id, 0).await.unwrap();
            }
            let (mut applying, mut polls) = (pin!(maybe_done(buried.apply(&action))), 0);
            let has_ended = poll_fn(|cx| {
                polls += 1;
                let has_ended = applying.as_mut().poll(cx).is_ready();
                if has_ended || polls == awaits { Poll::Ready(has_ended) } else { Poll::Pending }
            });
            let has_ended = has_ended.await;

            let kick = async |&id| site.other.job(id).apply(&Action::Kick).await.is_ok();
            let mut kicking = pin!(maybe_done(join_all(ids.iter().map(kick))));
            // The action may have stopped with a lock that they need.
            let _ = timeout(2 * MOMENT, &mut kicking).await;
            join(&mut applying, &mut kicking).await;

            let kicked = kicking.take_output().unwrap().into_iter().filter(|&is_ok| is_ok).count();
            let changed = applying.take_output().unwrap().unwrap().changed as usize;
            assert_eq!(kicked + changed, count, "{action:?}, with kicks after {awaits} awaits");
            if has_ended {
                break;
            }
        }
    }
}

pub async fn a_kick_needs_room(store: Store) {
    let queue = store.queue(Queue::builder().capacity(1)).await;
    let buried = bury(&queue).await;
    DOUBLE.on(&queue).after(HOUR).call(0).await.unwrap();
    assert_error(buried.apply(&Action::Kick).await, ErrorKind::Full, &[]);
    assert_error(queue.jobs().apply(&Action::Kick).await, ErrorKind::Full, &[]);
    assert_eq!(state_of(&buried).await, Some(Buried));
}

/// How many were changed and skipped, on all pages.
async fn apply_all(jobs: &Jobs, action: &Action) -> (u64, u64) {
    let (mut jobs, mut sums) = (jobs.clone(), (0, 0));
    loop {
        let applied = jobs.apply(action).await.unwrap();
        sums = (sums.0 + applied.changed, sums.1 + applied.skipped);
        let Some(next) = applied.next else { return sums };
        jobs = jobs.after(next);
    }
}
