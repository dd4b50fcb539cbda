//! Connections that break, and servers that fall silent.

use afterward::{ErrorKind, JobState, Put};
use tokio::time::{Instant, sleep};

use crate::{beanstalkd::Server, support::*};

#[tokio::test]
async fn the_next_command_reconnects_with_the_same_tubes() {
    let mut server = Server::start();
    let mut tube = connect(&server).await;
    tube.use_tube("a").await.unwrap();
    tube.watch_many(["a", "b"]).await.unwrap();
    tube.ignore("default").await.unwrap();

    server.stop();
    let text = fails(tube.watch("c").await, ErrorKind::ConnectionLost);
    assert!(text.contains("reservations are gone") && !text.contains("put"), "{text}");
    fails(tube.use_tube("c").await, ErrorKind::Unavailable);
    assert_eq!((tube.using(), tube.watching()), ("a", vec!["a", "b"]));

    server.restart();
    let id = tube.put(Put::new("")).await.unwrap();
    assert_eq!(tube.tubes().await.unwrap(), ["a", "b", "default"]);
    assert_eq!(tube.tube_stats("default").await.unwrap().unwrap().watching, 0);
    assert_eq!(tube.reserve().await.unwrap().id, id);
}

#[tokio::test]
async fn a_put_that_is_cut_off_may_have_been_stored() {
    let mut server = Server::start();
    let mut tube = connect(&server).await;
    server.stop();
    let text = fails(tube.put(Put::new("")).await, ErrorKind::ConnectionLost);
    assert!(text.contains("may have been stored") && text.contains("reconnects"), "{text}");
}

#[tokio::test]
async fn a_waiting_reserve_hears_of_the_loss() {
    let mut server = Server::start();
    let (mut tube, mut counters) = (connect(&server).await, Counters::of(&server));
    let (job, ()) = tokio::join!(tube.reserve(), async {
        eventually("it waits", async || counters.get("current-waiting") == 1).await;
        server.stop();
    });
    fails(job, ErrorKind::ConnectionLost);
}

#[tokio::test(start_paused = true)]
async fn a_loss_while_the_tube_is_idle_is_told_to_the_next_command() {
    let (mut tube, mut script) = Script::start().await;
    abandon(tube.reserve());
    script.answer("reserve-with-timeout 1", "NONSENSE\r\n").await;
    assert_eq!(script.hear().await, "", "the connection must close without another command");
    assert!(fails(tube.kick(1).await, ErrorKind::Protocol).contains("reservations are gone"));
}

#[tokio::test]
async fn dropping_the_tube_ends_its_reservations_even_during_a_wait() {
    let server = Server::start();
    let (mut tube, mut other) = (connect(&server).await, connect(&server).await);
    let id = hold(&mut tube).await;
    abandon(tube.reserve());
    drop(tube);
    eventually("it is let go", async || state(&mut other, id).await == JobState::Ready).await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_is_given_up_however_long_the_tube_was_idle() {
    for stage in 0..3 {
        let (mut tube, mut script) = Script::start().await;
        sleep(HOUR).await;
        let began = Instant::now();
        let result = match stage {
            0 => tube.reserve().await.map(drop),
            1 => tube.put(Put::new(vec![0; 1 << 20])).await.map(drop),
            _ => {
                let half = script.answer("peek-ready", "FOUND 1 1073741824\r\nhalf");
                tokio::join!(tube.peek_ready(), half).0.map(drop)
            }
        };
        assert!(fails(result, ErrorKind::ConnectionLost).contains("silent"));
        assert_eq!(began.elapsed().as_secs(), 30);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_server_is_not_given_up() {
    let (mut tube, mut script) = Script::start().await;
    let (job, ()) = tokio::join!(tube.peek_ready(), async {
        for piece in ["FOUND 1", " 4\r\nsl", "ow", "\r\n"] {
            sleep(20 * SECOND).await;
            script.say(piece).await;
        }
    });
    assert_eq!(job.unwrap().unwrap().body, "slow");
}
