//! What is refused, with which exit code, and that no URL is repeated.

use afterward::JobState;

use crate::support::*;

#[tokio::test]
async fn bad_input_is_named_and_changes_nothing() {
    let site = Site::new(Kind::Sqlite).await;
    let id = site.ready().await;
    for (line, code, part) in [
        ("stast", 2, "stats"),
        ("show 12", 2, "no job id"),
        ("list --state done", 2, "finished"),
        ("list -n 0", 2, "--limit"),
        ("list --after x", 2, "no cursor"),
        ("list --tube a*b", 1, "tube"),
        ("kick", 2, "say which jobs"),
        ("cancel", 2, "say which jobs"),
        ("delete", 2, "say which jobs"),
        ("delete --function=", 2, "--function"),
        ("delete --all --tube mail", 2, "cannot be used with"),
        (&format!("delete {id} --all"), 2, "cannot be used with"),
        (&format!("delete {id} --state buried"), 2, "cannot be used with"),
        ("kick --state ready", 2, "only buried and waiting"),
        ("cancel --state finished", 2, "have ended"),
        ("tail --state ready", 2, "list --state ready"),
        (&format!("tail {id} --tube mail"), 2, "cannot be used with"),
        ("call double [1]", 1, "expected a map"),
        ("call double -", 1, "double"),
        ("call double --after 90", 2, "90s"),
        ("call double --at 2127-02-30", 2, "a time reads like"),
        ("call double --at 2127-01-01T09:00[Nowhere]", 2, "a time reads like"),
        ("call double --after 1s --at 9:00", 2, "cannot be used with"),
        ("pause", 2, "TUBE"),
        ("pause a*b", 1, "tube"),
        ("prune", 2, "--older-than"),
        ("prune --older-than 6M", 2, "minutes or months"),
        ("prune --older-than 1M2W", 2, "minutes or months"),
        ("call double --at 27-01-05", 2, "a time reads like"),
        ("delete -f 3f9a1c2e7b5d4a60-1234", 2, "without -f"),
        ("prune --older-than tomorrow", 2, "has not come"),
        ("ui --port 70000", 2, "70000"),
    ] {
        assert_eq!(site.run(line).await.fails(code, part).out, "", "{line}");
    }
    let jobs = site.queue.jobs().all().await.unwrap();
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| job.state)), [JobState::Ready]);
}

#[tokio::test]
async fn the_url_is_needed_and_the_option_comes_first() {
    run(&mut command("stats")).await.fails(2, "AFTERWARD_URL");
    run(command("stats").env("AFTERWARD_URL", "")).await.fails(2, "AFTERWARD_URL");
    let site = Site::new(Kind::Sqlite).await;
    site.run("--url jobs.db stats").await.fails(1, "sqlite://");
    run(&mut command("--url sqlite://x --prefix a;b migrate --print")).await.fails(1, "prefix");
}

#[tokio::test]
async fn the_url_is_never_repeated() {
    for kind in [Kind::Postgres, Kind::MySql] {
        let url = Scratch::new(kind).url.replacen("://", "://hidden-", 1).replace('@', "-secret@");
        for (line, code) in [
            ("--help".into(), 0),
            ("stats --help".into(), 0),
            ("stats".into(), 1),
            (format!("{url} stats"), 2),
            (format!("show {url}"), 2),
            (format!("list --after={url}"), 2),
        ] {
            let ran = run(command(&line).env("AFTERWARD_URL", &url)).await;
            assert_eq!(ran.code, Some(code), "{ran:#?}");
            assert!(!format!("{ran:?}").contains("-secret"), "{ran:#?}");
        }
    }
}
