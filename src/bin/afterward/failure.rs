//! The ways in which a command ends early, and their exit codes.

use std::{env, error::Error as _, iter, process::ExitCode};

use crate::output;

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    /// From clap, for which `--help` is one too.
    Arguments(clap::Error),
    /// The arguments parse, but make no sense.
    Usage(String),
    Failed(String),
    /// It failed, and has said why.
    Reported,
    /// The reader has all that it wants, as `head` does.
    ClosedPipe,
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub fn report(self) -> ExitCode {
        let (message, code) = match self {
            Self::ClosedPipe => return ExitCode::SUCCESS,
            Self::Reported => return ExitCode::FAILURE,
            Self::Arguments(help) if !help.use_stderr() => {
                let printed = help.print().map_err(output::write_failure);
                return printed.map_or_else(Self::report, |()| ExitCode::SUCCESS);
            }
            Self::Arguments(error) => {
                without_urls(error.to_string()).lines().for_each(output::note);
                return ExitCode::from(2);
            }
            Self::Usage(message) => (message, 2),
            Self::Failed(message) => (message, 1),
        };
        output::note(format!("error: {}", without_urls(message)));
        ExitCode::from(code)
    }
}

impl From<afterward::Error> for Failure {
    fn from(error: afterward::Error) -> Self {
        Self::Failed(describe(&error))
    }
}

/// An error with those of its causes that it does not already tell.
pub fn describe(error: &afterward::Error) -> String {
    let causes = iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| match text.contains(&cause) {
        true => text,
        false => format!("{text}: {cause}"),
    })
}

/// An error quotes what it refuses, which may be a URL in the wrong place, password and all.
fn without_urls(mut message: String) -> String {
    const HIDDEN: &str = "<a URL>";
    for argument in env::args_os() {
        if let Some(url) = argument.to_str().filter(|argument| argument.contains("://")) {
            message = message.replace(url, HIDDEN);
        }
    }
    // A parser's own message may quote just a part.
    let words = message.split_inclusive(char::is_whitespace).map(|word| {
        let is_url = word.contains("://") && word.contains(['\'', '"', '`']);
        if is_url { word.replace(word.trim_end(), HIDDEN) } else { word.to_owned() }
    });
    words.collect()
}
