//! Reading, writing and copying a sandbox's files.

use std::path::Path;

use sandbox_spec::CopyIn;

use super::Sandbox;
use crate::Result;

impl Sandbox {
    /// Copies a host file or folder in, as `cp -R` would. The copy keeps its modes and belongs to root.
    pub async fn copy_in(&self, host: impl AsRef<Path>, guest: impl AsRef<str>) -> Result<()> {
        let copy = CopyIn::new(host.as_ref(), guest.as_ref())?;
        self.running().await?.copy_in(&copy).await
    }

    /// Copies a guest file or folder out, as `cp -R` would.
    pub async fn copy_out(&self, guest: impl AsRef<str>, host: impl AsRef<Path>) -> Result<()> {
        let (path, contents) = (guest.as_ref().parse()?, guest.as_ref().ends_with("/."));
        self.running().await?.copy_out(&path, host.as_ref(), contents).await
    }

    /// Writes a guest file that belongs to root and that all can read, making its folder if need be.
    pub async fn write_file(&self, guest: impl AsRef<str>, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write_file_with_mode(guest, bytes, 0o644).await
    }

    /// Like [`Sandbox::write_file`], with these permission bits.
    pub async fn write_file_with_mode(
        &self,
        guest: impl AsRef<str>,
        bytes: impl AsRef<[u8]>,
        mode: u32,
    ) -> Result<()> {
        let path = guest.as_ref().parse()?;
        self.running().await?.write_file(&path, bytes.as_ref(), mode).await
    }

    /// Reads a guest file of up to 64 MiB.
    pub async fn read_file(&self, guest: impl AsRef<str>) -> Result<Vec<u8>> {
        let path = guest.as_ref().parse()?;
        self.running().await?.read_file(&path).await
    }
}
