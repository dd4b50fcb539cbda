//! Runs one store's soak: warm up, inject faults under load, come to rest, and judge.

mod faults;
mod store;
mod troupe;

use std::{env, fs, path::Path, thread};

use fastrand::Rng;
use tempfile::TempDir;
use tokio::runtime;

use self::{store::Database, troupe::Troupe};
use crate::{
    databases::Kind,
    job::Feature,
    judge::{Book, Counts, Findings, Levels, judge},
    ledger::Time,
    settings::{Order, Settings},
};

/// Keeps the ledger of a run that fails in any way, and tells how to repeat it.
struct Scene {
    folder: TempDir,
    seed: u64,
}

impl Drop for Scene {
    fn drop(&mut self) {
        if thread::panicking() {
            self.folder.disable_cleanup(true);
            let (seed, folder) = (self.seed, self.folder.path().display());
            eprintln!("AFTERWARD_SOAK_SEED={seed}; the ledger and the logs are in {folder}");
        }
    }
}

pub fn main(store: &'static str, kind: Option<Kind>) {
    let settings = Settings::from_env();
    let parent = settings.folder.clone().unwrap_or_else(env::temp_dir);
    let folder = TempDir::with_prefix_in(format!("soak-{store}-"), &parent).unwrap();
    let scene = Scene { folder, seed: settings.seed };

    let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (findings, counts) =
        runtime.block_on(conduct(store, kind, &settings, scene.folder.path(), &parent));

    let lines: String = counts.iter().map(|(name, count)| format!("{name}\t{count}\n")).collect();
    println!("{lines}");
    if let Some(folder) = &settings.folder {
        fs::write(folder.join(format!("{store}.counts")), lines).unwrap();
    }
    assert!(findings.is_empty(), "the soak on {store} found:\n{}", findings.describe());
}

async fn conduct(
    store: &'static str,
    kind: Option<Kind>,
    settings: &Settings,
    folder: &Path,
    parent: &Path,
) -> (Findings, Counts) {
    let database = match kind {
        Some(kind) => Some(Database::create(kind, folder, parent).await),
        None => None,
    };
    let url = database.as_ref().map(|database| database.url.clone());
    let troupe = Troupe::start(store, url, folder, settings);

    let features =
        Feature::ALL.iter().filter(|feature| kind.is_some() || !feature.needs_database());
    for feature in features {
        troupe
            .expect(&format!("for a first job of {feature:?}"), |book| {
                book.features_seen.contains(feature)
            })
            .await;
    }

    let (began, earlier_samples) = (Time::now(), troupe.book.borrow().samples.len());
    faults::inject(&troupe, database.as_ref(), settings.length, Rng::with_seed(settings.seed))
        .await;
    troupe
        .expect("for samples under load", |book| {
            book.samples.len() >= earlier_samples + Levels::FEWEST_SAMPLES
        })
        .await;
    let levels = Levels::new(&troupe.book.borrow().samples, began..Time::now());

    come_to_rest(&troupe, &levels).await;
    troupe.dismiss();

    let effects = match &database {
        Some(database) => database.pool.effects().await,
        None => Vec::new(),
    };
    let mut book = troupe.book.borrow_mut();
    let (mut findings, mut counts) = judge(&mut book, &effects);
    counts.extend(levels.check(&book.samples.last().unwrap().1, &mut findings));
    counts.push(("Verdict", if findings.is_empty() { "passed" } else { "FAILED" }.to_owned()));
    (findings, counts)
}

async fn come_to_rest(troupe: &Troupe, levels: &Levels) {
    (0..troupe.size).for_each(|seat| troupe.order(seat, Order::Rest));
    let members: Vec<_> = (0..troupe.size).map(|seat| troupe.number(seat)).collect();
    let all_rest = |book: &Book| members.iter().all(|member| book.resting.contains(member));
    if !troupe.wait_out_backlog(all_rest).await {
        let what = "for every ticket, stream and call to end".to_owned();
        troupe.book.borrow_mut().findings.add("waited in vain", what);
    }
    // The next sample may have been under way already.
    let stale = troupe.book.borrow().samples.len() + 1;
    let has_settled = |book: &Book| {
        book.samples.len() > stale && levels.has_settled(&book.samples.last().unwrap().1)
    };
    // If it never does, the check of the levels says what stayed up.
    troupe.wait_out_backlog(has_settled).await;
}
