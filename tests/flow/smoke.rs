use crate::{
    stores::{Store, suite},
    support::*,
};
use afterward::*;
use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
suite! { everywhere: [unique, debounce, serial, limits, function_limits, pause, schedule, line, retried, aborted] }
const fn ms(n: u64) -> Duration {
    Duration::from_millis(n)
}
#[derive(Default, Clone)]
struct Seen(Arc<Mutex<(Vec<(u64, Instant)>, u32, u32)>>);
async fn work(ctx: &JobContext, n: u64, time: u64) {
    let seen = ctx.state::<Seen>().unwrap();
    {
        let mut s = seen.0.lock().unwrap();
        s.0.push((n, Instant::now()));
        s.1 += 1;
        s.2 = s.2.max(s.1);
    }
    if time > 0 {
        tokio::time::sleep(ms(time)).await;
    }
    seen.0.lock().unwrap().1 -= 1;
}
#[func]
async fn step(ctx: JobContext, n: u64, time: u64) -> anyhow::Result<u64> {
    work(&ctx, n, time).await;
    Ok(n)
}
#[func(backoff = "20ms")]
async fn flaky(ctx: JobContext, n: u64) -> anyhow::Result<u64> {
    work(&ctx, n, 5).await;
    anyhow::ensure!(ctx.attempt() > 1);
    Ok(n)
}
#[func(rate = "5/300ms", max_running = 2)]
async fn rationed(ctx: JobContext, n: u64) {
    work(&ctx, n, 10).await;
}
async fn pair(store: &Store) -> (Queue, Queue, Seen) {
    let seen = Seen::default();
    let a = store.queue(Queue::builder().state(seen.clone())).await;
    let b = store.beside(&a, Queue::builder().state(seen.clone())).await;
    (a, b, seen)
}
impl Seen {
    fn order(&self) -> Vec<u64> {
        self.0.lock().unwrap().0.iter().map(|x| x.0).collect()
    }
    fn most(&self) -> u32 {
        self.0.lock().unwrap().2
    }
    fn rate(&self, n: usize, p: u64) {
        let s = self.0.lock().unwrap();
        for w in s.0.windows(n + 1) {
            assert!(w[n].1 - w[0].1 > ms(p - 60), "{:?}", w[n].1 - w[0].1);
        }
    }
}
async fn unique(store: Store) {
    let (a, b, seen) = pair(&store).await;
    let t = STEP.on(&a).unique("k").call(1, 300).await.unwrap();
    let u = STEP.on(&b).unique("k").call_many([(2, 0), (3, 0)]).await.unwrap();
    assert!(!t.joined() && u[0].joined() && u[1].joined());
    assert_eq!(u[1].wait().await.unwrap(), 1);
    let v = STEP.on(&b).unique("k").call(4, 0).await.unwrap();
    assert_eq!(v.wait().await.unwrap(), 4);
    assert_eq!(seen.order(), [1, 4]);
    let all =
        futures::future::join_all((0..300).map(|n| {
            STEP.on(&a).unique(format!("k{n}")).serial(format!("s{}", n % 100)).call(n, 0)
        }))
        .await;
    for t in all {
        t.unwrap().wait().await.unwrap();
    }
}
async fn debounce(store: Store) {
    let (a, b, seen) = pair(&store).await;
    let t = STEP.on(&a).debounce("k", ms(400)).call(0, 0).await.unwrap();
    for n in 1..4 {
        assert!(STEP.on(&b).debounce("k", ms(400)).call(n, 500).await.unwrap().joined());
    }
    while seen.order().is_empty() {
        tokio::time::sleep(ms(5)).await;
    }
    let u = STEP.on(&a).debounce("k", ms(1)).call_many([(4, 0), (5, 0)]).await.unwrap();
    assert_eq!((t.wait().await.unwrap(), u[0].wait().await.unwrap()), (3, 5));
    assert_eq!((seen.order(), seen.most()), (vec![3, 5], 1));
}
async fn serial(store: Store) {
    let (a, b, seen) = pair(&store).await;
    let began = Instant::now();
    let mut all = STEP.on(&a).serial("k").call_many((0..200).map(|n| (n, 0))).await.unwrap();
    all.push(STEP.on(&b).serial("k").call(200, 1).await.unwrap());
    all[200].wait().await.unwrap();
    eprintln!("serial {:?}", began.elapsed());
    assert_eq!((seen.order(), seen.most()), ((0..201).collect(), 1));
}
async fn limits(store: Store) {
    let (a, _b, seen) = pair(&store).await;
    let quota = Quota::new().rate(5, ms(300)).max_running(2);
    for t in STEP.on(&a).limit("k", quota).call_many((0..20).map(|n| (n, 10))).await.unwrap() {
        t.wait().await.unwrap();
    }
    assert_eq!(seen.most(), 2);
    seen.rate(5, 300);
}
async fn retried(store: Store) {
    let (a, _b, seen) = pair(&store).await;
    let quota = Quota::new().rate(5, ms(300)).max_running(1);
    for t in FLAKY.on(&a).limit("k", quota).after(ms(20)).call_many(0..8).await.unwrap() {
        t.wait().await.unwrap();
    }
    assert_eq!(seen.most(), 1);
    seen.rate(5, 300);
    let t = FLAKY.on(&a).limit("k", quota).serial("s").call_many(10..12).await.unwrap();
    t[1].wait().await.unwrap();
    assert_eq!(seen.order()[16..], [10, 10, 11, 11]);
}
async fn aborted(store: Store) {
    let (a, b, seen) = pair(&store).await;
    let t = STEP.on(&a).serial("k").call_many([(1, 700), (2, 0), (3, 0)]).await.unwrap();
    while seen.order().is_empty() {
        tokio::time::sleep(ms(5)).await;
    }
    assert_eq!(b.job(t[1].id()).info().await.unwrap().keys.serial.as_deref(), Some("k"));
    b.job(t[0].id()).abort("x").await.unwrap();
    b.job(t[1].id()).cancel("x").await.unwrap();
    tokio::time::timeout(ms(5000), t[2].wait()).await.unwrap().unwrap();
    assert_eq!((seen.order(), seen.most()), (vec![1, 3], 1));
}
async fn function_limits(store: Store) {
    let (a, _b, seen) = pair(&store).await;
    for t in RATIONED.on(&a).call_many(0..20).await.unwrap() {
        t.wait().await.unwrap();
    }
    assert_eq!(seen.most(), 2);
    seen.rate(5, 300);
}
async fn pause(store: Store) {
    let (a, b, seen) = pair(&store).await;
    a.pause_tube("t").await.unwrap();
    let one = Quota::new().max_running(1);
    let t = STEP.on(&b).tube("t").call(1, 0).await.unwrap();
    let u = STEP.on(&b).tube("t").limit("k", one).call(3, 0).await.unwrap();
    STEP.on(&b).limit("k", one).call(2, 0).await.unwrap().wait().await.unwrap();
    tokio::time::sleep(ms(300)).await;
    assert_eq!((seen.order(), b.paused_tubes().await.unwrap()), (vec![2], vec!["t".to_owned()]));
    a.resume_tube("t").await.unwrap();
    t.wait().await.unwrap();
    u.wait().await.unwrap();
}
async fn schedule(store: Store) {
    let seen = Seen::default();
    let builder = || {
        Queue::builder()
            .state(seen.clone())
            .schedule(Schedule::every(ms(300)), &STEP, (1, 0))
            .schedule(
                Schedule::cron(" 30 2  * * Sun").zone("europe/paris").name("c"),
                &STEP,
                (2, 0),
            )
    };
    let a = store.queue(builder()).await;
    let began = Instant::now();
    let b = store.beside(&a, builder()).await;
    tokio::time::sleep_until((began + ms(1350)).into()).await;
    assert_eq!(seen.order(), [1; 4]);
    eprintln!("{:?}", b.schedules().await.unwrap());
    a.drain(AMPLE).await.unwrap();
    b.drain(AMPLE).await.unwrap();
    let n = seen.order().len();
    tokio::time::sleep(ms(700)).await;
    assert_eq!(seen.order().len(), n);
    a.resume();
    while seen.order().len() == n {
        tokio::time::sleep(ms(5)).await;
    }
}
async fn line(store: Store) {
    let (a, _b, _) = pair(&store).await;
    let line = Line::new(&a, ms(50), |g: String, _j: String| async move { g != "a" }).unwrap();
    for g in ["a", "b", "c"] {
        line.add(g.into(), "j".into());
    }
    assert!(line.offer().await);
    while line.len() > 1 {
        tokio::time::sleep(ms(5)).await;
    }
    assert_eq!(a.drain(AMPLE).await.unwrap().line_entries, 1);
}
