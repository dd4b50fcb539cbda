//! The ways in which an application can serve it.

use axum::Router;

use super::site::{Site, dashboard};

#[test]
fn it_works_under_any_prefix_and_read_only() {
    let site = Site::of(|queue| {
        let router = || dashboard(queue).router::<()>();
        router()
            .nest_service("/jobs", router())
            .nest("/slash/", router())
            .nest("/teams/{team}", Router::new().nest("/admin/queue", router()))
            .nest("/view", dashboard(queue).read_only().router())
    });
    let id = site.buried();
    for path in ["/", "/jobs", "/jobs/", "/slash/", "/teams/a:b/admin/queue"] {
        site.devtools("Network.clearBrowserCookies", serde_json::json!({}));
        site.enter(path, "jobs");
        site.until_shown("#jobs [data-action=kick]", "Kick");
        assert_eq!(
            site.run("return location.href"),
            format!("http://{}{path}#/jobs", site.address)
        );
    }
    site.reload();
    site.until_shown("#jobs", "fail_once");

    site.enter("/view", "");
    for (route, part) in [("", "#tubes"), ("jobs", "#jobs"), (&format!("jobs/{id}"), "#errors")] {
        site.go(route);
        site.until_shown(part, "");
        site.until_shown("header", "Read-only");
        assert_eq!(site.texts("[data-action]"), [""; 0]);
    }
    site.assert_quiet();
}
