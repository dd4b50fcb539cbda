//! Dropped futures, and waits that end before the server's does.

use std::time::Duration;

use afterward::{ErrorKind, JobState, Put, Tube, TubeJob};
use tokio::time::{Instant, sleep, timeout};

use crate::{beanstalkd::Server, support::*};

const TICK: Duration = Duration::from_millis(10);

async fn reserve_between_ticks(tube: &mut Tube) -> TubeJob {
    let began = Instant::now();
    loop {
        assert!(began.elapsed() < 30 * SECOND, "the reserve starves");
        tokio::select! {
            job = tube.reserve() => return job.unwrap(),
            () = sleep(TICK) => {}
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_tube_gives_back_a_job_that_comes_late() {
    let (mut tube, mut script) = Script::start().await;
    abandon(tube.reserve());
    script.answer("reserve-with-timeout 1", "RESERVED 5 1\r\nx\r\n").await;
    script.answer("stats-job 5", &yaml("pri: 77\n")).await;
    script.answer("release 5 77 0", "RELEASED\r\n").await;
    assert_eq!(tokio::join!(tube.kick(9), script.answer("kick 9", "KICKED 2\r\n")).0.unwrap(), 2);
}

#[tokio::test]
async fn a_dropped_reserve_strands_no_job_and_keeps_the_other_reservations() {
    let server = Server::start();
    let (mut tube, mut other) = (connect(&server).await, connect(&server).await);
    let held = hold(&mut tube).await;
    let id = other.put(Put::new("").priority(77).ttr(HOUR)).await.unwrap();
    for reserves in 1..=2 {
        if reserves == 1 {
            abandon(tube.reserve())
        } else {
            abandon(tube.reserve_job(id))
        }
        eventually("it is given back", async || {
            let stats = other.job_stats(id).await.unwrap().unwrap();
            (stats.reserves, stats.state, stats.priority) == (reserves, JobState::Ready, 77)
        })
        .await;
        tube.touch(held).await.unwrap();
    }
}

#[tokio::test]
async fn a_command_after_a_dropped_wait_keeps_the_reservations() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    let held = hold(&mut tube).await;
    abandon(tube.reserve());
    tube.complete(held).await.unwrap();
}

#[tokio::test]
async fn without_reservations_a_command_moves_to_a_new_connection() {
    let server = Server::start();
    let (mut tube, mut counters) = (connect(&server).await, Counters::of(&server));
    let done = hold(&mut tube).await;
    tube.delete(done).await.unwrap();
    tube.use_tube("paused").await.unwrap();
    tube.pause_tube("paused", HOUR).await.unwrap();
    let connections = counters.get("total-connections");

    abandon(tube.reserve());
    let stats = tube.tube_stats("paused").await.unwrap().unwrap();
    assert_eq!((stats.pause, stats.using), (HOUR, 1));
    assert_eq!(counters.get("total-connections"), connections + 1);
    assert_eq!(counters.get("current-waiting"), 0);
}

#[tokio::test]
async fn a_ticking_loop_makes_no_connections_and_few_commands() {
    let server = Server::start();
    let (mut tube, mut counters) = (connect(&server).await, Counters::of(&server));
    let connections = counters.get("total-connections");
    let began = Instant::now();
    let id = tube.put(Put::new("").delay(2 * SECOND)).await.unwrap();
    assert_eq!(reserve_between_ticks(&mut tube).await.id, id);
    assert_eq!(counters.get("total-connections"), connections);
    assert!(counters.get("cmd-reserve-with-timeout") <= began.elapsed().as_secs() + 3);
}

#[tokio::test]
async fn a_loop_that_ticks_faster_than_the_network_reconnects_and_gets_its_job() {
    let mut server = Server::start();
    let mut tube = Tube::connect(lagging(server.address(), 3 * TICK).await).await.unwrap();
    server.restart();
    fails(tube.kick(1).await, ErrorKind::ConnectionLost);
    let id = connect(&server).await.put(Put::new("")).await.unwrap();
    assert_eq!(reserve_between_ticks(&mut tube).await.id, id);
}

#[tokio::test(start_paused = true)]
async fn a_reserve_takes_over_the_wait_and_the_half_read_reply_of_the_last() {
    let (mut tube, mut script) = Script::start().await;
    abandon(tube.reserve());
    script.answer("reserve-with-timeout 1", "RESERVED 5 4\r\nha").await;
    let began = Instant::now();
    assert_eq!(tube.reserve_timeout(TICK).await.unwrap(), None);
    assert_eq!(began.elapsed(), TICK);
    let (job, ()) = tokio::join!(tube.reserve(), script.say("lf\r\n"));
    assert_eq!(job.unwrap().body, "half");
}

#[tokio::test(start_paused = true)]
async fn a_timeout_on_a_stream_ends_on_time_and_leaves_no_wait_behind() {
    let (mut tube, mut script) = Script::start().await;
    let server = tokio::spawn(async move {
        let mut waits = 0;
        while let Some(seconds) = script.hear().await.strip_prefix("reserve-with-timeout ") {
            waits += seconds.parse::<u32>().unwrap();
            sleep(SECOND * seconds.parse().unwrap()).await;
            script.say("TIMED_OUT\r\n").await;
        }
        waits
    });
    for limit in [Duration::ZERO, 7 * TICK, 2 * SECOND, SECOND + 33 * TICK] {
        let began = Instant::now();
        assert_eq!(tube.reserve_timeout(limit).await.unwrap(), None);
        assert_eq!(began.elapsed(), limit);
    }
    drop(tube);
    assert_eq!(server.await.unwrap(), 3);
}

#[tokio::test]
async fn a_short_timeout_is_not_rounded_up_and_still_finds_a_ready_job() {
    let server = Server::start();
    let (mut tube, mut other) = (connect(&server).await, connect(&server).await);
    let began = Instant::now();
    for _ in 0..30 {
        assert_eq!(tube.reserve_timeout(TICK).await.unwrap(), None);
    }
    assert!((30 * TICK..15 * SECOND).contains(&began.elapsed()));
    for limit in [Duration::ZERO, Duration::from_nanos(1)] {
        let id = other.put(Put::new("")).await.unwrap();
        assert_eq!(tube.reserve_timeout(limit).await.unwrap().unwrap().id, id);
    }
}

#[tokio::test(start_paused = true)]
async fn a_put_that_is_dropped_half_written_is_finished_before_the_next_command() {
    let (mut tube, mut script) = Script::with_buffer(64).await;
    let body = "x".repeat(100_000);
    abandon(tube.put(Put::new(&*body)));
    let (id, ()) = tokio::join!(tube.put(Put::new("next")), async {
        assert!(script.hear_put().await == body);
        script.say("INSERTED 1\r\n").await;
        assert_eq!(script.hear_put().await, "next");
        script.say("INSERTED 2\r\n").await;
    });
    assert_eq!(id.unwrap().number(), 2);
}

#[tokio::test]
async fn a_dropped_change_of_tubes_leaves_both_sides_agreed() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    abandon(tube.use_tube("a"));
    let id = tube.put(Put::new("")).await.unwrap();
    assert_eq!(tube.job_stats(id).await.unwrap().unwrap().tube, tube.using());
    abandon(tube.watch_many(["b", "c"]));
    let watching = tube.tube_stats("c").await.unwrap().map_or(0, |stats| stats.watching);
    assert_eq!(watching == 1, tube.watching().contains(&"c"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn workers_that_drop_commands_at_random_take_each_job_once() {
    const JOBS: u64 = 600;
    let server = Server::start();
    let mut workers = Vec::new();
    for seed in 0..3 {
        let (mut tube, mut rng) = (connect(&server).await, fastrand::Rng::with_seed(seed));
        workers.push(tokio::spawn(async move {
            let mut taken = Vec::new();
            loop {
                if rng.bool() {
                    _ = timeout(Duration::ZERO, tube.tubes()).await;
                }
                let reserved = tokio::select! {
                    biased;
                    job = tube.reserve() => job.unwrap(),
                    () = async { for _ in 0..rng.u8(..4) { tokio::task::yield_now().await } } => {
                        continue;
                    }
                };
                if reserved.body == "stop" {
                    tube.delete(reserved.id).await.unwrap();
                    return taken;
                }
                assert_eq!(reserved.body, reserved.id.number().to_string());
                tube.complete(reserved.id).await.unwrap();
                taken.push(reserved.id.number());
            }
        }));
    }
    let (mut producer, mut counters) = (connect(&server).await, Counters::of(&server));
    for number in 1..=JOBS {
        producer.put(Put::new(number.to_string()).ttr(HOUR)).await.unwrap();
    }
    eventually("all are done", async || counters.get("cmd-delete") >= JOBS).await;
    producer.put_many(vec![Put::new("stop"); 3]).await.unwrap();
    let mut taken = Vec::new();
    for worker in workers {
        taken.extend(worker.await.unwrap());
    }
    taken.sort_unstable();
    assert!(taken.into_iter().eq(1..=JOBS));
}
