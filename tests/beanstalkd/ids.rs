//! An id names one job, whatever becomes of the server.

use afterward::{ErrorKind, JobId, JobState, Put, Queue, Tube};

use crate::{beanstalkd::Server, support::*};

async fn assert_unknown(tube: &mut Tube, id: JobId) {
    assert_eq!(tube.peek(id).await.unwrap(), None);
    assert_eq!(tube.job_stats(id).await.unwrap(), None);
    assert_eq!(tube.reserve_job(id).await.unwrap(), None);
    fails(tube.delete(id).await, ErrorKind::NotFound);
}

#[tokio::test]
async fn two_tubes_on_one_server_agree() {
    let server = Server::start();
    let id = connect(&server).await.put(Put::new("")).await.unwrap();
    let mut other = connect(&server).await;
    assert_eq!(other.reserve().await.unwrap().id, id);
    other.delete(id.to_string().parse().unwrap()).await.unwrap();
}

#[tokio::test]
async fn an_id_from_before_a_restart_names_no_later_job() {
    let mut server = Server::start();
    let mut tube = connect(&server).await;
    let stale = tube.put(Put::new("old")).await.unwrap();
    server.restart();
    let fresh = connect(&server).await.put(Put::new("new")).await.unwrap();
    assert_eq!(fresh.number(), stale.number());

    fails(tube.delete(stale).await, ErrorKind::ConnectionLost);
    // The command that reconnects must already go by the new server.
    fails(tube.delete(stale).await, ErrorKind::NotFound);
    assert_unknown(&mut tube, stale).await;
    assert_eq!(state(&mut tube, fresh).await, JobState::Ready);
}

#[tokio::test]
async fn with_a_log_ids_outlive_a_restart() {
    let log = tempfile::tempdir().unwrap();
    let mut server = Server::start_with(&["-b", log.path().to_str().unwrap(), "-f", "0"]);
    let id = connect(&server).await.put(Put::new("kept")).await.unwrap();
    server.restart();
    assert_eq!(connect(&server).await.peek(id).await.unwrap().unwrap().body, "kept");
}

#[tokio::test]
async fn the_ids_of_another_server_or_a_queue_are_not_found() {
    let servers = [Server::start(), Server::start()];
    let (mut here, mut there) = (connect(&servers[0]).await, connect(&servers[1]).await);
    let mut local = Queue::builder().build().unwrap().tube();
    let own = here.put(Put::new("")).await.unwrap();
    there.put(Put::new("")).await.unwrap();
    let in_queue = local.put(Put::new("")).await.unwrap();
    assert_eq!(local.job_id(in_queue.number()), in_queue);

    assert_unknown(&mut here, there.job_id(own.number())).await;
    assert_unknown(&mut here, local.job_id(own.number())).await;
    assert_unknown(&mut local, here.job_id(in_queue.number())).await;
}
