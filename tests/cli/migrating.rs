//! `migrate`, and that no other command does its work.

use crate::support::*;

const OTHERS: [&str; 13] = [
    "stats",
    "list",
    "show 0123456789abcdef-1",
    "tail",
    "call double",
    "kick --all",
    "cancel --all",
    "delete --all",
    "pause mail",
    "resume mail",
    "schedules",
    "prune --older-than 1d",
    "ui",
];

on_each_database!(only_migrate_creates_tables, the_printed_sql_creates_them_too);

/// The same database, where the tables have a prefix that nothing has used.
fn beside(site: &Site) -> Scratch {
    let mut scratch = Scratch::new(site.scratch.kind);
    scratch.url.clone_from(&site.scratch.url);
    scratch
}

async fn only_migrate_creates_tables(site: &Site) {
    let scratch = beside(site);
    for line in OTHERS {
        run(&mut command_on(&scratch, line)).await.fails(1, "run `afterward migrate`");
    }
    assert!(scratch.execute("SELECT 1 FROM {prefix}meta").await.is_err());
    for line in ["migrate", "migrate", "stats"] {
        run(&mut command_on(&scratch, line)).await.prints(&[]);
    }
}

async fn the_printed_sql_creates_them_too(site: &Site) {
    let scratch = beside(site);
    let sql = run(&mut command_on(&scratch, "migrate --print")).await;
    run(&mut command_on(&scratch, "stats")).await.fails(1, "missing");
    scratch.execute(&sql.prints(&["CREATE TABLE"]).out).await.unwrap();
    run(&mut command_on(&scratch, "stats")).await.prints(&[]);
}

#[tokio::test]
async fn only_migrate_creates_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let run_there = async |line| {
        run(command(line).args(["--url", "sqlite://typo.db?mode=rwc"]).current_dir(&folder)).await
    };
    for line in OTHERS {
        run_there(line).await.fails(1, "typo.db").fails(1, "run `afterward migrate`");
    }
    run_there("migrate --print").await.prints(&["afterward_jobs"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    run_there("migrate").await.prints(&["up to date"]);
    assert!(folder.path().join("typo.db").exists());
}

#[tokio::test]
async fn the_sql_needs_no_url() {
    run(&mut command("migrate --print MariaDB --prefix x_")).await.prints(&["x_jobs", "InnoDB"]);
    run(&mut command("migrate --print")).await.fails(2, "say which database");
}

#[tokio::test]
async fn tables_that_are_too_new_get_no_advice_to_migrate() {
    let site = Site::new(Kind::Sqlite).await;
    site.scratch.execute("UPDATE {prefix}meta SET version = 99").await.unwrap();
    assert!(!site.run("stats").await.fails(1, "upgrade afterward").err.contains("migrate"));
}
