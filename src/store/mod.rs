//! Where jobs are kept until they run.

pub(crate) mod lobby;
pub(crate) mod memory;
mod settings;
#[cfg(feature = "sql")]
pub(crate) mod sql;
mod target;
pub(crate) mod url;

pub(crate) use self::{
    settings::StoreSettings,
    target::{Kept, Target},
};
