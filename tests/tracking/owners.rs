//! An owner scopes what is found, and is a secret.

use afterward::{ErrorKind, JobResult, JobState::*, OutsideJob, Status};

use crate::{site::*, stores::suite};

suite!(everywhere: [
    another_owners_job_is_not_found_changed_or_listed,
    an_empty_owner_owns_nothing,
    no_owner_status_message_or_result_is_shown_or_logged,
]);

pub async fn another_owners_job_is_not_found_changed_or_listed(site: Site) {
    let queue = &site.queue;
    let (work, ended_work) = (site.create().await, site.create().await);
    ended_work.finish(JobResult::new("private")).await.unwrap();
    let waiting = PUPPET.on(queue).owner(KEY).after(HOUR).call().await.unwrap().id();
    let running = PUPPET.on(queue).owner(KEY).call().await.unwrap().id();
    let attempt = site.puppets.next().await;
    let finished = DOUBLE.on(queue).owner(KEY).call(1).await.unwrap().id();
    assert_eq!(ended(&queue.job(finished)).await, Finished);
    let (ownerless, _) = site.schedule().await;

    let owned = [running, waiting, work.id(), finished, ended_work.id()];
    for other in ["another".to_owned(), KEY.to_uppercase(), format!("{KEY} ")] {
        for id in owned {
            assert_not_found(&queue.job(id).owned_by(&other)).await;
        }
        assert_eq!(queue.jobs().owner(&other).all().await.unwrap(), []);
    }
    assert_not_found(&ownerless.owned_by(KEY)).await;
    assert_eq!(ids_of(&queue.jobs().owner(KEY).all().await.unwrap()), owned);
    assert_eq!(attempt.ctx.cancel_cause(), None);
    for (id, expected) in owned.into_iter().zip([Running, Waiting, Created, Finished, Finished]) {
        let job = queue.job(id).owned_by(KEY);
        assert_eq!(state(&job).await, expected);
        assert_eq!(job.post("log", 1).await.is_ok(), !expected.is_final());
    }
}

pub async fn an_empty_owner_owns_nothing(site: Site) {
    let created = site.queue.create(OutsideJob::new("", "name", "type")).await;
    assert_error(created, ErrorKind::InvalidInput, &["owner", "empty"]);
    let called = DOUBLE.on(&site.queue).owner("").call(1).await;
    assert_error(called, ErrorKind::InvalidInput, &["owner", "empty"]);
    assert_eq!(site.queue.jobs().all().await.unwrap(), []);

    let (ownerless, _) = site.schedule().await;
    assert_not_found(&ownerless.owned_by("")).await;
    assert_eq!(site.queue.jobs().owner("").all().await.unwrap(), []);
}

pub async fn no_owner_status_message_or_result_is_shown_or_logged(store: Store) {
    const PRIVATE: &str = "private-words";
    let log = store.record_log();
    let site = Site::on(store).await;
    let (queue, status) = (&site.queue, Status::new(PRIVATE).data(PRIVATE.into()));
    let work = export().status(status.clone());
    let job = queue.create(work.clone()).await.unwrap().owned_by(KEY);
    job.post("log", PRIVATE).await.unwrap();
    let clash = job.set_status_if(None, status).await.unwrap_err();
    job.finish(JobResult::new(PRIVATE)).await.unwrap();
    let result = job.result().await.unwrap().unwrap();

    let (failing, listing) = (FAIL.on(queue).owner(KEY), queue.jobs().owner(KEY));
    let ticket = failing.call("no".into()).await.unwrap();
    let failure = ticket.wait().await.unwrap_err();
    PUPPET.on(queue).owner(KEY).call().await.unwrap();
    let attempt = site.puppets.next().await;
    let unknown = site.schedule().await.0.owned_by(KEY).info().await.unwrap_err();
    let shown = format!(
        "{:?} {:?} {:?}",
        (&work, &job, &clash, &result, result.json::<u8>(), &failing, &listing),
        (&ticket, &failure, &attempt.ctx, &unknown, queue),
        (listing.page().await.unwrap(), job.events(None), rest(job.events(None)).await),
    );
    attempt.exit(Exit::Succeed);
    queue.drain(AMPLE).await.unwrap();

    assert!(!log.lines_with(&["buried"]).is_empty());
    for secret in [KEY, PRIVATE] {
        assert!(!shown.contains(secret), "{shown}");
        assert_eq!(log.lines_with(&[secret]), [""; 0]);
    }
}
