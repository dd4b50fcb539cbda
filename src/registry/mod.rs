//! The functions and their calls, with their types erased.

pub(crate) mod definition;
mod outcome;
mod payload;
mod record;
mod threads;

use std::collections::{HashMap, hash_map::Entry};

use once_cell::sync::Lazy;

pub use self::record::Job;
pub(crate) use self::{
    definition::Spec,
    outcome::{Outcome, Output},
    record::{Glimpse, Receipt},
};
use crate::{
    error::{Error, ErrorKind},
    job::names::excerpt,
};

/// What the attribute hands to `inventory`.
#[derive(Debug)]
pub struct Registered(pub &'static Spec);

inventory::collect!(Registered);

/// Every linked function under its name and its aliases, or what is wrong with them.
static FUNCTIONS: Lazy<Result<HashMap<&'static str, &'static Spec>, String>> = Lazy::new(|| {
    let mut specs: Vec<_> = inventory::iter::<Registered>().map(|function| function.0).collect();
    specs.sort_by_key(|spec| spec.place);
    let mut functions = HashMap::new();
    let mut clashes = Vec::new();
    for spec in specs {
        for name in spec.names() {
            match functions.entry(name) {
                Entry::Vacant(free) => drop(free.insert(spec)),
                Entry::Occupied(own) if own.get().key() == spec.key() => {}
                Entry::Occupied(taken) => clashes.push(format!(
                    "two functions are named `{name}`, at {} and at {}",
                    taken.get().place,
                    spec.place,
                )),
            }
        }
    }
    if clashes.is_empty() { Ok(functions) } else { Err(clashes.join("; ")) }
});

pub(crate) fn functions() -> Result<&'static HashMap<&'static str, &'static Spec>, Error> {
    FUNCTIONS.as_ref().map_err(|clashes| {
        let message = format!("{clashes}; rename one with #[afterward::func(name = \"...\")]");
        Error::new(ErrorKind::DuplicateName, message)
    })
}

pub(crate) fn find(name: &str) -> Result<&'static Spec, Error> {
    let functions = functions()?;
    functions.get(name).copied().ok_or_else(|| {
        let similar =
            functions.keys().filter(|known| known.eq_ignore_ascii_case(name.trim())).min();
        let guess = similar.map_or_default(|known| format!(" (did you mean {known:?}?)"));
        let message = format!(
            "no function is named {}{guess}. If it is in another crate, note that a crate which \
             nothing names is not linked: add `use that_crate as _;`",
            excerpt(name),
        );
        Error::new(ErrorKind::UnknownFunction, message)
    })
}
