//! `stats`, `list`, `show` and `schedules`.

use afterward::{JobResult, OutsideJob, Put, Queue, Schedule};
use serde_json::{Value, json};

use crate::support::*;

on_each_database!(jobs_are_counted_listed_and_shown, schedules_are_listed);

fn ids(listing: &Value) -> Value {
    listing["jobs"].as_array().unwrap().iter().map(|job| job["id"].clone()).collect()
}

async fn jobs_are_counted_listed_and_shown(site: &Site) {
    assert_eq!(site.json("list").await, json!({"jobs": [], "next": null}));
    let (finished, buried) = site.finished_and_buried("no such mailbox").await;
    let waiting = site.waiting().await;
    let ready = DOUBLE.on(&site.queue).owner("ann").call(1).await.unwrap().id();

    let rows = ["double default 1 1 0 0 1 0", "fail mail 0 0 0 1 0 0", "(all) 1 1 0 1 1 0"];
    site.run("stats").await.prints(&rows);
    let stats = site.json("stats --exact --health").await;
    assert_eq!(stats["totals"]["buried"], json!({"count": 1, "is_capped": false}));
    assert!(stats["health"]["oldest_ready"].is_f64(), "{stats}");

    site.run("list").await.prints(&[&format!("{buried} buried fail mail 1"), "no such mailbox"]);
    let first = site.json("list -n 3").await;
    assert_eq!(ids(&first), json!([ready, waiting, buried]));
    let rest = site.json(&format!("list --after {}", first["next"].as_str().unwrap())).await;
    assert_eq!((ids(&rest), &rest["next"]), (json!([finished]), &Value::Null));
    for (filter, id) in [
        ("--state FINISHED", finished),
        ("--tube mail", buried),
        ("--function double --state waiting", waiting),
        ("--owner ann", ready),
    ] {
        assert_eq!(site.run(&format!("list --ids {filter}")).await.id(), id);
    }

    let parts = [r#"arguments {"n":21}"#, "status doubling (50 %)", "result 42", "half way"];
    site.run(&format!("show {finished}")).await.prints(&parts);
    let job = site.json(&format!("show {finished}")).await;
    assert_eq!((&job["arguments"], &job["result"]), (&json!({"n": 21}), &json!(42)));
    assert_eq!(job["channels"]["log"][0]["value"], "half way");
    site.run("show 0123456789abcdef-1").await.fails(1, "0123456789abcdef-1");
}

async fn schedules_are_listed(site: &Site) {
    assert_eq!(site.json("schedules").await, json!([]));
    let builder = Queue::builder().schedule(Schedule::every(HOUR).name("hourly"), &DOUBLE, 1);
    let _worker = site.scratch.connect(builder).await;
    site.run("schedules").await.prints(&["NEXT RUN", "hourly double"]);
    assert_eq!(site.json("schedules").await[0]["name"], "hourly");
}

#[tokio::test]
async fn a_listing_and_a_repair_go_on_past_one_page() {
    let site = Site::new(Kind::Sqlite).await;
    DOUBLE.on(&site.queue).call_many(0..1005).await.unwrap();
    assert_eq!(site.json("list -n 1003").await["jobs"].as_array().unwrap().len(), 1003);
    assert_eq!(site.run("list -n 2000").await.out.lines().count(), 1 + 1005);
    let deleted = site.run("delete --all").await;
    assert_eq!(deleted.prints(&["Deleted 1,005 jobs"]).err, "", "a pipe gets no progress bar");
}

#[tokio::test]
async fn counting_stops_at_the_cap_unless_it_is_exact() {
    let site = Site::new(Kind::Sqlite).await;
    let jobs = (0..100_001).map(|_| Put::new(""));
    site.queue.tube().put_many(jobs).await.unwrap();
    site.run("stats").await.prints(&["- default 0 100,000+ 0", "--exact"]);
    site.run("stats --exact").await.prints(&["- default 0 100,001 0"]);
}

#[tokio::test]
async fn bodies_that_are_not_json_are_shown() {
    let site = Site::new(Kind::Sqlite).await;
    let put = site.queue.tube().put(Put::new([0xff, 0x1b])).await.unwrap();
    site.run(&format!("show {put}")).await.prints(&["body 2 bytes that are not text"]);
    assert_eq!(site.json(&format!("show {put}")).await["arguments"], json!({"hex": "ff1b"}));

    let export = site.queue.create(OutsideJob::new("ann", "March", "export")).await.unwrap();
    export.finish(JobResult::new("é".repeat(3000)).media_type("text/csv")).await.unwrap();
    let show = format!("show {}", export.id());
    site.run(&show).await.prints(&["name March", "é… (--json has all 6000 bytes)"]);
    assert_eq!(site.json(&show).await["result"], json!({"text": "é".repeat(3000)}));
}
