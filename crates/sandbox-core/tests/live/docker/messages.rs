//! Common mistakes get the right kind, and words that name the user's own input.

use sandbox_core::{ErrorKind, Spec};

use crate::support::{idle, live, refused, refused_with};

live! { on docker:
    async fn a_workload_that_cannot_run_is_named(home) {
        let start = |program| home.start(Spec::new("busybox:lab").command([program]));
        for program in ["nosuch", "/no/such"] {
            let message = refused(start(program).await, ErrorKind::WorkloadMissing);
            assert!(message.starts_with(&format!("busybox:lab has no program {program:?};")));
        }
        let message = refused(start("/bin").await, ErrorKind::Invalid);
        assert!(message.starts_with(r#"cannot run "/bin" in busybox:lab: "#), "{message}");
    }

    async fn a_wrong_network_or_file_is_named(home) {
        let keep = &*home;
        let started = keep.start(idle().network("nope")).await;
        refused_with(started, ErrorKind::NotFound, &["nope", "docker network ls"]);

        let folder = tempfile::tempdir().unwrap();
        let text = folder.path().join("notes.txt");
        std::fs::write(&text, "no image").unwrap();
        refused_with(keep.load_image(&text).await, ErrorKind::Backend, &["notes.txt", "docker save"]);

        let sandbox = keep.start(idle()).await.unwrap();
        let saved = sandbox.checkpoint("saved").await.unwrap();
        let exported = keep.export(&saved, folder.path().join("absent/saved.tar")).await;
        refused_with(exported, ErrorKind::Io, &["absent/saved.tar"]);
        sandbox.remove().await.unwrap();
    }
}
