//! `kick`, `cancel`, `delete`, `prune`, `pause` and `resume`.

use afterward::JobState::{Aborted, Buried, Ready, Waiting};
use serde_json::json;

use crate::support::*;

on_each_database!(jobs_are_repaired_by_id, jobs_are_repaired_by_filter, tubes_pause_and_resume);

async fn jobs_are_repaired_by_id(site: &Site) {
    let (finished, buried) = site.finished_and_buried("no").await;
    let waiting = site.waiting().await;

    let kicked = site.run(&format!("kick {finished} {buried} {waiting} {buried}")).await;
    assert_eq!(kicked.fails(1, &format!("{finished} is finished")).out, "Kicked 2 jobs\n");
    assert_eq!([site.state(buried).await, site.state(waiting).await], [Some(Ready); 2]);

    site.run(&format!("cancel {buried} --reason spam")).await.prints(&["Cancelled 1 job\n"]);
    let job = site.queue.job(buried).info().await.unwrap();
    assert_eq!((job.state, job.abort_reason.as_deref()), (Aborted, Some("spam")));

    let deleted = site.json(&format!("delete {finished} {waiting}")).await;
    assert_eq!(deleted, json!({"changed": 2, "skipped": 0}));
    assert_eq!([site.state(finished).await, site.state(waiting).await], [None; 2]);
    site.run(&format!("delete {waiting}")).await.fails(1, &waiting.to_string());
}

async fn jobs_are_repaired_by_filter(site: &Site) {
    let (finished, buried) = site.finished_and_buried("no").await;
    let waiting = site.waiting().await;
    let states = async || [site.state(buried).await, site.state(waiting).await];

    site.run("kick --function double").await.prints(&["Kicked 0 jobs"]);
    assert_eq!(states().await, [Some(Buried), Some(Waiting)]);
    site.run("kick --all").await.prints(&["Kicked 1 job"]);
    assert_eq!(states().await, [Some(Ready), Some(Waiting)]);
    site.run("kick --state waiting").await.prints(&["Kicked 1 job"]);
    site.run("cancel --tube mail").await.prints(&["Cancelled 1 job"]);
    assert_eq!(states().await, [Some(Aborted), Some(Ready)]);
    site.run("delete --state aborted").await.prints(&["Deleted 1 job"]);
    assert_eq!(states().await, [None, Some(Ready)]);

    site.run("prune --older-than 1h").await.prints(&["Pruned 0 jobs"]);
    site.run("prune --older-than 2020-01-01").await.prints(&["Pruned 0 jobs"]);
    assert_eq!(site.json("prune --older-than 0s").await, json!({"pruned": 1}));
    assert_eq!([site.state(finished).await, site.state(waiting).await], [None, Some(Ready)]);
}

async fn tubes_pause_and_resume(site: &Site) {
    site.run("pause mail default").await.prints(&["Paused tubes: default, mail"]);
    site.run("stats").await.prints(&["Paused tubes: default, mail"]);
    assert_eq!(site.json("resume default").await, json!({"paused_tubes": ["mail"]}));
    assert_eq!(site.queue.paused_tubes().await.unwrap(), ["mail"]);
    site.run("resume mial").await.fails(0, "mial was not paused");
}
