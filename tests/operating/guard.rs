//! Who may see the dashboard and change things through it.

use afterward::{JobHandle, JobState, Queue, dashboard::Dashboard, http::Access};
use axum::Router;

use crate::{client::*, specimens::*};

const LINK: &str = "?token=a%2Btoken%2Ffor-the-tests";

struct Guarded {
    queue: Queue,
    job: JobHandle,
    router: Router,
}

impl Guarded {
    async fn new(dashboard: impl FnOnce(&Queue) -> Dashboard) -> Self {
        let queue = Queue::builder().build().unwrap();
        Self { job: bury(&queue).await, router: dashboard(&queue).router(), queue }
    }

    async fn with_token() -> Self {
        Self::new(|queue| Dashboard::new(queue, access())).await
    }

    fn reads(&self) -> Vec<String> {
        let paths =
            ["overview", "activity", "schedules", "jobs"].map(|end| format!("GET /api/{end}"));
        let of_job = ["", "/messages", "/result"];
        let of_job = of_job.map(|end| format!("GET /api/jobs/{}{end}", self.job.id()));
        let pages = ["GET /", "HEAD /", "GET /assets/app.js"].map(String::from);
        pages.into_iter().chain(paths).chain(of_job).collect()
    }

    /// Each with a body that fits it.
    fn changes(&self) -> Vec<(String, &'static str)> {
        let mut changes = Vec::new();
        for action in ["kick", "run-now", "cancel", "delete"] {
            changes.push((format!("POST /api/jobs/{}/{action}", self.job.id()), ""));
            changes.push((format!("POST /api/actions/{action}"), "{}"));
        }
        let of_tube = |action| (format!("POST /api/tubes/{action}"), r#"{"tube":"mail"}"#);
        changes.extend(["resume", "pause"].map(of_tube));
        changes
    }

    async fn assert_changes_refused(&self, query: &str, headers: &[(&str, &str)], status: u16) {
        for (request, body) in self.changes() {
            let answer = send(&self.router, &format!("{request}{query}"), headers, body).await;
            assert_eq!(answer.status, status, "{request} with {headers:?}");
            assert_secured(&answer);
        }
        let info = self.job.info().await.unwrap();
        assert_eq!((info.state, info.errors.len()), (JobState::Buried, 1));
        assert!(self.queue.paused_tubes().await.unwrap().is_empty());
    }

    async fn pause(&self, headers: &[(&str, &str)]) -> u16 {
        send(&self.router, "POST /api/tubes/pause", headers, r#"{"tube":"mail"}"#).await.status
    }
}

#[track_caller]
fn assert_secured(answer: &Answer) {
    let policy = answer.header("content-security-policy");
    for rule in ["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"] {
        assert!(policy.contains(rule), "{answer:?}");
    }
    assert!(!policy.contains("unsafe") && !policy.contains('*'), "{policy}");
    let names = ["x-content-type-options", "referrer-policy", "cache-control"];
    assert_eq!(names.map(|name| answer.header(name)), ["nosniff", "same-origin", "no-store"]);
    assert_eq!(answer.header("access-control-allow-origin"), "");
}

#[tokio::test]
async fn every_route_needs_access_and_every_answer_has_the_security_headers() {
    let denies = |queue: &Queue| Dashboard::new(queue, Access::check(|_| async { false }));
    let (by_token, by_check) = (Guarded::with_token().await, Guarded::new(denies).await);
    let wrong = ("authorization", "Bearer another-token-entirely");
    let cases = [
        (&by_token, "", JSON),
        (&by_token, "?token=", wrong),
        (&by_token, "?token=another-token-entirely", JSON),
        (&by_check, LINK, BEARER),
    ];
    for (site, query, header) in cases {
        for request in site.reads() {
            let answer = send(&site.router, &format!("{request}{query}"), &[header], "").await;
            assert_eq!((answer.status, answer.header("set-cookie")), (401, ""), "{request}");
            assert_secured(&answer);
        }
        site.assert_changes_refused(query, &[JSON, header], 401).await;
    }
    for request in by_token.reads() {
        let answer = send(&by_token.router, &request, &[BEARER], "").await;
        assert_ne!(answer.status, 401, "{request}");
        assert_secured(&answer);
    }
}

#[tokio::test]
async fn the_link_gives_a_cookie_that_stands_for_this_token_alone() {
    let site = Guarded::with_token().await;
    let page = send(&site.router, &format!("GET /{LINK}"), &[], "").await;
    let (cookie, attributes) = page.header("set-cookie").split_once("; ").unwrap();
    assert_eq!(page.status, 200);
    let flags = ["HttpOnly", "SameSite=Lax", "Secure"].map(|flag| attributes.contains(flag));
    assert_eq!(flags, [true, true, false], "{attributes}");
    assert!(!format!("{page:?}").contains("for-the-tests"));
    let https = [("x-forwarded-proto", "https")];
    let unescaped = send(&site.router, &format!("GET /?token={TOKEN}"), &https, "").await;
    let secure = unescaped.header("set-cookie");
    assert!(secure.starts_with(cookie) && secure.contains("; Secure"), "{secure}");

    let (name, value) = cookie.split_once('=').unwrap();
    site.assert_changes_refused(LINK, &[JSON], 401).await;
    for (header, wrong) in [
        ("cookie", format!("{name}=")),
        ("cookie", format!("{cookie}0")),
        ("cookie", format!("{name}={TOKEN}")),
        ("authorization", format!("Bearer {value}")),
    ] {
        assert_eq!(site.pause(&[JSON, (header, &wrong)]).await, 401, "{wrong}");
    }
    let other = Access::token("another-token-entirely").unwrap();
    let other = Guarded::new(|queue| Dashboard::new(queue, other)).await;
    assert_eq!(other.pause(&[JSON, ("cookie", cookie)]).await, 401);

    let jar = format!("theme=dark; {cookie}; other=1");
    send(&site.router, "GET /api/jobs", &[("cookie", &jar)], "").await.json(200);
    assert_eq!(site.pause(&[JSON, ("cookie", &jar)]).await, 200);
}

#[tokio::test]
async fn the_cookie_is_for_the_dashboards_path_alone() {
    let site = Guarded::with_token().await;
    let app = Router::new().nest_service("/{tenant}/jobs", site.router);
    for (page, removed_by_proxy, expected) in [
        ("/acme/jobs", None, Some("/acme/jobs")),
        ("/acme/jobs", Some("/admin/"), Some("/admin/acme/jobs")),
        // The browser's default is right.
        ("/acme/jobs/", None, None),
        ("/a;b/jobs", None, None),
    ] {
        let headers = Vec::from_iter(removed_by_proxy.map(|prefix| ("x-forwarded-prefix", prefix)));
        let answer = send(&app, &format!("GET {page}{LINK}"), &headers, "").await;
        let cookie = answer.header("set-cookie");
        assert!(cookie.contains("HttpOnly"), "{answer:?}");
        assert_eq!(cookie.split_once("; Path=").map(|(_, path)| path), expected, "{page}");
    }
}

#[tokio::test]
async fn a_read_only_dashboard_says_so_and_changes_nothing() {
    let site = Guarded::new(|queue| Dashboard::new(queue, access()).read_only()).await;
    let overview = send(&site.router, "GET /api/overview", &[BEARER], "").await.json(200);
    assert_eq!(overview["read_only"], true);
    site.assert_changes_refused("", &[BEARER, JSON], 403).await;
}

#[tokio::test]
async fn another_site_cannot_make_a_change() {
    // As with a session's cookie, which a browser adds to any page's requests.
    let site = Guarded::new(|queue| Dashboard::new(queue, Access::check(|_| async { true }))).await;
    let host = ("host", "app.example");
    for forged in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "null"),
        ("origin", "https://other.example"),
        ("origin", "https://app.example:8443"),
        ("origin", "https://app.example.other.example"),
    ] {
        site.assert_changes_refused("", &[JSON, host, forged], 403).await;
    }
    for form in ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"]
    {
        site.assert_changes_refused("", &[("content-type", form)], 415).await;
    }
    for (request, body) in site.changes() {
        let as_link = request.replace("POST", "GET");
        assert_eq!(send(&site.router, &as_link, &[JSON], body).await.status, 405, "{as_link}");
    }
    site.assert_changes_refused("", &[], 415).await;

