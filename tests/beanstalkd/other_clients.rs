//! Jobs pass both ways between us and the `beanstalkc` crate.

use afterward::{JobState, Put};

use crate::{beanstalkd::Server, support::*};

const BODIES: [&[u8]; 3] = [b"", b"plain", b"\0\xff\r\nDELETED\r\n"];

#[tokio::test]
async fn another_client_takes_our_jobs() {
    let server = Server::start();
    let (mut ours, mut theirs) = (connect(&server).await, other_client(&server));
    ours.use_tube("mail").await.unwrap();
    theirs.watch("mail").unwrap();
    let ids = ours.put_many(BODIES.map(|body| Put::new(body).priority(7).ttr(HOUR))).await.unwrap();
    for (id, body) in ids.into_iter().zip(BODIES) {
        let mut job = theirs.reserve().unwrap();
        assert_eq!((job.id(), job.body()), (id.number(), body));
        let stats = job.stats().unwrap();
        assert_eq!((&*stats["pri"], &*stats["ttr"]), ("7", "3600"));
        assert_eq!(state(&mut ours, id).await, JobState::Running);
        job.delete().unwrap();
        assert_eq!(ours.peek(id).await.unwrap(), None);
    }
}

#[tokio::test]
async fn we_take_the_jobs_of_another_client() {
    let server = Server::start();
    let (mut ours, mut theirs) = (connect(&server).await, other_client(&server));
    theirs.use_tube("mail").unwrap();
    ours.watch("mail").await.unwrap();
    for body in BODIES {
        let number = theirs.put_default(body).unwrap();
        let job = ours.reserve().await.unwrap();
        assert_eq!((job.id, &job.body[..]), (ours.job_id(number), body));
        ours.bury(job.id, 0).await.unwrap();
        assert_eq!(theirs.peek_buried().unwrap().id(), number);
        ours.delete(job.id).await.unwrap();
    }
}
