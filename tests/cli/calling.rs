//! `call`, and the times that it reads.

use std::{process::Stdio, time::SystemTime};

use afterward::JobState;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::support::*;

on_each_database!(a_call_is_stored_and_left_to_workers);

async fn a_call_is_stored_and_left_to_workers(site: &Site) {
    let call = r#"call double {"n":4} --tube slow --priority 7 --unique u --serial s"#;
    let (id, plain) = (site.run(call).await.id(), site.ready().await);
    assert_eq!(site.json(call).await, json!({"id": id, "joined": true}));
    // This stays connected for longer than a worker would take to claim the job.
    site.run("pause other").await.prints(&[]);
    let job = site.queue.job(id).info().await.unwrap();
    assert_eq!((job.attempts, &*job.tube), (0, "slow"));
    assert_eq!(site.state(plain).await, Some(JobState::Ready));
    assert_eq!((job.priority, job.keys.serial.as_deref()), (7, Some("s")));

    let _worker = site.worker().await;
    let mut child = site.command("call double - --wait").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"{\n  \"n\": 21\n}\n").await.unwrap();
    assert_eq!(finish(child).await.json(), 42);
    assert_eq!(site.json(r#"call double {"n":1} --wait"#).await["result"], 2);
    site.run(r#"call fail {"why":"bounced"} --wait"#).await.fails(1, "bounced");
}

async fn due(site: &Site, option: &str, value: &str) -> SystemTime {
    let id = run(site.command("call double").args([option, value])).await.id();
    site.queue.job(id).info().await.unwrap().due_at.unwrap()
}

#[tokio::test]
async fn durations_are_read_as_people_type_them() {
    let site = Site::new(Kind::Sqlite).await;
    for (text, seconds) in [
        ("900s", 900),
        ("1h 30m", 5400),
        ("1H30M", 5400),
        ("1.5h", 5400),
        (" 2 Days ", 172_800),
        ("1 day, 1 hour", 90_000),
    ] {
        let before = SystemTime::now();
        let delay = due(&site, "--after", text).await.duration_since(before).unwrap();
        let slack = before.elapsed().unwrap().as_secs() + 1;
        assert!((seconds - 1..=seconds + slack).contains(&delay.as_secs()), "{text}: {delay:?}");
    }
}

#[tokio::test]
async fn times_are_local_unless_they_say_otherwise() {
    let site = Site::new(Kind::Sqlite).await;
    // The command's zone is Tokyo's, which is nine hours ahead.
    let midnight = humantime::parse_rfc3339("2127-01-05T00:00:00Z").unwrap();
    for text in [
        "2127-01-05 09:00",
        "2127-01-05 9:00",
        "2127-01-05 9AM",
        "2127-01-05t00:00:00z",
        "2127-01-05T01:00:00+01:00",
        "2127-01-05 00:00 UTC",
        "2127-01-05 01:00[Europe/Paris]",
    ] {
        assert_eq!(due(&site, "--at", text).await, midnight, "{text}");
    }
    assert_eq!(due(&site, "--at", "2127-01-05").await, midnight - 9 * HOUR);
    let tomorrow = due(&site, "--at", "Tomorrow 5:30 pm").await;
    assert!(humantime::format_rfc3339_seconds(tomorrow).to_string().ends_with("T08:30:00Z"));
}
