//! Showing the current step: a bar on a terminal, and elsewhere a line if the step is slow.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// How long a step stays silent in a log.
const QUIET_PERIOD: Duration = Duration::from_secs(5);

/// A step, which is shown until it is dropped.
#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) name: String,
    display: Display,
}

#[derive(Debug)]
enum Display {
    Bar(ProgressBar),
    Line { _cancel: Sender<()> },
}

impl Step {
    pub(crate) fn begin(name: &str) -> Self {
        let display = if io::stderr().is_terminal() {
            let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
            bar.set_message(name.to_owned());
            bar.enable_steady_tick(Duration::from_millis(100));
            Display::Bar(bar)
        } else {
            let ((sender, receiver), line) = (mpsc::channel(), format!("still {name}\n"));
            // If no thread can be started, the step runs without the line.
            let _ = thread::Builder::new().spawn(move || {
                if receiver.recv_timeout(QUIET_PERIOD) == Err(RecvTimeoutError::Timeout) {
                    let _ = io::stderr().write_all(line.as_bytes());
                }
            });
            Display::Line { _cancel: sender }
        };
        Self { name: name.to_owned(), display }
    }

    /// Shows the bytes that it has moved, if it moves any.
    pub(crate) fn advance(&self, done: Option<u64>, total: Option<u64>) {
        let Display::Bar(bar) = &self.display else { return };
        let template = match (done, total) {
            (Some(_), Some(_)) => "{spinner} {msg} [{bar:30}] {bytes}/{total_bytes}",
            (Some(_), None) => "{spinner} {msg} {bytes}",
            _ => "{spinner} {msg} ({elapsed})",
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style.progress_chars("=> "));
        }
        bar.set_length(total.unwrap_or(0));
        bar.set_position(done.unwrap_or(0));
    }
}
