//! The steps that go through an archive: one of ours, or one from elsewhere that asks for more.

use std::fs::File;
use std::path::PathBuf;

use checkpoint_registry::archive::{self, Manifest};
use fastrand::Rng;
use sandbox_core::Scope;
use sandbox_core::archive::{Grants, ImportOptions};
use sandbox_core::{Checkpoint, ErrorKind, RestoreOptions, Result, Spec};

use super::checks::refusal;
use super::model::{Model, Texts, restricted};
use crate::fake::Snapshot;

const FOREIGN_TEXT: &str = "from elsewhere";

impl Model {
    pub(super) async fn export_and_import(
        &mut self,
        saved: &Checkpoint,
        texts: Texts,
        mut rng: Rng,
    ) -> Result<()> {
        let (file, name) = (self.outside.path().join("ours.tar"), format!("c{}", rng.u8(..2)));
        self.keep.export(saved, &file).await?;
        let mut options = ImportOptions::default();
        options.name = Some(name.parse()?);
        self.may_save(&name, &texts);
        self.keep.import(&file, &options).await?;
        self.saved(&name, texts);
        Ok(())
    }

    /// The archive asks for two things, and the user grants one at most.
    pub(super) async fn import_greedy(&mut self, base: Checkpoint, mut rng: Rng) -> Result<()> {
        let folder = self.outside.path();
        let mount = format!("mount={}:rw", folder.display());
        let mut wishes: [(&str, &dyn Fn(Spec) -> Spec); 5] = [
            (&mount, &|spec| spec.mount(folder, "/host")),
            ("port=127.0.0.1:8022:22/tcp", &|spec| spec.port("8022:22")),
            ("allow=10.0.0.1:22", &|spec| spec.allow("10.0.0.1:22")),
            ("ssh-agent", &Spec::ssh_agent),
            ("secret=TOKEN@example.test", &|spec| spec.secret("TOKEN@example.test")),
        ];
        rng.shuffle(&mut wishes);
        let [(first, wish), (second, other_wish), ..] = wishes;
        let file = self.write_foreign(base, wish(other_wish(restricted())));

        let mut options = ImportOptions::default();
        let refused = if rng.bool() {
            options.grants = Grants::from_iter([first.parse().unwrap()]);
            vec![second]
        } else {
            vec![first, second]
        };
        let result = if rng.bool() {
            self.keep.import(&file, &options).await.map(drop)
        } else {
            self.keep.restore_file(&file, &options.grants, &Default::default()).await.map(drop)
        };
        let error = refusal(&self.storm, result, ErrorKind::NotGranted, "promise 6");
        let is_listed = |grant: &&str| error.to_string().contains(*grant);
        assert!(refused.iter().all(is_listed), "promise 6: {refused:?} are not all in: {error}");
        Err(error)
    }

    /// The archive asks for the host's own ports, and the user replaces its policy.
    pub(super) async fn restore_tamed(&mut self, base: Checkpoint) -> Result<()> {
        let file = self.write_foreign(base, restricted().allow("host:22"));
        let mut options = RestoreOptions::default();
        options.policy = Some(restricted().build()?.policy);
        let restored = self.keep.restore_file(&file, &Grants::default(), &options).await?;
        self.hold(restored.sandbox, [FOREIGN_TEXT.to_owned()].into());
        Ok(())
    }

    fn write_foreign(&self, mut checkpoint: Checkpoint, spec: Spec) -> PathBuf {
        (checkpoint.config, checkpoint.artifact.scope) = (spec.build().unwrap(), Scope::Disk);
        let (path, state) =
            (self.outside.path().join("foreign.tar"), Snapshot::of_disk(FOREIGN_TEXT).encode());
        let member = |_: &str| Ok((state.len() as u64, &state[..]));
        archive::write(File::create(&path).unwrap(), &Manifest::of(&checkpoint), member).unwrap();
        path
    }
}
