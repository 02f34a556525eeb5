//! A checkpoint's own layer: all that the guest has changed, or only what its last checkpoint lacks.
//!
//! The two are compared by content, for a write to a mapped file need not move its change time again.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::sync::Arc;

use image_layers::guest::Listing;
use image_layers::{Summary, Tree};
use oci_registry::Packed;
use oci_registry::media_type::LAYER_GZIP;
use sandbox_backend::{Instance, Result};
use sandbox_spec::ImageRef;

use crate::Kubernetes;
use crate::images::Resolved;

/// The note that has a line with the image of this pod's last checkpoint, and then its [`Summary`].
pub(crate) const LAST_CHECKPOINT: &str = "last-checkpoint";

pub(crate) struct Top {
    pub(crate) layer: Packed,
    /// Whether it belongs on the last checkpoint.
    pub(crate) is_delta: bool,
    summary: Option<Summary>,
}

impl Top {
    /// `plain` is the tar of all that differs from the files `below`.
    pub(crate) fn pack(
        plain: &Path,
        below: Option<Listing>,
        last: Option<Summary>,
    ) -> Result<Self> {
        let open = || File::open(plain).map(BufReader::new);
        let scratch = plain.parent().unwrap_or(plain);
        let mut tree = Tree::of_paths(below.iter().flat_map(Listing::paths));
        let read = open().and_then(|layer| tree.add_layer(layer));
        let tree = read.inspect_err(|cause| tracing::debug!("{cause}")).ok().map(|()| &tree);
        if let Some(delta) = tree.zip(last).and_then(|(tree, last)| tree.delta_from(&last, 0)) {
            let layer = Packed::new(LAYER_GZIP, scratch, |to| delta.write(|_| open(), to))?;
            return Ok(Self { layer, is_delta: true, summary: Some(delta.summary()) });
        }
        let layer = Packed::new(LAYER_GZIP, scratch, |to| io::copy(&mut open()?, to).map(drop))?;
        Ok(Self { layer, is_delta: false, summary: tree.map(Tree::summary) })
    }

    /// Makes `image`, which has this on top, the sandbox's last checkpoint.
    pub(crate) fn note(&self, sandbox: &Instance, image: &ImageRef) -> Result<()> {
        let Some(summary) = &self.summary else { return Ok(()) };
        sandbox
            .write_note(LAST_CHECKPOINT, &[format!("{image}\n").into(), summary.encode()].concat())
    }
}

impl Kubernetes {
    /// `None` also if the registry has dropped it.
    pub(crate) async fn last_checkpoint(
        &self,
        sandbox: &Instance,
    ) -> Option<(Arc<Resolved>, Summary)> {
        let note = sandbox.note(LAST_CHECKPOINT).ok()??;
        let mut parts = note.splitn(2, |byte| *byte == b'\n');
        let image = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
        Some((self.look_up(&image, &image).await.ok()?, Summary::decode(parts.next()?)?))
    }
}
