//! The dashboard's JSON API.

use afterward::{
    Action, JobResult, JobState::*, Put, Queue, Schedule, Status, dashboard::Dashboard,
};
use axum::Router;
use serde_json::{Value, json};

use crate::{client::*, site::*, specimens::*, stores::suite};

suite! {
    everywhere: [
        it_shows_jobs_of_every_kind_and_state,
        changes_show_in_the_next_overview_and_bad_input_is_told_its_cause,
    ],
    in_memory: [
        a_filter_in_the_query_does_not_widen_a_change_to_all_jobs,
        a_jobs_messages_and_result_stay_text_or_are_a_download,
        large_and_unencodable_arguments_hide_nothing_else,
        it_shows_schedules_and_an_hour_of_activity_at_most,
        a_group_past_the_cap_is_counted_in_the_background,
    ],
}

#[afterward::func]
async fn weigh(grams: f64) {
    assert!(grams.is_finite());
}

struct Api(Router);

impl Api {
    fn of(queue: &Queue) -> Self {
        Self(Dashboard::new(queue, access()).router())
    }

    async fn ask(&self, path: &str) -> Answer {
        send(&self.0, &format!("GET /api/{path}"), &[BEARER], "").await
    }

    async fn get(&self, path: &str) -> Value {
        self.ask(path).await.json(200)
    }

    async fn post(&self, path: &str, body: Value) -> Answer {
        send(&self.0, &format!("POST /api/{path}"), &[BEARER, JSON], body.to_string()).await
    }

    /// From all pages.
    async fn ids(&self, query: &str) -> Vec<Value> {
        let (mut ids, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("jobs?{query}{after}")).await;
            ids.extend(page["jobs"].as_array().unwrap().iter().map(|job| job["id"].clone()));
            let Some(next) = page["next"].as_str() else { return ids };
            after = format!("&after={next}");
        }
    }
}

pub async fn it_shows_jobs_of_every_kind_and_state(site: Site) {
    // Until then, a queue in memory may keep no arguments of a running call.
    site.queue.activity(HOUR, HOUR).await.unwrap();
    let (specimens, queue) = (Specimens::new(&site).await, &site.other);
    let api = Api::of(queue);
    let overview = api.get("overview").await;
    assert_eq!(overview["counts"], json!(queue.breakdown(u64::MAX).await.unwrap()));
    assert_eq!(
        [&overview["paused_tubes"], &overview["read_only"]],
        [&json!([PAUSED]), &json!(false)]
    );
    until("the health", async || api.get("overview").await["health"].is_object()).await;

    let filters = [
        ("limit=4", queue.jobs()),
        ("state=running", queue.jobs().state(Running)),
        ("function=", queue.jobs().function("")),
        ("function=act&tube=paused&limit=1", queue.jobs().function("act").tube(PAUSED)),
    ];
    for (query, listing) in filters {
        let expected = Vec::from_iter(listing.all().await.unwrap().iter().map(|job| json!(job.id)));
        assert!(!expected.is_empty());
        assert_eq!(api.ids(query).await, expected, "{query}");
    }
    for (kind, state, job) in &specimens.jobs {
        let shown = api.get(&format!("jobs/{}", job.id())).await;
        let own = &shown["job"];
        assert_eq!(json!([own["id"], own["kind"], own["state"]]), json!([job.id(), kind, state]));
        let arguments = job.arguments().await.unwrap();
        assert_eq!(shown["arguments"]["text"].as_str().map(str::as_bytes), arguments.as_deref());
        assert_eq!(shown["result"].is_object(), *state == Finished, "{shown}");
    }
}

