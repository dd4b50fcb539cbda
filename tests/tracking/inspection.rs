//! What a job shows of itself.

use std::time::SystemTime;

use afterward::{JobKind, JobState::*, Put};

use crate::{site::*, stores::suite};

suite!(everywhere: [
    a_call_shows_its_options_times_attempts_and_errors,
    a_tubes_job_shows_each_state_that_its_tube_puts_it_in,
]);

pub async fn a_call_shows_its_options_times_attempts_and_errors(site: Site) {
    let before = SystemTime::now() - MOMENT;
    let puppet = PUPPET.on(&site.queue).tube("mail").priority(7).metadata("trace", "abc");
    let job = site.queue.job(puppet.expires_after(DAY).call().await.unwrap().id());
    let first = site.puppets.next().await;
    let running = info(&job).await;
    assert_eq!((running.kind, running.state, running.attempts), (JobKind::Call, Running, 1));
    assert_eq!((&*running.function, &*running.tube, running.priority), ("puppet", "mail", 7));
    assert_eq!((running.metadata.get("trace"), &running.name), (Some("abc"), &None));
    assert_eq!((running.due_at, running.ended_at), (None, None));
    for time in [running.created_at, running.started_at.unwrap(), running.expires_at.unwrap() - DAY]
    {
        assert!((before..SystemTime::now() + MOMENT).contains(&time), "{running:?}");
    }

    first.exit(Exit::Fail);
    site.puppets.next().await.exit(Exit::Panic);
    let third = site.puppets.next().await;
    assert_eq!(info(&job).await.attempts, 3);
    third.exit(Exit::Succeed);
    assert_eq!(ended(&job).await, Finished);
    let done = info(&job).await;
    assert_eq!((done.attempts, done.expires_at, &done.cancellation), (3, None, &None));
    assert_eq!((&done.tube, done.priority, &done.metadata), (&running.tube, 7, &running.metadata));
    let [failure, panic] = &done.errors[..] else { panic!("{done:?}") };
    assert!(failure == "told to fail" && panic.contains("told to panic"), "{done:?}");
    for time in [done.created_at, done.started_at.unwrap(), done.ended_at.unwrap()] {
        assert!((before..SystemTime::now() + MOMENT).contains(&time), "{done:?}");
    }

    let waiting = info(&site.schedule().await.0).await;
    assert_eq!((waiting.state, waiting.attempts, waiting.started_at), (Waiting, 0, None));
    assert!((before..SystemTime::now() + MOMENT).contains(&(waiting.due_at.unwrap() - HOUR)));
    let buried = info(&site.bury().await).await;
    assert_eq!((buried.attempts, buried.ended_at, buried.errors), (1, None, vec!["no".into()]));
}

pub async fn a_tubes_job_shows_each_state_that_its_tube_puts_it_in(site: Site) {
    let mut tube = site.queue.tube();
    let id = tube.put(Put::new("").priority(3).delay(HOUR)).await.unwrap();
    let job = site.distant().await.job(id);
    let new = info(&job).await;
    assert_eq!((new.kind, new.state, new.priority), (JobKind::Put, Waiting, 3));
    assert_eq!((&*new.function, &*new.tube), ("", "default"));
    tube.kick_job(id).await.unwrap();
    assert_eq!(state(&job).await, Ready);
    tube.reserve().await.unwrap();
    assert_eq!(ids_of(&site.queue.running().await.unwrap()), [id]);
    assert!(info(&job).await.started_at.is_some());
    tube.bury(id, 9).await.unwrap();
    assert_eq!((ended(&job).await, info(&job).await.priority), (Buried, 9));

    // With nobody to reserve it, a delay ends all the same.
    let delayed = site.queue.job(tube.put(Put::new("").delay(MOMENT)).await.unwrap());
    let mut events = delayed.events(None);
    while next(&mut events).await != afterward::Event::State(Ready) {}
}
