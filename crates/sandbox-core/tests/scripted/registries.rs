//! msb's checkpoints in a real registry, which only the Docker labs have without a boot.

mod docker {
    mod lab {
        use backend_msb::Msb;
        use sandbox_core::archive::ImportOptions;
        use sandbox_core::oci::{Login, Settings};
        use sandbox_core::{Capture, Client, ErrorKind, Outcome, Result, Timeouts};
        use tempfile::TempDir;
        use testkit::Registry;

        use crate::fake::{FULL_DISK, Fake, Fault, failing, refused, spec};

        fn machine(host: &str) -> (Client, Fake, TempDir) {
            let (fake, home) = (Fake::default(), TempDir::new().unwrap());
            let login = Login::Password("ada".into(), "secret".into());
            let keep = Client::builder()
                .home(home.path())
                .registries(Settings::default().insecure(host).login(host, login))
                .custom_backend(Msb::new(fake.clone(), Timeouts::default()));
            (keep.build().unwrap(), fake, home)
        }

        #[tokio::test]
        #[ignore = "needs Docker"]
        async fn a_full_checkpoint_is_an_artifact_that_resumes_behind_its_policy() -> Result<()> {
            let registry = Registry::start("ada", "secret");
            let host = registry.address().to_string();
            let ((here, _, _one), (there, fake, _two)) = (machine(&host), machine(&host));
            let source = here.start(spec().no_network()).await?;
            source.exec(["write", "kept"]).await?;
            let saved = source.checkpoint_with(Capture::full().named("live")).await?;
            let pushed = here.push(&saved, format!("{host}/vm")).await?;
            assert!(!pushed.is_image && pushed.sent_bytes > 0);
            assert_eq!(here.push(&saved, format!("{host}/vm:again")).await?.sent_bytes, 0);

            let options = ImportOptions::default();
            fake.inject("snapshot load", Fault::After(failing(FULL_DISK)));
            assert!(there.pull(&pushed.reference, &options).await.is_err());
            assert_eq!(there.home().join("artifacts").read_dir()?.count(), 0);
            refused(there.checkpoint("live").await, ErrorKind::NotFound);

            let pulled = there.pull(&pushed.reference, &options).await?;
            let copy = there.restore(&pulled.checkpoint).await?;
            assert_eq!(copy.outcome(), Some(Outcome::Resumed));
            assert_eq!(copy.exec(["read"]).await?.stdout_text(), "kept");
            assert!(fake.world().machines.values().map(|it| it.is_closed).eq([true]));
            Ok(())
        }
    }
}
