//! Downloading layers one by one, under one count of their bytes.

use std::io::{self, BufRead, Write};

use checkpoint_registry::FormatError;
use checkpoint_registry::archive::ArchiveError;
use image_layers::ImageConfig;
use oci_registry::media_type::{LAYER, LAYER_GZIP, LAYER_ZSTD};
use oci_registry::{Blob, Image, Repository};
use sandbox_backend::transfer::{Meter, PrivateFile, consume};
use sandbox_backend::{Action, Error, ErrorKind, Reporter, Result, Step};

use crate::workplace::unusable;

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

/// No engine stacks more.
const LAYER_LIMIT: usize = 128;

/// An image's config, checked against its layers.
pub(crate) fn config_of(image: &Image) -> Result<ImageConfig> {
    let config = ImageConfig::decode(&image.config)
        .map_err(|cause| ArchiveError::from(FormatError::Damaged(cause.to_string())))?;
    let is_layer = |blob: &&Blob| [LAYER, LAYER_GZIP, LAYER_ZSTD].contains(&&*blob.media_type);
    if let Some(other) = image.layers.iter().find(|blob| !is_layer(blob)) {
        return Err(unusable(format_args!("it has a layer of the type {:.80?}", other.media_type)));
    } else if config.diff_ids().len() != image.layers.len() {
        return Err(unusable("its layers are not those that its config lists"));
    } else if image.layers.len() > LAYER_LIMIT {
        let message = format!("it is over the limit of {LAYER_LIMIT} layers");
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    Ok(config)
}
