//! The contract, on a backend that uses nothing private.

#[path = "../../../crates/sandbox-backend/examples/docker_cli/backend.rs"]
mod backend;
#[path = "../../../crates/sandbox-backend/examples/docker_cli/forward.rs"]
mod forward;

/// In a lab, where the caller can reach a container's own address.
mod lab {
    mod docker {
        use std::net::TcpStream;
        use std::process::Command;

        use checkpoint_registry::store::Store;
        use sandbox_contract::support::{Home, eventually, http_get, idle, refused, running};
        use sandbox_core::{Client, ClientBuilder, ErrorKind, Ready};

        fn builder() -> ClientBuilder {
            Client::builder().custom_backend(crate::backend::DockerCli)
        }

        sandbox_contract::suite! {
            #[ignore = "needs Docker"]
            on builder();
            commands, copies, lifecycle, jobs
        }

        #[tokio::test]
        #[ignore = "needs Docker"]
        async fn a_forwarded_port_lives_as_long_as_its_handle() {
            let home = Home::using(builder());
            let spec =
                running("echo up >/page; exec httpd -f -h /").port(80).ready(Ready::port(80));
            let sandbox = home.start(spec).await.unwrap();
            let second = home.get(sandbox.name()).await.unwrap();
            let address = second.address(80).unwrap();
            assert_eq!(http_get(address, "/page"), "up");
            drop(second);
            eventually("it closed", async || TcpStream::connect(address).is_err()).await;
            assert_eq!(http_get(sandbox.address(80).unwrap(), "/page"), "up");
        }

        #[tokio::test]
        #[ignore = "needs Docker"]
        async fn a_companion_is_recorded_and_goes_with_its_sandbox() {
            let home = Home::using(builder());
            let sandbox = home.start(idle()).await.unwrap();
            let record = Store::new(home.home()).sandbox(sandbox.name()).unwrap().unwrap();
            let exists = || {
                let mut inspect = Command::new("docker");
                inspect.args(["network", "inspect", &record.companions[0].name]);
                inspect.output().unwrap().status.success()
            };
            assert!(exists());
            refused(sandbox.checkpoint("saved").await, ErrorKind::Unsupported);
            refused(home.start(idle().no_network()).await, ErrorKind::Unsupported);
            home.get(sandbox.name()).await.unwrap().remove().await.unwrap();
            assert!(!exists());
        }
    }
}
