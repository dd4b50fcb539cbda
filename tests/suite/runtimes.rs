//! A queue ends with its runtime, and its functions do not.

use afterward::{ErrorKind, Func, Queue};
use tokio::{runtime, task::spawn_blocking};

use crate::{
    stores::{Store, suite},
    support::{DOUBLE, HOUR, assert_error},
};

suite!(everywhere: [a_dead_queue_refuses_calls_and_its_function_works_on_another]);

pub async fn a_dead_queue_refuses_calls_and_its_function_works_on_another(store: Store) {
    let first =
        runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let dead = store.queue(Queue::builder().runtime(first.handle().clone())).await;
    let double = DOUBLE.on(&dead);
    assert_eq!(double.call(1).await.unwrap().wait().await.unwrap(), 2);
    let waiting = double.after(HOUR).call(2).await.unwrap();
    spawn_blocking(|| drop(first)).await.unwrap();

    assert_error(double.call(3).await, ErrorKind::Closed, &[]);
    assert_error(double.after(HOUR).call(3).await, ErrorKind::Closed, &[]);
    assert_error(double.call_many([3, 4]).await, ErrorKind::Closed, &[]);
    assert_error(Func::named("double").on(&dead).call(r#"{"n": 3}"#).await, ErrorKind::Closed, &[]);
    assert_error(waiting.wait().await, ErrorKind::Closed, &[]);

    let second = store.queue(Queue::builder()).await;
    assert_eq!(DOUBLE.on(&second).call(5).await.unwrap().wait().await.unwrap(), 10);
}
