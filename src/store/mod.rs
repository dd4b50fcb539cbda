//! Where jobs are kept until they run.

mod dispatch;
pub(crate) mod lobby;
pub(crate) mod memory;
mod settings;
#[cfg(feature = "sql")]
pub(crate) mod sql;
mod target;
pub(crate) mod url;

pub(crate) use self::{
    dispatch::on_store,
    settings::StoreSettings,
    target::{Group, Kept, Target},
};
