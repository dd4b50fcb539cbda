//! Offers a line's entries to its handler.

use std::{future::poll_fn, sync::Arc, task::Poll};

use tokio::task::coop::consume_budget;

use super::{Handler, Item, Line, Shared};
use crate::{
    contain,
    error::{BoxError, describe},
};

impl<G: Item, J: Item> Line<G, J> {
    /// Offers the groups to the handler from the front, until it accepts one, which leaves the
    /// line. Gives whether it did.
    ///
    /// It passes over the entries that another offer has, and those added after it began. It runs
    /// as a [spawned future](crate::Queue::spawn): drains wait for it, it goes on if this future is
    /// dropped, and on a queue that is full or closed nothing is offered.
    pub async fn offer(&self) -> bool {
        self.offer_from(0).await
    }

    /// [`offer`](Self::offer), from the entry at this position on.
    pub async fn offer_from(&self, position: usize) -> bool {
        self.shared.offer(position).await
    }
}

struct Offer<G, J> {
    line: Arc<Shared<G, J>>,
    key: usize,
}

impl<G, J> Drop for Offer<G, J> {
    fn drop(&mut self) {
        self.line.state().list.end_offer(self.key);
    }
}

impl<G: Item, J: Item> Shared<G, J> {
    pub(super) async fn offer(self: &Arc<Self>, position: usize) -> bool {
        let key = {
            let mut state = self.state();
            if position >= state.list.len() || state.timer.is_paused() || state.handler.is_none() {
                return false;
            }
            state.list.begin_offer(position)
        };
        match self.queue.spawn(Offer { line: self.clone(), key }.run()) {
            Ok(ticket) => ticket.wait().await.unwrap_or_default(),
            Err(error) => {
                tracing::warn!(line = self.id, error = error.to_string(), "cannot offer a line");
                false
            }
        }
    }
}

impl<G: Item, J: Item> Offer<G, J> {
    async fn run(self) -> bool {
        loop {
            let next = {
                let mut state = self.line.state();
                let is_open = !state.timer.is_paused() && state.handler.is_some();
                let found = is_open.then(|| state.list.advance(self.key)).flatten();
                found.and_then(|found| Some((found, state.handler.clone()?)))
            };
            let Some((found, handler)) = next else { return false };
            match ask(&handler, &found.entry).await {
                Ok(true) => {
                    self.line.remove(found.position, found.id);
                    return true;
                }
                Ok(false) => {}
                Err(error) => contain::swallow("a line's error", || {
                    let (line, error) = (self.line.id, describe(&*error));
                    tracing::error!(
                        line,
                        error,
                        "a line's handler failed; the group stays in place"
                    );
                }),
            }
            consume_budget().await;
        }
    }
}

async fn ask<G: Item, J: Item>(handler: &Handler<G, J>, entry: &(G, J)) -> Result<bool, BoxError> {
    let mut answer = contain::catch(|| handler(entry.0.clone(), entry.1.clone()))?;
    poll_fn(|cx| {
        let polled = contain::catch(|| answer.as_mut().poll(cx));
        polled.unwrap_or_else(|panic| Poll::Ready(Err(panic.into())))
    })
    .await
}
