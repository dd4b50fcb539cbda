//! Unknown ids, and input that is malformed.

use std::time::SystemTime;

use afterward::{
    Cursor, ErrorKind::InvalidInput, JobId, JobResult, JobState, MessageId, OutsideJob, Queue,
};

use crate::{site::*, stores::suite};

suite!(everywhere: [an_unknown_or_foreign_id_finds_nothing, bad_names_and_limits_are_refused]);

pub async fn an_unknown_or_foreign_id_finds_nothing(site: Site) {
    let job = site.create().await;
    let (text, number) = (job.id().to_string(), job.id().number());
    let origin = text.split_once('-').unwrap().0;
    let elsewhere = Queue::builder().build().unwrap().create(export()).await.unwrap().id();
    let unknown = [0, number + 1, i64::MAX as u64, u64::MAX].map(|n| format!("{origin}-{n}"));
    for id in unknown.into_iter().chain([format!("{:016x}-{number}", 1), elsewhere.to_string()]) {
        assert_not_found(&site.queue.job(id.parse().unwrap())).await;
    }
    let found = info(&site.queue.job(text.parse().unwrap())).await;
    assert_eq!((found.state, found.status), (JobState::Created, None));
    assert_eq!(site.queue.jobs().all().await.unwrap().len(), 1);
}

pub async fn bad_names_and_limits_are_refused(site: Site) {
    let (queue, job) = (&site.queue, site.create().await);
    for name in ["", "a\0b", "two\nlines", &"x".repeat(201), &"🦀".repeat(51)] {
        assert_error(job.post(name, 1).await, InvalidInput, &["channel"]);
        assert_error(job.messages(name, None).await, InvalidInput, &["channel"]);
        assert_error(queue.create(OutsideJob::new(KEY, "", name)).await, InvalidInput, &["type"]);
        let result = JobResult::new("").media_type(name);
        assert_error(job.finish(result).await, InvalidInput, &["media type"]);
        assert_error(queue.jobs().tube(name).page().await, InvalidInput, &["tube"]);
    }
    assert_error(queue.jobs().function("a\0b").all().await, InvalidInput, &[]);
    for limit in [0, 1001, usize::MAX] {
        assert_error(queue.jobs().limit(limit).page().await, InvalidInput, &["1000"]);
    }
    let ancient = export().started_at(SystemTime::UNIX_EPOCH - DAY);
    assert_error(queue.create(ancient).await, InvalidInput, &["1970"]);

    assert_eq!(ids_of(&queue.jobs().state(JobState::Created).all().await.unwrap()), [job.id()]);
    assert_eq!(job.channels().await.unwrap(), [""; 0]);
    // A cursor may come from a link that somebody has edited.
    for cursor in ["0.0", "7fffffffffffffff.0", "1.7fffffffffffffff"] {
        let page = queue.jobs().after(cursor.parse::<Cursor>().unwrap()).page().await.unwrap();
        assert_eq!((page.jobs, page.next), (vec![], None));
    }
}

#[test]
fn malformed_text_is_no_id_cursor_or_state() {
    let long = "9".repeat(100_000);
    for text in ["", "-1", "1.5.2", "🦀", "18446744073709551616", "ffffffffffffffff.1", &long] {
        let errors = [
            assert_error(text.parse::<JobId>(), InvalidInput, &["job id"]),
            assert_error(text.parse::<MessageId>(), InvalidInput, &["message id"]),
            assert_error(text.parse::<Cursor>(), InvalidInput, &["cursor"]),
            assert_error(text.parse::<JobState>(), InvalidInput, &["running"]),
        ];
        assert!(errors.iter().all(|error| error.to_string().len() < 500));
    }
    for state in JobState::ALL {
        assert_eq!(state.to_string().to_uppercase().parse::<JobState>().unwrap(), state);
    }
}
