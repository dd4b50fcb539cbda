//! What an operator does with a mouse.

use std::sync::atomic::Ordering;

use afterward::JobState;

use super::site::{ECHO, HOUR, LINGER, Site};

#[test]
fn jobs_are_found_followed_and_repaired() {
    let site = Site::start();
    let (buried, delayed) = (site.buried(), site.delayed(u64::MAX));
    site.enter("/jobs", "");
    site.until_shown(".tile.buried strong", "1");
    site.until_count(".chart svg", 3);
    site.until_shown("#health", "Healthy");

    site.choose("[aria-label='Pause mail']");
    site.choose("#confirm");
    site.until_shown("#tubes", "paused");
    assert_eq!(site.must(site.queue.paused_tubes()), ["mail"]);
    site.choose("[aria-label='Resume mail']");
    site.until_shown("[aria-label='Pause mail']", "Pause");

    site.choose(".tile.buried");
    site.choose("#jobs tbody a");
    site.until_shown("#errors", "the printer is on fire");
    site.choose(".heading [data-action=kick]");
    site.until_state(buried, JobState::Finished);

    site.go(&format!("jobs/{delayed}"));
    site.until_shown("#arguments", &u64::MAX.to_string());
    site.choose(".heading [data-action=run-now]");
    site.until_shown("#result pre", &u64::MAX.to_string());
    site.choose(".heading [data-action=delete]");
    site.choose("#confirm");
    site.until_count("#jobs tbody tr", 1);

    let long = site.must(LINGER.on(&site.queue).call()).id();
    site.go(&format!("jobs/{long}"));
    site.until_shown(".log", "first");
    assert_eq!(site.read("main progress", "value"), [0.25]);
    site.run("getSelection().selectAllChildren(document.querySelector('.log span'))");
    site.must(site.queue.job(long).post("log", "second"));
    site.until_shown(".log", "second");
    assert_eq!(site.texts(".log span"), ["first", "second"]);
    assert_eq!(site.run("return String(getSelection()).trim()"), "first");
    site.choose(".heading [data-action=cancel]");
    site.choose("#confirm");
    site.until_state(long, JobState::Aborted);
    site.assert_quiet();
}

#[test]
fn a_filter_is_paged_and_changed_as_a_whole_and_failures_show() {
    let site = Site::start();
    site.must(ECHO.on(&site.queue).after(HOUR).call_many(0..2_060));
    let other = site.must(ECHO.on(&site.queue).tube("other").after(HOUR).call(0)).id();
    site.enter("/jobs", "jobs?state=waiting&tube=mail");
    site.until_count("#jobs tbody tr", 50);
    let first = site.texts("#jobs tbody .id").remove(0);
    site.choose("#older");
    site.until_shown("#newest", "Newest");
    site.until_count("#jobs tbody tr", 50);
    assert!(!site.texts("#jobs tbody .id").contains(&first));

    site.choose(".heading [data-action=delete]");
    site.until_shown("dialog", "mail");
    site.choose("#dismiss");
    assert_eq!(site.must(site.queue.count(JobState::Waiting)), 2_061);
    // Stop is pressed while the first page is under way.
    site.run(
        "const real = fetch;
        window.fetch = (url, options) => {
            if (options.method === 'POST') {
                window.fetch = real;
                document.querySelector('#stop').click();
            }
            return real(url, options);
        }",
    );
    site.choose(".heading [data-action=delete]");
    site.choose("#confirm");
    site.until_shown("#toast", "Stopped. Deleted 1,000 jobs");
    site.choose(".heading [data-action=delete]");
    site.choose("#confirm");
    site.until_shown("#toast", "Deleted 1,060 jobs");
    site.until_shown("main", "No jobs match");
    assert_eq!(site.must(site.queue.count(JobState::Waiting)), 1);
    site.click("#tube option[value='=other']");
    site.until_count("#jobs tbody tr", 1);
    site.choose(".heading [data-action=run-now]");
    site.choose("#confirm");
    site.until_state(other, JobState::Finished);
    site.assert_quiet();

    site.go("jobs/nonsense");
    site.until_shown("#problem", "is no job id");
    for (status, route, text) in [(503, "jobs", "503"), (401, "schedules", "not signed in")] {
        site.failure.store(status, Ordering::SeqCst);
        site.go(route);
        site.until_shown("#problem", text);
    }
    site.failure.store(0, Ordering::SeqCst);
    site.until_count("#problem", 0);
    site.until_shown("#schedules", "hourly");
}
