//! Counting the lines that the workload has printed since this boot.

use guest_protocol::log::LineCounter;
use sandbox_backend::background::within;
use sandbox_spec::{LinePattern, Ready};

use super::{Pending, SandboxHandle, Verdict};
use crate::{Chunk, Result};

/// The note that holds where this boot's stdout and stderr begin. Without it, none came before.
const LOG_START: &str = "log-start";

/// A byte count for each stream.
type Offsets = [usize; 2];

impl SandboxHandle {
    /// Comes before each launch, because a log goes on from one boot to the next.
    pub(in crate::sandbox) async fn mark_log(&self) -> Result<()> {
        if !self.instance().has_note(LOG_START)? {
            return self.note_launch();
        }
        let measure = async {
            let (mut logs, mut ends) = (self.logs().await?, Offsets::default());
            while let Some(chunk) = logs.next().await? {
                ends[stream_of(&chunk)] += chunk.bytes().len();
            }
            Ok(ends)
        };
        self.set_log_start(within(self.home.timeouts.call, "reading the log", measure).await?)
    }

    /// Has the next boot measure the log, if a check will read it.
    pub(super) fn note_launch(&self) -> Result<()> {
        let instance = self.instance();
        let is_read = instance.record.config.ready.iter().any(|c| matches!(c, Ready::Log { .. }));
        if is_read { self.set_log_start(Offsets::default()) } else { Ok(()) }
    }

    fn set_log_start(&self, [stdout, stderr]: Offsets) -> Result<()> {
        self.instance().write_unsynced_note(LOG_START, format!("[{stdout},{stderr}]").as_bytes())
    }

    fn log_start(&self) -> Result<Offsets> {
        let note = self.instance().note(LOG_START)?;
        Ok(note.and_then(|note| serde_json::from_slice(&note).ok()).unwrap_or_default())
    }

    /// For a workload that has ended, so a last line counts without its line break.
    pub(super) async fn search_whole_log(&self, pattern: &str, times: u32) -> Verdict {
        let count = async {
            let (pattern, mut logs) = (pattern.parse()?, self.logs().await?);
            let mut counter = Counters::new(&pattern, self.log_start()?);
            while let Some(chunk) = logs.next().await? {
                counter.feed(&chunk);
            }
            counter.0.iter_mut().for_each(LineCounter::finish);
            Ok(counter.matched())
        };
        match within(self.home.timeouts.call, "reading the log", count).await {
            Ok(seen) if seen >= times => Ok(()),
            Ok(seen) => Err(format!("matched {seen} of {times} lines")),
            Err(error) => Err(format!("could not be looked for: {error}")),
        }
    }

    pub(super) async fn await_lines(
        &self,
        pattern: &str,
        times: u32,
        pending: &Pending,
    ) -> Result<()> {
        let pattern = pattern.parse()?;
        let start = self.log_start()?;
        let follow = async || {
            let unreadable = |error| format!("could not be looked for: {error}");
            let mut logs = self.follow_logs().await.map_err(unreadable)?;
            let mut counter = Counters::new(&pattern, start);
            while counter.matched() < times {
                let so_far = format!("matched {} of {times} lines", counter.matched());
                pending.note(Err(so_far.clone()));
                counter.feed(&logs.next().await.map_err(unreadable)?.ok_or(so_far)?);
            }
            Ok(())
        };
        pending.retry(follow).await;
        Ok(())
    }
}

fn stream_of(chunk: &Chunk) -> usize {
    usize::from(!matches!(chunk, Chunk::Stdout(_)))
}

/// A counter for each stream.
struct Counters<'a>([LineCounter<'a>; 2]);

impl<'a> Counters<'a> {
    fn new(pattern: &'a LinePattern, to_skip: Offsets) -> Self {
        Self(to_skip.map(|bytes| LineCounter::new(pattern, bytes)))
    }

    fn feed(&mut self, chunk: &Chunk) {
        self.0[stream_of(chunk)].feed(chunk.bytes());
    }

    fn matched(&self) -> u32 {
        self.0[0].matched().saturating_add(self.0[1].matched())
    }
}
