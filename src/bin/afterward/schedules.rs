//! `schedules`: those that workers have stored.

use crate::{
    database::Database,
    failure::Outcome,
    output::{self, Output},
    time,
};

pub async fn run(database: &Database, out: Output) -> Outcome {
    let schedules = database.connect().await?.schedules().await?;
    if out.is_json {
        return output::json(&schedules);
    }
    if schedules.is_empty() {
        output::note("No schedules.");
        return Ok(());
    }
    let headings = ["NAME", "FUNCTION", "TIMING", "NEXT RUN"].map(String::from).into();
    let rows = schedules.into_iter().map(|one| {
        let next = format!("{} ({})", time::local(one.next_at), time::relative(one.next_at));
        vec![one.name, one.function, one.timing, next]
    });
    output::table([headings].into_iter().chain(rows), |_| false)
}
