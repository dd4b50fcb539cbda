//! Where jobs are kept until they run: the two stores, and the parts that both use.

pub(crate) mod lobby;
pub(crate) mod memory;
mod settings;
#[cfg(feature = "sql")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))))]
pub(crate) mod sql;
mod target;
pub(crate) mod url;

pub(crate) use self::{
    settings::StoreSettings,
    target::{Group, Kept, Target},
};
