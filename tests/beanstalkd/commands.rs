//! Where a command needs more than its line of the protocol.

use std::time::Duration;

use afterward::{ErrorKind, JobState, Put};

use crate::{beanstalkd::Server, support::*};

#[tokio::test]
async fn times_are_rounded_up_to_seconds_and_capped() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    let most = Duration::from_secs(u32::MAX.into());
    let hour_and_a_bit = HOUR + Duration::from_nanos(1);
    for (asked, kept) in [
        (HOUR, HOUR),
        (hour_and_a_bit, HOUR + SECOND),
        (most + SECOND, most),
        (Duration::MAX, most),
    ] {
        let id = tube.put(Put::new("").delay(asked).ttr(asked)).await.unwrap();
        let stats = tube.job_stats(id).await.unwrap().unwrap();
        assert_eq!((stats.state, stats.delay, stats.ttr), (JobState::Waiting, kept, kept));

        let id = hold(&mut tube).await;
        tube.release(id, u32::MAX, asked).await.unwrap();
        let stats = tube.job_stats(id).await.unwrap().unwrap();
        assert_eq!((stats.state, stats.delay, stats.priority), (JobState::Waiting, kept, u32::MAX));

        tube.pause_tube("default", asked).await.unwrap();
        assert_eq!(tube.tube_stats("default").await.unwrap().unwrap().pause, kept);
    }
}

#[tokio::test]
async fn a_huge_bound_kicks_everything_and_a_huge_timeout_waits() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    for bound in [1 << 32, u64::MAX] {
        tube.put_many(vec![Put::new("").delay(HOUR); 3]).await.unwrap();
        assert_eq!(tube.kick(bound).await.unwrap(), 3);
    }
    tube.pause_tube("default", SECOND).await.unwrap();
    assert!(tube.reserve_timeout(Duration::from_secs(1 << 32)).await.unwrap().is_some());
}

#[tokio::test]
async fn time_left_is_zero_unless_the_job_is_delayed_or_reserved() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    let id = tube.put(Put::new("").delay(HOUR).ttr(2 * HOUR)).await.unwrap();
    let hours_left = async |tube: &mut afterward::Tube| {
        tube.job_stats(id).await.unwrap().unwrap().time_left.as_secs().div_ceil(3600)
    };
    assert_eq!(hours_left(&mut tube).await, 1);
    tube.kick_job(id).await.unwrap();
    assert_eq!(hours_left(&mut tube).await, 0);
    tube.reserve().await.unwrap();
    assert_eq!(hours_left(&mut tube).await, 2);
    tube.bury(id, 0).await.unwrap();
    assert_eq!(hours_left(&mut tube).await, 0);
}

#[tokio::test]
async fn complete_and_abort_need_a_live_reservation() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    let id = tube.put(Put::new("").ttr(SECOND)).await.unwrap();
    tube.reserve().await.unwrap();
    eventually("it lapses", async || state(&mut tube, id).await == JobState::Ready).await;
    fails(tube.complete(id).await, ErrorKind::NotFound);
    fails(tube.abort(id).await, ErrorKind::NotFound);
    fails(tube.fail(id, HOUR).await, ErrorKind::NotFound);
    assert_eq!(state(&mut tube, id).await, JobState::Ready);

    let (completed, aborted) = (hold(&mut tube).await, hold(&mut tube).await);
    tube.complete(completed).await.unwrap();
    tube.abort(aborted).await.unwrap();
    assert_eq!(
        (tube.peek(completed).await.unwrap(), tube.peek(aborted).await.unwrap()),
        (None, None)
    );
}

#[tokio::test]
async fn a_failed_job_keeps_its_priority() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    let id = tube.put(Put::new("").priority(77)).await.unwrap();
    tube.reserve().await.unwrap();
    tube.fail(id, HOUR).await.unwrap();
    let stats = tube.job_stats(id).await.unwrap().unwrap();
    assert_eq!((stats.state, stats.priority, stats.releases), (JobState::Waiting, 77, 1));
}

#[tokio::test]
async fn functions_are_refused_with_the_reason() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    let of_function = Put::new("").function("f");
    for text in [
        fails(tube.put(of_function.clone()).await, ErrorKind::Config),
        fails(tube.put_many([Put::new(""), of_function]).await, ErrorKind::Config),
        fails(tube.set_functions(["f"]), ErrorKind::Config),
        fails(tube.find().await, ErrorKind::Config),
        fails(tube.lookup(tube.job_id(1)).await, ErrorKind::Config),
    ] {
        assert!(text.contains("beanstalkd's jobs have no functions"), "{text}");
    }
    assert_eq!(tube.peek_ready().await.unwrap(), None);
}

#[tokio::test]
async fn the_servers_own_limit_on_bodies_holds() {
    let server = Server::start_with(&["-z", "3000000"]);
    let mut tube = connect(&server).await;
    let body: Vec<u8> = b"secret\r\n\0".iter().copied().cycle().take(3_000_001).collect();
    let text = fails(tube.put(Put::new(&body[..])).await, ErrorKind::TooLarge);
    assert!(text.contains("3000000") && !text.contains("secret"), "{text}");
    tube.put(Put::new(&body[1..])).await.unwrap();
    assert!(tube.reserve().await.unwrap().body == body[1..]);
}

#[tokio::test]
async fn a_draining_server_takes_no_jobs_and_still_gives_them() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    let id = tube.put(Put::new("before")).await.unwrap();
    server.signal("USR1");
    eventually("it drains", async || tube.put(Put::new("")).await.is_err()).await;
    fails(tube.put(Put::new("after")).await, ErrorKind::Draining);
    let error = tube.put_many(vec![Put::new("after"); 2000]).await.unwrap_err();
    assert_eq!((error.kind(), error.stored()), (ErrorKind::Draining, &[None; 2000][..]));
    assert_eq!(tube.reserve().await.unwrap().id, id);
}

#[tokio::test]
async fn a_wait_ends_in_the_last_second_of_a_reservation() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    tube.put(Put::new("").ttr(3 * SECOND)).await.unwrap();
    tube.reserve().await.unwrap();
    fails(tube.reserve().await, ErrorKind::DeadlineSoon);
}
