//! Calls with the function's own parameters.

use serde::de::DeserializeOwned;

use super::Func;
use crate::{
    error::Error,
    json::Part,
    queue::{CancelledCall, Request, Ticket},
    registry::{Job, Output, Spec, definition::wrong_result},
};

/// The shape of a [`Func`]: `fn(A, B, ..) -> T` with up to 12 parameters, or
/// [`ByName`](super::ByName). It is not for other crates to implement.
pub trait Signature {
    /// The parameters as one value: `()`, the only parameter, or a tuple.
    type Arguments;
    /// What a ticket gives.
    type Output;
    #[doc(hidden)]
    type Target: Clone;
}

/// A linked function.
#[derive(Debug)]
pub struct Linked<A> {
    spec: &'static Spec,
    job_of: fn(A) -> Job,
}

impl<A> Clone for Linked<A> {
    #[inline]
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<A, S: Signature<Target = Linked<A>>> Func<S> {
    pub(crate) fn parts(&self) -> (&'static Spec, Request, fn(A) -> Job) {
        (self.target.spec, self.request.clone(), self.target.job_of)
    }
}

impl<A, T, S> Func<S>
where
    S: Signature<Arguments = A, Output = T, Target = Linked<A>>,
    A: Send + 'static,
    T: DeserializeOwned + Clone + 'static,
{
    #[doc(hidden)]
    pub const fn __new(spec: &'static Spec, job_of: fn(A) -> Job) -> Self {
        Self { target: Linked { spec, job_of }, request: Request::PLAIN }
    }

    /// The name that the function is registered under.
    pub fn name(&self) -> &'static str {
        self.target.spec.name
    }

    /// Makes one call for each item, and accepts all of them or none. An item is the function's
    /// only parameter, or a tuple of its parameters.
    ///
    /// # Errors
    /// As for `call`.
    pub fn call_many<I: IntoIterator<Item = A>>(
        &self,
        calls: I,
    ) -> impl Future<Output = Result<Vec<Ticket<T>>, Error>> + Send + use<A, T, S, I> {
        let jobs = calls.into_iter().map(self.target.job_of).collect();
        self.request.clone().submit_all(jobs, read)
    }

    /// [`call_many`](Self::call_many) inside the application's own transaction.
    ///
    /// # Errors
    /// As for `call_in`.
    #[cfg(feature = "sql")]
    #[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))))]
    pub async fn call_many_in(
        &self,
        transaction: &mut impl crate::Transaction,
        calls: impl IntoIterator<Item = A>,
    ) -> Result<Vec<Ticket<T>>, Error> {
        let outgoing = self.request.outgoing(calls.into_iter().map(self.target.job_of))?;
        outgoing.store(Some(transaction.session()), read).await
    }

    /// A copy of a cut call's arguments, if it is a call of this function.
    pub fn arguments_of(&self, call: &CancelledCall) -> Option<A> {
        self.target.spec.names().any(|name| name == call.function()).then(|| call.arguments())?
    }

    pub(crate) fn spec(&self) -> &'static Spec {
        self.target.spec
    }
}

fn read<T: DeserializeOwned + Clone + 'static>(
    function: &str,
    output: &Output,
) -> Result<T, Error> {
    match output {
        Output::Value(value) => value.downcast_ref().cloned().ok_or_else(wrong_result),
        Output::Json(json) => Part::Result.decode(function, json),
    }
}

macro_rules! arity {
    ($(#[$shown:meta])* $($name:ident: $ty:ident),*) => {
        #[allow(unused_parens)]
        $(#[$shown])*
        impl<$($ty,)* T> Signature for fn($($ty),*) -> T {
            type Arguments = ($($ty),*);
            type Output = T;
            type Target = Linked<Self::Arguments>;
        }

        #[allow(clippy::too_many_arguments)]
        $(#[$shown])*
        impl<$($ty: Send + 'static,)* T: DeserializeOwned + Clone + 'static> Func<fn($($ty),*) -> T> {
            /// Calls the function later, and returns once the call is accepted. It takes the
            /// function's own parameters, from none to twelve.
            ///
            /// # Errors
            /// `NoQueue`, `Full` or `Closed`; `InvalidInput` or `TooLarge` for a bad option; and
            /// where arguments are encoded, `BadJson` or `TooLarge`. The call then does not run.
            /// With a database, also `Database`, `Conflict` or `Unavailable`. After the last of
            /// these, or if this future is dropped once it was polled, the call may be stored.
            #[inline]
            pub fn call(
                &self,
                $($name: $ty),*
            ) -> impl Future<Output = Result<Ticket<T>, Error>> + Send + use<$($ty,)* T> {
                let job = (self.target.job_of)(($($name),*));
                self.request.clone().submit(job, read)
            }

            /// [`call`](Self::call) inside the application's own transaction, on the queue's
            /// database. The job exists only if that commits, so await the ticket after it has.
            ///
            /// # Errors
            /// As for `call`. `Conflict` for a deadlock, after which the transaction should be run
            /// again. `Config` if the queue is in memory or in another kind of database.
            #[cfg(feature = "sql")]
            #[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))))]
            pub async fn call_in(
                &self,
                transaction: &mut impl crate::Transaction,
                $($name: $ty),*
            ) -> Result<Ticket<T>, Error> {
                let outgoing = self.request.outgoing([(self.target.job_of)(($($name),*))])?;
                outgoing.store_one(Some(transaction.session()), read).await
            }

            /// [`call`](Self::call) for synchronous code, on any thread. It does not block.
            ///
            /// # Errors
            /// As for `call`, and `Config` if the queue has a database.
            pub fn call_sync(&self, $($name: $ty),*) -> Result<Ticket<T>, Error> {
                self.request.submit_sync((self.target.job_of)(($($name),*)), read)
            }
        }
    };
}

arity!(#[doc(hidden)]);
arity!(#[doc(hidden)] a: A);
arity!(a: A, b: B);
arity!(#[doc(hidden)] a: A, b: B, c: C);
arity!(#[doc(hidden)] a: A, b: B, c: C, d: D);
arity!(#[doc(hidden)] a: A, b: B, c: C, d: D, e: E);
arity!(#[doc(hidden)] a: A, b: B, c: C, d: D, e: E, f: F);
arity!(#[doc(hidden)] a: A, b: B, c: C, d: D, e: E, f: F, g: G);
arity!(#[doc(hidden)] a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H);
arity!(#[doc(hidden)] a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I);
arity!(#[doc(hidden)] a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J);
arity!(#[doc(hidden)] a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K);
arity!(#[doc(hidden)] a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K, l: L);
