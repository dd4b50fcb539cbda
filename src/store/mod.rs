//! Where jobs are kept until they run.

pub(crate) mod memory;
