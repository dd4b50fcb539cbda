//! A server that crashes, and comes back.

use std::time::{Duration, Instant};

use afterward::Ticket;
use futures::future::join_all;
use tokio::time::sleep_until;

use crate::support::*;

on_databases! {
    work_resumes_unaided_after_a_restart_and_the_outage_costs_little: [servers],
}

const OUTAGE: Duration = Duration::from_secs(20);
const MOST_ATTEMPTS_OR_LINES: usize = 49;

// The jobs. The first three are running when the server stops.
const FINISHES_IN_THE_GAP: u64 = 0;
const FAILS_IN_THE_GAP: u64 = 1;
const OUTLASTS_THE_GAP: u64 = 2;
const ADDED_IN_THE_GAP: u64 = 3;
const REFUSED: u64 = 4;
const CALLED_AFTERWARDS: u64 = 5;

/// A queue with one worker, which reaches the server through a relay.
struct Site {
    worker: Process,
    relay: Relay,
    running: Vec<(Run, Ticket<Run>)>,
    stage: Stage,
}

/// One worker connects by URL and one through the application's pool. They share the wait.
async fn work_resumes_unaided_after_a_restart_and_the_outage_costs_little(kind: Kind) {
    let server = Server::new(kind);
    let sites = [Site::new(&server, None).await, Site::new(&server, Some(10)).await];

    let before = sites.each_ref().map(|site| (site.relay.attempts(), site.worker.log().len()));
    server.crash();
    let crashed = Instant::now();
    join_all(sites.iter().map(Site::meet_the_outage)).await;
    sleep_until((crashed + OUTAGE).into()).await;
    let attempts = sites.each_ref().map(|site| site.relay.attempts());
    let lasted = crashed.elapsed();

    // The server is back for others before it is for the workers.
    sites.iter().for_each(|site| site.relay.set(Flow::Cut));
    server.restart();
    join_all(sites.iter().map(Site::recover)).await;

    let cost = |((site, attempts), before): ((&Site, usize), (usize, usize))| {
        (attempts - before.0, site.worker.log().len() - before.1)
    };
    let costs: Vec<_> = sites.iter().zip(attempts).zip(before).map(cost).collect();
    let costs_text = format!("(attempts, lines) by URL and by pool, in {lasted:.1?}: {costs:?}");
    println!("{costs_text}");
    for (attempts, lines) in costs {
        // A loaded machine may have made the outage longer.
        let attempts = (attempts as f64 * OUTAGE.div_duration_f64(lasted)).round() as usize;
        let allowed = 1..=MOST_ATTEMPTS_OR_LINES;
        assert!(allowed.contains(&attempts) && allowed.contains(&lines), "{costs_text}");
    }
}

impl Site {
    async fn new(server: &Server, pool: Option<u32>) -> Self {
        let stage = Stage::on(server.scratch());
        let relay = Relay::to(&stage.scratch.url).await;
        // The leases run out in the gap, and their renewal is tried for most of it.
        let role = Role { pool, url: Some(relay.url.clone()), ..Role::with_lease(OUTAGE / 2) };
        let worker = stage.start(role).await;
        let mut running = Vec::new();
        for job in [FINISHES_IN_THE_GAP, FAILS_IN_THE_GAP, OUTLASTS_THE_GAP] {
            let ticket = stage.call(job, Plan::Hold).await;
            running.push((stage.ledger.start(job, 1).await.run, ticket));
        }
        assert_eq!(worker.outage().await, None);
        Self { worker, relay, running, stage }
    }

    fn job(&self, job: u64) -> &(Run, Ticket<Run>) {
        &self.running[job as usize]
    }

    async fn call_from_the_worker(&self, job: u64) -> Result<(), String> {
        let called = |event: &Event| match event {
            Event::Called(_, outcome) => Some(outcome.clone().map(drop)),
            _ => None,
        };
        self.worker.ask(Order::Call(job, Plan::QUICK, When::Now), called).await
    }

    async fn meet_the_outage(&self) {
        self.worker.end(self.job(FINISHES_IN_THE_GAP).0, Ending::Finish).await;
        self.worker.end(self.job(FAILS_IN_THE_GAP).0, Ending::Fail).await;
        let cause = self.worker.outage().await.expect("health shows no outage");
        let error = self.call_from_the_worker(REFUSED).await.unwrap_err();
        assert!(error.starts_with("Unavailable"), "{error}");
        self.assert_hides_the_password(&[cause, error]);
    }

    async fn recover(&self) {
        let Self { worker, relay, stage, .. } = self;
        let added = stage.call(ADDED_IN_THE_GAP, Plan::QUICK).await;
        relay.set(Flow::Open);

        assert_eq!(stage.result(&added).await.process, worker.number);
        let (run, ticket) = self.job(FINISHES_IN_THE_GAP);
        assert_eq!(stage.result(ticket).await, *run);
        let error = within("the failure", self.job(FAILS_IN_THE_GAP).1.wait()).await.unwrap_err();
        assert!(error.to_string().contains("told to fail"), "{error}");
        until("health to show no outage", async || worker.outage().await.is_none()).await;

        let (run, ticket) = self.job(OUTLASTS_THE_GAP);
        worker.end(*run, Ending::Finish).await;
        assert_eq!(stage.result(ticket).await, *run);
        self.call_from_the_worker(CALLED_AFTERWARDS).await.unwrap();
        stage.ledger.start(CALLED_AFTERWARDS, 1).await;
        worker.drain_fully().await;
        let once = Vec::from_iter((0..=CALLED_AFTERWARDS).filter(|&job| job != REFUSED));
        assert_eq!(stage.ledger.started_jobs(), once);
        self.assert_hides_the_password(&worker.log());
    }

    fn assert_hides_the_password(&self, texts: &[String]) {
        let user = self.relay.url.rsplit_once('@').unwrap().0;
        let password = user.rsplit_once(':').unwrap().1;
        assert!(!texts.iter().any(|text| text.contains(password)), "{texts:#?}");
    }
}
