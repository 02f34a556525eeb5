//! A checkpoint goes from Docker to a backend that keeps its images in a registry, and back.

mod lab {
    use std::fs;
    use std::path::Path;

    use checkpoint_registry::{Id, Location};
    use sandbox_core::archive::{Grants, ImportOptions};
    use sandbox_core::backend::abilities::{Checkpoints, HostedImages};
    use sandbox_core::backend::{
        Backend, Capabilities, Captured, Channel, ExecRequest, Extras, ImageInfo, Instance, Pause,
        Saved, async_trait, lacks,
    };
    use sandbox_core::oci::{Login, Settings};
    use sandbox_core::spec::{Config, ImageRef};
    use sandbox_core::{Client, Result, State};
    use testkit::Registry;

    use crate::support::{Home, builder, read, serving};

    /// Keeps checkpoints in this repository, and runs nothing.
    #[derive(Debug)]
    struct Shelf(String);

    #[async_trait]
    impl HostedImages for Shelf {
        async fn image_of(&self, saved: Saved<'_>) -> Result<ImageRef> {
            Ok(format!("{}@{}", self.0, fs::read_to_string(saved.folder.join("digest"))?)
                .parse()?)
        }

        async fn place_for(&self, into: Saved<'_>) -> Result<ImageRef> {
            Ok(format!("{}:{}", self.0, into.artifact.id).parse()?)
        }

        async fn adopt_image(&self, into: Saved<'_>, digest: &str) -> Result<()> {
            Ok(fs::write(into.folder.join("digest"), digest)?)
        }
    }

    #[async_trait]
    impl Checkpoints for Shelf {
        fn check_restorable(&self, _: &Config) -> Result<()> {
            Ok(())
        }

        async fn save(&self, _: &Instance, _: Saved<'_>, _: &dyn Pause) -> Result<Captured> {
            Err(lacks(self, "run"))
        }

        async fn has_artifact(&self, saved: Saved<'_>) -> Result<bool> {
            Ok(saved.folder.join("digest").exists())
        }

        async fn artifact_bytes(&self, _: Saved<'_>) -> Result<Option<u64>> {
            Ok(None)
        }

        async fn remove_artifact(&self, _: Id, _: &Path) -> Result<()> {
            Ok(())
        }
    }

    #[async_trait]
    impl Backend for Shelf {
        fn location(&self) -> Location {
            Location::new("shelf", &self.0)
        }

        fn capabilities(&self) -> Capabilities {
            Capabilities::default()
        }

        fn check(&self, _: &Config) -> Result<()> {
            Ok(())
        }

        async fn probe(&self) -> Result<String> {
            Ok("1".into())
        }

        async fn image(&self, _: &ImageRef) -> Result<Option<ImageInfo>> {
            Ok(None)
        }

        async fn create(&self, _: &mut Instance, _: Option<Saved<'_>>) -> Result<()> {
            Err(lacks(self, "run"))
        }

        async fn launch(&self, _: &mut Instance) -> Result<()> {
            Err(lacks(self, "run"))
        }

        async fn state(&self, _: &Instance) -> Result<State> {
            Err(lacks(self, "run"))
        }

        async fn exec(&self, _: &Instance, _: &ExecRequest) -> Result<Channel> {
            Err(lacks(self, "run"))
        }

        async fn wait(&self, _: &Instance) -> Result<Option<i32>> {
            Err(lacks(self, "run"))
        }

        async fn remove(&self, _: &Instance) -> Result<()> {
            Ok(())
        }

        fn extras(&self) -> Extras<'_> {
            Extras::default().checkpoints(self).hosted_images(self)
        }
    }

    #[tokio::test]
    #[ignore = "needs Docker"]
    async fn each_takes_the_others_image() -> Result<()> {
        let registries = [(); 3].map(|()| Registry::start("ada", "secret"));
        let hosts = registries.each_ref().map(|registry| registry.address().to_string());
        let settings = hosts.iter().fold(Settings::default(), |settings, host| {
            settings.insecure(host).login(host, Login::Password("ada".into(), "secret".into()))
        });
        let [out, own, back] = hosts.map(|host| format!("{host}/db"));
        let docker = Home::using(builder("docker").registries(settings.clone()));
        let shelf = Home::using(Client::builder().custom_backend(Shelf(own)).registries(settings));

        let seed = docker.seeded(serving().env("GREETING", "hello")).await?;
        docker.push(&seed, &out).await?;
        docker.remove_checkpoint(&seed.name).await?;
        let shelved = shelf.pull(&out, &ImportOptions::default()).await?.checkpoint;
        assert_eq!(shelved.location.backend, "shelf");
        let pushed = shelf.push(&shelved, &back).await?;
        assert!(pushed.is_image && pushed.sent_bytes == pushed.bytes);

        let copy = docker.restore_reference(&back, &Grants::default(), &Default::default()).await?;
        assert_eq!(read(&copy.sandbox, "/data").await, "seeded");
        assert_eq!(
            copy.sandbox.exec(["sh", "-c", "echo $GREETING"]).await?.stdout_text(),
            "hello\n"
        );
        copy.sandbox.remove().await?;
        docker.finish().await;
        shelf.finish().await;
        Ok(())
    }
}