    let origin = ("origin", "https://app.example");
    for own in [host, ("x-forwarded-host", host.1), ("sec-fetch-site", "same-origin")] {
        let json = ("content-type", "Application/JSON; charset=utf-8");
        assert_eq!(site.pause(&[json, origin, own]).await, 200, "{own:?}");
    }
}

#[tokio::test]
async fn it_works_under_any_prefix_and_leaves_the_applications_routes_alone() {
    let site = Guarded::with_token().await;
    let prefixes = [("/jobs", "/jobs"), ("/a/b.c", "/a/b.c"), ("/{tenant}/jobs", "/acme/jobs")];
    for (pattern, prefix) in prefixes {
        let app = Router::new().nest(pattern, site.router.clone());
        let page = send(&app, &format!("GET {prefix}{LINK}"), &[], "").await;
        assert!(page.status == 200 && !page.header("set-cookie").is_empty(), "{page:?}");

        let folder = prefix.rsplit_once('/').unwrap().0;
        let html = str::from_utf8(&page.body).unwrap();
        let links = html.split('"').filter(|text| text.contains("/assets/"));
        let links = Vec::from_iter(links.map(|link| link.strip_prefix('.').unwrap()));
        assert!(!links.is_empty(), "{html}");
        for link in links {
            let asset = send(&app, &format!("GET {folder}{link}"), &[BEARER], "").await;
            assert_eq!(asset.status, 200, "{link}");
        }
        let job = format!("{prefix}/api/jobs/{}", site.job.id());
        send(&app, &format!("GET {job}"), &[BEARER], "").await.json(200);
        let refused = send(&app, &format!("POST {job}/run-now"), &[BEARER, JSON], "").await;
        refused.assert_error(409, "buried");
        let elsewhere = send(&app, "GET /elsewhere", &[], "").await;
        assert_eq!((elsewhere.status, elsewhere.header("content-security-policy")), (404, ""));
    }
}
