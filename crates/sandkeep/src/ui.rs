//! Results on stdout; progress, notes and errors on stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sandbox_core::{Error, ErrorKind, Progress, Result};
use serde::Serialize;
use tracing::Level;

#[derive(Debug, Clone)]
pub(crate) struct Ui {
    json: bool,
    bar: Arc<Mutex<Option<ProgressBar>>>,
}

impl Ui {
    pub(crate) fn new(json: bool, debug: bool) -> Self {
        let level = if debug { Level::DEBUG } else { Level::WARN };
        tracing_subscriber::fmt()
            .with_max_level(level)
            .with_writer(io::stderr)
            .without_time()
            .with_target(false)
            .init();
        Self { json, bar: Arc::default() }
    }

    /// Prints `value` with `--json`, and otherwise `text`, if there is any.
    pub(crate) fn report(&self, value: &impl Serialize, text: impl Display) -> Result<()> {
        let text = if self.json {
            serde_json::to_string_pretty(value).map_err(io::Error::from)?
        } else {
            text.to_string()
        };
        self.print(text)
    }

    /// A reader that has gone away, as `head` does, is no failure.
    pub(crate) fn print(&self, text: impl Display) -> Result<()> {
        self.clear();
        match Some(text.to_string())
            .filter(|text| !text.is_empty())
            .map(|text| writeln!(io::stdout(), "{text}"))
        {
            Some(Err(cause)) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause.into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn note(&self, text: impl Display) {
        self.clear();
        let _ = writeln!(io::stderr(), "{text}");
    }

    pub(crate) fn error(&self, error: &Error) {
        self.note(format_args!("error: {}", error.to_string().replace('\n', "\n  ")));
    }

    /// Shows each error, and returns the exit code that they call for.
    pub(crate) fn errors(&self, errors: &[Error]) -> u8 {
        errors.iter().for_each(|error| self.error(error));
        u8::from(!errors.is_empty())
    }

    /// For a verb whose stdout belongs to the guest.
    pub(crate) fn refuse_json(&self, verb: &str) -> Result<()> {
        let refusal = || {
            Error::new(
                ErrorKind::Invalid,
                format!("{verb} prints the guest's own output; leave out --json"),
            )
        };
        if self.json { Err(refusal()) } else { Ok(()) }
    }

    /// Takes the progress bar off the screen.
    pub(crate) fn clear(&self) {
        self.bar().take();
    }

    /// Draws on a terminal. Elsewhere only a pull is told of, since it can take minutes.
    pub(crate) fn progress(&self) -> impl Fn(&Progress) + Send + Sync + use<> {
        let (ui, is_terminal) = (self.clone(), io::stderr().is_terminal());
        move |progress| match progress {
            _ if is_terminal => ui.draw(progress),
            Progress { step, done: None, .. } if step.starts_with("pulling") => ui.note(step),
            _ => {}
        }
    }

    fn draw(&self, progress: &Progress) {
        let template = match (progress.done, progress.total) {
            (Some(_), Some(_)) => "{spinner} {msg} [{bar:30}] {bytes}/{total_bytes}",
            (Some(_), None) => "{spinner} {msg} {bytes}",
            _ => "{spinner} {msg} ({elapsed})",
        };
        let mut slot = self.bar();
        let bar = slot.get_or_insert_with(|| {
            ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear)
        });
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style.progress_chars("=> "));
        }
        bar.set_length(progress.total.unwrap_or(0));
        bar.set_position(progress.done.unwrap_or(0));
        if bar.message() != progress.step {
            bar.set_message(progress.step.clone());
            bar.enable_steady_tick(Duration::from_millis(100));
        }
    }

    fn bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Lines up columns under their headings.
pub(crate) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}   "))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
