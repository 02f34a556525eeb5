//! Reading what a guest has printed.

use sandbox_spec::LinePattern;

/// The end of some output, set off so that it cannot pass for a message of ours.
pub fn last_lines(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(&output[output.len().saturating_sub(4096)..]);
    let lines: Vec<_> = text.lines().collect();
    let printable = |line: &str| line.replace(|c: char| c.is_control() && c != '\t', "");
    lines[lines.len().saturating_sub(20)..]
        .iter()
        .map(|line| format!("\n  | {}", printable(line)))
        .collect()
}

/// Counts the lines of one stream that match, however the stream is cut into pieces.
#[derive(Debug)]
pub struct LineCounter<'a> {
    pattern: &'a LinePattern,
    to_skip: usize,
    unfinished: Vec<u8>,
    matched: u32,
}

impl<'a> LineCounter<'a> {
    /// Only this much of a longer line is searched.
    pub const LINE_LIMIT: usize = 1 << 20;

    /// Starts counting after the first `to_skip` bytes.
    pub fn new(pattern: &'a LinePattern, to_skip: usize) -> Self {
        Self { pattern, to_skip, unfinished: Vec::new(), matched: 0 }
    }

    /// Takes the next piece.
    pub fn feed(&mut self, bytes: &[u8]) {
        let skipped = self.to_skip.min(bytes.len());
        self.to_skip -= skipped;
        for piece in bytes[skipped..].split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            self.unfinished.truncate(Self::LINE_LIMIT);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    /// For a stream that has ended, whose last line counts without a line break.
    pub fn finish(&mut self) {
        if !self.unfinished.is_empty() {
            self.end_line();
        }
    }

    /// How many whole lines have matched.
    pub fn matched(&self) -> u32 {
        self.matched
    }

    fn end_line(&mut self) {
        self.matched = self.matched.saturating_add(self.pattern.is_in(&self.unfinished).into());
        self.unfinished.clear();
    }
}
