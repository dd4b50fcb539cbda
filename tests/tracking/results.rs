//! Reading what a job produced, by its id.

use afterward::{ErrorKind, JobState::Finished};
use futures::future::join_all;

use crate::{site::*, stores::suite};

suite!(
    everywhere: [
        a_calls_result_is_its_value_as_json_with_or_without_a_ticket,
        only_a_finished_job_has_a_result,
    ],
    in_memory: [a_value_with_no_json_form_reaches_its_ticket_but_is_no_result],
);

#[afterward::func]
async fn nothing() {}

#[afterward::func]
fn repeat(text: String, times: usize) -> anyhow::Result<(String, u64)> {
    Ok((text.repeat(times), u64::MAX))
}

pub async fn a_calls_result_is_its_value_as_json_with_or_without_a_ticket(site: Site) {
    let (queue, distant) = (&site.queue, site.distant().await);
    let held = REPEAT.on(queue).call("\0🦀".into(), 2).await.unwrap();
    let dropped = DOUBLE.on(queue).call(21).await.unwrap().id();
    let unit = NOTHING.on(queue).call().await.unwrap().id();
    let value = r#"["\u0000🦀\u0000🦀",18446744073709551615]"#;

    for (id, json) in [(held.id(), value), (dropped, "42"), (unit, "null")] {
        let job = distant.job(id);
        assert_eq!(ended(&job).await, Finished);
        // Reading does not use it up.
        for result in join_all([job.result(), job.result()]).await {
            let result = result.unwrap().unwrap();
            assert_eq!(result.bytes, json);
            assert_eq!(result.media_types, ["application/json"]);
            assert_error(result.json::<bool>(), ErrorKind::BadJson, &["bool"]);
        }
    }
    assert_eq!(held.wait().await.unwrap(), ("\0🦀\0🦀".to_owned(), u64::MAX));
}

pub async fn only_a_finished_job_has_a_result(site: Site) {
    let put = site.queue.job(site.queue.tube().put(afterward::Put::new("body")).await.unwrap());
    let (running, waiting) = (site.run().await.0, site.schedule().await.0);
    for job in [site.create().await, site.bury().await, running, waiting, put] {
        assert_eq!(job.result().await.unwrap(), None);
        job.abort("a reason is no result").await.unwrap();
        assert_eq!(job.result().await.unwrap(), None);
    }
}

#[afterward::func]
async fn not_a_number() -> anyhow::Result<f64> {
    Ok(f64::NAN)
}

pub async fn a_value_with_no_json_form_reaches_its_ticket_but_is_no_result(site: Site) {
    let ticket = NOT_A_NUMBER.on(&site.queue).call().await.unwrap();
    let job = site.queue.job(ticket.id());
    assert_eq!(ended(&job).await, Finished);
    assert_error(job.result().await, ErrorKind::BadJson, &["NaN"]);
    assert!(ticket.wait().await.unwrap().is_nan());

    let huge = REPEAT.on(&site.queue).call("x".into(), 16 << 20).await.unwrap();
    let job = site.queue.job(huge.id());
    assert_eq!(ended(&job).await, Finished);
    assert_error(job.result().await, ErrorKind::TooLarge, &[]);
}
