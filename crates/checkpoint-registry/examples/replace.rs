//! Keeps named copies of a folder with `tar`. Saving under a taken name frees the older copy.

use std::process::Command;

use checkpoint_registry::history::Replace;
use checkpoint_registry::jiff::Timestamp;
use checkpoint_registry::spec::Spec;
use checkpoint_registry::store::Store;
use checkpoint_registry::{Artifact, ArtifactRecord, Checkpoint, Id, Location, Scope};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (home, work) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (store, location) = (Store::new(home.path()), Location::new("tar", "this machine"));
    let config = Spec::new("my-app").command(["serve"]).no_network().build()?;

    for id in [1, 2].map(Id::from) {
        std::fs::write(work.path().join("notes"), format!("version {id}"))?;

        // The record comes first, so that a copy which is never finished can be found.
        let lease = store.begin_artifact(&ArtifactRecord::new(id, location.clone(), None))?;
        let mut tar = Command::new("tar");
        tar.arg("-cf").arg(lease.folder().join("files.tar")).arg(".").current_dir(&work);
        assert!(tar.status()?.success());

        let artifact = Artifact::new(id, Scope::Disk, Vec::new());
        let checkpoint = Checkpoint::new(
            "latest".parse()?,
            location.clone(),
            config.clone(),
            artifact,
            Timestamp::now(),
        )?;
        let replaced = store.commit(&checkpoint, &lease, Replace::Any)?.map(|old| old.artifact.id);
        println!("{} is artifact {id}", checkpoint.name);

        if let Some(garbage) = replaced.map(|old| store.claim_garbage(old)).transpose()?.flatten() {
            println!("artifact {} is no longer needed", garbage.record().id);
            garbage.delete()?;
        }
    }
    Ok(())
}
