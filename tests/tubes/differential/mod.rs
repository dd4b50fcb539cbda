//! The same random commands go to a real beanstalkd and to a store, and every answer must match.
//!
//! No delay, time to run or pause is short enough to pass, so a seed decides everything.
//! `AFTERWARD_SEEDS=100..200` runs those seeds in place of the first few.

mod command;
mod side;

use std::{env, ops::Range};

use fastrand::Rng;

use self::{command::Command, side::Side};
use crate::{
    site::Site,
    stores::{Backend, Threads, run},
};

const CLIENTS: usize = 4;
const STEPS: usize = 600;

macro_rules! on_each_store {
    ($($(#[$only:meta])? $name:ident: $backend:expr, $seeds:expr;)*) => {
        $(
            $(#[$only])?
            #[test]
            fn $name() {
                #[allow(unused_imports)]
                use crate::stores::*;
                compare_seeds($backend, $seeds);
            }
        )*
    };
}

// Each store has seeds of its own, so that together they cover more.
on_each_store! {
    memory: Backend::Memory, 0..10;
    #[cfg(feature = "sqlite")]
    sqlite: Backend::Sql(Kind::Sqlite), 10..12;
    #[cfg(feature = "postgres")]
    postgres: Backend::Sql(Kind::Postgres), 12..14;
    #[cfg(feature = "postgres")]
    pgbouncer: Backend::Sql(Kind::PgBouncer), 14..16;
    #[cfg(feature = "mysql")]
    mariadb: Backend::Sql(Kind::MariaDb), 16..18;
    #[cfg(feature = "mysql")]
    mysql: Backend::Sql(Kind::MySql), 18..20;
}

/// Each seed is a run of its own, with the whole time limit.
fn compare_seeds(backend: Backend, by_default: Range<u64>) {
    let parse = |text: String| {
        let (first, end) = text.split_once("..")?;
        Some(first.parse().ok()?..end.parse().ok()?)
    };
    let chosen = env::var("AFTERWARD_SEEDS").map_or(Some(by_default), parse);
    for seed in chosen.expect("AFTERWARD_SEEDS must read like 100..200") {
        run(backend, Threads::Multi, move |site| compare(site, seed));
    }
}

async fn compare(site: Site, seed: u64) {
    let (mut real, mut ours) = (Side::new(Site::beanstalkd()).await, Side::new(site).await);
    let (mut rng, mut history) = (Rng::with_seed(seed), Vec::new());
    for step in 0..=STEPS {
        let client = rng.usize(..CLIENTS);
        let commands = match step {
            STEPS => Command::survey(real.jobs_made()),
            _ => vec![Command::random(&mut rng, real.jobs_made(), &real.held_by(client))],
        };
        for command in commands {
            let (expected, found) =
                tokio::join!(real.answer(client, &command), ours.answer(client, &command));
            history.push(format!("client {client}: {command:?} -> {expected}"));
            assert!(
                found == expected,
                "{}\nbut the store answers {found} (AFTERWARD_SEEDS={seed}..{})",
                history.join("\n"),
                seed + 1,
            );
        }
    }
}
