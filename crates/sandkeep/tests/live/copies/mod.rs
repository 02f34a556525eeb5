//! Copies, beside `cp -R`.
