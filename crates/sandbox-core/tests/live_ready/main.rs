//! Readiness, clean-up after a killed owner, and networks, on the real backends.

mod docker;
mod msb;
mod support;
