//! The end of a log, for a backend that can only read one from its start.

use std::collections::VecDeque;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::{Chunk, Logs, Result};

/// The most memory that the last lines may take. Longer ones are read from the backend again.
const MEMORY_LIMIT: usize = 8 << 20;

/// How many bytes of stdout and of stderr.
type Lengths = [usize; 2];

/// The last `count` lines of the log so far, and with `follow` whatever comes after them.
///
/// `open` reads the log from its start, and follows it if it is given `true`.
pub async fn last_lines_of<F: Future<Output = Result<Logs>>>(
    open: impl Fn(bool) -> F,
    count: usize,
    follow: bool,
) -> Result<Logs> {
    let mut so_far = open(false).await?;
    let again = if follow { Some(open(true).await?) } else { None };
    let mut tail = Tail::new(count);
    while let Some(chunk) = so_far.next().await? {
        tail.push(&chunk);
    }
    let last = match tail.kept {
        Some(pieces) => stream::iter(pieces).map(Ok).boxed(),
        None => skip_lines(up_to(open(false).await?, tail.read), tail.lines.saturating_sub(count)),
    };
    let later = stream::iter(again).flat_map(move |again| beyond(again, tail.read));
    Ok(Logs::new(last.chain(later)))
}

/// What one reading of a log has found.
struct Tail {
    count: usize,
    /// The pieces of the last `count` lines, unless they have outgrown [`MEMORY_LIMIT`].
    kept: Option<VecDeque<Chunk>>,
    kept_size: usize,
    lines: usize,
    is_mid_line: bool,
    read: Lengths,
}

impl Tail {
    fn new(count: usize) -> Self {
        let kept = Some(VecDeque::new());
        Self { count, kept, kept_size: 0, lines: 0, is_mid_line: false, read: [0; 2] }
    }

    fn push(&mut self, chunk: &Chunk) {
        let size = |piece: &[u8]| size_of::<Chunk>() + piece.len();
        self.read[stream_of(chunk)] += chunk.bytes().len();
        for piece in chunk.bytes().split_inclusive(|byte| *byte == b'\n') {
            let begins_line = !self.is_mid_line;
            self.lines += usize::from(begins_line);
            self.is_mid_line = !piece.ends_with(b"\n");
            let Some(kept) = self.kept.as_mut().filter(|_| self.count > 0) else { continue };
            if begins_line && self.lines > self.count {
                while let Some(oldest) = kept.pop_front() {
                    self.kept_size -= size(oldest.bytes());
                    if oldest.bytes().ends_with(b"\n") {
                        break;
                    }
                }
            }
            kept.push_back(same_stream(chunk, chunk.bytes().slice_ref(piece)));
            self.kept_size += size(piece);
            if self.kept_size > MEMORY_LIMIT {
                self.kept = None;
            }
        }
    }
}

/// The first `lengths` bytes of each stream.
fn up_to(logs: Logs, mut lengths: Lengths) -> Logs {
    Logs::new(logs.map_ok(move |chunk| split(&chunk, &mut lengths).0))
}

/// What follows the first `lengths` bytes of each stream.
fn beyond(logs: Logs, mut lengths: Lengths) -> Logs {
    Logs::new(logs.map_ok(move |chunk| split(&chunk, &mut lengths).1))
}

/// Cuts a chunk where its stream's length is used up.
fn split(chunk: &Chunk, lengths: &mut Lengths) -> (Chunk, Chunk) {
    let (bytes, left) = (chunk.bytes(), &mut lengths[stream_of(chunk)]);
    let cut = bytes.len().min(*left);
    *left -= cut;
    (same_stream(chunk, bytes.slice(..cut)), same_stream(chunk, bytes.slice(cut..)))
}

fn skip_lines(logs: Logs, mut count: usize) -> BoxStream<'static, Result<Chunk>> {
    let skip = move |chunk: Chunk| {
        let mut skipped = 0;
        for piece in chunk.bytes().split_inclusive(|byte| *byte == b'\n').take(count) {
            skipped += piece.len();
            count -= usize::from(piece.ends_with(b"\n"));
        }
        same_stream(&chunk, chunk.bytes().slice(skipped..))
    };
    logs.map_ok(skip).boxed()
}

fn stream_of(chunk: &Chunk) -> usize {
    usize::from(matches!(chunk, Chunk::Stderr(_)))
}

fn same_stream(chunk: &Chunk, bytes: Bytes) -> Chunk {
    match chunk {
        Chunk::Stdout(_) => Chunk::Stdout(bytes),
        Chunk::Stderr(_) => Chunk::Stderr(bytes),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use futures_util::future::ok;

    use super::*;

    /// A piece of a log, which is counted for as long as anything holds a part of it.
    struct Counted {
        bytes: Vec<u8>,
        _held: Arc<()>,
    }

    impl AsRef<[u8]> for Counted {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }

    #[tokio::test]
    async fn a_line_of_any_length_arrives_whole_and_is_never_held_whole() {
        const PIECE: usize = 1 << 20;
        let (held, most, opened) =
            (Arc::new(()), Arc::new(AtomicUsize::new(0)), AtomicUsize::new(0));
        let open = |follow| {
            let (held, most) = (held.clone(), most.clone());
            // The log grows after the first reading.
            let later = if opened.fetch_add(1, Relaxed) > 0 || follow { "later\n" } else { "" };
            let long = (0..24).map(|_| vec![b'x'; PIECE]);
            let pieces = [b"one\ntwo\n".into()].into_iter().chain(long);
            let chunks = pieces.chain([format!("\nlast\n{later}").into()]).map(move |bytes| {
                most.fetch_max(Arc::strong_count(&held), Relaxed);
                Ok(Chunk::Stdout(Bytes::from_owner(Counted { bytes, _held: held.clone() })))
            });
            ok(Logs::new(stream::iter(chunks)))
        };
        for (count, follow, long, rest) in [
            (1, false, 0, "last\n"),
            (2, false, 24 * PIECE, "\nlast\n"),
            (3, true, 24 * PIECE, "two\n\nlast\nlater\n"),
        ] {
            opened.store(0, Relaxed);
            let mut tail = last_lines_of(&open, count, follow).await.unwrap();
            let mut found = (0, String::new());
            while let Some(chunk) = tail.next().await.unwrap() {
                match chunk.bytes().first() {
                    Some(b'x') => found.0 += chunk.bytes().len(),
                    _ => found.1 += str::from_utf8(chunk.bytes()).unwrap(),
                }
            }
            assert_eq!(found, (long, rest.to_owned()));
        }
        assert!(most.load(Relaxed) < 16, "{most:?} pieces were held at once");
    }

    #[tokio::test]
    async fn keeps_the_last_lines_and_repeats_nothing_wherever_the_log_is_cut() {
        for size in 1..12 {
            let log = |text: &'static [u8]| {
                Logs::new(stream::iter(text.chunks(size).map(|it| Ok(Chunk::Stdout(it.into())))))
            };
            for (count, expected) in [(0, "d\ne"), (2, "\ncd\ne"), (9, "one\n\ncd\ne")] {
                let open = |follow| ok(log(if follow { b"one\n\ncd\ne" } else { b"one\n\nc" }));
                let tail = last_lines_of(open, count, true);
                assert_eq!(tail.await.unwrap().text().await.unwrap(), expected);
            }
        }
    }
}
