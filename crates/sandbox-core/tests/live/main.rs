//! The contract that both backends keep, and what is particular to each.
//!
//! On Docker each clause has a sandbox of its own. On msb they share one, since boots are scarce.

mod contract;
mod docker;
mod msb;
mod support;
