//! Random operations, checked against a `Vec`.

use std::sync::{Arc, Mutex};

use afterward::{Line, testing::fresh};

use crate::{desk::SECOND, support::AMPLE};

const INTERVAL: u32 = 10;

#[derive(Default)]
struct Model {
    entries: Vec<(u8, u8)>,
    is_paused: bool,
    seconds: u32,
}

impl Model {
    fn position(&self, group: u8) -> Option<usize> {
        self.entries.iter().position(|entry| entry.0 == group)
    }

    fn offer(&mut self, from: usize) -> bool {
        let found = (from..self.entries.len()).find(|&at| accepts(self.entries[at]));
        found.filter(|_| !self.is_paused).map(|at| self.entries.remove(at)).is_some()
    }

    fn pass_a_second(&mut self) {
        self.seconds += u32::from(!self.is_paused);
        if self.seconds == INTERVAL {
            self.seconds = 0;
            self.offer(0);
        }
    }
}

fn accepts((group, job): (u8, u8)) -> bool {
    (group + job).is_multiple_of(3)
}

#[tokio::test(start_paused = true)]
async fn a_line_behaves_as_a_vec_does() {
    for seed in 0..20 {
        check(seed).await;
    }
}

async fn check(seed: u64) {
    let (queue, mut random, mut model) =
        (fresh(), fastrand::Rng::with_seed(seed), Model::default());
    let handler = |group, job| async move { accepts((group, job)) };
    let line = Line::new(&queue, INTERVAL * SECOND, handler).unwrap();
    let told = Arc::new(Mutex::new(Vec::new()));
    let tells = told.clone();
    line.on_updated(move |entries| *tells.lock().unwrap() = entries.to_vec());

    for step in 0..1000 {
        let (group, job) = (random.u8(..12), random.u8(..4));
        let (len, place) = (model.entries.len(), format!("seed {seed}, step {step}"));
        let position = random.usize(..len + 3);
        match random.u8(..10) {
            0 => {
                model.entries.push((group, job));
                assert_eq!(line.add(group, job), (len, len + 1), "{place}");
            }
            1 | 2 => {
                model.entries.insert(position.min(len), (group, job));
                let placed = line.insert(position, group, job);
                assert_eq!(placed, (position.min(len), len + 1), "{place}");
            }
            3 => {
                let removed = model.position(group).map(|at| model.entries.remove(at));
                assert_eq!(line.remove(&group), removed.is_some(), "{place}");
            }
            4 => {
                let found = model.position(group).inspect(|&at| model.entries[at].1 = job);
                assert_eq!(line.set_job(&group, job), found.is_some(), "{place}");
            }
            5 => assert_eq!(line.offer_from(position).await, model.offer(position), "{place}"),
            6 => {
                model.is_paused = job == 0;
                if model.is_paused { line.pause() } else { line.resume() }
            }
            _ => {
                model.pass_a_second();
                queue.advance(SECOND);
                queue.idle().await;
            }
        }
        assert_eq!(line.entries(), model.entries, "{place}");
        assert_eq!(*told.lock().unwrap(), model.entries, "{place}");
        assert_eq!(line.position(&group), model.position(group), "{place}");
        let for_job = model.entries.iter().filter(|entry| entry.1 == job).count();
        assert_eq!(line.count(&job), for_job, "{place}");
    }
    assert_eq!(queue.drain(AMPLE).await.unwrap().line_entries, model.entries.len() as u64);
}
