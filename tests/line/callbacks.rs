use afterward::testing::fresh;

use crate::{
    desk::{Desk, groups, listen, record_log},
    support::Probe,
};

#[tokio::test(start_paused = true)]
async fn each_change_is_told_with_the_list_after_it() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[]);
    let heard = listen(&line);
    line.add("a", "no");
    line.insert(0, "b", "no");
    line.set_job(&"a", "yes");
    line.offer().await;
    line.remove(&"b");
    let expected = [
        "added a no",
        "updated a",
        "added b no",
        "updated b,a",
        "updated b,a",
        "removed a yes",
        "updated b",
        "removed b no",
        "updated ",
    ];
    assert_eq!(heard.notes(), expected);
}

#[tokio::test(start_paused = true)]
async fn what_changes_nothing_is_not_told() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[("a", "no")]);
    let heard = listen(&line);
    line.remove(&"b");
    line.set_job(&"b", "yes");
    line.offer().await;
    line.resume();
    line.pause();
    line.pause();
    line.resume();
    line.resume();
    assert_eq!(heard.notes(), ["paused", "resumed"]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_logged_and_keeps_no_other_callback_from_running() {
    let (log, queue) = (record_log(), fresh());
    let (line, _) = Desk::open(&queue, None, &[]);
    line.on_added(|_, _| panic!("broken"))
        .on_removed(|_, _| panic!("broken"))
        .on_updated(|_| panic!("broken"))
        .on_paused(|| panic!("broken"))
        .on_resumed(|| panic!("broken"));
    let heard = listen(&line);

    assert_eq!(line.add("a", "yes"), (0, 1));
    line.pause();
    line.resume();
    assert!(line.offer().await);
    let expected = ["added a yes", "updated a", "paused", "resumed", "removed a yes", "updated "];
    assert_eq!(heard.notes(), expected);
    assert_eq!(log.lines_with(&["callback"]).len(), 6, "{:?}", log.lines_with(&[]));
    for name in ["on_added", "on_removed", "on_updated", "on_paused", "on_resumed"] {
        assert!(!log.lines_with(&[name]).is_empty(), "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn callbacks_may_use_the_line() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[]);
    let [added, removed, paused, resumed] = [(); 4].map(|()| line.clone());
    line.on_added(move |group, _| {
        if *group == "banned" {
            added.remove(group);
        }
    })
    .on_removed(move |group, _| {
        if *group == "regular" {
            removed.add(group, "again");
        }
    })
    .on_paused(move || paused.resume())
    .on_resumed(move || {
        resumed.on_added(|_, _| {}).set_job(&"regular", "resumed");
    });

    line.add("banned", "yes");
    line.add("regular", "yes");
    assert!(line.offer().await);
    assert_eq!(line.entries(), [("regular", "again")]);
    line.pause();
    assert_eq!((line.is_paused(), line.entries()), (false, vec![("regular", "resumed")]));
}

#[tokio::test(start_paused = true)]
async fn the_last_update_is_current_although_a_callback_changed_the_line() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[("a", "no"), ("b", "no")]);
    let own = line.clone();
    line.on_updated(move |entries| {
        if entries.len() > 2 {
            own.remove(entries.iter().next().unwrap().0);
            assert_eq!(entries.to_vec().len(), 3, "the list that a callback has must not change");
            own.set_job(&"c", "trimmed");
        }
    });
    let heard = listen(&line);
    line.add("c", "no");
    assert_eq!(line.entries(), [("b", "no"), ("c", "trimmed")]);
    assert_eq!(heard.notes().last().unwrap(), "updated b,c");
}

#[tokio::test(start_paused = true)]
async fn a_callback_may_destroy_the_line() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[("a", "yes"), ("b", "no")]);
    let (own, heard) = (line.clone(), Probe::default());
    let hears = heard.clone();
    line.on_removed(move |group, _| {
        hears.note(*group);
        own.destroy();
    });
    assert!(line.offer().await);
    assert_eq!(heard.notes(), ["a", "b"]);
    assert!(groups(&line).is_empty());
}
