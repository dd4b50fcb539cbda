//! Calls by name, with JSON arguments.

use std::sync::Arc;

use serde_json::Value;

use super::{Func, Linked, Signature};
#[cfg(feature = "sql")]
use crate::store::sql::Name;
use crate::{
    error::Error,
    json::Part,
    queue::{Request, Ticket},
    registry::{self, Job, Output},
};

/// The shape of a [`Func`] that is known only by its name: JSON in, JSON out.
#[derive(Debug)]
pub enum ByName {}

impl Signature for ByName {
    type Arguments = Value;
    type Output = Value;
    type Target = Named;
}

/// A function's name.
#[derive(Clone, Debug)]
pub struct Named {
    name: Arc<str>,
    #[cfg_attr(not(feature = "sql"), expect(dead_code))]
    must_be_linked: bool,
}

impl Named {
    fn job(&self, json: &str) -> Result<Job, Error> {
        let spec = registry::find(&self.name)?;
        Part::Arguments.check_object(spec.name, json)?;
        spec.decode_arguments(json)
    }

    /// Checks what can be checked without the function.
    #[cfg(feature = "sql")]
    fn unlinked(&self, json: &str) -> Result<Name, Error> {
        crate::job::names::check_function(&self.name)?;
        Part::Arguments.check_object(&self.name, json)?;
        Ok(Name::Unlinked(self.name.clone()))
    }
}

impl Func<ByName> {
    /// The linked function with this name or alias, for when the name is only known at run time.
    ///
    /// ```
    /// #[afterward::func]
    /// async fn add(a: u32, b: u32) -> anyhow::Result<u32> {
    ///     Ok(a + b)
    /// }
    ///
    /// # #[tokio::main] async fn main() -> anyhow::Result<()> {
    /// # let _queue = afterward::testing::fresh();
    /// let ticket = afterward::Func::named("add").call(r#"{"a": 1, "b": 2}"#).await?;
    /// assert_eq!(ticket.wait().await?, 3);
    /// # Ok(()) }
    /// ```
    pub fn named(name: impl AsRef<str>) -> Self {
        let target = Named { name: name.as_ref().into(), must_be_linked: true };
        Self { target, request: Request::PLAIN }
    }

    /// A function that some worker on the queue's database has, though this program may not.
    ///
    /// Nothing checks the name or the arguments until a worker takes the call, and a call that no
    /// worker knows waits, as [`Queue::health`](crate::Queue::health) shows. A tube or a priority
    /// that is not set here comes from the worker's definition. In memory there is no other worker,
    /// so this is the same as [`named`](Self::named).
    pub fn unlinked(name: impl AsRef<str>) -> Self {
        let target = Named { name: name.as_ref().into(), must_be_linked: false };
        Self { target, request: Request::PLAIN }
    }

    /// The name that it calls.
    pub fn name(&self) -> &str {
        &self.target.name
    }

    /// The function's former names, if it is linked.
    pub fn aliases(&self) -> &'static [&'static str] {
        registry::find(self.name()).map_or(&[], |spec| spec.aliases)
    }

    /// Calls the function later. `json` is an object keyed by parameter name, as text or as a
    /// [`serde_json::Value`].
    ///
    /// # Errors
    /// `UnknownFunction`; `BadJson` if the arguments do not fit the function; `TooLarge` past 1 MiB;
    /// and those of any call.
    pub fn call<J: ToString>(
        &self,
        json: J,
    ) -> impl Future<Output = Result<Ticket<Value>, Error>> + Send + use<J> {
        let (Self { target, request }, json) = (self.clone(), json.to_string());
        async move {
            #[cfg(feature = "sql")]
            if !target.must_be_linked {
                let linked = || target.job(&json);
                return request.submit_unlinked(target.unlinked(&json)?, &json, linked, read).await;
            }
            request.submit(target.job(&json)?, read).await
        }
    }

    /// [`call`](Self::call) inside the application's own transaction, on the queue's database.
    ///
    /// # Errors
    /// As for `call`. `Conflict` for a deadlock. `Config` if the queue is in memory or in another
    /// kind of database.
    #[cfg(feature = "sql")]
    #[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))))]
    pub async fn call_in(
        &self,
        transaction: &mut impl crate::Transaction,
        json: impl ToString,
    ) -> Result<Ticket<Value>, Error> {
        let json = json.to_string();
        let outgoing = if self.target.must_be_linked {
            self.request.outgoing([self.target.job(&json)?])?
        } else {
            self.request.outgoing_unlinked(self.target.unlinked(&json)?, &json)?
        };
        outgoing.store_one(Some(transaction.session()), read).await
    }
}

/// The same function, with the same options.
impl<A, S: Signature<Target = Linked<A>>> From<&Func<S>> for Func<ByName> {
    fn from(function: &Func<S>) -> Self {
        let (spec, request, _) = function.parts();
        Self { request, ..Self::named(spec.name) }
    }
}

fn read(function: &str, output: &Output) -> Result<Value, Error> {
    match output {
        Output::Value(value) => {
            Part::Result.decode(function, &registry::find(function)?.encode_result(value)?)
        }
        Output::Json(json) => Part::Result.decode(function, json),
    }
}
