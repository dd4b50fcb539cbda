//! Whatever a job says stays text.

use afterward::{JobContext, JobState, Status};

use super::site::Site;

const MARKUP: &str = "\"'><img src=x onerror=alert(1)><script>alert(2)</script>&amp;#?%";

#[afterward::func(name = "<img src=x onerror=alert(3)>", retries = 0)]
async fn hostile(ctx: JobContext, text: String, fails: bool) -> anyhow::Result<String> {
    let status = Status::new(&text).progress(1.0, "<i>rows</i>").data(text.clone().into());
    ctx.job().set_status(status).await?;
    ctx.job().post(&text, &text).await?;
    ctx.job().post("__proto__", "x".repeat(2_000)).await?;
    anyhow::ensure!(!fails, text);
    Ok(text)
}

#[test]
fn markup_stays_text_and_fits_a_narrow_screen() {
    let site = Site::start();
    let call = HOSTILE.on(&site.queue).metadata("note", MARKUP).unique(MARKUP);
    let [failed, finished] = [(true, JobState::Buried), (false, JobState::Finished)].map(|case| {
        let id = site.must(call.call(MARKUP.into(), case.0)).id();
        site.until_state(id, case.1);
        id
    });
    let check = |selectors: &[&str], text: &str| {
        selectors.iter().for_each(|selector| site.until_shown(selector, text));
        let made = "return document.querySelectorAll('main img, body script, body i').length";
        assert_eq!(site.run(made), 0);
        let spill = "const page = document.documentElement; return page.scrollWidth - innerWidth";
        assert!(site.run(spill).as_i64() <= Some(0), "{selectors:?} is too wide");
    };

    site.resize(360);
    site.enter("/jobs", "");
    check(&["#functions"], HOSTILE.name());
    site.choose("#functions tbody th a");
    site.until_count("#jobs tbody tr", 2);
    check(&["#jobs"], MARKUP);
    site.choose(".heading [data-action=delete]");
    check(&["dialog"], HOSTILE.name());
    site.choose("#dismiss");

    site.go(&format!("jobs/{failed}"));
    check(&["#errors", "#status", "#metadata", "#channels button", ".log"], MARKUP);
    check(&["#arguments"], &MARKUP[1..]);
    check(&["h1"], HOSTILE.name());
    site.choose("#channels button:last-child");
    check(&[".log"], &"x".repeat(2_000));
    site.go(&format!("jobs/{finished}"));
    check(&["#result"], &MARKUP[1..]);
    site.go("schedules");
    check(&["#schedules"], "<i>hourly</i>");
    site.assert_quiet();
}
