//! Records one test's spans and events, apart from those of the tests beside it.
//!
//! tracing caches each call site's interest for the whole process, which races with subscribers
//! that come and go. So there is one subscriber, and each thread says whose log it writes to.

use std::{
    cell::RefCell,
    fmt::{self, Write},
    sync::{Arc, Mutex, Once},
};

use tracing::{Event, Metadata, Subscriber, field::Field, span, subscriber::Interest};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

thread_local! {
    static OWNER: RefCell<Log> = RefCell::default();
}

/// Lines such as `WARN message=... function="note" count=2`. It has none until it is started.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Option<Vec<String>>>>);

impl Log {
    pub fn adopt_thread(&self) {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| tracing_subscriber::registry().with(Router).init());
        OWNER.set(self.clone());
    }

    pub fn start(&self) {
        self.0.lock().unwrap().get_or_insert_default();
    }

    /// The lines that have each of `words`.
    pub fn lines_with(&self, words: &[&str]) -> Vec<String> {
        let mut lines = self.0.lock().unwrap().clone().unwrap_or_default();
        lines.retain(|line| words.iter().all(|word| line.contains(word)));
        lines
    }
}

struct Router;

impl<S: Subscriber> Layer<S> for Router {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, _: &Metadata<'_>, _: Context<'_, S>) -> bool {
        OWNER.try_with(|log| log.borrow().0.lock().unwrap().is_some()).unwrap_or(false)
    }

    fn on_new_span(&self, span: &span::Attributes<'_>, _: &span::Id, _: Context<'_, S>) {
        write("SPAN", |line| span.record(line));
    }

    fn on_record(&self, _: &span::Id, values: &span::Record<'_>, _: Context<'_, S>) {
        write("SPAN", |line| values.record(line));
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        write(event.metadata().level().as_str(), |line| event.record(line));
    }
}

fn write(head: &str, fill: impl FnOnce(&mut Line)) {
    let mut line = Line(head.to_owned());
    fill(&mut line);
    let _ = OWNER.try_with(|log| {
        if let Some(lines) = &mut *log.borrow().0.lock().unwrap() {
            lines.push(line.0);
        }
    });
}

struct Line(String);

impl tracing::field::Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        write!(self.0, " {field}={value:?}").unwrap();
    }
}
