//! Tubes that are paused for all workers.

use std::time::Duration;

use afterward::{JobState, Put};

use crate::{site::*, stores::suite};

suite! {
    everywhere: [
        a_paused_tube_starts_nothing_until_it_is_resumed,
        a_paused_job_keeps_its_turn_and_takes_no_slot,
        pauses_are_listed_and_do_not_add_up,
        a_pause_holds_plain_jobs_too,
    ],
}

async fn a_paused_tube_starts_nothing_until_it_is_resumed(site: Site) {
    let (here, there) = (ACT.on(&site.queue).tube("t"), ACT.on(&site.other).tube("t"));
    let tickets = here.call_many([1, 2]).await.unwrap();
    let running = [site.puppets.next().await, site.puppets.next().await];
    site.queue.pause_tube("t").await.unwrap();

    there.call(3).await.unwrap();
    here.after(MOMENT).call(4).await.unwrap();
    for attempt in running {
        let exit = if attempt.n == 1 { Exit::Succeed } else { Exit::Fail };
        attempt.exit(exit);
    }
    assert_eq!(result(&tickets[0]).await, 1);
    there.tube("open").call(10).await.unwrap();
    site.puppets.run([10]).await;
    until_counts(&site.queue, [0, 3, 0, 0]).await;
    site.puppets.assert_none_starts().await;

    site.other.resume_tube("t").await.unwrap();
    let mut started = Vec::new();
    for _ in 0..3 {
        let attempt = site.puppets.next().await;
        started.push((attempt.n, attempt.ctx.attempt()));
    }
    started.sort();
    assert_eq!(started, [(2, 2), (3, 1), (4, 1)]);
}

async fn a_paused_job_keeps_its_turn_and_takes_no_slot(site: Site) {
    site.other.pause_tube("t").await.unwrap();
    let limited = SOLO.on(&site.queue).limit("l", ONE_AT_A_TIME);
    limited.tube("t").serial("k").call(1).await.unwrap();
    let behind = ACT.on(&site.queue).serial("k").call(2).await.unwrap();
    limited.call(3).await.unwrap();
    let running = site.puppets.start_of(3).await;
    site.until_state(&behind, JobState::Waiting).await;

    site.other.resume_tube("t").await.unwrap();
    site.puppets.assert_none_starts().await;
    running.succeed();
    site.puppets.run([1, 2]).await;
}

async fn pauses_are_listed_and_do_not_add_up(site: Site) {
    let pause = |name| site.queue.pause_tube(name);
    tokio::try_join!(pause("b"), pause("a"), pause("b")).unwrap();
    site.other.resume_tube("never-paused").await.unwrap();
    site.other.resume_tube("A").await.unwrap();
    assert_eq!(site.other.paused_tubes().await.unwrap(), ["a", "b"]);

    site.other.resume_tube("b").await.unwrap();
    assert_eq!(site.queue.paused_tubes().await.unwrap(), ["a"]);
    assert_eq!(result(&DOUBLE.on(&site.queue).tube("b").call(1).await.unwrap()).await, 2);
}

async fn a_pause_holds_plain_jobs_too(site: Site) {
    site.queue.pause_tube("default").await.unwrap();
    let mut tube = site.other.tube();
    let id = tube.put(Put::new("a")).await.unwrap();
    assert_eq!(tube.reserve_timeout(Duration::ZERO).await.unwrap(), None);

    let resume = async {
        linger().await;
        site.queue.resume_tube("default").await
    };
    let (reserved, ()) = tokio::try_join!(tube.reserve_timeout(AMPLE), resume).unwrap();
    assert_eq!(reserved.map(|job| job.id), Some(id));
}
