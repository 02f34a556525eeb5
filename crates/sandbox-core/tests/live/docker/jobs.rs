//! Jobs in containers.

use std::time::Duration;

use relaykit::{Faults, Release, Server, TOKEN};
use sandbox_core::job::{Orchestrator, Provision, Script};
use sandbox_core::relay::{Mount, Options};
use sandbox_core::{Client, ErrorKind, Spec};

use crate::support::{Home, unique};
use sandbox_contract::jobs::{self, leftovers, paths};

const IMAGE: &str = "busybox:lab";

async fn provision(client: &Client) -> Orchestrator {
    Orchestrator::provision(client, Provision::new(IMAGE)).await.unwrap()
}

async fn serve(job: &Orchestrator) -> (Server, Options) {
    let host = jobs::gateway(job).await;
    let server = Server::bind(&format!("{host}:0")).unwrap();
    let options = Options::new(format!("http://{host}:{}", server.port()), "ws", "/tmp/work space");
    (server, options)
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_job_from_provision_to_teardown() {
    let home = Home::on("docker");
    let name = unique("jobs");
    let request =
        Provision::new(IMAGE).name(&name).label("team", "a").env("WHO", "me").workdir("/job");
    let late =
        Orchestrator::provision(&*home, Provision::new(IMAGE).timeout(Duration::from_millis(20)))
            .await;
    assert_eq!(late.unwrap_err().kind(), ErrorKind::Timeout);

    let job = Orchestrator::provision(&*home, request).await.unwrap();
    let mut listed = home.list().await.unwrap().items;
    listed.retain(|info| info.config.labels.iter().next().is_some());
    assert_eq!(
        (listed[0].name.as_str(), listed[0].config.labels.iter().next()),
        (&*name, Some(("team", "a")))
    );
    assert_eq!(job.run("echo $WHO $PWD").await.unwrap().text(), "me /job\n");
    jobs::scripts(&job).await;
    jobs::files_and_timeouts(&job).await;
    assert_eq!(job.tear_down().await.unwrap(), []);
    home.settle().await;
    assert!(home.list().await.unwrap().items.is_empty());
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn sessions() {
    let home = Home::on("docker");
    let job = provision(&home).await;
    jobs::sessions(&job).await;

    job.close_session("other").await;
    assert_eq!(
        job.run("ls /dev/shm | wc -l").await.unwrap().text(),
        "1\n",
        "closed sessions leave no files"
    );

    // A script can kill the session itself. That is an error, once.
    let main = |text| Script::new(text).session("main");
    assert_eq!(job.run(main("kill -9 -1")).await.unwrap_err().kind(), ErrorKind::NotRunning);
    assert_eq!(job.run(main("echo again")).await.unwrap().text(), "again\n");
    job.tear_down().await.unwrap();
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn delivery_with_both_binaries_and_no_privileges() {
    let home = Home::on("docker");
    for release in [Release::OLD, Release::CURRENT] {
        let spec = Spec::new(IMAGE).command(["sleep", "600"]).user("nobody");
        let job = Orchestrator::attach(home.start(spec).await.unwrap());
        let (server, options) = serve(&job).await;
        jobs::delivery(&job, &server, options, Some(release)).await;
        assert_eq!(leftovers(&job).await, "");
        job.tear_down().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn failed_starts_leave_nothing_and_a_slow_one_succeeds() {
    let home = Home::on("docker");
    let job = provision(&home).await;
    let (server, mut options) = serve(&job).await;
    options.idle_timeout = Duration::from_secs(3);
    let (mount, binary) = (Mount::new(options).unwrap(), Release::CURRENT.fetch().unwrap());
    let start = |token| job.start_relay(&mount, token, Some(&binary));
    let delay = |delay| server.set(Faults { delay, ..Faults::default() });

    assert!(start("expired").await.unwrap_err().to_string().contains("401"));
    assert_eq!(leftovers(&job).await, "");

    delay(Duration::from_secs(600));
    assert!(start(TOKEN).await.unwrap_err().to_string().contains("the first sync"));
    assert_eq!(leftovers(&job).await, "");

    let syncing = async { while !leftovers(&job).await.contains("/dev/shm") {} };
    tokio::select! {
        started = start(TOKEN) => panic!("{started:?}"),
        () = syncing => {}
    }
    let cleaned = async { while !leftovers(&job).await.is_empty() {} };
    tokio::time::timeout(Duration::from_secs(60), cleaned)
        .await
        .expect("a dropped start cleans up");

    delay(Duration::from_millis(300));
    (0..320).for_each(|n| server.put(&format!("/big/{n}.json"), "{}"));
    start(TOKEN).await.unwrap();
    delay(Duration::ZERO);
    let count = job.run("cd /tmp/work*; ls big | wc -l; echo last >create.json").await.unwrap();
    assert_eq!(count.text(), "320\n");
    let reports = job.tear_down().await.unwrap();
    assert_eq!(paths(&reports[0].delivered), ["/create.json"]);
}
