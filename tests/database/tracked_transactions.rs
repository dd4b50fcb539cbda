//! Changes to a job whose function is finishing it inside a transaction.

use std::pin::pin;

use afterward::{ErrorKind, JobResult, JobState, OutsideJob, Queue, Status};
use tokio::time::timeout;

use crate::{harness::*, support::*};

// On SQLite the transaction holds the whole file.
on!(servers: a_post_that_waits_for_the_transaction_holds_up_no_other_job);
on!(all:
    a_job_finished_in_a_transaction_keeps_its_messages_and_shows_its_result,
    an_aborted_job_cannot_be_finished_in_a_transaction,
);

async fn a_post_that_waits_for_the_transaction_holds_up_no_other_job<DB: Backend>(db: &Typed<DB>) {
    let (queue, probe) = db.worker(Queue::builder()).await;
    for commits in [true, false] {
        let job = queue.job(PUPPET.on(&queue).call().await.unwrap().id());
        let (function, mut tx) = (probe.puppet().await, db.pool(1).await.begin().await.unwrap());
        function.ctx.finish_in(&mut tx, 7_u64).await.unwrap();
        let own = function.ctx.job();
        let mut post = pin!(own.post("log", "from inside"));
        let others = async {
            linger().await;
            let other = queue.create(OutsideJob::new("key", "", "export")).await.unwrap();
            other.post("log", 1).await.unwrap();
            other.finish(JobResult::new("")).await.unwrap();
            assert_eq!(DOUBLE.on(&queue).call(2).await.unwrap().wait().await.unwrap(), 4);
            assert_eq!(job.state().await.unwrap(), JobState::Running);
        };
        tokio::select! {
            biased;
            posted = &mut post => panic!("the post did not wait: {posted:?}"),
            ended = timeout(AMPLE, others) => ended.expect("other jobs were held up"),
        }

        if commits {
            tx.commit().await.unwrap();
            assert_error(post.await, ErrorKind::WrongState, &["finished"]);
        } else {
            tx.rollback().await.unwrap();
            post.await.unwrap();
        }
        function.returns(Ok(7));
        assert_eq!(job.ended().await.unwrap(), JobState::Finished);
        assert_eq!(job.messages("log", None).await.unwrap().len(), usize::from(!commits));
    }
}

async fn a_job_finished_in_a_transaction_keeps_its_messages_and_shows_its_result<DB: Backend>(
    db: &Typed<DB>,
) {
    let (queue, probe) = db.worker(Queue::builder()).await;
    let job = queue.job(PUPPET.on(&queue).owner("key").call().await.unwrap().id()).owned_by("key");
    let function = probe.puppet().await;
    function.ctx.job().post("log", 1).await.unwrap();
    function.ctx.job().set_status(Status::new("writing")).await.unwrap();
    job.cancel("too late").await.unwrap();
    let mut tx = db.pool(1).await.begin().await.unwrap();
    function.ctx.finish_in(&mut tx, 7_u64).await.unwrap();
    tx.commit().await.unwrap();
    function.returns(Err(anyhow::anyhow!("after the commit")));
    queue.drain(AMPLE).await.unwrap();

    let info = job.info().await.unwrap();
    assert_eq!((info.state, &*info.status.unwrap().message), (JobState::Finished, "writing"));
    assert_eq!(job.messages("log", None).await.unwrap().len(), 1);
    assert_eq!(job.result().await.unwrap().unwrap().json::<u64>().unwrap(), 7);
}

async fn an_aborted_job_cannot_be_finished_in_a_transaction<DB: Backend>(db: &Typed<DB>) {
    let (queue, probe) = db.worker(Queue::builder()).await;
    let job = queue.job(PUPPET.on(&queue).call().await.unwrap().id());
    let function = probe.puppet().await;
    job.abort("enough").await.unwrap();
    let mut tx = db.pool(1).await.begin().await.unwrap();
    assert_error(function.ctx.finish_in(&mut tx, 7_u64).await, ErrorKind::LeaseLost, &[]);
    tx.commit().await.unwrap();
    function.returns(Ok(7));
    queue.drain(AMPLE).await.unwrap();

    assert_eq!(job.state().await.unwrap(), JobState::Aborted);
    assert_eq!(job.result().await.unwrap(), None);
}