pub async fn changes_show_in_the_next_overview_and_bad_input_is_told_its_cause(site: Site) {
    let (queue, api) = (&site.queue, Api::of(&site.other));
    let (buried, gone) = (bury(queue).await, bury(queue).await);
    gone.apply(&Action::Delete).await.unwrap();
    let (id, gone) = (buried.id(), gone.id());
    DOUBLE.on(queue).tube("mail").after(HOUR).call_many(0..5).await.unwrap();

    let reads = [
        ("jobs?state=lost".into(), 400, "lost"),
        ("jobs?stat=ready".into(), 400, "stat"),
        ("jobs?limit=many".into(), 400, "limit"),
        ("jobs?limit=1001".into(), 400, "1001"),
        ("jobs?after=nowhere".into(), 400, "cursor"),
        ("jobs?tube=a%00b".into(), 400, "tube"),
        ("jobs?function=a%00b".into(), 400, "name"),
        ("jobs/seven".into(), 400, "seven"),
        (format!("jobs/{gone}"), 404, &*gone.to_string()),
        (format!("jobs/{id}/result"), 404, "no result"),
        (format!("jobs/{id}/messages"), 400, "channel"),
        (format!("jobs/{id}/messages?channel=log&after=x"), 400, "id"),
    ];
    for (path, status, word) in reads {
        api.ask(&path).await.assert_error(status, word);
    }
    let changes = [
        (format!("jobs/{id}/run-now"), json!({}), 409, "buried"),
        (format!("jobs/{id}/explode"), json!({}), 404, "run-now"),
        (format!("jobs/{gone}/kick"), json!({}), 404, &*gone.to_string()),
        ("actions/delete".into(), json!({ "tubes": "mail" }), 400, "tubes"),
        ("actions/delete".into(), json!({ "state": "lost" }), 400, "lost"),
        ("actions/delete".into(), json!(null), 400, "body"),
        ("actions/delete".into(), json!({ "tube": "x".repeat(20_000) }), 413, "limit"),
        ("tubes/pause".into(), json!({}), 400, "tube"),
        ("tubes/pause".into(), json!({ "tube": "two words" }), 400, "tube"),
        ("tubes/stop".into(), json!({ "tube": "mail" }), 404, "pause"),
    ];
    for (path, body, status, word) in changes {
        api.post(&path, body).await.assert_error(status, word);
    }

    let overview = async || {
        let counts = api.get("overview").await["counts"].take();
        Value::from_iter(
            counts.as_array().unwrap().iter().map(|one| json!([one["state"], one["count"]])),
        )
    };
    assert_eq!(overview().await, json!([["waiting", 5], ["buried", 1]]));
    for tube in ["mail", "graves"] {
        api.post("tubes/pause", json!({ "tube": tube })).await.json(200);
    }
    assert_eq!(api.post(&format!("jobs/{id}/kick"), json!({})).await.json(200)["changed"], 1);
    assert_eq!(overview().await, json!([["waiting", 5], ["ready", 1]]));
    api.post(&format!("jobs/{id}/cancel"), json!({})).await.json(200);

    let first = api.post("actions/run-now", json!({ "tube": "mail", "limit": 3 })).await.json(200);
    assert_eq!(first["changed"], 3);
    let rest = api.post("actions/run-now", json!({ "tube": "mail", "after": first["next"] })).await;
    assert_eq!(rest.json(200), json!({ "changed": 2, "skipped": 0, "next": null }));
    assert_eq!(overview().await, json!([["ready", 5], ["aborted", 1]]));

    let resumed = api.post("tubes/resume", json!({ "tube": "mail" })).await;
    assert_eq!(resumed.json(200), json!({ "paused_tubes": ["graves"] }));
    site.assert_all_ended().await;
    assert_eq!(
        api.post("actions/delete", json!({ "state": "finished" })).await.json(200)["changed"],
        5
    );
    assert_eq!(overview().await, json!([["aborted", 1]]));
}

pub async fn a_filter_in_the_query_does_not_widen_a_change_to_all_jobs(site: Site) {
    DOUBLE.on(&site.queue).after(HOUR).call(1).await.unwrap();
    let answer = Api::of(&site.queue).post("actions/delete?state=aborted", json!({})).await;
    assert_eq!((answer.status, counts(&site.queue).await), (400, [1, 0, 0, 0]));
}

