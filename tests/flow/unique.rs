//! Calls that join the unfinished job with their key.

use std::collections::HashSet;

use afterward::{ErrorKind, Func, JobState, Ticket};
use futures::future::try_join_all;

use crate::{site::*, stores::suite};

suite! {
    everywhere: [
        a_call_joins_an_unfinished_job_and_gets_its_result,
        a_call_that_joins_changes_nothing,
        racing_calls_make_one_job_for_each_key,
        a_key_is_exact_and_belongs_to_one_function,
        every_ending_frees_the_key,
        burial_frees_the_key_for_good,
        a_job_never_joins_itself,
    ],
}

async fn a_call_joins_an_unfinished_job_and_gets_its_result(site: Site) {
    let (here, there) = (ACT.on(&site.queue).unique("k"), ACT.on(&site.other).unique("k"));
    let mut tickets = here.call_many([1, 2]).await.unwrap();
    let first = site.puppets.start_of(1).await;
    tickets.push(there.call(3).await.unwrap());
    first.exit(Exit::Fail);
    let retry = site.puppets.start_of(1).await;
    tickets.push(here.call(4).await.unwrap());
    let named = Func::named("act").on(&site.other).unique("k").call(r#"{"n": 5}"#).await.unwrap();
    retry.succeed();

    assert_eq!(joins(&tickets), [false, true, true, true]);
    for ticket in &tickets {
        assert_eq!((ticket.id(), result(ticket).await), (tickets[0].id(), 1));
    }
    assert_eq!((named.joined(), result(&named).await), (true, 1.into()));
    site.assert_all_ended().await;
}

async fn a_call_that_joins_changes_nothing(site: Site) {
    let first = ACT.on(&site.queue).unique("k").after(HOUR).priority(7).call(1).await.unwrap();
    let eager = ACT.on(&site.other).unique("k").tube("fast").priority(0).serial("s");
    assert!(eager.call(2).await.unwrap().joined());

    let info = site.other.job(first.id()).info().await.unwrap();
    assert_eq!((info.state, &*info.tube, info.priority), (JobState::Waiting, "default", 7));
    assert_eq!((info.keys.unique.as_deref(), info.keys.serial), (Some("k"), None));
    ACT.on(&site.queue).serial("s").call(3).await.unwrap();
    site.puppets.run([3]).await;
}

async fn racing_calls_make_one_job_for_each_key(site: Site) {
    let call = |n: u64| {
        let queue = if n.is_multiple_of(2) { &site.queue } else { &site.other };
        tokio::spawn(ACT.on(queue).unique(format!("k{}", n % 5)).after(HOUR).call(n))
    };
    let called = try_join_all((0..100).map(call)).await.unwrap();
    let tickets = Vec::from_iter(called.into_iter().map(Result::unwrap));

    assert_eq!(tickets.iter().filter(|ticket| !ticket.joined()).count(), 5);
    assert_eq!(tickets.iter().map(Ticket::id).collect::<HashSet<_>>().len(), 5);
    assert!(tickets.iter().zip(&tickets[5..]).all(|(one, other)| one.id() == other.id()));
    assert_eq!(counts(&site.queue).await, [5, 0, 0, 0]);
}

async fn a_key_is_exact_and_belongs_to_one_function(site: Site) {
    let later = ACT.on(&site.queue).after(HOUR);
    let (long, longer) = ("x".repeat(499) + "a", "x".repeat(499) + "b");
    let keys = ["e", "E", "e ", "é", "e\u{301}", "🦀", "🦞", "%", "'\"\\", "{a,b}", "NULL"];
    for has_joined in [false, true] {
        for key in keys.into_iter().chain([&*long, &longer]) {
            assert_eq!(later.unique(key).call(0).await.unwrap().joined(), has_joined, "{key:?}");
        }
    }
    assert!(!UNDERSTUDY.on(&site.queue).after(HOUR).unique("e").call(0).await.unwrap().joined());
    assert!(!later.debounce("e", HOUR).call(0).await.unwrap().joined());
}

async fn every_ending_frees_the_key(site: Site) {
    let unique = ACT.on(&site.queue).unique("k");
    let finished = unique.call(1).await.unwrap();
    site.puppets.run([1]).await;
    result(&finished).await;

    let cancelled = unique.after(HOUR).call(2).await.unwrap();
    let follower = ACT.on(&site.other).unique("k").call(3).await.unwrap();
    site.other.job(cancelled.id()).cancel("no").await.unwrap();
    assert_error(follower.wait().await, ErrorKind::Cancelled, &[]);

    let expired = unique.after(HOUR).expires_after(MOMENT).call(4).await.unwrap();
    assert_error(expired.wait().await, ErrorKind::Expired, &[]);

    let aborted = unique.call(5).await.unwrap();
    let _still_running = site.puppets.start_of(5).await;
    site.other.job(aborted.id()).abort("no").await.unwrap();

    let last = unique.call(6).await.unwrap();
    assert_eq!(joins(&[finished, cancelled, expired, aborted, last]), [false; 5]);
    site.puppets.run([6]).await;
}

async fn burial_frees_the_key_for_good(site: Site) {
    let unique = ACT.on(&site.queue).unique("k");
    let buried = unique.call(1).await.unwrap();
    site.puppets.start_of(1).await.exit(Exit::GiveUp);
    site.until_state(&buried, JobState::Buried).await;
    site.other.kick(buried.id()).await.unwrap();
    let kicked = site.puppets.start_of(1).await;

    let heir = unique.after(HOUR).call(2).await.unwrap();
    assert!(!heir.joined());
    // The kicked job's end must not take the key from its heir.
    kicked.succeed();
    site.until_state(&buried, JobState::Finished).await;
    linger().await;
    assert_eq!(unique.call(3).await.unwrap().id(), heir.id());
}

#[afterward::func(retries = 0)]
async fn call_again(ctx: afterward::JobContext, n: u64) -> anyhow::Result<bool> {
    let has_joined = n == 1 && CALL_AGAIN.unique("k").call(2).await?.joined();
    act(ctx, n).await?;
    Ok(has_joined)
}

async fn a_job_never_joins_itself(site: Site) {
    let unique = CALL_AGAIN.on(&site.queue).unique("k");
    let first = unique.call(1).await.unwrap();
    let mut both = [site.puppets.next().await, site.puppets.next().await];
    both.sort_by_key(|attempt| attempt.n);
    let [one, two] = both;
    one.succeed();

    assert!(!result(&first).await);
    assert_eq!(unique.call(3).await.unwrap().id(), two.ctx.id());
}
