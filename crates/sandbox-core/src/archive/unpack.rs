//! Taking a private copy of an archive's members. The file is read once, and nothing beside it.

use std::io::Read;
use std::path::Path;

use checkpoint_registry::RECORD_LIMIT;
use checkpoint_registry::archive::{self, Dialect, Manifest, RightsizeEntry};
use checkpoint_registry::store::Scratch;
use sandbox_backend::background::{blocking, random_id};
use sandbox_backend::transfer::{Meter, PrivateFile};
use sandbox_types::Action;

use crate::{Client, Error, Result};

/// An archive that is whole, and not yet trusted.
pub(super) struct Unpacked {
    pub(super) manifest: Manifest,
    pub(super) origin: Origin,
    /// Whether this home wrote the spec, which is then taken as it is.
    pub(super) has_own_spec: bool,
    /// Holds the members, under their own names.
    pub(super) scratch: Scratch,
}

pub(super) enum Origin {
    Archive,
    RightsizeArchive,
    /// The backend still holds the state, under this ref.
    RightsizeRegistry(String),
    /// So far only its manifest has been read.
    #[cfg(feature = "oci")]
    Registry(Box<checkpoint_oci::Remote>),
}

impl Client {
    pub(super) async fn unpack(&self, path: &Path) -> Result<Unpacked> {
        let source = path.to_owned();
        let file = blocking(move || host_system::files::open(&source)).await?;
        let scratch = self.home.store(|store| store.scratch(random_id())).await?;

        // Told by name and not by content, so that what passes for an archive never has its ref followed.
        if path.extension().is_some_and(|extension| extension == "json") {
            let RightsizeEntry { manifest, reference, .. } = blocking(move || {
                let mut bytes = Vec::new();
                file.take(RECORD_LIMIT as u64 + 1).read_to_end(&mut bytes)?;
                RightsizeEntry::decode(&bytes)
            })
            .await?;
            return Ok(Unpacked {
                manifest,
                origin: Origin::RightsizeRegistry(reference),
                has_own_spec: false,
                scratch,
            });
        }

        let total = Some(file.metadata()?.len()).filter(|length| *length > 0);
        let (meter, _waiting) =
            Meter::new(&self.home.progress, Action::Read.on(path.display()), total);
        let (contents, scratch) = blocking(move || {
            let create = |name: &str| PrivateFile::create(&scratch.folder().join(name));
            Ok::<_, Error>((archive::read(meter.watch(file, 0), create)?, scratch))
        })
        .await?;

        let origin = match contents.dialect {
            Dialect::Rightsize => Origin::RightsizeArchive,
            _ => Origin::Archive,
        };
        let has_own_spec =
            self.home.store(move |store| store.has_exported(contents.fingerprint)).await?;
        Ok(Unpacked { manifest: contents.manifest, origin, has_own_spec, scratch })
    }
}
