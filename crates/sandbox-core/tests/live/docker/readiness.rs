//! Each check holds a start back until its evidence is there, and says why when it never is.

use std::time::Duration;

use sandbox_core::{Client, ErrorKind, Outcome, Ready, Sandbox, Spec};

use super::docker;
use crate::support::{Home, IDLE, after, refused_with, sh};

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_port_and_a_page_are_awaited_at_a_start_and_at_a_restore() {
    let home = Home::on("docker");
    let script = "rm -f /tmp/*; sleep 0.7; touch /tmp/bound; httpd -p 80 -h /tmp; sleep 0.7; touch /tmp/page";
    let by_port = home.start(after(script).port(80).ready(Ready::port(80))).await.unwrap();
    sh(&by_port, "test -e /tmp/bound").await;

    let checks = [Ready::http(80, "/page"), Ready::http_status(80, "/none", 404), Ready::port(80)];
    let spec = checks.iter().cloned().fold(after(script).port(80), Spec::ready);
    let by_page = home.start(spec).await.unwrap();
    sh(&by_page, "rm /tmp/page").await;

    by_page.checkpoint("web").await.unwrap();
    let stored = home.checkpoint("web").await.unwrap();
    assert_eq!(stored.config.ready, checks);
    sh(&home.restore(&stored).await.unwrap(), "test -e /tmp/page").await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_failure_names_each_check_that_did_not_pass() {
    let home = Home::on("docker");
    let spec =
        after("httpd -p 127.0.0.1:80; httpd -p 0.0.0.0:81 -h /tmp; echo up; echo last words >&2")
            .port(80)
            .port(81)
            .port(82)
            .ready(Ready::port(80))
            .ready(Ready::port(81))
            .ready(Ready::port(82))
            .ready(Ready::http(81, "/none"))
            .ready(Ready::log_times("^up$", 2))
            .ready_timeout(Duration::from_secs(10));
    let words = [
        "\nport 80 is bound only to 127.0.0.1",
        "\nport 82 has no listener",
        "\nGET /none on port 81 got the status 404",
        "`^up$` matched 1 of 2 lines",
        "last words",
    ];
    let error = refused_with(home.start(spec).await, ErrorKind::NotReady, &words);
    assert!(!error.contains("\nport 81"), "{error}");
    assert!(home.names().await.is_empty());
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn the_wait_ends_with_the_workload() {
    let home = Home::on("docker");
    for check in [Ready::port(80), Ready::http(80, "/"), Ready::log("never")] {
        let spec = after("echo no config; exit 3").port(80).ready(check);
        refused_with(home.start(spec).await, ErrorKind::NotReady, &["exited with 3", "no config"]);
    }
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn only_this_boots_lines_count() {
    let home = Home::on("docker");
    let spec = after("echo up; sleep 0.7; echo boot >>/boots; echo up >&2");
    let sandbox = home.start(spec.ready(Ready::log_times("^up$", 2))).await.unwrap();
    for boots in ["1", "2", "3"] {
        sandbox.start().await.unwrap();
        assert_eq!(sh(&sandbox, "wc -l </boots").await, boots);
        sandbox.stop().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_wake_does_not_wait_for_lines_that_will_not_come_again() {
    let home = Home::on("docker");
    let spec =
        after("sleep 0.5; echo boot >>/boots; echo up").network("host").ready(Ready::log("up"));
    let sandbox = home.start(spec).await.unwrap();
    sandbox.hibernate().await.unwrap();
    // An engine without CRIU boots it cold.
    let boots = if sandbox.wake().await.unwrap().outcome == Outcome::Resumed { "1" } else { "2" };
    assert_eq!(sh(&sandbox, "wc -l </boots").await, boots);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn the_images_health_check_is_run_without_waiting_for_its_interval() {
    let home = Home::on("docker");
    let unhealthy = home.start(after("").ready(Ready::health_check())).await;
    refused_with(unhealthy, ErrorKind::Unsupported, &["no health check for busybox:lab"]);

    let source = home.start(after("")).await.unwrap();
    let (name, image) = (source.name().as_str(), format!("healthy-{}:1", source.name()));
    docker(&["commit", "-c", "HEALTHCHECK --interval=1h CMD test -e /well", name, &image]);
    let spec =
        Spec::new(&image).entrypoint(["sh", "-c", &format!("sleep 0.7; touch /well; {IDLE}")]);
    let checked = async {
        let sandbox = home.start(spec.ready(Ready::health_check())).await?;
        sandbox.read_file("/well").await.and(sandbox.remove().await)
    };
    let checked = checked.await;
    docker(&["rmi", &image]);
    checked.unwrap();
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_check_of_ones_own_is_stored_by_name() {
    let check = async |sandbox: Sandbox| sandbox.read_file("/one").await.map(drop);
    let home = Home::with(Client::builder().backend("docker").ready_check("one", check), "home");
    let spec = after("sleep 0.7; echo 1 >/one; sleep 0.7; echo 2 >/2; mv /2 /two");
    let sandbox = home.start(spec.ready(Ready::custom("one"))).await.unwrap();
    sh(&sandbox, "test -e /one").await;
    assert_eq!(sandbox.wait_until(|| sandbox.read_file("/two")).await.unwrap(), b"2\n");

    let saved = sandbox.checkpoint("own").await.unwrap();
    let stranger = Client::builder().home(home.home()).build().unwrap();
    refused_with(
        stranger.restore(&saved).await,
        ErrorKind::Unsupported,
        &["no readiness check \"one\""],
    );

    sandbox.stop().await.unwrap();
    let never = sandbox.wait_until(async || Err::<(), _>("not yet")).await;
    refused_with(never, ErrorKind::NotReady, &["exited with 0", "the check said: not yet"]);
}
