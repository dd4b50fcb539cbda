//! Adding, finding, changing and removing entries.

use afterward::{Line, testing::fresh};

use crate::desk::{Desk, groups};

#[tokio::test(start_paused = true)]
async fn adding_gives_the_position_and_the_total() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[]);
    assert!(line.is_empty());
    assert_eq!(line.insert(7, "a", "no"), (0, 1));
    assert_eq!(line.add("b", "no"), (1, 2));
    assert_eq!(line.insert(0, "front", "no"), (0, 3));
    assert_eq!(line.insert(2, "middle", "no"), (2, 4));
    assert_eq!(line.insert(usize::MAX, "back", "no"), (4, 5));
    assert_eq!(groups(&line), ["front", "a", "middle", "b", "back"]);
    assert_eq!((line.len(), line.is_empty()), (5, false));
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_in_line_twice_is_known_by_its_first_entry() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[("a", "bank"), ("b", "bank"), ("a", "train")]);
    assert_eq!(line.position(&"a"), Some(0));
    assert!(line.set_job(&"a", "port"));
    assert_eq!(line.entries(), [("a", "port"), ("b", "bank"), ("a", "train")]);
    assert!(line.remove(&"a"));
    assert_eq!(line.entries(), [("b", "bank"), ("a", "train")]);
    assert_eq!(line.position(&"a"), Some(1));
}

#[tokio::test(start_paused = true)]
async fn an_absent_group_changes_nothing() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[("a", "bank")]);
    assert_eq!(line.position(&"b"), None);
    assert!(!line.remove(&"b"));
    assert!(!line.set_job(&"b", "port"));
    assert_eq!(line.entries(), [("a", "bank")]);
}

#[tokio::test(start_paused = true)]
async fn entries_are_counted_by_job() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[("a", "bank"), ("b", "port"), ("a", "bank")]);
    assert_eq!(["bank", "port", "train"].map(|job| line.count(&job)), [2, 1, 0]);
    line.set_job(&"b", "bank");
    assert_eq!(["bank", "port"].map(|job| line.count(&job)), [3, 0]);
}

#[tokio::test(start_paused = true)]
async fn groups_and_jobs_need_only_be_cloned() {
    #[derive(Clone)]
    struct Party(u8);
    #[derive(Clone)]
    struct Seats(u8);

    let queue = fresh();
    let fits = |party: Party, seats: Seats| async move { party.0 <= seats.0 };
    let line = Line::new(&queue, None, fits).unwrap();
    line.add(Party(5), Seats(4));
    line.add(Party(3), Seats(4));
    assert!(line.offer().await);
    assert!(matches!(line.entries()[..], [(Party(5), _)]));
}

#[tokio::test(start_paused = true)]
async fn a_line_has_an_id_that_its_clones_share() {
    let queue = fresh();
    let [(one, _), (other, _)] = [(); 2].map(|()| Desk::open(&queue, None, &[]));
    let clone = one.clone();
    clone.add("secret", "no");
    assert_eq!((clone.id(), one.len(), other.len()), (one.id(), 1, 0));
    assert_ne!(one.id(), other.id());
    assert_eq!(format!("{one:?}"), format!("Line {{ id: {}, len: 1, .. }}", one.id()));
}
