//! Networks' records.
