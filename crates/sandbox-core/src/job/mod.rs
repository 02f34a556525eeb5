//! Agent jobs.
