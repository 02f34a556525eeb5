//! The same, without async.
