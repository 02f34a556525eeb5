//! What the released programs stored works with today's.

mod docker {
    mod lab;
}
