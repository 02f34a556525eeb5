//! The end of a log, for a backend that can only read one from its start.

use std::collections::VecDeque;

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use crate::{Chunk, Logs, Result};

/// The last `count` lines of `so_far`, and then whatever `again` has beyond its end.
pub(crate) async fn last_lines(
    mut so_far: Logs,
    count: usize,
    again: Option<Logs>,
) -> Result<Logs> {
    let mut lines = VecDeque::<Vec<Chunk>>::new();
    let (mut read, mut is_mid_line) = ([0; 2], false);
    while let Some(chunk) = so_far.next().await? {
        read[stream_of(&chunk)] += chunk.bytes().len();
        for piece in chunk.bytes().split_inclusive(|byte| *byte == b'\n') {
            if !is_mid_line {
                lines.push_back(Vec::new());
            }
            if lines.len() > count {
                lines.pop_front();
            }
            if let Some(line) = lines.back_mut() {
                line.push(same_stream(&chunk, chunk.bytes().slice_ref(piece)));
            }
            is_mid_line = !piece.ends_with(b"\n");
        }
    }
    let later = stream::try_unfold((again, read), |(again, mut read)| async move {
        let Some(mut logs) = again else { return Ok(None) };
        let Some(chunk) = logs.next().await? else { return Ok(None) };
        let skipped = read[stream_of(&chunk)].min(chunk.bytes().len());
        read[stream_of(&chunk)] -= skipped;
        Ok(Some((same_stream(&chunk, chunk.bytes().slice(skipped..)), (Some(logs), read))))
    });
    Ok(Logs::new(stream::iter(lines.into_iter().flatten().map(Ok)).chain(later)))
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
    use super::*;

    #[tokio::test]
    async fn keeps_the_last_lines_and_repeats_nothing_wherever_the_log_is_cut() {
        for size in 1..12 {
            let log = |text: &'static [u8]| {
                Logs::new(stream::iter(text.chunks(size).map(|it| Ok(Chunk::Stdout(it.into())))))
            };
            for (count, expected) in [(0, "d\ne"), (2, "\ncd\ne"), (9, "one\n\ncd\ne")] {
                let tail = last_lines(log(b"one\n\nc"), count, Some(log(b"one\n\ncd\ne")));
                assert_eq!(tail.await.unwrap().text().await.unwrap(), expected);
            }
        }
    }
}
