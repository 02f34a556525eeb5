//! Saves two checkpoints under one name, and collects the artifact of the first.

use checkpoint_registry::store::Store;
use checkpoint_registry::{ArtifactRecord, Checkpoint, Id, Stored};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let home = tempfile::tempdir()?;
    let store = Store::new(home.path());
    let mut checkpoint = Checkpoint::decode(include_bytes!("../tests/format-1/checkpoint.json"))?;

    for id in [1, 2].map(Id::from) {
        let name = (checkpoint.namespace.clone(), checkpoint.name.clone());
        let lease = store.begin_artifact(&ArtifactRecord::new(
            id,
            checkpoint.location.clone(),
            Some(name),
        ))?;
        std::fs::write(lease.folder().join("state"), "what the backend captured")?;
        checkpoint.artifact.id = id;
        let replaced = store.commit(&checkpoint, &lease)?;
        println!("{} is artifact {id}", checkpoint.name);

        if let Some(garbage) = replaced.map(|old| store.claim_garbage(old)).transpose()?.flatten() {
            println!("artifact {} is no longer needed", garbage.record().id);
            garbage.delete()?;
        }
    }
    Ok(())
}
