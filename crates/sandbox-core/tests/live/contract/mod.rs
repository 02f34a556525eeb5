//! What every backend must do.

pub(crate) mod checkpoint;
pub(crate) mod copy;
pub(crate) mod exec;
pub(crate) mod lifecycle;
