//! The command line, and which module does each command.

use afterward::Action;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::{
    call::Call,
    database::Database,
    failure::Outcome,
    list::List,
    migrate::Migrate,
    output::{self, Output},
    pause::Tubes,
    prune::Prune,
    repair::Selection,
    schedules,
    show::Show,
    stats::Stats,
    tail::Tail,
    ui::Ui,
};

/// Look at an afterward queue in SQLite, PostgreSQL or MySQL, and repair it
#[derive(Parser)]
#[command(name = "afterward", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Options of every command")]
    database: Database,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Count jobs by function, tube and state
    Stats(Stats),
    /// List jobs: unfinished ones newest first, then the latest to end
    List(List),
    /// Show one job, with its arguments, errors, messages and result
    Show(Show),
    /// Follow one job until it ends, or all jobs as they end
    Tail(Tail),
    /// Enqueue a call, for a worker to run
    Call(Call),
    /// Retry buried jobs, or run waiting ones now
    Kick(Selection),
    /// Abort unfinished jobs, and ask running ones to stop
    Cancel {
        #[command(flatten)]
        jobs: Selection,
        /// Why, to be kept with each job
        #[arg(long, default_value = "cancelled by an operator")]
        reason: String,
    },
    /// Remove jobs that are not running
    Delete(Selection),
    /// Start no more jobs in these tubes
    Pause(Tubes),
    /// End the pause of these tubes
    Resume(Tubes),
    /// List schedules, with their next runs
    Schedules,
    /// Remove jobs that ended long ago
    Prune(Prune),
    /// Create or upgrade the queue's tables, or print the SQL for that
    Migrate(Migrate),
    /// Serve the dashboard on this machine, and print its link
    Ui(Ui),
    /// Print a completion script for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

impl Cli {
    pub async fn run(self) -> Outcome {
        let (database, out) = (&self.database, Output { is_json: self.json });
        match self.command {
            Command::Stats(stats) => stats.run(database, out).await,
            Command::List(list) => list.run(database, out).await,
            Command::Show(show) => show.run(database, out).await,
            Command::Tail(tail) => tail.run(database, out).await,
            Command::Call(call) => call.run(database, out).await,
            Command::Kick(jobs) => jobs.apply(Action::Kick, database, out).await,
            Command::Cancel { jobs, reason } => {
                jobs.apply(Action::Cancel(reason), database, out).await
            }
            Command::Delete(jobs) => jobs.apply(Action::Delete, database, out).await,
            Command::Pause(tubes) => tubes.pause(database, out).await,
            Command::Resume(tubes) => tubes.resume(database, out).await,
            Command::Schedules => schedules::run(database, out).await,
            Command::Prune(prune) => prune.run(database, out).await,
            Command::Migrate(migrate) => migrate.run(database, out).await,
            Command::Ui(ui) => ui.run(database, out).await,
            Command::Completions { shell } => {
                // Writing straight to a closed pipe, the generator would panic.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "afterward", &mut script);
                output::verbatim(script)
            }
        }
    }
}
