//! The options that choose jobs.

use afterward::{JobCount, JobId, JobState, Jobs, Queue};
use clap::{
    Args,
    builder::{NonEmptyStringValueParser as NonEmpty, PossibleValuesParser, TypedValueParser},
};

/// An empty value is refused, since that is what an unset variable of the shell looks like.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Filter {
    /// Only jobs in this state
    #[arg(long, short, value_parser = states(), ignore_case = true)]
    pub state: Option<JobState>,
    /// Only this function's jobs
    #[arg(long, short, value_name = "NAME", value_parser = NonEmpty::new().try_map(not_an_id))]
    function: Option<String>,
    /// Only jobs in this tube
    #[arg(long, short, value_name = "NAME", value_parser = NonEmpty::new())]
    tube: Option<String>,
    /// Only this owner's jobs
    #[arg(long, value_name = "KEY", value_parser = NonEmpty::new())]
    pub owner: Option<String>,
}

/// By name, so that help and completions have them.
fn states() -> impl TypedValueParser<Value = JobState> {
    let names = JobState::ALL.map(|state| &*state.to_string().leak());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<JobState>())
}

/// People take `-f` for "force".
fn not_an_id(name: String) -> Result<String, &'static str> {
    if name.parse::<JobId>().is_ok() {
        Err("that is a job's id; give it without -f")
    } else {
        Ok(name)
    }
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self { state: None, function: None, tube: None, owner: None })
    }

    pub fn jobs(&self, queue: &Queue) -> Jobs {
        let jobs = self.state.into_iter().fold(queue.jobs(), Jobs::state);
        let jobs = self.function.iter().fold(jobs, Jobs::function);
        let jobs = self.tube.iter().fold(jobs, Jobs::tube);
        self.owner.iter().fold(jobs, Jobs::owner)
    }

    /// Groups know nothing of owners.
    pub fn has(&self, group: &JobCount) -> bool {
        self.state.is_none_or(|state| state == group.state)
            && self.function.as_ref().is_none_or(|function| *function == group.function)
            && self.tube.as_ref().is_none_or(|tube| *tube == group.tube)
    }
}
