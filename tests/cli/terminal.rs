//! Control characters, closed pipes and completions.

use std::io;

use afterward::{Func, OutsideJob, Status};
use serde_json::json;

use crate::support::*;

const HOSTILE: &str = "a\x1b[2J\x07\r\x08\t\n\x7f\u{9b}\u{202e}\u{2066}z";
const ESCAPED: &str = r"a\u{1b}[2J\u{7}\r\u{8}\t\n\u{7f}\u{9b}\u{202e}\u{2066}z";

on_each_database!(control_characters_are_escaped);

#[track_caller]
fn assert_plain(ran: &Ran) {
    let is_plain = |one: char| one == '\n' || !HOSTILE.contains(one) || one.is_ascii_graphic();
    assert!(ran.out.chars().chain(ran.err.chars()).all(is_plain), "{ran:#?}");
}

async fn control_characters_are_escaped(site: &Site) {
    let (_, buried) = site.finished_and_buried(HOSTILE).await;
    let job = site.queue.create(OutsideJob::new("ann", HOSTILE, "type\u{202e}")).await.unwrap();
    job.set_status(Status::new(HOSTILE).progress(1.0, HOSTILE)).await.unwrap();
    job.post("log\u{202e}", HOSTILE).await.unwrap();
    job.abort(HOSTILE).await.unwrap();
    // Arguments are stored as they were written, with any white space.
    let call = Func::unlinked("f").on(&site.queue).metadata("note", HOSTILE);
    let (call, id) = (call.call("{\r\n\t\"a\": \"\u{9b}\"}").await.unwrap().id(), job.id());

    let shows = [buried, id, call].map(|id| format!("show {id}"));
    for line in shows.iter().chain(&["list".into(), format!("tail {id}")]) {
        assert_plain(site.run(line).await.prints(&[ESCAPED]));
        assert_plain(site.run(&format!("{line} --json")).await.prints(&[r"\u009b"]));
    }
    assert_plain(site.run("stats").await.prints(&[r"type\u{202e}"]));
    assert_eq!(site.json(&shows[1]).await["name"], HOSTILE);
    assert_eq!(site.json(&shows[2]).await["arguments"], json!({"a": "\u{9b}"}));
    let (_child, mut lines) = start(&mut site.command("tail --state aborted"));
    assert!(lines.next_line().await.unwrap().unwrap().ends_with(ESCAPED));

    let _worker = site.worker().await;
    let arguments = json!({"why": HOSTILE}).to_string();
    assert_plain(run(site.command("call fail --wait").arg(arguments)).await.fails(1, ESCAPED));
    assert_plain(run(command("list --state").arg(HOSTILE)).await.fails(2, "invalid value"));
}

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let site = Site::new(Kind::Sqlite).await;
    let (finished, _) = site.finished_and_buried("no").await;
    let show = format!("show {finished}");
    for line in
        ["stats", "list", "list --json", &show, "tail", "migrate --print", "completions zsh", "-h"]
    {
        let ran = run(site.command(line).stdout(closed_pipe())).await;
        assert_eq!((ran.code, &*ran.err), (Some(0), ""), "{line}");
    }
    let mut failing = site.command(&format!("kick {finished}"));
    run(failing.stdout(closed_pipe()).stderr(closed_pipe())).await.fails(1, "");
}

#[tokio::test]
async fn completions_need_no_database() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        run(command("completions").arg(shell)).await.prints(&["older-than"]);
    }
}
