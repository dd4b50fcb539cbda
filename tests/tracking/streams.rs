//! A job's changes as a stream.

use afterward::{ErrorKind, Event, JobHandle, JobResult, JobState::*, Put, Status};
use futures::{FutureExt, StreamExt, future::join_all};

use crate::{site::*, stores::suite};

suite!(
    everywhere: [
        a_function_that_awaits_an_end_lends_its_slot,
        a_stream_tells_each_change_as_it_comes,
        a_stream_follows_a_call_through_burial_to_its_end,
        a_stream_resumes_from_any_id,
        a_slow_reader_holds_nobody_back_and_misses_no_message,
        a_stream_that_is_left_in_the_middle_of_a_read_holds_up_no_other,
        a_stream_has_just_the_posts_that_beat_the_end,
        many_streams_each_get_their_own_jobs_events,
        a_stream_of_a_deleted_job_ends_with_an_error,
    ],
    in_memory: [
        a_reader_outlasts_ten_thousand_other_jobs,
        a_stream_of_a_call_that_a_drain_cuts_ends_with_an_error,
    ],
);

pub async fn a_stream_tells_each_change_as_it_comes(site: Site) {
    for reader in [site.queue.clone(), site.distant().await] {
        let job = site.create().await;
        let mut events = reader.job(job.id()).events(None);
        assert_eq!(next(&mut events).await, Event::State(Created));
        job.start().await.unwrap();
        assert_eq!(next(&mut events).await, Event::State(Running));
        job.set_status(Status::new("half")).await.unwrap();
        assert_eq!(next(&mut events).await, Event::Status(job.status().await.unwrap().unwrap()));
        job.post("log", 1).await.unwrap();
        assert_eq!(next(&mut events).await, Event::Message(read_all(&job, "log").await.remove(0)));
        job.cancel("stop").await.unwrap();
        let request = info(&job).await.cancellation.unwrap();
        assert_eq!(next(&mut events).await, Event::CancelRequested(request));
        job.abort("stopped").await.unwrap();
        assert_eq!(next(&mut events).await, Event::State(Aborted));
        assert!(events.next().await.is_none() && events.next().await.is_none());
    }
}

/// As a `select!` leaves it when another branch wins.
pub async fn a_stream_that_is_left_in_the_middle_of_a_read_holds_up_no_other(site: Site) {
    let job = site.create().await;
    let mut events = job.events(None);
    let at_once = events.next().now_or_never().flatten();

    let state = tokio::time::timeout(std::time::Duration::from_secs(30), job.state()).await;
    assert_eq!(state.expect("the stream holds the connection").unwrap(), Created);
    let first = match at_once {
        Some(event) => event.unwrap(),
        None => next(&mut events).await,
    };
    assert_eq!(first, Event::State(Created));
}

pub async fn a_stream_follows_a_call_through_burial_to_its_end(store: Store) {
    let site = Site::new(store, afterward::Queue::builder().concurrency(1)).await;
    let (_, _, blocker) = site.run().await;
    let id = PUPPET.on(&site.queue).call().await.unwrap().id();
    let mut events = site.queue.job(id).events(None);
    assert_eq!(next(&mut events).await, Event::State(Ready));
    blocker.exit(Exit::Succeed);
    assert_eq!(next(&mut events).await, Event::State(Running));
    site.puppets.next().await.exit(Exit::GiveUp);
    assert_eq!(next(&mut events).await, Event::State(Buried));
    site.queue.kick(id).await.unwrap();
    while next(&mut events).await != Event::State(Running) {}
    site.puppets.next().await.exit(Exit::Succeed);
    assert_eq!(rest(events).await, [Event::State(Finished)]);
}

pub async fn a_stream_resumes_from_any_id(site: Site) {
    let (job, mut ids) = (site.create().await, Vec::new());
    for step in ["a", "status", "b", "a", "status", "b"] {
        let id = match step {
            "status" => job.set_status(Status::new(step)).await,
            channel => job.post(channel, step).await,
        };
        ids.push(id.unwrap());
    }
    job.finish(JobResult::new("")).await.unwrap();

    let whole = rest(job.events(None)).await;
    let kept = [Some(ids[0]), Some(ids[2]), Some(ids[3]), Some(ids[4]), Some(ids[5]), None];
    assert_eq!(Vec::from_iter(whole.iter().map(Event::id)), kept);
    std::assert_matches!(whole[..], [.., Event::Status(_), _, Event::State(Finished)]);
    for after in ids.iter().map(ToString::to_string).chain([u64::MAX.to_string()]) {
        let after = after.parse().unwrap();
        let mut expected = whole.clone();
        expected.retain(|event| event.id().is_none_or(|id| id > after));
        assert_eq!(rest(job.events(Some(after))).await, expected);
    }
}

pub async fn a_slow_reader_holds_nobody_back_and_misses_no_message(site: Site) {
    let (job, _, attempt) = site.run().await;
    let mut events = job.events(None);
    assert_eq!(next(&mut events).await, Event::State(Running));
    // Exactly a page, then a status, then more than a page.
    post_many(&job, "log", 1000).await;
    job.set_status(Status::new("old")).await.unwrap();
    let status = job.set_status(Status::new("new")).await.unwrap();
    post_many(&job, "log", 1100).await;
    attempt.exit(Exit::Succeed);
    assert_eq!(ended(&job).await, Finished);

    let mut events = rest(events).await;
    assert_eq!(events.pop(), Some(Event::State(Finished)));
    assert_eq!((events.len(), events[1000].id()), (2101, Some(status)));
    assert!(messages_in(&events) == read_all(&job, "log").await);
}

