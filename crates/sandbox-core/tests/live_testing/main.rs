//! Seeds, pools, reuse and failure reports, on the real backends.

mod docker {
    mod pool;
    mod report;
    mod reuse;
    mod seed;
    mod shared;
}
mod msb;
mod support;
