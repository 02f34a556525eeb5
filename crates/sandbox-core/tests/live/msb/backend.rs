//! The contract on msb, and what is particular to it.

use sandbox_core::{Capture, Mechanism, OnBoot, Outcome, Sandbox, Spec, State};

use crate::support::{http_get, idle, live, running, sh};
use sandbox_contract::{checkpoint, copy, exec, lifecycle};

/// Each of its parts leaves a line in `/boots` when it starts.
fn stateful() -> Spec {
    let spec =
        running("echo workload >>/boots; exec httpd -f -p 80 -h /dev/shm").port(80).no_network();
    spec.on_boot(OnBoot::shell("echo daemon >>/boots; exec sleep 700").in_background())
}

async fn assert_resumed(sandbox: &Sandbox, memory: &str) {
    assert_eq!(
        sh(sandbox, "sort /boots; ps -o args | grep -cx 'sleep 700'").await,
        "daemon\nworkload\n1"
    );
    assert_eq!(http_get(sandbox.address(80).unwrap(), "/memory"), memory);
}

live! {
    on msb:

    async fn execs_and_copies(home) {
        let sandbox = home.start(idle().tmpfs("/scratch:1M")).await.unwrap();
        exec::keeps_streams_apart(&sandbox).await;
        exec::passes_text_as_text(&sandbox).await;
        exec::reports_the_guests_failures_as_results(&sandbox).await;
        exec::kills_on_timeout_and_on_drop(&sandbox).await;
        exec::streams_and_takes_signals(&sandbox).await;
        exec::gives_a_terminal(&sandbox).await;
        copy::moves_folders_both_ways(&sandbox).await;
        copy::reaches_guest_memory(&sandbox).await;
    }

    async fn honours_its_spec_through_a_restart(home) {
        lifecycle::honours_its_spec_through_a_restart(&home).await;
    }

    async fn a_short_workload_is_a_result(home) {
        lifecycle::a_short_workload_is_a_result(&home).await;
    }

    async fn copies_are_whole_and_independent(home) {
        checkpoint::copies_are_whole_and_independent(&home, 2).await;
    }
}

mod slow {
    use std::time::Duration;

    use sandbox_core::ErrorKind;

    use super::*;
    use crate::support::refused;

    live! {
        on msb:

        async fn a_failed_start_says_why_and_leaves_nothing(home) {
            lifecycle::a_failed_start_says_why_and_leaves_nothing(&home).await;
        }

        async fn processes_survive_a_full_checkpoint_and_a_hibernation(home) {
            let host = home.scratch("host");
            std::fs::create_dir(&host).unwrap();
            let source = home.start(stateful().mount(&host, "/host")).await.unwrap();
            sh(&source, "echo kept >/dev/shm/memory").await;
            let saved = source.checkpoint_with(Capture::full()).await.unwrap();
            assert_resumed(&source, "kept").await;
            source.remove().await.unwrap();

            let copy = home.restore(&saved).await.unwrap();
            assert_eq!(copy.outcome(), Some(Outcome::Resumed));
            assert_resumed(&copy, "kept").await;

            sh(&copy, "echo slept >/dev/shm/memory").await;
            let address = copy.address(80).unwrap();
            assert_eq!(copy.hibernate().await.unwrap().mechanism, Mechanism::Snapshot);
            assert_eq!(copy.inspect().await.unwrap().state, State::Hibernated);
            assert!(std::net::TcpStream::connect(address).is_err(), "the VM is still there");
            assert!(copy.wake().await.unwrap().processes_preserved());
            assert_resumed(&copy, "slept").await;
            sh(&copy, "echo rebound >/host/file").await;
            assert_eq!(std::fs::read_to_string(host.join("file")).unwrap(), "rebound\n");
        }

        async fn forks_and_recreates_with_its_root_in_memory(home) {
            let source = home.start(stateful().tmpfs_root("128M")).await.unwrap();
            refused(source.checkpoint("disk").await, ErrorKind::Unsupported);
            sh(&source, "echo shared >/dev/shm/memory").await;
            let children: Vec<_> = source.fork(["left", "right"]).await.unwrap().into_iter().map(Result::unwrap).collect();
            sh(&children[0], "echo own >/dev/shm/memory").await;
            assert_resumed(&children[0], "own").await;
            assert_resumed(&children[1], "shared").await;
            drop(children);

            let name = source.name().clone();
            source.recreate().await.unwrap();
            assert_eq!((source.name(), source.outcome()), (&name, Some(Outcome::Resumed)));
            assert_resumed(&source, "shared").await;
        }

        async fn limits_travel_and_a_lifetime_ends_it(home) {
            let source = home.start(idle().memory("384M").root_disk("300M").max_lifetime(Duration::from_secs(45))).await.unwrap();
            let sizes = "awk '/MemTotal/ { print int($2 / 65536) }' /proc/meminfo; df -m / | awk 'NR > 1 { print $2 }'";
            let before = sh(&source, sizes).await;
            assert!(before.lines().all(|size| size.parse::<u32>().unwrap() < 300), "{before}");
            let saved = source.checkpoint("limited").await.unwrap();
            drop(source);

            let copy = home.restore(&saved).await.unwrap();
            assert_eq!(sh(&copy, sizes).await, before);
            tokio::time::timeout(Duration::from_secs(120), copy.wait()).await.expect("the lifetime was dropped").unwrap();
            crate::support::eventually("it stopped", async || copy.exec(["true"]).await.is_err()).await;
            assert!(matches!(copy.inspect().await.unwrap().state, State::Exited(_)));
        }
    }
}
