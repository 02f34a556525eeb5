//! What the released program stored works with today's, and what is plain works the other way too.

mod docker {
    mod lab;
}
