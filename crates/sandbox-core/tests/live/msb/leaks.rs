//! Readiness after each boot, and what a killed owner leaves.

mod slow {
    use std::time::Duration;
    use std::{env, future};

    use sandbox_core::{ErrorKind, Ready};

    use crate::support::{
        Home, Rerun, after, eventually, parents_home, refused_with, run, sh, tell, unique,
    };

    fn msb_lists(name: &str) -> bool {
        let program = env::var("MSB_PATH").unwrap_or_else(|_| "msb".to_owned());
        run(program, &["ls", "--format=json"]).contains(name)
    }

    fn has_process(name: &str) -> bool {
        run("ps", &["-A", "-ww", "-o", "args"]).contains(name)
    }

    #[tokio::test]
    #[ignore = "needs msb with KVM"]
    async fn is_ready_after_each_boot_and_goes_with_its_owner() {
        if let Some(keep) = parents_home("msb") {
            let script = "echo up; sleep 2; httpd -p 80 -h /tmp; httpd -p 81; touch /tmp/page
                sleep 6; echo boot >>/boots; echo up >&2";
            let spec = (after(script).port(80).ready_timeout(Duration::from_secs(120)))
                .ready(Ready::port(80))
                .ready(Ready::port(81))
                .ready(Ready::http(80, "/page"))
                .ready(Ready::log_times("^up$", 2));
            let sandbox = keep.start(spec).await.unwrap();
            assert_eq!(sh(&sandbox, "wc -l </boots").await, "1");
            sandbox.stop().await.unwrap();
            sandbox.start().await.unwrap();
            assert_eq!(sh(&sandbox, "wc -l </boots").await, "2");
            tell(&[sandbox.name().as_str()]);
            return future::pending().await;
        }
        let home = Home::awkward("msb");
        refused_with(home.network().await, ErrorKind::Unsupported, &["use the backend docker"]);
        let unknown = home.start(after("").ready(Ready::health_check())).await;
        refused_with(unknown, ErrorKind::Unsupported, &["msb reports no health check"]);

        let mut owner = home.owner(&[]);
        let [name] = owner.hear();
        assert!(msb_lists(&name) && has_process(&name));
        owner.kill();
        let record = home.home().join(format!("sandboxes/{name}.json"));
        eventually("its record went", async || !record.exists()).await;
        assert!(!msb_lists(&name));
        eventually("its microVM ended", async || !has_process(&name)).await;
    }

    #[tokio::test]
    #[ignore = "needs msb with KVM"]
    async fn a_boot_that_outlives_its_owner_is_undone() {
        if let Some(keep) = parents_home("msb") {
            keep.start(after("").name(env::var("NAME").unwrap())).await.unwrap();
            return future::pending().await;
        }
        let (home, name) = (Home::awkward("msb"), unique("cut-short"));
        let owner = home.owner(&[("NAME", &name)]);
        eventually("msb began to boot it", async || has_process(&name)).await;
        owner.kill();
        eventually("it went", async || !has_process(&name) && !msb_lists(&name)).await;
        assert_eq!(home.prune(None).await.unwrap().sandboxes.len(), 1);
    }
}
