//! Workloads, beside `docker run`.
