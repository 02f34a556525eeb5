//! Seeds, pools, reuse and failure reports, on the real backends.

mod docker {
    mod pool;
    mod seed;
}
mod support;
