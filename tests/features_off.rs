//! Using a feature that is off. With every feature on there is nothing to test, so this program needs
//! runs of its own: `cargo test --test features_off`, with no feature and with one.

#![cfg(not(all(
    feature = "sqlite",
    feature = "postgres",
    feature = "mysql",
    feature = "beanstalkd",
    feature = "cron"
)))]

use afterward::{ErrorKind, Queue};

#[tokio::test]
async fn the_error_names_the_feature_and_hides_the_rest_of_the_url() {
    let cases = [
        (cfg!(feature = "sqlite"), "sqlite", "sqlite"),
        (cfg!(feature = "postgres"), "postgres", "postgres"),
        (cfg!(feature = "postgres"), "postgres", "postgresql"),
        (cfg!(feature = "mysql"), "mysql", "mysql"),
        (cfg!(feature = "mysql"), "mysql", "mariadb"),
    ];
    for (_, feature, scheme) in cases.into_iter().filter(|(is_on, ..)| !is_on) {
        let url = format!("{scheme}://user:hunter2@host:no-port/database");
        let error = Queue::builder().connect(url).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.to_string().contains(&format!("--features {feature}")), "{error}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
}

#[cfg(not(feature = "beanstalkd"))]
#[tokio::test]
async fn connecting_a_tube_names_its_feature() {
    let error = afterward::Tube::connect("beanstalk://host:no-port").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("--features beanstalkd"), "{error}");
}

#[cfg(not(feature = "cron"))]
#[tokio::test]
async fn a_cron_expression_names_its_feature() {
    #[afterward::func]
    async fn report() {}

    let nightly = afterward::Schedule::cron("@daily");
    let error = Queue::builder().schedule(nightly, &REPORT, ()).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("feature `cron`"), "{error}");
}
