//! Three lanes of trouble, which run side by side so that their faults meet by chance.
//!
//! Each lane goes through all of its faults once, however long that takes, and then on to the end.

use std::time::{Duration, Instant};

use fastrand::Rng;
use tokio::time::{sleep, timeout};

use super::{store::Database, troupe::Troupe};
use crate::{
    judge::Book,
    ledger::{Event, Fault},
    settings::{Order, PAST_A_LEASE},
};

/// Too short to cost a lease.
const BRIEF: Duration = Duration::from_millis(600);
const BRIEF_OUTAGE: Duration = Duration::from_millis(1200);

pub async fn inject(troupe: &Troupe, database: Option<&Database>, length: Duration, mut rng: Rng) {
    let end = Instant::now() + length;
    let mut lane = |share_of_length, longest| Lane {
        rng: rng.fork(),
        usual_gap: (length / share_of_length).min(Duration::from_secs(longest)),
        end,
    };
    tokio::join!(
        harm_processes(troupe, database.is_some(), lane(12, 6)),
        take_database_away(troupe, database, lane(2, 45)),
        drain(troupe, lane(3, 12)),
    );
}

struct Lane {
    rng: Rng,
    usual_gap: Duration,
    end: Instant,
}

impl Lane {
    /// Waits for the next fault's turn. False if the run is over.
    async fn pause(&mut self, is_first_round: bool) -> bool {
        let gap = self.usual_gap.mul_f64(0.5 + self.rng.f64());
        let left = self.end.saturating_duration_since(Instant::now());
        sleep(gap.min(left)).await;
        is_first_round || gap < left
    }
}

#[derive(Clone, Copy)]
enum Harm {
    Kill,
    Freeze,
    ShutDown,
}

async fn harm_processes(troupe: &Troupe, has_database: bool, mut lane: Lane) {
    let mut harms = vec![Harm::Freeze, Harm::ShutDown];
    harms.push(if has_database { Harm::Kill } else { Harm::ShutDown });
    for round in 0.. {
        lane.rng.shuffle(&mut harms);
        for &harm in &harms {
            if !lane.pause(round == 0).await {
                return;
            }
            let (anyone, younger) = (lane.rng.usize(..troupe.size), lane.rng.usize(1..troupe.size));
            match harm {
                Harm::Kill => kill(troupe, younger).await,
                Harm::ShutDown => shut_down(troupe, younger, has_database).await,
                Harm::Freeze => {
                    let is_long = has_database && (round == 0 || lane.rng.bool());
                    troupe.ledger.write(Event::Injecting(Fault::Freeze));
                    troupe.signal(anyone, "STOP");
                    sleep(if is_long { PAST_A_LEASE } else { BRIEF }).await;
                    troupe.signal(anyone, "CONT");
                }
            }
        }
    }
}

/// If it can, at a moment when the victim both runs a function and holds a reservation.
async fn kill(troupe: &Troupe, seat: usize) {
    let victim = troupe.number(seat);
    let has = |book: &Book, is_reserved| {
        book.open_runs(victim).any(|run| run.start.asked_at.is_some() == is_reserved)
    };
    let is_busy = troupe.wait_until(|book| has(book, true) && has(book, false));
    let _ = timeout(Duration::from_secs(3), is_busy).await;
    troupe.ledger.write(Event::Injecting(Fault::Kill));
    troupe.kill_and_replace(seat);
}

async fn shut_down(troupe: &Troupe, seat: usize, has_database: bool) {
    let earlier = troupe.book.borrow().shutdowns;
    troupe.order(seat, Order::Shutdown);
    troupe.expect("for a shutdown to end", |book| book.shutdowns > earlier).await;
    if has_database {
        troupe.kill_and_replace(seat);
    }
}

async fn take_database_away(troupe: &Troupe, database: Option<&Database>, mut lane: Lane) {
    let Some(database) = database else { return };
    let mut is_first = true;
    while lane.pause(is_first).await {
        troupe.ledger.write(Event::Injecting(Fault::Outage));
        database
            .take_away(if is_first || lane.rng.bool() { BRIEF_OUTAGE } else { PAST_A_LEASE })
            .await;
        is_first = false;
    }
}

async fn drain(troupe: &Troupe, mut lane: Lane) {
    // The first is the elder's, which no kill can forestall.
    let (mut seat, mut is_first) = (0, true);
    while lane.pause(is_first).await {
        troupe.order(seat, Order::Drain);
        troupe.catch_up();
        (seat, is_first) = (lane.rng.usize(..troupe.size), false);
    }
}