pub async fn a_stream_has_just_the_posts_that_beat_the_end(site: Site) {
    let distant = site.distant().await;
    let write = async |job: JobHandle| {
        let mut posted = Vec::new();
        loop {
            match job.post("log", 0).await {
                Ok(id) => posted.push(id),
                Err(error) if error.kind() == ErrorKind::WrongState => return posted,
                Err(error) => panic!("{error}"),
            }
            // Unchecked, writers in memory could reach the limit before the end comes.
            tokio::time::sleep(MOMENT / 50).await;
        }
    };
    for ending in [Finished, Aborted, Finished] {
        let (job, _, attempt) = site.run().await;
        let handles = [job.clone(), distant.job(job.id())];
        let readers = handles.each_ref().map(|job| tokio::spawn(rest(job.events(None))));
        let writers = Vec::from_iter((0..6).map(|n| tokio::spawn(write(handles[n % 2].clone()))));
        until("some posts", async || job.messages("log", None).await.unwrap().len() > 20).await;
        if ending == Aborted {
            job.abort("").await.unwrap();
        }
        attempt.exit(Exit::Succeed);

        let posted = soon("the writers to be refused", join_all(writers)).await;
        let mut posted: Vec<_> = posted.into_iter().flat_map(Result::unwrap).collect();
        posted.sort();
        for events in join_all(readers).await.into_iter().map(Result::unwrap) {
            assert_eq!(events.last(), Some(&Event::State(ending)));
            assert_eq!(Vec::from_iter(events.iter().filter_map(Event::id)), posted);
        }
    }
}

pub async fn many_streams_each_get_their_own_jobs_events(site: Site) {
    let (distant, jobs) = (site.distant().await, join_all((0..20).map(|_| site.create())).await);
    let open = async |job: &JobHandle| {
        let mut events = distant.job(job.id()).events(None);
        assert_eq!(next(&mut events).await, Event::State(Created));
        (job.id(), events)
    };
    let mut streams = join_all(jobs.iter().cycle().take(200).map(open)).await;
    // Readers that leave take nothing from those that stay.
    streams.drain(..50);
    let readers = streams.into_iter().map(|(id, events)| (id, tokio::spawn(rest(events))));
    let readers: Vec<_> = readers.collect();
    for job in &jobs {
        job.post("log", job.id()).await.unwrap();
        job.expire().await.unwrap();
    }
    for (id, reader) in readers {
        let events = reader.await.unwrap();
        let [Event::Message(message), Event::State(Expired)] = &events[..] else {
            panic!("{events:?}")
        };
        assert_eq!(message.value, id.to_string());
    }
}

async fn assert_ends_with_not_found(job: &JobHandle, remove: impl Future<Output = ()>) {
    let mut events = job.events(None);
    next(&mut events).await;
    let (last, ()) = tokio::join!(soon("the error", events.next()), remove);
    assert_error(last.unwrap(), ErrorKind::NotFound, &["deleted"]);
    assert!(events.next().await.is_none());
}

pub async fn a_stream_of_a_deleted_job_ends_with_an_error(site: Site) {
    let (call, mut tube) = (site.bury().await, site.queue.tube());
    assert_ends_with_not_found(&call, async { site.queue.delete(call.id()).await.unwrap() }).await;
    let put = site.queue.job(tube.put(Put::new("")).await.unwrap());
    assert_ends_with_not_found(&put, async { tube.delete(put.id()).await.unwrap() }).await;
}

pub async fn a_stream_of_a_call_that_a_drain_cuts_ends_with_an_error(site: Site) {
    let (job, _) = site.schedule().await;
    assert_ends_with_not_found(&job, async { drop(site.queue.drain(AMPLE).await.unwrap()) }).await;
}

pub async fn a_reader_outlasts_ten_thousand_other_jobs(site: Site) {
    let (job, _, attempt) = site.run().await;
    let events = job.events(None);
    post_many(&job, "log", 3).await;
    attempt.exit(Exit::Succeed);
    ended(&job).await;
    DOUBLE.on(&site.queue).call_many(0..10_001).await.unwrap();
    site.assert_all_ended().await;

    let events = rest(events).await;
    assert_eq!((messages_in(&events).len(), events.last()), (3, Some(&Event::State(Finished))));
    assert_not_found(&job).await;
}

#[afterward::func]
async fn supervise() -> anyhow::Result<afterward::JobState> {
    let child = DOUBLE.call(1).await?.id();
    Ok(afterward::Queue::current()?.job(child).ended().await?)
}

pub async fn a_function_that_awaits_an_end_lends_its_slot(store: Store) {
    let site = Site::new(store, afterward::Queue::builder().concurrency(1)).await;
    let ticket = SUPERVISE.on(&site.queue).call().await.unwrap();
    assert_eq!(soon("the parent", ticket.wait()).await.unwrap(), Finished);
}

#[test]
fn a_stream_on_a_call_ends_with_its_queues_runtime() {
    let [home, other] = [(); 2].map(|()| tokio::runtime::Runtime::new().unwrap());
    let queue = afterward::Queue::builder().runtime(home.handle().clone()).build().unwrap();
    let job = queue.job(DOUBLE.on(&queue).after(HOUR).call_sync(1).unwrap().id());
    let mut events = job.events(None);
    assert_eq!(other.block_on(next(&mut events)), Event::State(Waiting));
    let waiting = other.spawn(async move { events.next().await.unwrap() });
    drop(home);
    let last = other.block_on(soon("the stream", waiting)).unwrap();
    assert_error(last, ErrorKind::Closed, &["runtime"]);
}
