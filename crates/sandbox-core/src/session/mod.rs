//! Shells that stay open.
