//! The files of a snapshot, which may come from an archive that cannot be trusted.

use serde::Deserialize;

/// What is needed of a `snapshot.json`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Descriptor {
    scope: String,
    /// The image that it rests on.
    pub image: PinnedImage,
}

/// An image, as it was when a snapshot was taken.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct PinnedImage {
    /// Its name.
    pub reference: String,
    /// The digest of its manifest.
    pub manifest_digest: String,
}

impl Descriptor {
    /// Reads a `snapshot.json`.
    pub fn parse(json: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(json)
    }

    /// Whether it holds more than a disk.
    pub fn holds_memory(&self) -> bool {
        self.scope != "file"
    }
}

/// How much of a qcow2 file [`is_confined`] may need: its first cluster, at the largest size.
pub const QCOW2_HEADER_LIMIT: u64 = 2 << 20;

/// Whether a qcow2 image has no external data file, and any backing file lies beside it.
///
/// Otherwise whatever opens the disk would read a host file for the guest. A header that is cut
/// short is not confined.
pub fn is_confined(header: &[u8]) -> bool {
    const EXTERNAL_DATA: usize = 1 << 2;
    let number = |at: usize, width: usize| {
        let bytes = header.get(at..at + width)?;
        usize::try_from(bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))).ok()
    };
    let judge = || {
        let (version, name_at, name_length) = (number(4, 4)?, number(8, 8)?, number(16, 4)?);
        let backing = header.get(name_at..)?.get(..name_length)?;
        let has_external_data = version >= 3 && number(72, 8)? & EXTERNAL_DATA != 0;
        Some(!has_external_data && !backing.iter().any(|byte| b"/:".contains(byte)))
    };
    judge().unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::is_confined;

    #[test]
    fn a_disk_may_rest_only_on_a_file_beside_it() {
        let confined = |backing: &str, features: u8| {
            let mut header = [&[0; 104], backing.as_bytes()].concat();
            (header[7], header[15], header[19], header[79]) =
                (3, 104, backing.len() as u8, features);
            is_confined(&header)
        };
        assert!(confined("", 0) && confined("layer_1.raw", 1));
        assert!(!confined("/srv/disk", 0) && !confined("../disk", 0) && !confined("", 4));
        assert!(!is_confined(b"QFI"));
    }
}
