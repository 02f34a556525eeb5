//! The decisions of a start: first sync, probes, daemon, and clean-up after any failure.

use std::time::Duration;

use crate::frame::Frame;
use crate::plan::{RETRY_DELAY, UNREADABLE_LIMIT};
use crate::{Error, Exec, Mount, Plan, Reply, Step, SyncFailure, script};

/// A probe waits in the guest for 2 s at most; the rest is for a slow provider.
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// Ending one process, or starting one daemon, takes the guest up to this long.
const PER_PROCESS: Duration = Duration::from_secs(10);

/// Starts a mount: the first sync, then the daemon.
#[derive(Debug, Clone)]
pub struct Start {
    mount: Mount,
    nonce: u64,
    staged: Option<String>,
    phase: Phase,
    unreadable: u8,
}

/// A mount whose daemon is running.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Started {
    /// Why the first sync failed, if it did and the options said to go on.
    pub sync_error: Option<Error>,
}

#[derive(Debug, Clone)]
enum Phase {
    Beginning,
    Syncing,
    Launching { sync_error: Option<Error> },
    Cancelling(Error),
}

impl Start {
    /// `nonce` must be random: it marks this start's answers and processes as its own.
    pub fn new(mount: &Mount, nonce: u64) -> Self {
        Self { mount: mount.clone(), nonce, staged: None, phase: Phase::Beginning, unreadable: 0 }
    }

    /// Installs the file `relayfile-mount` from the guest folder `staged`, and removes both.
    pub fn install(mut self, staged: &str) -> Result<Self, Error> {
        self.staged = Some(crate::mount::path("upload folder", staged)?);
        Ok(self)
    }

    /// Undoes this start wherever it has got to, for a caller that abandons it.
    pub fn cancel(&self) -> Exec {
        self.exec("cancel")
    }

    fn exec(&self, request: &str) -> Exec {
        let program = script::program(&self.mount, self.nonce, self.staged.as_deref());
        let processes = self.mount.options().roots.len() as u32 + 2;
        Exec::new(script::request(&program, request), PROBE_TIMEOUT + PER_PROCESS * processes)
    }

    fn fail(&mut self, error: Error) -> Step<Started> {
        self.phase = Phase::Cancelling(error);
        self.unreadable = 0;
        Step::Run(self.cancel())
    }

    fn after_sync(&mut self, sync_error: Option<Error>) -> Step<Started> {
        match sync_error {
            Some(error) if !self.mount.options().continue_after_failed_sync => self.fail(error),
            sync_error => {
                self.phase = Phase::Launching { sync_error };
                Step::Run(self.exec("launch"))
            }
        }
    }

    fn probe(&mut self, delay: Duration, elapsed: Duration) -> Step<Started> {
        if elapsed >= self.mount.options().sync_deadline {
            let error = Error::Sync { failure: SyncFailure::Deadline, log: String::new() };
            return self.after_sync(Some(error));
        }
        self.phase = Phase::Syncing;
        Step::Run(Exec { delay, timeout: PROBE_TIMEOUT, ..self.exec("probe") })
    }
}

impl Plan for Start {
    type Output = Started;

    fn first(&self) -> Exec {
        Exec { needs_token: true, ..self.exec("begin") }
    }

    fn next(&mut self, reply: Reply<'_>, elapsed: Duration) -> Step<Started> {
        let answer = Frame::read(reply, self.nonce);
        let unreadable = matches!(answer, Err(Error::Unreadable(_)));
        self.unreadable = if unreadable { self.unreadable.saturating_add(1) } else { 0 };
        let ask_again = unreadable && self.unreadable < UNREADABLE_LIMIT;
        match (self.phase.clone(), answer) {
            (Phase::Cancelling(_), _) if ask_again => {
                Step::Run(Exec { delay: RETRY_DELAY, ..self.cancel() })
            }
            (Phase::Cancelling(error), Ok(frame)) => Step::Done(Err(with_log(error, &frame))),
            (Phase::Cancelling(error), Err(_)) => {
                Step::Done(Err(Error::NotCleanedUp(error.into())))
            }
            (Phase::Syncing, _) if ask_again => self.probe(RETRY_DELAY, elapsed),
            (_, Err(error @ (Error::Unreadable(_) | Error::TooLarge(_)))) => self.fail(error),
            // The guest cleans up before it refuses.
            (_, Err(error)) => Step::Done(Err(error)),
            (Phase::Launching { sync_error }, Ok(frame)) => Step::Done(Ok(Started {
                sync_error: sync_error.map(|error| with_log(error, &frame)),
            })),
            (Phase::Beginning | Phase::Syncing, Ok(frame)) => match frame.text("sync").as_deref() {
                Some("running") => self.probe(Duration::ZERO, elapsed),
                Some("ok") => self.after_sync(None),
                _ => self.after_sync(Some(sync_error(&frame))),
            },
        }
    }
}

