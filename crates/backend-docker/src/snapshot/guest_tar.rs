//! Reading a folder with the stand-in's own `tar`. Podman's copy gives every file the same owner.

use futures_util::TryStreamExt;
use guest_protocol::SHELL;
use guest_protocol::log::last_lines;
use sandbox_backend::background::within;
use sandbox_backend::{Chunk, Error, ErrorKind, ExecRequest, Instance, Reader, Result};
use sandbox_spec::{Argv, GuestPath};
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use crate::Docker;

/// Only GNU's can keep extended attributes, and only when asked.
const PACK: &str = r#"case $(tar --version 2>&1) in
*GNU*) exec tar --xattrs '--xattrs-include=*' -cf - "$@" ;;
*) exec tar -cf - "$@" ;;
esac"#;

/// How much of a folder is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    FolderAlone,
    Whole,
}

impl Docker {
    /// A tar that begins with the folder. On Podman, `container` must be a stand-in that runs.
    pub(super) async fn pack_with_owners(
        &self,
        container: &Instance,
        folder: &GuestPath,
        depth: Depth,
    ) -> Result<Reader> {
        let Some((parent, name)) = folder.split() else {
            return self.pack(container, folder).await;
        };
        if !self.quirks().await?.download_loses_owners {
            return self.pack(container, folder).await;
        }
        let mut words = vec![SHELL, "-c", PACK, SHELL];
        words.extend((depth == Depth::FolderAlone).then_some("--no-recursion"));
        words.extend(["-C", parent.as_str(), "--", name]);
        let request = ExecRequest::new(Argv::new(words)?);
        within(self.timeouts.transfer, "reading a volume", self.spool_output(container, &request))
            .await
    }

    /// It goes through a file, because only the exit code says whether the tar is whole.
    async fn spool_output(&self, container: &Instance, request: &ExecRequest) -> Result<Reader> {
        let at = || Error::at(&container.folder);
        let mut file =
            tokio::fs::File::from(tempfile::tempfile_in(&container.folder).map_err(at())?);
        let (mut channel, mut complaint) = (self.open_exec(container, request).await?, Vec::new());
        while let Some(chunk) = channel.output.try_next().await? {
            match chunk {
                Chunk::Stdout(bytes) => file.write_all(&bytes).await.map_err(at())?,
                Chunk::Stderr(bytes) => complaint = bytes.into(),
            }
        }
        match channel.exit.await? {
            0 => {}
            127 => return Err(lacks_tools()),
            _ => {
                let message = format!("tar could not read a volume{}", last_lines(&complaint));
                return Err(Error::new(ErrorKind::Backend, message));
            }
        }
        file.flush().await.map_err(at())?;
        file.rewind().await.map_err(at())?;
        Ok(Box::pin(file))
    }
}

pub(super) fn lacks_tools() -> Error {
    let message = "Podman's copy loses the owners of a volume's files, so saving one takes \
                   /bin/sh and tar in the sandbox; use an image that has them";
    Error::new(ErrorKind::MissingTool, message)
}
