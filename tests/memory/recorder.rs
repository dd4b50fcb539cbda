//! A subscriber that keeps one thread's spans and events.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    sync::{Arc, LazyLock, Mutex, MutexGuard},
};

use tracing::{
    Dispatch, Event, Id, Level, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span::{Attributes, Record},
    subscriber::DefaultGuard,
};
use tracing_subscriber::{
    Layer,
    layer::{Context, SubscriberExt},
    registry::LookupSpan,
};

#[derive(Clone, Debug, Default)]
pub struct Fields(BTreeMap<&'static str, String>);

impl Fields {
    /// Empty if the field has no value.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0.insert(field.name(), format!("{value:?}"));
    }
}

/// Spans refer to each other by their position in [`Trace::spans`], since ids are reused.
#[derive(Clone, Debug, Default)]
pub struct SeenSpan {
    pub name: &'static str,
    pub fields: Fields,
    pub parent: Option<usize>,
    pub follows: Vec<usize>,
    pub is_closed: bool,
}

#[derive(Clone, Debug)]
pub struct SeenEvent {
    pub level: Level,
    pub fields: Fields,
    pub span: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub spans: Vec<SeenSpan>,
    pub events: Vec<SeenEvent>,
    pub most_open: usize,
    open: usize,
}

impl Trace {
    pub fn events_at(&self, level: Level) -> Vec<&Fields> {
        self.events.iter().filter(|event| event.level == level).map(|event| &event.fields).collect()
    }
}

/// Records until it is dropped. Use it with a current-thread runtime.
pub struct Recorder {
    trace: Arc<Mutex<Trace>>,
    _default: DefaultGuard,
}

impl Recorder {
    pub fn start() -> Self {
        // While there is only one subscriber, tracing lets the first thread that reaches a callsite
        // decide for all, and a test without a recorder would switch the callsite off.
        static SECOND: LazyLock<Dispatch> =
            LazyLock::new(|| Dispatch::new(tracing_subscriber::registry().with(LevelFilter::OFF)));
        LazyLock::force(&SECOND);

        let trace = Arc::<Mutex<Trace>>::default();
        let subscriber = tracing_subscriber::registry().with(Recording(trace.clone()));
        Self { trace, _default: tracing::subscriber::set_default(subscriber) }
    }

    pub fn trace(&self) -> MutexGuard<'_, Trace> {
        self.trace.lock().unwrap()
    }
}

struct Recording(Arc<Mutex<Trace>>);

impl Recording {
    /// A failed assertion poisons the lock, and spans still close while it unwinds.
    fn trace(&self) -> MutexGuard<'_, Trace> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

fn position<S: Subscriber + for<'a> LookupSpan<'a>>(ctx: &Context<'_, S>, id: &Id) -> usize {
    *ctx.span(id).unwrap().extensions().get().unwrap()
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recording {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, ctx: Context<'_, S>) {
        let span = ctx.span(id).unwrap();
        let parent = span.parent().map(|parent| position(&ctx, &parent.id()));
        let mut seen = SeenSpan { name: span.name(), parent, ..SeenSpan::default() };
        attributes.record(&mut seen.fields);

        let mut trace = self.trace();
        span.extensions_mut().insert(trace.spans.len());
        trace.spans.push(seen);
        trace.open += 1;
        trace.most_open = trace.most_open.max(trace.open);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, ctx: Context<'_, S>) {
        values.record(&mut self.trace().spans[position(&ctx, id)].fields);
    }

    /// Like most subscribers, it ignores a link to a span that has closed.
    fn on_follows_from(&self, id: &Id, follows: &Id, ctx: Context<'_, S>) {
        if ctx.exists(follows) {
            self.trace().spans[position(&ctx, id)].follows.push(position(&ctx, follows));
        }
    }

    fn on_event(&self, event: &Event<'_>, ctx: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let span = ctx.event_span(event).map(|span| position(&ctx, &span.id()));
        self.trace().events.push(SeenEvent { level: *event.metadata().level(), fields, span });
    }

    fn on_close(&self, id: Id, ctx: Context<'_, S>) {
        let mut trace = self.trace();
        trace.spans[position(&ctx, &id)].is_closed = true;
        trace.open -= 1;
    }
}
