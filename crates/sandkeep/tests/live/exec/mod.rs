//! Commands, beside `docker exec`.
