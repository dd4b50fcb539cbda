//! `tail`.

use afterward::{JobId, OutsideJob};
use serde_json::Value;

use crate::support::*;

on_each_database!(one_job_is_followed_to_its_end, jobs_are_followed_as_they_end);

async fn one_job_is_followed_to_its_end(site: &Site) {
    let id = site.ready().await;
    let (child, mut lines) = start(&mut site.command(&format!("tail {id}")));
    assert!(lines.next_line().await.unwrap().unwrap().ends_with("  ready"));
    let _worker = site.worker().await;
    let mut rest = String::new();
    while let Some(line) = lines.next_line().await.unwrap() {
        rest.extend([&line, "\n"]);
    }
    assert!(rest.contains("status: doubling (50 %)\n"), "{rest}");
    assert!(rest.contains("[log] half way\n") && rest.ends_with("finished\n"), "{rest}");
    finish(child).await.prints(&[]);

    site.run(&format!("tail {id} --json")).await.prints(&[r#""state":"finished""#]);
    site.run("tail 0123456789abcdef-1").await.fails(1, "0123456789abcdef-1");
}

async fn jobs_are_followed_as_they_end(site: &Site) {
    let end = async |kind| {
        let job = site.queue.create(OutsideJob::new("ann", "name", kind)).await.unwrap();
        job.abort("no").await.unwrap();
        job.id()
    };
    end("export").await;
    let latest = end("export").await;
    let (_child, mut lines) = start(&mut site.command("tail --function export -n 1 --json"));
    let mut next = async || -> JobId {
        let job: Value = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        job["id"].as_str().unwrap().parse().unwrap()
    };
    assert_eq!(next().await, latest);

    // More than a first page, and then one more, to show that none comes twice.
    for count in [30, 1] {
        end("other").await;
        let mut ids = Vec::new();
        for _ in 0..count {
            ids.push(end("export").await);
        }
        for id in ids {
            assert_eq!(next().await, id);
        }
    }
}
