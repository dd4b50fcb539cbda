//! `list`: jobs, printed a page at a time so that any number of them takes little memory.

use afterward::{Cursor, JobInfo};
use clap::{Args, value_parser};

use crate::{
    database::Database,
    failure::Outcome,
    filter::Filter,
    output::{self, Output},
    time, words,
};

pub const LARGEST_PAGE: usize = 1000;

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    filter: Filter,
    /// The most jobs to list
    #[arg(long, short = 'n', value_name = "JOBS", default_value_t = 20)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    limit: u32,
    /// Go on from where an earlier listing stopped
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
    /// Print only the ids, one a line
    #[arg(long)]
    ids: bool,
}

impl List {
    pub async fn run(self, database: &Database, out: Output) -> Outcome {
        let jobs = self.filter.jobs(&database.connect().await?);
        let (mut next, mut listed, limit) = (self.after, 0, self.limit as usize);
        let is_json = out.is_json && !self.ids;
        while listed < limit {
            let page = jobs.clone().after(next).limit(LARGEST_PAGE.min(limit - listed));
            let page = page.page().await?;
            if self.ids {
                page.jobs.iter().try_for_each(|job| out.either(&job.id, job.id.to_string()))?;
            } else if is_json {
                print_json(&page.jobs, listed)?;
            } else if !page.jobs.is_empty() {
                print_table(&page.jobs, listed)?;
            }
            (next, listed) = (page.next, listed + page.jobs.len());
            if next.is_none() {
                break;
            }
        }

        if is_json {
            let opening = if listed == 0 { JSON_OPENING } else { "" };
            return output::verbatim(format!(
                "{opening}],\"next\":{}}}\n",
                output::to_json(&next)?
            ));
        }
        match next {
            Some(next) => output::note(format!("For more, raise --limit or add --after {next}")),
            None if listed == 0 => output::note("No jobs."),
            None => {}
        }
        Ok(())
    }
}

const JSON_OPENING: &str = r#"{"jobs":["#;

fn print_json(jobs: &[JobInfo], listed: usize) -> Outcome {
    let mut text = String::new();
    for (job, index) in jobs.iter().zip(listed..) {
        text.extend([if index == 0 { JSON_OPENING } else { "," }, &output::to_json(job)?]);
    }
    output::verbatim(text)
}

fn print_table(jobs: &[JobInfo], listed: usize) -> Outcome {
    let headings = ["ID", "STATE", "FUNCTION", "TUBE", "ATTEMPTS", "WHEN", "NOTE"];
    let headings = (listed == 0).then(|| headings.map(String::from).into());
    output::table(headings.into_iter().chain(jobs.iter().map(row)), |column| column == 4)
}

fn row(job: &JobInfo) -> Vec<String> {
    let times = [("ended", job.ended_at), ("due", job.due_at), ("started", job.started_at)];
    let latest = times.into_iter().find_map(|(what, time)| Some((what, time?)));
    let (what, when) = latest.unwrap_or(("created", job.created_at));
    vec![
        job.id.to_string(),
        job.state.to_string(),
        words::name(&job.function),
        words::name(&job.tube),
        job.attempts.to_string(),
        format!("{what} {}", time::relative(when)),
        words::remark(job),
    ]
}
