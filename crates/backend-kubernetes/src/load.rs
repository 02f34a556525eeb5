//! Loading an image: pushing a `docker save` archive to where the nodes can pull it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use image_layers::{Extent, SavedImage};
use oci_registry::{Blob, media_type};
use sandbox_backend::background::blocking;
use sandbox_backend::transfer::FilePart;
use sandbox_backend::{Error, ErrorKind, Result};
use sandbox_spec::ImageRef;

use crate::Kubernetes;

struct Archived {
    names: Vec<ImageRef>,
    config: Vec<u8>,
    layers: Vec<(Blob, FilePart)>,
}

impl Kubernetes {
    pub(crate) async fn push_archive(&self, archive: &Path) -> Result<Vec<String>> {
        self.in_own_registry("image")?;
        let archive = archive.to_owned();
        let mut loaded = Vec::new();
        for Archived { names, config, layers } in blocking(move || read(&archive)).await? {
            let blobs: Vec<_> = layers.iter().map(|(blob, _)| blob.clone()).collect();
            for name in names {
                let repository = self.repository(&self.in_own_registry(name.as_str())?).await?;
                for (blob, part) in &layers {
                    repository.upload(blob, part, Arc::new(|_| {})).await?;
                }
                repository.put(media_type::CONFIG, config.clone(), &blobs).await?;
                self.known.forget(&name);
                loaded.push(name.to_string());
            }
        }
        Ok(loaded)
    }
}

fn read(archive: &Path) -> Result<Vec<Archived>> {
    let file = File::open(archive).map_err(Error::at(archive))?;
    let layer = |Extent { start, length }| -> Result<_> {
        let part = FilePart { path: archive.to_owned(), start, length };
        Ok((Blob::of(media_type::of_layer(part.open()?)?, part.open()?)?, part))
    };
    let image = |saved: SavedImage| {
        let names: Vec<ImageRef> =
            saved.names.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
        if names.is_empty() || names.iter().any(|name| name.registry().is_some()) {
            let message = "kubernetes loads only an image that has a name, with no registry in it; \
                tag it so, or push it";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let layers = saved.layers.into_iter().map(layer).collect::<Result<_>>()?;
        Ok(Archived { names, config: saved.config.read_json(&file).map_err(unreadable)?, layers })
    };
    SavedImage::list(&file).map_err(unreadable)?.into_iter().map(image).collect()
}

fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::Unsupported => Error::new(
            ErrorKind::Unsupported,
            "kubernetes loads only an archive with a manifest.json, as `docker save` writes",
        ),
        io::ErrorKind::FileTooLarge => Error::of(ErrorKind::LimitExceeded, cause),
        _ => Error::of(ErrorKind::Backend, cause),
    }
}
