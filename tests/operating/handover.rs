//! After the answer to a `run`, either the sender has the work or the queue has: never both, and
//! never neither.

use afterward::{Action, Drained, JobState::*, Queue};
use serde_json::json;
use tokio::spawn;

use crate::{client::*, site::*, specimens::*, stores::suite};

suite! {
    everywhere: [
        a_buried_run_outlasts_its_limit_and_a_kick_gives_it_retries,
        a_drain_hands_an_unstarted_run_back_to_its_sender_alone,
        so_does_a_shutdown,
    ],
    in_memory: [a_task_from_before_a_rename_still_runs],
}

#[afterward::func(aliases = ["old_name"])]
async fn new_name() {}

pub async fn a_buried_run_outlasts_its_limit_and_a_kick_gives_it_retries(site: Site) {
    let router = invoker(&site.queue).run(&ACT).router();
    let answer = spawn(invoke(&router, "act", json!({ "n": 1 })));
    site.puppets.start_of(1).await.exit(Exit::GiveUp);
    let job = site.other.job(answer.await.unwrap().id(200));
    let info = job.info().await.unwrap();
    assert_eq!((info.state, info.expires_at), (Buried, None));

    job.apply(&Action::Kick).await.unwrap();
    site.puppets.start_of(1).await.exit(Exit::Fail);
    site.puppets.run([1]).await;
    until_in(&job, Finished).await;
}

pub async fn a_drain_hands_an_unstarted_run_back_to_its_sender_alone(store: Store) {
    assert_handed_back(store, async |queue| queue.drain(AMPLE).await.unwrap()).await;
}

pub async fn so_does_a_shutdown(store: Store) {
    assert_handed_back(store, async |queue| queue.shutdown(AMPLE).await.unwrap()).await;
}

async fn assert_handed_back(store: Store, stop: impl AsyncFnOnce(&Queue) -> Drained) {
    let queue = store.queue(Queue::builder()).await;
    let router = invoker(&queue).run(&DOUBLE.after(HOUR)).router();
    let answer = spawn(invoke(&router, "double", json!({ "n": 1 })));
    until_one_is(&queue, Waiting).await;
    assert_eq!(ids(&stop(&queue).await.cancelled), [], "a restore would run it too");
    assert_eq!(counts(&queue).await, [0; 4], "the next worker would run it too");
    assert_eq!(answer.await.unwrap().status, 503);
}

pub async fn a_task_from_before_a_rename_still_runs(site: Site) {
    let router = invoker(&site.queue).run(&NEW_NAME).router();
    assert_eq!(invoke(&router, "old_name", json!({})).await.json(200)["state"], "finished");
}
