//! `run` and the commands around it, beside `docker run`.

mod docker {
    mod cases;
    mod generated;
    mod lab;
}
mod everywhere;
