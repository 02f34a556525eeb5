//! Plans of a single script that is safe to repeat: find, flush and stop.

use std::time::Duration;

use crate::frame::Frame;
use crate::plan::{RETRY_DELAY, UNREADABLE_LIMIT};
use crate::{Error, Exec, Mount, Plan, Reply, Report, Step, classify, saved, script};

/// Room for ending and starting processes and reading files, beyond a script's own timeouts.
const SLACK: Duration = Duration::from_secs(60);

/// Finds a mount that an earlier process started, so that it can be flushed or stopped.
#[derive(Debug, Clone)]
pub struct Find {
    dir: Option<String>,
    request: Request,
}

impl Find {
    /// Looks for the mount in `dir`. With none, it takes the only running one, or else the only one.
    pub fn new(dir: Option<&str>, nonce: u64) -> Result<Self, Error> {
        let dir = dir.map(|dir| crate::mount::path("folder", dir)).transpose()?;
        Ok(Self { dir, request: Request::new(script::list_mounts(nonce), SLACK, nonce) })
    }
}

impl Plan for Find {
    type Output = Mount;

    fn first(&self) -> Exec {
        self.request.exec.clone()
    }

    fn next(&mut self, reply: Reply<'_>, _: Duration) -> Step<Mount> {
        self.request.next(reply, |frame| choose(frame, self.dir.as_deref()))
    }
}

fn choose(frame: &Frame, dir: Option<&str>) -> Result<Mount, Error> {
    for state in ["running", "stopped"] {
        let mut mounts = frame.all(state).map(saved::read).collect::<Result<Vec<_>, _>>()?;
        mounts.retain(|mount| dir.is_none_or(|dir| dir == mount.options().dir));
        if mounts.len() > 1 {
            return Err(Error::Ambiguous(
                mounts.iter().map(|mount| mount.options().dir.clone()).collect(),
            ));
        }
        if let Some(mount) = mounts.pop() {
            return Ok(mount);
        }
    }
    Err(Error::NotRunning)
}

/// Sends what has been written, and reports on each draft.
#[derive(Debug, Clone)]
pub struct Drain {
    mount: Mount,
    request: Request,
}

impl Drain {
    /// Drains a running mount and leaves it running. A daemon that has died is started again.
    pub fn flush(mount: &Mount, nonce: u64) -> Self {
        // A daemon that dies under the first pass is made up for by a second.
        Self::new(mount, nonce, "flush", 2)
    }

    /// Ends the daemon, pushes last-moment drafts and removes the token.
    pub fn stop(mount: &Mount, nonce: u64) -> Self {
        Self::new(mount, nonce, "stop", 1)
    }

    fn new(mount: &Mount, nonce: u64, request: &str, passes: u32) -> Self {
        let options = mount.options();
        let per_root = (options.receipt_wait + options.flush_timeout) * passes + SLACK;
        let script = script::request(&script::program(mount, nonce, None), request);
        let request = Request::new(script, per_root * options.roots.len() as u32, nonce);
        Self { mount: mount.clone(), request }
    }
}

impl Plan for Drain {
    type Output = Report;

    fn first(&self) -> Exec {
        self.request.exec.clone()
    }

    fn next(&mut self, reply: Reply<'_>, _: Duration) -> Step<Report> {
        self.request.next(reply, |frame| Ok(classify::report(self.mount.options(), frame)))
    }
}

#[derive(Debug, Clone)]
struct Request {
    exec: Exec,
    nonce: u64,
    tries: u8,
}

impl Request {
    fn new(script: String, timeout: Duration, nonce: u64) -> Self {
        Self { exec: Exec::new(script, timeout), nonce, tries: 1 }
    }

    fn next<T>(
        &mut self,
        reply: Reply<'_>,
        read: impl FnOnce(&Frame) -> Result<T, Error>,
    ) -> Step<T> {
        match Frame::read(reply, self.nonce) {
            Err(Error::Unreadable(_)) if self.tries < UNREADABLE_LIMIT => {
                self.tries += 1;
                Step::Run(Exec { delay: RETRY_DELAY, ..self.exec.clone() })
            }
            answer => Step::Done(answer.and_then(|frame| read(&frame))),
        }
    }
}
