//! Who may invoke a function.

use afterward::{
    ErrorKind, Queue,
    http::{Access, Invoker, PATH},
};
use axum::{Extension, Router};

use crate::{client::*, site::*};

fn router(access: Access) -> (Queue, Router) {
    let queue = Queue::builder().concurrency(0).build().unwrap();
    (queue.clone(), Invoker::new(&queue, access).enqueue(&DOUBLE).router())
}

async fn call(router: &Router, headers: &[(&str, &str)]) -> Answer {
    let body = r#"{"function":"double","arguments":{"n":1}}"#;
    send(router, &format!("POST {PATH}"), headers, body).await
}

#[test]
fn a_weak_token_makes_no_rule_and_no_token_is_ever_shown() {
    for token in ["", "                  ", "fifteen-letters", "with a space in the middle"] {
        assert_error(Access::token(token), ErrorKind::Config, &["16"]);
    }
    assert!(!Access::token("hunter2").unwrap_err().to_string().contains("hunter2"));
    assert_eq!(format!("{:?}", Access::token("sixteen--letters").unwrap()), "Access { .. }");
}

#[tokio::test]
async fn only_the_whole_token_as_a_bearer_is_admitted() {
    let (queue, router) = router(Access::token(format!("{TOKEN}\n")).unwrap());
    let wrong = [
        "Bearer ".to_owned(),
        TOKEN.to_owned(),
        format!("Basic {TOKEN}"),
        format!("Bearer {TOKEN}x"),
        format!("Bearer {}", &TOKEN[..TOKEN.len() - 1]),
        format!("Bearer {}", TOKEN.to_uppercase()),
    ];
    for value in &wrong {
        call(&router, &[("authorization", value)]).await.assert_error(401, "token");
    }
    let pushed = [("x-appengine-queuename", "default"), ("x-cloudtasks-taskname", "one")];
    let refused = call(&router, &pushed).await;
    assert_eq!((refused.status, refused.header("www-authenticate")), (401, "Bearer"));
    // A stranger learns nothing of which functions there are.
    let unknown = send(&router, &format!("POST {PATH}?token={TOKEN}"), &[], r#"{"function":"x"}"#);
    unknown.await.assert_error(401, "token");
    assert_eq!(counts(&queue).await, [0; 4]);

    call(&router, &[BEARER]).await.id(202);
    call(&router, &[("authorization", &format!("bearer  {TOKEN} "))]).await.id(202);
}

#[tokio::test]
async fn the_applications_check_sees_headers_and_extensions_and_other_sites_stay_out() {
    #[derive(Clone)]
    struct Admin;

    let (queue, router) = router(Access::check(|request| async move {
        request.extensions.get::<Admin>().is_some() || request.headers.contains_key("x-staff")
    }));
    call(&router, &[BEARER]).await.assert_error(401, "denies");
    let admins = router.clone().layer(Extension(Admin));
    for forged in [("sec-fetch-site", "cross-site"), ("origin", "https://other.example")] {
        call(&admins, &[("host", "app.example"), forged]).await.assert_error(403, "another site");
    }
    assert_eq!(counts(&queue).await, [0; 4]);
    call(&admins, &[]).await.id(202);
    call(&router, &[("x-staff", "yes")]).await.id(202);
}
