//! Running one attempt, in the same way for every store.

pub(crate) mod attempt;
pub(crate) mod clock;
mod drive;
pub(crate) mod hooks;
pub(crate) mod span;

use std::{
    any::{Any, TypeId},
    collections::HashMap,
};

pub(crate) use self::drive::Seat;
use self::hooks::Hooks;

/// What the program gave the builder for its functions' sake.
#[derive(Default)]
pub(crate) struct Settings {
    pub hooks: Hooks,
    pub states: HashMap<TypeId, Box<dyn Any + Send + Sync>>,
    /// Whether arguments and results go through JSON.
    pub encodes: bool,
}
