//! Awkward values come back as they were, or are refused.

use std::collections::HashMap;

use afterward::{ErrorKind::BadJson, JobResult, OutsideJob, Status};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{site::*, stores::suite};

suite!(everywhere: [
    awkward_text_and_numbers_survive,
    a_value_that_would_not_read_back_is_refused_alone,
    names_that_differ_in_case_or_spaces_stay_different,
]);

const AWKWARD: &str = "nul\0 🦀 'single' \"double\" back\\slash \\u0000 ?$1 %_ \r\n\u{2028} ";

pub async fn awkward_text_and_numbers_survive(site: Site) {
    let value = json!({AWKWARD: [AWKWARD, u64::MAX, i64::MIN, f64::MAX, 5e-324, null]});
    let status = Status::new(AWKWARD).progress(-f64::MAX, AWKWARD).data(value.clone());
    let label = "🦀 'x' \"y\" \\ ?$1 %_";
    let work = OutsideJob::new(AWKWARD, AWKWARD, label).status(status.clone());
    let job = site.queue.create(work).await.unwrap().owned_by(AWKWARD);
    job.start().await.unwrap();
    job.post(label, &value).await.unwrap();
    job.post(label, ()).await.unwrap();
    job.cancel(AWKWARD).await.unwrap();
    let result = JobResult::new(Vec::from_iter(0..=255)).media_type(label);
    job.finish(result.clone()).await.unwrap();

    let [found] = &site.queue.jobs().function(label).all().await.unwrap()[..] else {
        panic!("lost")
    };
    assert_eq!((found.name.as_deref(), &*found.function), (Some(AWKWARD), label));
    assert_eq!(found.cancellation.as_ref().unwrap().reason, AWKWARD);
    assert!(found.status.as_ref().unwrap().status == status);
    assert_eq!(job.channels().await.unwrap(), [label]);
    let values = read_all(&job, label).await.into_iter().map(|message| message.value);
    assert_eq!(Vec::from_iter(values), [value, Value::Null]);
    assert_eq!(job.result().await.unwrap(), Some(result));

    for reason in [AWKWARD, "", "null"] {
        let (job, _, attempt) = site.run().await;
        job.abort(reason).await.unwrap();
        assert_eq!(info(&job).await.abort_reason.as_deref(), Some(reason));
        assert_eq!(attempt.cancelled().await, afterward::CancelCause::Aborted(reason.into()));
    }
}

pub async fn a_value_that_would_not_read_back_is_refused_alone(site: Site) {
    let job = site.create().await;
    for number in [f64::NAN, f64::INFINITY] {
        assert_error(job.post("log", [Some(number)]).await, BadJson, &["NaN"]);
        assert_error(job.set_status(Status::new("").progress(number, "")).await, BadJson, &["NaN"]);
    }
    assert_error(job.post("log", HashMap::from([((1, 2), 3)])).await, BadJson, &[]);
    assert_eq!((job.status().await.unwrap(), job.channels().await.unwrap()), (None, vec![]));

    // On both sides of the deepest that JSON is read to, and all in one batch.
    let nested = |depth| (0..depth).fold(json!(0), |inner, _| Value::Array(vec![inner]));
    let values: Vec<_> = (120..135).map(nested).collect();
    let posts = join_all(values.iter().map(|value| job.post("log", value))).await;
    let messages = read_all(&job, "log").await;
    assert!((1..values.len()).contains(&messages.len()));
    for (value, post) in values.into_iter().zip(posts) {
        match post {
            Ok(id) => assert!(messages.iter().any(|one| one.id == id && one.value == value)),
            Err(error) => assert_eq!(error.kind(), BadJson),
        }
        match job.set_status(Status::new("").data(value.clone())).await {
            Ok(_) => assert!(job.status().await.unwrap().unwrap().data == Some(value)),
            Err(error) => assert_eq!(error.kind(), BadJson),
        }
    }
}

pub async fn names_that_differ_in_case_or_spaces_stay_different(site: Site) {
    let names = [" log", "LOG", "Log", "log", "log ", "log  ", "lóg", "🦀", "🦞"];
    let (job, mut typed) = (site.create().await, Vec::new());
    for name in names {
        job.post(name, name).await.unwrap();
        let pair =
            join_all([0, 1].map(|_| site.queue.create(OutsideJob::new("k", "", name)))).await;
        let [open, closed] = [0, 1].map(|n| pair[n].as_ref().unwrap());
        closed.expire().await.unwrap();
        typed.push([open.id(), closed.id()]);
    }
    assert_eq!(job.channels().await.unwrap(), names);
    for (name, ids) in names.into_iter().zip(typed) {
        let [message] = &read_all(&job, name).await[..] else { panic!("{name:?} is mixed up") };
        assert_eq!((&*message.channel, message.value.as_str()), (name, Some(name)));
        for listing in [site.queue.jobs(), site.queue.jobs().owner("k")] {
            assert_eq!(ids_of(&listing.function(name).all().await.unwrap()), ids, "{name:?}");
        }
    }
    assert_eq!(site.queue.jobs().owner("k").all().await.unwrap().len(), 2 * names.len());
}
