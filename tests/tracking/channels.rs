//! Posting messages, and reading them in pages.

use std::time::SystemTime;

use afterward::{JobHandle, JobState::Finished, Message, MessageId, Status};
use futures::future::join_all;
use serde_json::json;

use crate::{site::*, stores::suite};

suite!(everywhere: [
    channels_are_made_on_demand_and_read_after_any_id,
    messages_last_through_retries_and_the_end,
    a_reader_that_pages_beside_many_writers_misses_and_repeats_nothing,
]);

pub async fn channels_are_made_on_demand_and_read_after_any_id(site: Site) {
    let (job, other) = (site.create().await, site.create().await);
    assert_eq!(job.channels().await.unwrap(), [""; 0]);
    let (before, mut posted) = (SystemTime::now() - MOMENT, Vec::new());
    for (n, channel) in ["log", "errors", "log", "log", "audit"].into_iter().enumerate() {
        posted.push((job.post(channel, json!({"line": n})).await.unwrap(), channel, n));
        job.set_status(Status::new("between")).await.unwrap();
        other.post("log", "another job's").await.unwrap();
    }
    assert!(posted.is_sorted_by(|a, b| a.0 < b.0));
    assert_eq!(job.channels().await.unwrap(), ["audit", "errors", "log"]);
    assert_eq!(job.messages("unused", None).await.unwrap(), []);

    let far: MessageId = u64::MAX.to_string().parse().unwrap();
    for after in posted.iter().map(|post| Some(post.0)).chain([None, Some(far)]) {
        let page = job.messages("log", after).await.unwrap();
        let expected = posted.iter().filter(|post| post.1 == "log" && Some(post.0) > after);
        assert_eq!(page.len(), expected.clone().count());
        for (message, (id, _, n)) in page.iter().zip(expected) {
            assert_eq!((message.id, &*message.channel), (*id, "log"));
            assert_eq!(message.value, json!({"line": n}));
            assert!((before..SystemTime::now() + MOMENT).contains(&message.at));
        }
    }
}

pub async fn messages_last_through_retries_and_the_end(site: Site) {
    let (job, _, first) = site.run().await;
    first.ctx.job().post("log", 1).await.unwrap();
    first.exit(Exit::Fail);
    let second = site.puppets.next().await;
    second.ctx.job().post("log", 2).await.unwrap();
    second.exit(Exit::GiveUp);
    ended(&job).await;
    job.post("log", 3).await.unwrap();
    site.queue.kick(job.id()).await.unwrap();
    let third = site.puppets.next().await;
    third.ctx.job().post("log", 4).await.unwrap();
    third.exit(Exit::Succeed);

    assert_eq!(ended(&job).await, Finished);
    let messages = read_all(&site.distant().await.job(job.id()), "log").await;
    assert_eq!(Vec::from_iter(messages.into_iter().map(|message| message.value)), [1, 2, 3, 4]);
}

pub async fn a_reader_that_pages_beside_many_writers_misses_and_repeats_nothing(site: Site) {
    const WRITERS: usize = 32;
    const POSTS: usize = 25;
    let job = site.create().await;
    let handles = [job.clone(), site.distant().await.job(job.id())];
    let write = async |writer: usize, job: JobHandle| {
        let mut posted = Vec::new();
        for n in 0..POSTS {
            posted.push((job.post("log", [writer, n]).await.unwrap(), json!([writer, n])));
            if n % 8 == writer % 8 {
                job.post("other", n).await.unwrap();
            }
        }
        assert!(posted.is_sorted_by_key(|post| post.0));
        posted
    };
    let writers: Vec<_> =
        (0..WRITERS).map(|n| tokio::spawn(write(n, handles[n % 2].clone()))).collect();
    let read = async |job: &JobHandle| {
        let mut seen = Vec::<Message>::new();
        loop {
            let is_last_look = writers.iter().all(|writer| writer.is_finished());
            seen.extend(job.messages("log", seen.last().map(|last| last.id)).await.unwrap());
            if is_last_look {
                return Vec::from_iter(seen.into_iter().map(|message| (message.id, message.value)));
            }
            tokio::task::yield_now().await;
        }
    };
    let readings = join_all(handles.iter().map(read)).await;

    let mut posted: Vec<_> = join_all(writers).await.into_iter().flat_map(Result::unwrap).collect();
    posted.sort_by_key(|post| post.0);
    for reading in readings {
        assert_eq!(reading.len(), WRITERS * POSTS);
        assert!(reading == posted);
    }
}
