//! Replies that a real server is hard to bring to, and ones that it never gives.

use afterward::{Error, ErrorKind, JobId, Put};

use crate::support::*;

/// How a put fails on `reply`, and whether the connection is kept.
async fn put_answered(reply: &str) -> (Error, bool) {
    let (mut tube, mut script) = Script::start().await;
    let (put, ()) = tokio::join!(tube.put(Put::new("secret")), async {
        script.hear_put().await;
        script.say(reply).await;
    });
    let (_, next) = tokio::join!(tube.kick(1), script.hear());
    (put.unwrap_err(), next == "kick 1")
}

#[tokio::test(start_paused = true)]
async fn each_refusal_has_its_kind_and_only_a_misunderstanding_ends_the_connection() {
    for (word, kind) in [
        ("DRAINING", ErrorKind::Draining),
        ("JOB_TOO_BIG", ErrorKind::TooLarge),
        ("OUT_OF_MEMORY", ErrorKind::Full),
        ("INTERNAL_ERROR", ErrorKind::ServerFault),
        ("BAD_FORMAT", ErrorKind::Protocol),
        ("UNKNOWN_COMMAND", ErrorKind::Protocol),
        ("EXPECTED_CRLF", ErrorKind::Protocol),
        ("DELETED", ErrorKind::Protocol),
    ] {
        let (error, is_kept) = put_answered(&format!("{word}\r\n")).await;
        assert_eq!((error.kind(), is_kept), (kind, kind != ErrorKind::Protocol), "{error}");
        assert!(error.to_string().contains(word) && !format!("{error:?}").contains("secret"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_that_is_buried_for_want_of_memory_is_named() {
    let (error, is_kept) = put_answered("BURIED 7\r\n").await;
    assert_eq!((error.kind(), is_kept), (ErrorKind::Full, true));
    assert_eq!(error.stored()[0].map(JobId::number), Some(7));

    let (mut tube, mut script) = Script::start().await;
    let release = tube.release(tube.job_id(7), 1, SECOND);
    let (released, ()) = tokio::join!(release, script.answer("release 7 1 1", "BURIED\r\n"));
    assert!(fails(released, ErrorKind::Full).contains("buried"));
}

#[tokio::test(start_paused = true)]
async fn a_server_without_some_command_keeps_its_connection() {
    let (mut tube, mut script) = Script::start().await;
    let id = tube.job_id(1);
    let refused = script.answer("reserve-job 1", "BAD_FORMAT\r\n");
    fails(tokio::join!(tube.reserve_job(id), refused).0, ErrorKind::Protocol);
    tokio::join!(tube.delete(id), script.answer("delete 1", "DELETED\r\n")).0.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_senseless_reply_ends_the_connection_at_once_and_shows_no_body() {
    for (reply, advice) in [
        ("RESERVED 1 1073741825\r\nsecret", "1073741825"),
        ("RESERVED 1 18446744073709551615\r\nsecret", "1 GiB"),
        ("RESERVED 1 2\r\nsecret\r\n", "does not end"),
        ("FOUND 1 6\r\nsecret\r\n", "FOUND"),
        ("TIMED_OUT\n", r"TIMED_OUT\n"),
        (&"A".repeat(5000), "a line of more than"),
    ] {
        let (mut tube, mut script) = Script::start().await;
        let (job, ()) =
            tokio::join!(tube.reserve(), script.answer("reserve-with-timeout 1", reply));
        let text = fails(job, ErrorKind::Protocol);
        assert!(text.contains(advice) && text.contains("reservations are gone"), "{text}");
        assert!(!text.contains("secret"), "{text}");
        assert_eq!(script.hear().await, "");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_watch_leaves_the_watched_tubes_as_they_were() {
    let (mut tube, mut script) = Script::start().await;
    let (watched, ()) = tokio::join!(tube.watch_many(["a", "b"]), async {
        script.answer("watch a", "WATCHING 2\r\n").await;
        script.answer("watch b", "OUT_OF_MEMORY\r\n").await;
    });
    fails(watched, ErrorKind::Full);
    assert_eq!(tube.watching(), ["default"]);
}
