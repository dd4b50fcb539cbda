//! A chain of calls neither nests spans nor keeps them open. `memory/traces.rs` has a longer chain,
//! and the links between its spans.

use afterward::{JobContext, Queue};
use tracing::{Id, Span, dispatcher};
use tracing_subscriber::{Registry, registry::LookupSpan};

use crate::{
    stores::{Store, suite},
    support::probe,
};

suite!(everywhere: [a_chain_neither_nests_spans_nor_keeps_them_open]);

const LINKS: usize = 200;

/// How many spans this one is in, itself included. Zero once it has closed.
fn depth(span: u64) -> usize {
    dispatcher::get_default(|subscriber| {
        let registry = subscriber.downcast_ref::<Registry>().unwrap();
        registry.span(&Id::from_u64(span)).map_or(0, |span| span.scope().count())
    })
}

#[afterward::func(retries = 0)]
async fn link(ctx: JobContext, left: usize, first_span: Option<u64>) -> anyhow::Result<()> {
    let own_span = Span::current().id().unwrap().into_u64();
    let first_span = first_span.unwrap_or(own_span);
    probe(&ctx).note(format!("depth {}", depth(own_span)));
    if left > 1 {
        LINK.call(left - 1, Some(first_span)).await?;
    } else {
        probe(&ctx).note(format!("the first has depth {}", depth(first_span)));
    }
    Ok(())
}

pub async fn a_chain_neither_nests_spans_nor_keeps_them_open(store: Store) {
    store.record_log();
    // With one slot, each link has ended before the next starts.
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    LINK.on(&queue).call(LINKS, None).await.unwrap();
    probe.until_notes(LINKS + 1).await;

    let notes = probe.notes();
    assert_eq!(notes[..LINKS], ["depth 1"; LINKS]);
    assert_eq!(notes[LINKS], "the first has depth 0");
}