pub async fn a_jobs_messages_and_result_stay_text_or_are_a_download(site: Site) {
    let (api, job) = (Api::of(&site.queue), outside(&site.queue).await);
    let (path, markup) = (format!("jobs/{}", job.id()), "<script>alert(1)</script>");
    job.set_status(Status::new(markup)).await.unwrap();
    let first = job.post("log", markup).await.unwrap();
    job.post("log", json!({ "n": u64::MAX })).await.unwrap();
    job.finish(JobResult::new(markup).media_type("text/html")).await.unwrap();

    let shown = api.get(&path).await;
    assert_eq!(shown["job"]["status"]["message"], markup);
    assert!(shown["channels"].as_array().unwrap().contains(&json!("log")), "{shown}");
    let result =
        json!({ "text": markup, "bytes": 25, "is_cut": false, "media_types": ["text/html"] });
    assert_eq!(shown["result"], result);
    let all = api.get(&format!("{path}/messages?channel=log")).await["messages"].take();
    assert_eq!([&all[0]["text"], &all[1]["text"]], [markup, r#"{"n":18446744073709551615}"#]);
    let later = api.get(&format!("{path}/messages?channel=log&after={first}")).await;
    assert_eq!(later["messages"], json!([all[1]]));

    let download = api.ask(&format!("{path}/result")).await;
    assert_eq!((download.status, &download.body[..]), (200, markup.as_bytes()));
    assert_eq!(download.header("content-type"), "application/octet-stream");
    assert!(download.header("content-disposition").starts_with("attachment"));
}

pub async fn large_and_unencodable_arguments_hide_nothing_else(site: Site) {
    let api = Api::of(&site.queue);
    let large = FAIL.on(&site.queue).after(HOUR).call("€".repeat(30_000)).await.unwrap();
    let shown = api.get(&format!("jobs/{}", large.id())).await["arguments"].take();
    assert_eq!(json!([shown["bytes"], shown["is_cut"]]), json!([90_013, true]));
    assert!(shown["text"].as_str().unwrap().len() < 66_000);

    let binary = site.queue.tube().put(Put::new([b'a', 0xff])).await.unwrap();
    let shown = api.get(&format!("jobs/{binary}")).await["arguments"].take();
    assert_eq!(shown, json!({ "text": null, "bytes": 2, "is_cut": false }));

    let odd = WEIGH.on(&site.queue).after(HOUR).call(f64::NAN).await.unwrap();
    let shown = api.get(&format!("jobs/{}", odd.id())).await;
    assert!(
        shown["arguments"]["error"].is_string() && shown["job"]["state"] == "waiting",
        "{shown}"
    );
}

pub async fn it_shows_schedules_and_an_hour_of_activity_at_most(store: Store) {
    let builder = Queue::builder().schedule(Schedule::every(HOUR).name("hourly"), &DOUBLE, 1);
    let api = Api::of(&store.queue(builder).await);
    let schedule = api.get("schedules").await["schedules"][0].take();
    assert_eq!([&schedule["name"], &schedule["function"]], ["hourly", "double"]);
    assert!(humantime::parse_rfc3339(schedule["next_at"].as_str().unwrap()).is_ok(), "{schedule}");

    for (query, step) in [("", 5), ("?minutes=1", 1), ("?minutes=60", 60)] {
        let activity = api.get(&format!("activity{query}")).await;
        assert_eq!(
            (&activity["step"], activity["steps"].as_array().unwrap().len()),
            (&json!(step), 60)
        );
    }
    for minutes in ["0", "61", "4294967295", "-1"] {
        api.ask(&format!("activity?minutes={minutes}")).await.assert_error(400, "minutes");
    }
}

pub async fn a_group_past_the_cap_is_counted_in_the_background(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(0)).await;
    DOUBLE.on(&queue).call_many(0..10_007).await.unwrap();
    let api = Api::of(&queue);
    let group = async || api.get("overview").await["counts"][0].take();
    assert_eq!(group().await["is_capped"], true);
    until("the whole count", async || group().await["count"] == 10_007).await;
}
