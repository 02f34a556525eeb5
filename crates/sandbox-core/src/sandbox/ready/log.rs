//! Counting the lines that the workload has printed since this boot.

use sandbox_spec::{LinePattern, Ready};

use super::{Pending, Sandbox, Verdict};
use crate::background::within;
use crate::{Chunk, Result};

/// The note that holds where this boot's stdout and stderr begin. Without it, none came before.
const LOG_START: &str = "log-start";

/// Only the start of a longer line is searched.
const LINE_LIMIT: usize = 1 << 20;

/// A byte count for each stream.
type Offsets = [usize; 2];

impl Sandbox {
    /// Comes before each launch, because a log goes on from one boot to the next.
    pub(in crate::sandbox) async fn mark_log(&self) -> Result<()> {
        if self.instance().note(LOG_START).is_none() {
            return self.note_launch();
        }
        let measure = async {
            let (mut logs, mut ends) = (self.logs().await?, Offsets::default());
            while let Some(chunk) = logs.next().await? {
                ends[stream_of(&chunk)] += chunk.bytes().len();
            }
            Ok(ends)
        };
        self.set_log_start(within(self.client.timeouts().call, "reading the log", measure).await?)
    }

    /// Has the next boot measure the log, if a check will read it.
    pub(super) fn note_launch(&self) -> Result<()> {
        let instance = self.instance();
        let is_read = instance.record.config.ready.iter().any(|c| matches!(c, Ready::Log { .. }));
        if is_read { self.set_log_start(Offsets::default()) } else { Ok(()) }
    }

    fn set_log_start(&self, [stdout, stderr]: Offsets) -> Result<()> {
        self.instance().write_note(LOG_START, format!("[{stdout},{stderr}]").as_bytes())
    }

    fn log_start(&self) -> Offsets {
        let note = self.instance().note(LOG_START);
        note.and_then(|note| serde_json::from_slice(&note).ok()).unwrap_or_default()
    }

    /// For a workload that has ended, so a last line counts without its line break.
    pub(super) async fn search_whole_log(&self, pattern: &str, times: u32) -> Verdict {
        let count = async {
            let (pattern, mut logs) = (pattern.parse()?, self.logs().await?);
            let mut counter = Counter::new(&pattern, self.log_start());
            while let Some(chunk) = logs.next().await? {
                counter.feed(&chunk);
            }
            let last = counter.unfinished.iter().filter(|it| !it.is_empty() && pattern.is_in(it));
            Ok(counter.seen.saturating_add(last.count() as u32))
        };
        match within(self.client.timeouts().call, "reading the log", count).await {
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
        let start = self.log_start();
        let follow = async || {
            let unreadable = |error| format!("could not be looked for: {error}");
            let mut logs = self.follow_logs().await.map_err(unreadable)?;
            let mut counter = Counter::new(&pattern, start);
            while counter.seen < times {
                let so_far = format!("matched {} of {times} lines", counter.seen);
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

/// Counts whole lines that match, however the streams are cut and interleaved.
struct Counter<'a> {
    pattern: &'a LinePattern,
    to_skip: Offsets,
    unfinished: [Vec<u8>; 2],
    seen: u32,
}

impl<'a> Counter<'a> {
    fn new(pattern: &'a LinePattern, to_skip: Offsets) -> Self {
        Self { pattern, to_skip, unfinished: Default::default(), seen: 0 }
    }

    fn feed(&mut self, chunk: &Chunk) {
        let (stream, bytes) = (stream_of(chunk), chunk.bytes());
        let skipped = self.to_skip[stream].min(bytes.len());
        self.to_skip[stream] -= skipped;
        let line = &mut self.unfinished[stream];
        for piece in bytes[skipped..].split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            line.truncate(LINE_LIMIT);
            if piece.ends_with(b"\n") {
                self.seen = self.seen.saturating_add(self.pattern.is_in(line).into());
                line.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_this_boots_lines_wherever_the_streams_are_cut() {
        let pattern = "^up$".parse().unwrap();
        let (stdout, stderr) = (b"up\nup\r\nupper\n\xff\nup", b"up\nhalfup\nup\n");
        for size in 1..stdout.len() {
            let mut counter = Counter::new(&pattern, [3, 7]);
            let mut errors = stderr.chunks(size);
            for piece in stdout.chunks(size) {
                counter.feed(&Chunk::Stdout(piece.into()));
                counter.feed(&Chunk::Stderr(errors.next().unwrap_or_default().into()));
            }
            assert_eq!(counter.seen, 3, "in pieces of {size}");
        }
    }
}
