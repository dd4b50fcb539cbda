//! A web process and a worker on one SQLite file. Each serves Prometheus metrics, and one
//! OpenTelemetry trace goes from a request to the job that it made.
//!
//! ```text
//! cargo run --example telemetry --features metrics,sqlite -- web       # on port 3000
//! cargo run --example telemetry --features metrics,sqlite -- worker    # on port 3001
//! curl -X POST http://127.0.0.1:3000/signup/7    # both print a span, with one trace id
//! curl http://127.0.0.1:3000/metrics http://127.0.0.1:3001/metrics
//! ```
//!
//! | Variable | Default | |
//! |---|---|---|
//! | `DATABASE_URL` | `sqlite://jobs.db` | |
//! | `PORT` | 3000 or 3001 | 0 picks a free one |

use std::{collections::HashMap, env, io, time::Duration};

use afterward::{Builder, Queue};
use anyhow::{Context, bail};
use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use opentelemetry::{propagation::TextMapPropagator, trace::TracerProvider};
use opentelemetry_sdk::{
    error::OTelSdkResult,
    propagation::TraceContextPropagator,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use tokio::{net::TcpListener, signal};
use tracing::{Instrument, Level, Span, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{filter::Targets, prelude::*};

#[afterward::func]
async fn welcome(user: u64) {
    // A slow mail server. The function needs to know nothing of the trace that its spans join.
    tokio::time::sleep(Duration::from_millis(50)).instrument(info_span!("send_mail")).await;
    println!("welcomed {user}");
}

async fn signup(Path(user): Path<u64>, headers: HeaderMap) -> (StatusCode, String) {
    let span = info_span!("signup", user);
    continue_trace(&span, |name| headers.get(name)?.to_str().ok());
    match async { WELCOME.call(user).await }.instrument(span).await {
        Ok(ticket) => (StatusCode::ACCEPTED, format!("{}\n", ticket.id())),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}

/// Stores the caller's trace with each call, and runs each attempt in a span of that trace.
fn traced(builder: Builder) -> Builder {
    builder
        .on_call(|metadata| {
            let mut fields = HashMap::new();
            TraceContextPropagator::new().inject_context(&Span::current().context(), &mut fields);
            fields.into_iter().for_each(|(name, value)| metadata.insert(name, value));
        })
        .wrap(|ctx, run| {
            let span = info_span!("attempt", otel.name = ctx.function(), attempt = ctx.attempt());
            continue_trace(&span, |name| ctx.metadata().get(name));
            run.instrument(span)
        })
}

/// Makes `span` a child of the one that W3C's `traceparent` names. Without one it starts a trace.
fn continue_trace<'a>(span: &Span, field: impl Fn(&str) -> Option<&'a str>) {
    let propagator = TraceContextPropagator::new();
    let found = |name: &str| Some((name.to_owned(), field(name)?.to_owned()));
    let fields: HashMap<_, _> = propagator.fields().filter_map(found).collect();
    // It fails if a filter has turned the span off.
    let _ = span.set_parent(propagator.extract(&fields));
}

/// Stands in for `opentelemetry-otlp`, so that the example needs no collector.
#[derive(Debug)]
struct Printer;

impl SpanExporter for Printer {
    async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
        for SpanData { name, span_context, parent_span_id, .. } in spans {
            let (trace, id) = (span_context.trace_id(), span_context.span_id());
            println!("span {name} trace={trace} id={id} parent={parent_span_id}");
        }
        Ok(())
    }
}

fn install_tracing() -> SdkTracerProvider {
    let provider = SdkTracerProvider::builder().with_simple_exporter(Printer).build();
    tracing_subscriber::registry()
        // The library's own span for a job has no parent, and would start a second trace.
        .with(Targets::new().with_default(Level::WARN).with_target(module_path!(), Level::INFO))
        .with(tracing_subscriber::fmt::layer().with_writer(io::stderr))
        .with(tracing_opentelemetry::layer().with_tracer(provider.tracer("telemetry")))
        .init();
    provider
}

fn install_metrics() -> anyhow::Result<PrometheusHandle> {
    let seconds = [0.001, 0.01, 0.1, 1.0, 10.0, 60.0, 600.0];
    let handle = PrometheusBuilder::new().set_buckets(&seconds)?.install_recorder()?;
    // Without this, samples pile up for as long as nobody scrapes.
    let kept = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            kept.run_upkeep();
        }
    });
    Ok(handle)
}

async fn scrape(State(metrics): State<PrometheusHandle>) -> String {
    metrics.render()
}

/// The depth is that of the whole queue, so only the web process reports it.
async fn scrape_with_depth(metrics: State<PrometheusHandle>) -> String {
    let recorded = async { afterward::metrics::record_depth(&Queue::current()?).await };
    if let Err(error) = recorded.await {
        tracing::warn!(%error, "the queue's depth is out of date");
    }
    scrape(metrics).await
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let app = Router::new();
    let (concurrency, port, app) = match env::args().nth(1).as_deref() {
        Some("web") => {
            let app = app.route("/signup/{user}", post(signup));
            (0, "3000", app.route("/metrics", get(scrape_with_depth)))
        }
        Some("worker") => (32, "3001", app.route("/metrics", get(scrape))),
        _ => bail!("give the role: `web` or `worker`"),
    };
    let port: u16 = variable("PORT", port).parse().context("PORT is no port number")?;
    let (traces, metrics, stop) = (install_tracing(), install_metrics()?, stop_signal()?);

    let builder = traced(Queue::builder().metrics()).concurrency(concurrency);
    let queue = builder.connect(variable("DATABASE_URL", "sqlite://jobs.db")).await?;
    queue.install()?;

    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("listening on {}", listener.local_addr()?);
    axum::serve(listener, app.with_state(metrics)).with_graceful_shutdown(stop).await?;
    queue.drain(Duration::from_secs(30)).await?;
    traces.shutdown()?; // After the drain, whose jobs still end spans.
    Ok(())
}

fn variable(name: &str, default: &str) -> String {
    env::var(name).unwrap_or_else(|_| default.to_owned())
}

/// Ends on SIGTERM or Ctrl-C.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut terminate = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = signal::ctrl_c() => {}
        }
    })
}
