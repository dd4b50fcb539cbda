//! Each stated limit can be reached, and past it nothing changes.

use afterward::{ErrorKind::TooLarge, JobContext, JobResult, JobState::*, OutsideJob, Status};

use crate::{site::*, stores::suite};

suite!(everywhere: [a_job_holds_ten_thousand_messages, sizes_end_just_where_they_are_said_to]);
suite!(@store memory, Memory, Multi:
    the_message_past_a_hundred_thousand_is_refused
    a_function_reports_progress_a_million_times
    a_result_may_take_sixteen_mebibytes
);

const NOTE_BYTES: usize = 64 * 1024;

pub async fn a_job_holds_ten_thousand_messages(site: Site) {
    let job = site.create().await;
    post_many(&job, "log", 10_000).await;
    assert_eq!(job.messages("log", None).await.unwrap().len(), 1000);
    let messages = read_all(&job, "log").await;
    assert!(messages.is_sorted_by(|a, b| a.id < b.id));
    let mut numbers: Vec<_> = messages.iter().map(|one| one.value.as_u64().unwrap()).collect();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..10_000));
}

pub async fn sizes_end_just_where_they_are_said_to(site: Site) {
    let text = |bytes: usize| "x".repeat(bytes);
    let named = |bytes| site.queue.create(OutsideJob::new(KEY, text(bytes), text(200)));
    assert_error(named(4097).await, TooLarge, &["name", "4096"]);
    let too_much = site.queue.create(export().status(Status::new(text(NOTE_BYTES)))).await;
    assert_error(too_much, TooLarge, &["status", "64 KiB"]);
    let job = named(4096).await.unwrap();

    let (message, status) = (NOTE_BYTES - r#""""#.len(), NOTE_BYTES - r#"{"message":""}"#.len());
    job.post(text(200), text(message)).await.unwrap();
    job.set_status(Status::new(text(status))).await.unwrap();
    assert_error(job.post("log", text(message + 1)).await, TooLarge, &["message", "64 KiB"]);
    assert_error(job.set_status(Status::new(text(status + 1))).await, TooLarge, &["64 KiB"]);
    assert_error(job.cancel(text(4097)).await, TooLarge, &["reason", "4096"]);
    assert_error(job.abort(text(4097)).await, TooLarge, &["reason", "4096"]);
    let huge = JobResult::new(vec![0; (16 << 20) + 1]);
    assert_error(job.finish(huge).await, TooLarge, &["result"]);
    let typed = (0..16).fold(JobResult::new(vec![7; 1 << 20]), |all, _| all.media_type(text(200)));
    assert_error(job.finish(typed.clone().media_type("a/b")).await, TooLarge, &["16"]);

    let [info] = &site.queue.jobs().all().await.unwrap()[..] else { panic!("a job was left") };
    assert_eq!((info.state, &info.cancellation), (Created, &None));
    assert!(info.name == Some(text(4096)) && info.status.as_ref().unwrap().message == text(status));
    assert_eq!(job.channels().await.unwrap(), [text(200)]);
    assert!(read_all(&job, &text(200)).await[0].value == text(message));
    job.finish(typed.clone()).await.unwrap();
    assert_eq!(job.result().await.unwrap(), Some(typed));

    // Escaped, this is six times as long.
    let (job, reason) = (site.create().await, "\0".repeat(4096));
    job.cancel(&reason).await.unwrap();
    assert!(job.info().await.unwrap().abort_reason == Some(reason));
}

pub async fn the_message_past_a_hundred_thousand_is_refused(site: Site) {
    let job = site.create().await;
    post_many(&job, "log", 100_000).await;
    assert_error(job.post("another", 0).await, TooLarge, &["100000", "status"]);
    assert_eq!(job.channels().await.unwrap(), ["log"]);
    job.set_status(Status::new("still works")).await.unwrap();
    job.finish(JobResult::new("")).await.unwrap();
    assert_eq!(messages_in(&rest(job.events(None)).await).len(), 100_000);
}

#[afterward::func(retries = 0)]
async fn report(ctx: JobContext, times: u32) -> anyhow::Result<()> {
    let job = ctx.job();
    for n in 1..=times {
        job.set_status(Status::new(if n < times { "" } else { "last" })).await?;
    }
    Ok(())
}

pub async fn a_function_reports_progress_a_million_times(site: Site) {
    let ticket = REPORT.on(&site.queue).call(1_000_000).await.unwrap();
    let job = site.queue.job(ticket.id());
    let unread = job.events(None);
    ticket.wait().await.unwrap();
    assert_eq!(ended(&job).await, Finished);
    assert_eq!(job.status().await.unwrap().unwrap().message, "last");
    assert_eq!(rest(unread).await.len(), 2);
}

pub async fn a_result_may_take_sixteen_mebibytes(site: Site) {
    let (job, result) = (site.create().await, JobResult::new(vec![7; 16 << 20]));
    job.finish(result.clone()).await.unwrap();
    assert_eq!(job.result().await.unwrap(), Some(result));
}
