//! Why a record cannot be read or written.

/// Why a record could not be read or written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// A later release wrote it.
    #[error("it has format {0}, which is newer than this release reads; upgrade Sandkeep")]
    Newer(u32),
    /// It is not a record, or holds a value that no record can.
    #[error("it is damaged: {0}")]
    Damaged(String),
    /// It is past [`RECORD_LIMIT`](crate::RECORD_LIMIT).
    #[error("it is over the limit of 4 MiB")]
    TooLarge,
}
