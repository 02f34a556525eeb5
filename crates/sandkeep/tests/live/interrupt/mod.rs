//! Ctrl-C in each long command: it exits with 130, leaves nothing behind, and loses nothing.
//!
//! Those of `egress check` and `relay start` are beside their other tests.

mod gate;

mod docker {
    mod lab;
}

use std::io::{BufRead, BufReader};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::wait_for;

/// Interrupts a command that would otherwise wait for far longer than [`wait_for`] does.
#[track_caller]
pub(crate) fn press_ctrl_c(child: Child) {
    press_ctrl_c_and(child, || {});
}

/// Calls `release` once the command has heard the signal: it has ended, or says that it is cleaning up.
#[track_caller]
fn press_ctrl_c_and(mut child: Child, release: impl FnOnce()) {
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let stderr = BufReader::new(child.stderr.take().unwrap());
    let listener = std::thread::spawn(|| {
        let mut lines = stderr.lines().map_while(Result::ok).inspect(|line| println!("{line}"));
        lines.any(|line| line.starts_with("cleaning up"))
    });
    wait_for("the signal to be heard", || listener.is_finished());
    release();
    wait_for("the verb to end", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
