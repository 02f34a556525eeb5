//! A client in a home of its own.

use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use sandbox_core::{Checkpoint, Client, ClientBuilder, Result, Spec, Timeouts, blocking};
use tempfile::TempDir;

use super::guest::small;

/// Whatever is recorded in it is removed when this is dropped.
#[derive(Debug)]
pub struct Home {
    client: Client,
    folder: TempDir,
}

impl Home {
    /// One on a built-in backend.
    pub fn on(backend: &str) -> Self {
        Self::with(builder(backend), "home")
    }

    /// One on the backend that `builder` names.
    pub fn using(builder: ClientBuilder) -> Self {
        Self::with(patient(builder), "home")
    }

    /// One whose path a clean-up script has to quote.
    pub fn awkward(backend: &str) -> Self {
        Self::with(builder(backend), "it's $home")
    }

    /// One with these settings, in a folder of this name.
    pub fn with(builder: ClientBuilder, name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let home = folder.path().join(name);
        fs::create_dir(&home).unwrap();
        Self { client: builder.home(home).build().unwrap(), folder }
    }

    /// A path in the home, which a child process can work out too.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home().join(name)
    }

    /// A path beside the home.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Whether its backend runs on other machines, and so must refuse host mounts and UDP ports.
    pub async fn is_remote(&self) -> bool {
        self.capabilities().await.unwrap().is_remote
    }

    /// The names of its sandboxes, once the removals that have begun are over.
    pub async fn names(&self) -> Vec<String> {
        self.settle().await;
        self.list().await.unwrap().items.iter().map(|info| info.name.to_string()).collect()
    }

    /// Loads the image, and returns a spec of it.
    pub async fn load(&self, image: testkit::Image) -> Spec {
        let names = self.load_image(image.write()).await.unwrap();
        // Podman gives that host to a name without one.
        let names: Vec<_> = names.iter().map(|it| it.trim_start_matches("localhost/")).collect();
        assert_eq!(names, [image.tag()]);
        small(image.tag())
    }

    /// A checkpoint whose `/data` says `seeded`.
    pub async fn seeded(&self, spec: Spec) -> Result<Checkpoint> {
        self.seed("", spec, async |it| Ok(it.write_file("/data", "seeded").await?)).await
    }

    /// Removes the checkpoints, and checks that nothing is left.
    pub async fn finish(self) {
        assert_eq!(self.names().await, [""; 0]);
        for checkpoint in self.checkpoints().await.unwrap().items {
            assert!(self.remove_checkpoint(&checkpoint.name).await.unwrap());
        }
        for folder in ["artifacts", "sandboxes"] {
            let left: Vec<_> = self.path(folder).read_dir().into_iter().flatten().collect();
            assert!(left.is_empty(), "{left:?}");
        }
    }
}

/// The settings of [`Home::on`].
pub fn builder(backend: &str) -> ClientBuilder {
    patient(Client::builder().backend(backend))
}

/// An emulated or busy machine needs longer than the default to become ready.
fn patient(builder: ClientBuilder) -> ClientBuilder {
    builder.timeouts(Timeouts::default().ready(Duration::from_secs(180)))
}

impl Deref for Home {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let keep = self.client.clone();
        let clear = async move {
            keep.settle().await;
            for info in keep.list().await?.items {
                keep.get(info.name).await?.remove().await?;
            }
            keep.prune(Some(Duration::ZERO)).await
        };
        let _ = thread::spawn(|| blocking::block_on(clear)).join();
    }
}
