//! A long line.

use std::{hint::black_box, time::Instant};

use afterward::{Line, Queue};
use anyhow::Result;

use crate::{figures::short, size, table::Column};

const SEARCHES: u64 = 500;

pub async fn measure() -> Result<Column> {
    let (queue, size, mut column) = (Queue::builder().build()?, size(), Vec::new());
    let mut note = |name: &str, count: u64, began: Instant| {
        let micros = began.elapsed().as_secs_f64() * 1e6 / count as f64;
        column.push((name.to_owned(), format!("{} µs", short(micros))));
    };
    let line = Line::new(&queue, None, |_: String, is_open: bool| async move { is_open })?;
    line.on_updated(|entries| _ = black_box(entries.len()));

    let began = Instant::now();
    (0..size).for_each(|n| _ = line.add(format!("group {n}"), false));
    note("Add at the back", size, began);

    let began = Instant::now();
    (0..SEARCHES).for_each(|_| _ = line.insert(size as usize / 2, "middle".to_owned(), false));
    note("Add in the middle", SEARCHES, began);

    let (began, middle) = (Instant::now(), "middle".to_owned());
    (0..SEARCHES).for_each(|_| _ = black_box(line.position(&middle)));
    note("Find a group in the middle", SEARCHES, began);

    let began = Instant::now();
    (0..SEARCHES).for_each(|_| assert!(line.remove(&middle)));
    note("Remove it", SEARCHES, began);

    let began = Instant::now();
    assert!(!line.offer().await);
    note("An offer that every group declines", 1, began);

    let began = Instant::now();
    for _ in 0..SEARCHES {
        line.insert(0, "front".to_owned(), true);
        assert!(line.offer().await);
    }
    note("Add at the front, and an offer that takes it", SEARCHES, began);
    Ok(column)
}
