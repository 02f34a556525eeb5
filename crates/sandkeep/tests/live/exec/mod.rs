//! Commands, beside `docker exec`.

mod docker;
