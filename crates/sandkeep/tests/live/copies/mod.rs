//! Copies, beside `cp -R`.

mod trees;

mod docker {
    mod cases;
    mod generated;
}
