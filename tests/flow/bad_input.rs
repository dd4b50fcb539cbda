//! Keys and quotas that are refused, and the most extreme that are not.

use std::time::Duration;

use afterward::{
    ErrorKind::{InvalidInput, TooLarge},
    Func, Queue, Quota,
};

use crate::{site::*, stores::suite};

suite! {
    everywhere: [bad_keys_and_quotas_are_refused_with_the_reason, extreme_keys_and_quotas_work],
}

async fn bad_keys_and_quotas_are_refused_with_the_reason(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let double = DOUBLE.on(&queue);
    let too_long = "é".repeat(250) + "x";
    for (key, kind, problem) in [
        ("", InvalidInput, "empty"),
        (&*too_long, TooLarge, "501 bytes"),
        ("a\0b", InvalidInput, "control"),
        ("a\n", InvalidInput, "control"),
    ] {
        for (name, keyed) in [
            ("unique", double.unique(key)),
            ("debounce", double.debounce(key, MOMENT)),
            ("serial", double.serial(key)),
            ("limit", double.limit(key, ONE_AT_A_TIME)),
        ] {
            assert_error(keyed.call(1).await, kind, &[name, problem]);
            assert_error(keyed.call_many([1, 2]).await, kind, &[name, problem]);
        }
        let named = Func::named("double").on(&queue).serial(key);
        assert_error(named.call(r#"{"n": 1}"#).await, kind, &[problem]);
    }

    let limited = |quota| double.limit("k", quota);
    for (keyed, problem) in [
        (limited(Quota::new()), "limits nothing"),
        (limited(Quota::new().max_running(0)), "`max_running` of zero"),
        (limited(ONE_AT_A_TIME.rate(0, HOUR)), "rate of zero"),
        (limited(Quota::new().rate(1, Duration::ZERO)), "period is zero"),
        (limited(Quota::new().rate(1, Duration::MAX)), "366 days"),
        (double.unique("k").debounce("k", MOMENT), "both"),
        (double.max_wait(HOUR), "max_wait"),
    ] {
        assert_error(keyed.call(1).await, InvalidInput, &[problem]);
    }
    for name in ["", "two words"] {
        assert_error(queue.pause_tube(name).await, InvalidInput, &["tube"]);
        assert_error(queue.resume_tube(name).await, InvalidInput, &["tube"]);
    }
    assert_eq!(counts(&queue).await, [0; 4]);
    assert_eq!(queue.paused_tubes().await.unwrap(), [""; 0]);
}

async fn extreme_keys_and_quotas_work(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (double, longest) = (DOUBLE.on(&queue), "🦀".repeat(125));
    let vast = Quota::new().max_running(u32::MAX).rate(u32::MAX, 366 * 24 * HOUR);
    for keyed in [
        double.unique(&longest).serial(&longest).limit(&longest, vast),
        double.debounce(&longest, Duration::MAX).max_wait(Duration::ZERO),
        double.debounce("k", Duration::ZERO).max_wait(Duration::MAX),
        double.limit("k", Quota::new().rate(1, Duration::from_nanos(1))).priority(u32::MAX),
    ] {
        for ticket in keyed.call_many([2, 2]).await.unwrap() {
            assert_eq!(result(&ticket).await, 4);
        }
    }

    let never = double.debounce("never", Duration::MAX);
    let tickets = [never.call(1).await.unwrap(), never.call(2).await.unwrap()];
    assert_eq!(joins(&tickets), [false, true]);
    linger().await;
    until_counts(&queue, [1, 0, 0, 0]).await;
    assert!(double.debounce("never", Duration::ZERO).call(3).await.unwrap().joined());
    assert_eq!(result(&tickets[0]).await, 6);
}
