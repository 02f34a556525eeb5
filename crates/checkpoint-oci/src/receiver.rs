//! Downloading layers one by one, under one count of their bytes.

use std::io::{self, BufRead, Write};

use oci_registry::{Blob, Repository};
use sandbox_backend::transfer::{Meter, PrivateFile, consume};
use sandbox_backend::{Action, Reporter, Result, Step};

pub(crate) struct Receiver<'a> {
    source: &'a Repository,
    progress: &'a Reporter,
    done: u64,
    total: u64,
}

impl<'a> Receiver<'a> {
    pub(crate) fn new(source: &'a Repository, layers: &[Blob], progress: &'a Reporter) -> Self {
        let total = layers.iter().fold(0, |sum, layer| layer.size.saturating_add(sum));
        progress.step(step(source));
        Self { source, progress, done: 0, total }
    }

    /// Appends a layer to a file, through `copy`.
    pub(crate) async fn receive(
        &mut self,
        blob: &Blob,
        mut out: PrivateFile,
        copy: fn(&mut dyn BufRead, &mut PrivateFile) -> Result<()>,
    ) -> Result<PrivateFile> {
        let (meter, _waiting) = Meter::new(self.progress, step(self.source), Some(self.total));
        let done = self.done;
        self.done = done.saturating_add(blob.size);
        consume(self.source.read(blob), move |bytes| {
            let mut bytes = meter.watch(bytes, done);
            let copied = copy(&mut bytes, &mut out);
            out.flush()?;
            // Only its end is checked against the digest, which also explains bytes that made no sense.
            io::copy(&mut bytes, &mut io::sink())?;
            copied.map(|()| out)
        })
        .await
    }
}

fn step(source: &Repository) -> Step {
    Action::Pull.on(source.name())
}
