//! `put_many` is pipelined, and tells what became of each job.

use afterward::{ErrorKind, JobId, Put};

use crate::{beanstalkd::Server, support::*};

fn numbered(count: u64) -> impl Iterator<Item = Put> {
    (0..count).map(|index| Put::new(index.to_string()))
}

fn numbers(ids: &[Option<JobId>]) -> Vec<Option<u64>> {
    ids.iter().map(|id| id.map(JobId::number)).collect()
}

#[tokio::test]
async fn many_small_jobs_and_many_large_ones_keep_their_order() {
    let server = Server::start();
    let mut tube = connect(&server).await;
    assert_eq!(tube.put_many([]).await.unwrap(), []);
    let large = (0..=255).map(|byte| Put::new([byte; 60_000]));
    let ids = tube.put_many(numbered(20_000).chain(large)).await.unwrap();
    assert!(ids.iter().map(|id| id.number()).eq(1..=20_256));
    assert_eq!(tube.peek(ids[12_345]).await.unwrap().unwrap().body, "12345");
    assert!(tube.peek(ids[20_009]).await.unwrap().unwrap().body == [9; 60_000][..]);
}

#[tokio::test(start_paused = true)]
async fn it_sends_ahead_and_does_not_deadlock_on_full_buffers() {
    let (mut tube, mut script) = Script::with_buffer(8).await;
    let (ids, ()) = tokio::join!(tube.put_many(numbered(3000)), async {
        for pair in 0..1500 {
            // Two puts come before any reply, and nothing is read while a reply is stuck.
            assert_eq!(script.hear_put().await, (2 * pair).to_string());
            script.hear_put().await;
            script.say(&format!("INSERTED {}\r\nINSERTED {}\r\n", 2 * pair, 2 * pair + 1)).await;
        }
    });
    assert!(ids.unwrap().into_iter().map(JobId::number).eq(0..3000));
}

#[tokio::test]
async fn one_oversized_job_stops_all_before_any_is_sent() {
    let server = Server::start_with(&["-z", "10"]);
    let mut tube = connect(&server).await;
    let error = tube.put_many([Put::new("fits"), Put::new([0; 11])]).await.unwrap_err();
    assert_eq!((error.kind(), error.stored()), (ErrorKind::TooLarge, &[][..]));
    assert_eq!(tube.peek_ready().await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn the_error_tells_which_jobs_were_stored() {
    let (mut tube, mut script) = Script::start().await;
    let (result, ()) = tokio::join!(tube.put_many(numbered(5)), async {
        for reply in ["INSERTED 1", "OUT_OF_MEMORY", "INSERTED 2", "BURIED 3", "DRAINING"] {
            script.hear_put().await;
            script.say(&format!("{reply}\r\n")).await;
        }
    });
    let error = result.unwrap_err();
    assert_eq!(numbers(error.stored()), [Some(1), None, Some(2), Some(3), None]);
    assert!(fails::<()>(Err(error), ErrorKind::Full).contains("3 of the 5"));
    assert_eq!(tokio::join!(tube.kick(9), script.answer("kick 9", "KICKED 1\r\n")).0.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_lost_connection_outranks_a_refusal_and_keeps_the_known_ids() {
    let (mut tube, mut script) = Script::start().await;
    let (result, ()) = tokio::join!(tube.put_many(numbered(3)), async move {
        script.hear_put().await;
        script.say("INSERTED 1\r\nDRAINING\r\n").await;
    });
    let error = result.unwrap_err();
    assert_eq!(numbers(error.stored()), [Some(1), None, None]);
    assert!(fails::<()>(Err(error), ErrorKind::ConnectionLost).contains("may have been stored"));
}
