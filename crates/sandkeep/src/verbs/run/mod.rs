//! `sandkeep run`.

mod boot;
mod spec;

use std::time::Duration;

use clap::{ArgMatches, Args};
use sandbox_core::spec::parse_duration;
use sandbox_core::{Client, Error, ErrorKind, Result, Sandbox};

use self::spec::SpecFlags;
use super::announce::headline;
use crate::exit::{self, BROKEN_PIPE, TIMED_OUT};
use crate::streams::forward;
use crate::{Ui, report};

/// Start a sandbox; without -d, show its output, remove it, and exit as it did
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  sandkeep run --net none alpine -- echo hello
  sandkeep run -d --name db -e POSTGRES_PASSWORD=x -p 5432 --ready 'pg_isready -h 127.0.0.1' postgres:17")]
pub(crate) struct Run {
    /// Print its name once it is ready, and leave it running
    #[arg(short, long)]
    detach: bool,
    /// Remove it and exit with 124 after this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, conflicts_with = "detach")]
    timeout: Option<Duration>,
    /// Accepted for habit's sake: without -d it is always removed
    #[arg(long, conflicts_with = "detach", hide = true)]
    rm: bool,
    /// Refused, with what to do instead
    #[arg(short, long, hide = true)]
    interactive: bool,
    /// The same
    #[arg(short, long, hide = true)]
    tty: bool,
    #[command(flatten)]
    spec: SpecFlags,
}

impl Run {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui, matches: &ArgMatches) -> Result<u8> {
        let Self { detach, timeout, .. } = self;
        if self.interactive || self.tty {
            let message = "a workload has no stdin or terminal; start the sandbox with \
                `run -d --name NAME IMAGE -- sleep infinity`, then use `exec -it NAME -- sh`";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        if !detach {
            ui.refuse_json("`run` without -d")?;
        }
        let mut sandbox = keep.start(self.spec.resolve(matches, ui)?).await?;
        if detach {
            sandbox.detach().await?;
            let info = sandbox.inspect().await?;
            ui.note(headline("started", &info));
            return ui.report(&report::summary(&info), sandbox.name()).map(|()| 0);
        }
        ui.clear();
        let ended = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), follow(&sandbox)).await;
        sandbox.remove().await?;
        ended.unwrap_or_else(|_| {
            ui.note("error: the workload timed out and was removed");
            Ok(TIMED_OUT)
        })
    }
}

async fn follow(sandbox: &Sandbox) -> Result<u8> {
    let mut logs = sandbox.follow_logs().await?;
    if !forward(async || logs.next().await).await? {
        return Ok(BROKEN_PIPE);
    }
    let unseen = || {
        Error::new(
            ErrorKind::NotRunning,
            "the sandbox stopped before its workload had an exit code",
        )
    };
    sandbox.wait().await?.map(exit::of_guest).ok_or_else(unseen)
}
