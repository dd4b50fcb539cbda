//! Which tubes a `Tube` uses and watches.

use afterward::{ErrorKind, Peer, Queue, Tube};

use crate::{
    site::{Site, backends},
    steps::{put, reserve_all, reserve_now, stats},
    stores::Store,
    support::{assert_error, counts},
};

backends! {
    everywhere: [
        a_new_tube_uses_and_watches_the_default,
        a_put_goes_to_the_used_tube_and_a_reserve_to_the_watched,
        several_tubes_are_watched_and_ignored_at_once,
        the_last_watched_tube_cannot_be_ignored,
        names_are_case_sensitive,
        the_longest_name_and_every_sign_work,
    ],
    on_queues: [a_tube_tells_its_queue],
}

pub async fn a_new_tube_uses_and_watches_the_default(site: Site) {
    let mut first = site.tube().await;
    first.use_tube("mail").await.unwrap();
    first.watch("mail").await.unwrap();

    let second = site.tube().await;
    assert_eq!(Tube::DEFAULT_NAME, "default");
    assert_eq!((second.using(), second.watching()), ("default", vec!["default"]));
}

pub async fn a_put_goes_to_the_used_tube_and_a_reserve_to_the_watched(site: Site) {
    let mut tube = site.tube().await;
    tube.use_tube("mail").await.unwrap();
    assert_eq!((tube.using(), tube.watching()), ("mail", vec!["default"]));
    let (first, second) = (put(&mut tube, "a").await, put(&mut tube, "b").await);
    assert_eq!(stats(&mut tube, first).await.tube, "mail");
    assert_eq!(reserve_now(&mut tube).await, None);

    assert_eq!(tube.watch("mail").await.unwrap(), 2);
    assert_eq!(reserve_now(&mut tube).await, Some(first));
    assert_eq!(tube.ignore("mail").await.unwrap(), 1);
    assert_eq!(reserve_now(&mut tube).await, None);
    // An id needs no watch.
    tube.delete(first).await.unwrap();
    tube.delete(second).await.unwrap();
}

pub async fn several_tubes_are_watched_and_ignored_at_once(site: Site) {
    let mut tube = site.tube().await;
    let mut ids = Vec::new();
    for name in ["a", "b", "c"] {
        tube.use_tube(name).await.unwrap();
        ids.push(put(&mut tube, name).await);
    }
    assert_eq!(tube.watch_many(["c", "a", "b", "a", "default"]).await.unwrap(), 4);
    assert_eq!(tube.watch("a").await.unwrap(), 4);
    assert_eq!(tube.watch_many([""; 0]).await.unwrap(), 4);
    assert_eq!(tube.watching(), ["a", "b", "c", "default"]);

    assert_eq!(tube.ignore_many(["b", "default", "b", "unwatched"]).await.unwrap(), 2);
    assert_eq!(tube.ignore_many([""; 0]).await.unwrap(), 2);
    assert_eq!(tube.watching(), ["a", "c"]);
    assert_eq!(reserve_all(&mut tube).await, [ids[0], ids[2]]);
}

pub async fn the_last_watched_tube_cannot_be_ignored(site: Site) {
    let mut tube = site.tube().await;
    assert_error(tube.ignore("default").await, ErrorKind::NotIgnored, &["last"]);
    assert_eq!(tube.ignore("unwatched").await.unwrap(), 1);

    tube.watch("mail").await.unwrap();
    assert_error(tube.ignore_many(["default", "mail"]).await, ErrorKind::NotIgnored, &[]);
    assert_eq!(tube.watching(), ["default", "mail"]);
    let id = put(&mut tube, "a").await;
    assert_eq!(reserve_now(&mut tube).await, Some(id));
}

pub async fn names_are_case_sensitive(site: Site) {
    let mut tube = site.tube().await;
    tube.use_tube("Mail").await.unwrap();
    let upper = put(&mut tube, "a").await;
    tube.use_tube("mail").await.unwrap();
    let lower = put(&mut tube, "b").await;
    assert_eq!(tube.tubes().await.unwrap(), ["Mail", "default", "mail"]);
    assert_eq!(tube.tube_stats("MAIL").await.unwrap(), None);

    tube.watch("mail").await.unwrap();
    assert_eq!(reserve_all(&mut tube).await, [lower]);
    tube.watch("Mail").await.unwrap();
    assert_eq!(reserve_all(&mut tube).await, [upper]);
}

pub async fn the_longest_name_and_every_sign_work(site: Site) {
    assert_eq!(Tube::MAX_NAME_LEN, 200);
    let mut tube = site.tube().await;
    // The last three mean something else in YAML, which beanstalkd answers in.
    for name in [&"n".repeat(Tube::MAX_NAME_LEN), "aZ09-+/;.$_()", "007", "null", "1e3"] {
        tube.use_tube(name).await.unwrap();
        tube.watch(name).await.unwrap();
        let id = put(&mut tube, "a").await;
        assert_eq!(stats(&mut tube, id).await.tube, name);
        assert!(tube.tubes().await.unwrap().iter().any(|listed| listed == name));
        assert_eq!(reserve_now(&mut tube).await, Some(id));
    }
}

pub async fn a_tube_tells_its_queue(store: Store) {
    let mut tube = store.queue(Queue::builder()).await.tube();
    put(&mut tube, "a").await;
    let Peer::Queue(queue) = tube.peer() else { panic!("{:?}", tube.peer()) };
    assert_eq!(counts(queue).await, [0, 1, 0, 0]);
}
