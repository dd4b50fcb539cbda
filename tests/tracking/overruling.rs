//! A job that ends while its function still runs.

use std::time::Duration;

use afterward::{CancelCause, ErrorKind, JobState::*, Status};

use crate::{site::*, stores::suite};

suite!(everywhere: [
    a_ticket_does_not_wait_for_a_function_that_never_returns,
    a_write_that_an_abort_refuses_is_no_failure,
    an_expiry_takes_effect_during_a_drain,
]);

pub async fn a_ticket_does_not_wait_for_a_function_that_never_returns(site: Site) {
    let (job, ticket, _hanging) = site.run().await;
    job.cancel("first").await.unwrap();
    site.distant().await.job(job.id()).expire().await.unwrap();
    assert_ticket_fails(&ticket, ErrorKind::Expired, "expired").await;
}

pub async fn a_write_that_an_abort_refuses_is_no_failure(site: Site) {
    let distant = site.distant().await;
    let (job, _, attempt) = site.run().await;
    distant.job(job.id()).abort("why").await.unwrap();
    let refused = attempt.ctx.job().set_status(Status::new("late")).await;
    assert_error(refused, ErrorKind::WrongState, &["aborted"]);
    assert_eq!(attempt.ctx.cancel_cause(), Some(CancelCause::Aborted("why".into())));
    attempt.exit(Exit::Fail);
    site.assert_all_ended().await;
    assert!(site.probe.failures().is_empty());
}

pub async fn an_expiry_takes_effect_during_a_drain(site: Site) {
    // The call must start in time, so a slow machine gets longer.
    for time in [1, 4, 16].map(Duration::from_secs) {
        let ticket = PUPPET.on(&site.queue).expires_after(time).call().await.unwrap();
        let Ok(attempt) = tokio::time::timeout(time, site.puppets.next()).await else { continue };
        let drain = spawn_drain(&site.queue, AMPLE);
        assert_eq!(attempt.cancelled().await, CancelCause::Expired);
        attempt.exit(Exit::Return(1));
        drain.await.unwrap().unwrap();
        return assert_eq!(state(&site.queue.job(ticket.id())).await, Expired);
    }
    panic!("no call started before its expiry");
}