/// The error for a probe that saw the first sync end badly.
pub(crate) fn sync_error(frame: &Frame) -> Error {
    let failure = match frame.text("sync").unwrap_or_default().as_str() {
        "incomplete" => SyncFailure::Incomplete,
        "stalled" => SyncFailure::Stalled,
        "deadline" => SyncFailure::Deadline,
        status => status.parse().map_or(SyncFailure::Vanished, SyncFailure::Exited),
    };
    Error::Sync { failure, log: frame.text("log").unwrap_or_default() }
}

/// A deadline that the host noticed has no log until the next answer brings one.
fn with_log(error: Error, frame: &Frame) -> Error {
    match error {
        Error::Sync { failure, log } if log.is_empty() => {
            Error::Sync { failure, log: frame.text("log").unwrap_or_default() }
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Options, frame};

    /// Answers a start's requests in turn, a second apart. `?` is an exec that failed.
    fn play(deadline: u64, answers: &[&str]) -> (String, Result<Started, Error>) {
        let mut options = Options::new("http://relay.test", "ws", "/work");
        options.sync_deadline = Duration::from_secs(deadline);
        let mut start = Start::new(&Mount::new(options).unwrap(), 7);
        let mut exec = start.first();
        let mut requests = Vec::new();
        for (second, answer) in (1..).zip(answers) {
            assert_eq!(exec.needs_token, requests.is_empty());
            requests.push(exec.script.split_whitespace().last().unwrap().to_owned());
            let printed = frame::print(7, &[("sync", answer), ("log", "tail")]);
            let reply = if *answer == "?" { Err("lost") } else { Ok(printed.as_slice()) };
            match start.next(reply, Duration::from_secs(second)) {
                Step::Run(next) => exec = next,
                Step::Done(result) => return (requests.join(" "), result),
            }
        }
        panic!("still going after {requests:?}");
    }

    #[test]
    fn two_unreadable_probes_in_a_row_are_forgiven() {
        let (requests, result) = play(60, &["running", "?", "?", "running", "?", "?", "ok", ""]);
        assert_eq!(requests, "begin probe probe probe probe probe probe launch");
        assert_eq!(result, Ok(Started { sync_error: None }));
    }

    #[test]
    fn the_third_fails_and_cleans_up() {
        let (requests, result) = play(60, &["running", "?", "?", "?", ""]);
        assert_eq!(requests, "begin probe probe probe cancel");
        assert_eq!(result, Err(Error::Unreadable("lost".into())));
    }

    #[test]
    fn the_deadline_holds_while_probes_are_unreadable() {
        let (requests, result) = play(2, &["running", "?", ""]);
        assert_eq!(requests, "begin probe cancel");
        assert_eq!(result, Err(Error::Sync { failure: SyncFailure::Deadline, log: "tail".into() }));
    }

    #[test]
    fn a_launch_without_an_answer_is_undone() {
        assert_eq!(play(60, &["ok", "?", ""]).0, "begin launch cancel");
    }

    #[test]
    fn a_failed_clean_up_is_told_with_its_cause() {
        let (requests, result) = play(60, &["1", "?", "?", "?"]);
        assert_eq!(requests, "begin cancel cancel cancel");
        let cause = Error::Sync { failure: SyncFailure::Exited(1), log: "tail".into() };
        assert_eq!(result, Err(Error::NotCleanedUp(cause.into())));
    }
}
