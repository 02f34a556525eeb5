//! Tests against real servers, with their real clients. Copy from them freely.

mod docker {
    mod postgres;
    mod redis;
}
