//! Lets other services call functions over HTTP, with the feature `http`. See [`Invoker`].

mod access;
mod attempt;
mod headers;
mod invoker;
pub(crate) mod refusal;

pub use self::{access::Access, headers::RequestHeaders, invoker::Invoker};

/// The path at which an [`Invoker`]'s router takes calls.
pub const PATH: &str = "/_/queue/delay";
