//! A job in a microVM.

mod slow {
    use relaykit::{Release, Server};
    use sandbox_core::Spec;
    use sandbox_core::job::Orchestrator;
    use sandbox_core::relay::{Mount, Options};

    use crate::support::Home;
    use sandbox_contract::jobs;

    #[tokio::test]
    #[ignore = "needs msb with KVM"]
    async fn a_whole_job() {
        let home = Home::on("msb");
        let server = Server::bind("127.0.0.1:0").unwrap();
        let spec = Spec::new("busybox:lab").memory("256M").command(["sleep", "900"]);
        let sandbox = home.start(spec.allow(format!("host:{}", server.port()))).await.unwrap();
        let job = Orchestrator::attach(sandbox);
        jobs::scripts(&job).await;
        jobs::files_and_timeouts(&job).await;
        jobs::sessions(&job).await;

        let url = format!("http://{}:{}", jobs::gateway(&job).await, server.port());
        let options = Options::new(url, "ws", "/work");
        jobs::delivery(&job, &server, options.clone(), Some(Release::CURRENT)).await;

        let mut refused = Options::new(options.url, "ws", "/refused");
        let installed = job.run("echo /tmp/sandkeep-relay-*/*/relayfile-mount").await.unwrap();
        refused.binary = installed.text().trim().into();
        let error =
            job.start_relay(&Mount::new(refused).unwrap(), "expired", None).await.unwrap_err();
        assert!(error.to_string().contains("401"), "{error}");
        assert_eq!(jobs::leftovers(&job).await, "");
        job.tear_down().await.unwrap();
    }
}
