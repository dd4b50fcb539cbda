//! A page costs as little beside many jobs as beside few, by the database's own count of work.

use afterward::{
    JobResult,
    JobState::*,
    Jobs, OutsideJob, Queue,
    sqlx::{self, Pool},
};

use crate::{harness::*, meters::*, support::*};

#[cfg(feature = "sqlite")]
on!([sqlite]: a_page_takes_as_few_steps_beside_a_crowd);
// A pooler would spread the counts over sessions.
on!([postgres mariadb mysql]: a_page_reads_as_few_rows_beside_a_crowd);

/// Of each of three kinds.
const FEW: u64 = 400;
const MANY: u64 = 33_000;
const PAGE: usize = 20;

/// Adds waiting, ready and finished jobs, of which half are `owner`'s.
async fn add_crowd(db: &Database, size: u64, owner: &str) {
    let (numbers, far) = (numbers(size), i64::MAX / 2);
    let columns = "func, tube, owner, priority, arguments, created_at, state";
    let values = format!(
        "'note', CASE n % 3 WHEN 0 THEN 'mail' ELSE 'default' END, \
         CASE n % 2 WHEN 0 THEN '{owner}' END, n % 4, '{{}}', 0"
    );
    let jobs = format!("INSERT INTO {{prefix}}jobs ({columns}, due_at) SELECT {values}");
    let insert = format!(
        "{jobs}, 0, {far} FROM {numbers}; {jobs}, 1, 0 FROM {numbers}; \
         INSERT INTO {{prefix}}history ({columns}, id, ended_at, attempts) \
         SELECT {values}, 4, {size}000000 + n, 4000000000000000 + {size} + n, 1 FROM {numbers}"
    );
    db.execute(&insert).await.unwrap();
}

/// Each with how many jobs its first page has. The rare jobs are older than the crowd.
fn listings(queue: &Queue) -> Vec<(Jobs, usize)> {
    let all = || queue.jobs().limit(PAGE);
    vec![
        (all(), PAGE),
        (all().state(Waiting), PAGE),
        (all().state(Ready), PAGE),
        (all().state(Finished), PAGE),
        (all().function("note").tube("mail"), PAGE),
        (all().state(Finished).function("note").tube("mail"), PAGE),
        (all().owner("common"), PAGE),
        (all().owner("common").state(Finished), PAGE),
        (all().state(Running), 1),
        (all().state(Created), 1),
        (all().state(Aborted), 0),
        (all().function("export"), 3),
        (all().function("unused"), 0),
        (all().tube("rare"), 1),
        (all().function("note").tube("rare").state(Waiting), 1),
        (all().owner("rare"), 3),
        (all().owner("common").tube("rare"), 1),
    ]
}

/// `meter` gives the work done so far through `pool`.
async fn assert_a_crowd_costs_little<DB: Backend>(
    db: &Typed<DB>,
    pool: &Pool<DB>,
    meter: impl AsyncFn() -> u64,
) {
    let queue = db.builder().concurrency(0).connect_pool(pool.clone()).await.unwrap();
    NOTE.on(&queue).owner("common").tube("rare").after(HOUR).call(String::new()).await.unwrap();
    let digest = db.column("SELECT owner FROM {prefix}jobs").await.remove(0);
    let create = async || queue.create(OutsideJob::new("rare", "", "export")).await.unwrap();
    create().await;
    create().await.start().await.unwrap();
    create().await.finish(JobResult::new("")).await.unwrap();

    // Of the first page and the second.
    let costs = async || {
        let mut costs = Vec::new();
        for (listing, length) in listings(&queue) {
            let before = meter().await;
            let page = listing.page().await.unwrap();
            assert_eq!(page.jobs.len(), length, "{listing:?}");
            listing.after(page.next).page().await.unwrap();
            costs.push(meter().await - before);
        }
        costs
    };
    add_crowd(db, FEW, &digest).await;
    let beside_few = costs().await;
    add_crowd(db, MANY, &digest).await;
    let beside_many = costs().await;

    assert!(beside_few[0] >= PAGE as u64, "the meter shows only {beside_few:?}");
    let compared = listings(&queue).into_iter().zip(beside_few.into_iter().zip(beside_many));
    // The margin is for upkeep that runs meanwhile, and is far less than one pass over a crowd.
    let dearer: Vec<_> = compared.filter(|(_, (few, many))| *many > 3 * few + 1000).collect();
    assert!(dearer.is_empty(), "these cost more, as (beside few, beside many): {dearer:?}");
}

#[cfg(feature = "sqlite")]
async fn a_page_takes_as_few_steps_beside_a_crowd(db: &Typed<sqlx::Sqlite>) {
    let pool = db.pool(1).await;
    assert_a_crowd_costs_little(db, &pool, count_steps(&pool).await).await;
}

async fn a_page_reads_as_few_rows_beside_a_crowd<DB: Backend>(db: &Typed<DB>) {
    let pool = db.pool(1).await;
    assert_a_crowd_costs_little(db, &pool, async || rows_read(db, &pool).await).await;
}
