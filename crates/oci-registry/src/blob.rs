//! Bytes, as a manifest names them.

use std::io::{self, Read};

/// The media types of an image's parts.
pub mod media_type {
    use std::io::{self, Read};

    /// An image's config.
    pub const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
    /// A layer that is a plain tar.
    pub const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";
    /// A layer that is compressed with gzip.
    pub const LAYER_GZIP: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
    /// A layer that is compressed with zstd.
    pub const LAYER_ZSTD: &str = "application/vnd.oci.image.layer.v1.tar+zstd";

    /// A layer's type, by its first bytes. The containerd store keeps layers compressed.
    pub fn of_layer(bytes: impl Read) -> io::Result<&'static str> {
        let mut start = Vec::new();
        bytes.take(4).read_to_end(&mut start)?;
        Ok(match start[..] {
            [0x1f, 0x8b, 0x08, _] => LAYER_GZIP,
            [0x28, 0xb5, 0x2f, 0xfd] => LAYER_ZSTD,
            _ => LAYER,
        })
    }

    /// OCI's name for a type that Docker has its own for. One manifest must not mix the two.
    pub(crate) fn in_oci_terms(name: &str) -> &str {
        match name {
            "application/vnd.docker.container.image.v1+json" => CONFIG,
            "application/vnd.docker.image.rootfs.diff.tar" => LAYER,
            "application/vnd.docker.image.rootfs.diff.tar.gzip" => LAYER_GZIP,
            "application/vnd.docker.image.rootfs.diff.tar.zstd" => LAYER_ZSTD,
            other => other,
        }
    }
}

/// A layer or a config.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Blob {
    /// What it is, such as [`media_type::LAYER_GZIP`].
    pub media_type: String,
    /// `sha256:` and 64 hex digits.
    pub digest: String,
    /// Its length in bytes.
    pub size: u64,
    /// Its annotations.
    pub annotations: std::collections::BTreeMap<String, String>,
}

impl Blob {
    /// One whose digest and size are known.
    pub fn new(media_type: &str, digest: impl Into<String>, size: u64) -> Self {
        let (media_type, digest) = (media_type.to_owned(), digest.into());
        Self { media_type, digest, size, annotations: Default::default() }
    }

    /// Reads `bytes` to their end, to learn both.
    pub fn of(media_type: &str, bytes: impl Read) -> io::Result<Self> {
        image_layers::Blob::of(bytes).map(|blob| Self::new(media_type, blob.digest, blob.size))
    }
}
