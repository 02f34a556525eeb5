//! One machine builds a seed, and the rest pull it.

mod lab {
    use std::cell::Cell;
    use std::fs;

    use sandbox_core::archive::{Grants, ImportOptions};
    use sandbox_core::oci::{Login, Settings};
    use sandbox_core::{Checkpoint, RestoreOptions, Result, Spec, blocking};
    use testkit::Registry;

    use crate::support::{Home, builder, read, run, serving};

    fn machine(registry: &Registry, password: &str, namespace: &str) -> Home {
        let host = registry.address().to_string();
        let login = Login::Password("ada".into(), password.into());
        let settings = Settings::default().insecure(&host).login(&host, login);
        let builder = builder("docker").namespace(namespace).registries(settings);
        Home::using(builder.seed_repository(format!("{host}/seeds")))
    }

    /// The seed, and whether it had to be built. Each machine has the file in a folder of its own.
    async fn seed(home: &Home, sql: &str) -> Result<(Checkpoint, bool)> {
        fs::write(home.scratch("seed.sql"), sql)?;
        let spec: Spec = serving().no_network().copy(home.scratch("seed.sql"), "/seed.sql");
        let was_built = Cell::new(false);
        let seed = home.seed("key", spec, async |it| {
            was_built.set(true);
            Ok(it.write_file("/data", "seeded").await?)
        });
        Ok((seed.await?, was_built.get()))
    }

    #[tokio::test]
    #[ignore = "needs Docker"]
    async fn a_seed_is_built_once_and_the_registry_cannot_change_its_policy() -> Result<()> {
        let registry = Registry::start("ada", "secret");
        let [first, second, third] = ["a", "b", "c"].map(|it| machine(&registry, "secret", it));
        let (built, was_built) = seed(&first, "one").await?;
        let (pulled, was_built_again) = seed(&second, "one").await?;
        assert!(was_built && !was_built_again);
        let copy = second.restore(&pulled).await?;
        assert_eq!([read(&copy, "/data").await, read(&copy, "/seed.sql").await], ["seeded", "one"]);
        copy.remove().await?;
        assert_eq!(seed(&second, "one").await?.0.artifact.id, pulled.artifact.id);

        let url = format!("http://{}/v2/seeds/tags/list", registry.address());
        let tags = run("curl", &["-fsS", "--noproxy", "*", "-u", "ada:secret", &url]);
        let tags: serde_json::Value = serde_json::from_str(&tags).unwrap();
        let tag = format!("{}/seeds:{}", registry.address(), tags["tags"][0].as_str().unwrap());
        let mut greedy = built.clone();
        greedy.config = serving().mount(first.home(), "/host").build()?;
        first.push(&greedy, &tag).await?;
        let (tamed, was_built) = seed(&third, "one").await?;
        let policy = |seed: &Checkpoint| seed.plan(&RestoreOptions::default()).unwrap();
        assert!(!was_built);
        assert_eq!(policy(&tamed), policy(&built));

        assert!(seed(&second, "two").await?.1, "another file is another seed");
        let locked_out = machine(&registry, "wrong", "d");
        assert!(seed(&locked_out, "one").await?.1, "it does without the registry");
        for home in [first, second, third, locked_out] {
            home.finish().await;
        }
        Ok(())
    }

    #[test]
    #[ignore = "needs Docker"]
    fn the_blocking_client_pushes_pulls_and_restores() -> Result<()> {
        let registry = Registry::start("ada", "secret");
        let home = machine(&registry, "secret", "a");
        let keep = blocking::Client::from((*home).clone());
        let seed = keep.seed("", serving(), |it| Ok(it.write_file("/data", "seeded")?))?;
        let pushed = keep.push(&seed, format!("{}/db", registry.address()))?.reference;
        keep.pull(&pushed, &ImportOptions::default().name("pulled"))?;
        assert_eq!(keep.checkpoint("pulled")?.source, seed.source);
        let (copy, _) = keep.restore_reference(&pushed, &Grants::default(), &Default::default())?;
        assert_eq!(copy.read_file("/data")?, b"seeded");
        Ok(())
    }
}
