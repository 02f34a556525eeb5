//! Providers that are not ours: this machine's shell.

use std::process::Stdio;

use async_process::Command;
use relaykit::{Release, Server};
use sandbox_core::Session;
use sandbox_core::backend::async_trait;
use sandbox_core::job::{Bundle, Finished, Orchestrator, Pipe, Request, Runtime, Script};
use sandbox_core::relay::Options;
use sandbox_core::{ErrorKind, Result};
use tempfile::TempDir;
use tokio_util::compat::{FuturesAsyncReadCompatExt, FuturesAsyncWriteCompatExt};

use sandbox_contract::jobs;

/// Can only run a script.
struct Minimal(TempDir);

#[async_trait]
impl Runtime for Minimal {
    async fn run(&self, request: Request) -> Result<Finished> {
        let mut command = Command::new("dash");
        command.args(["-c", &request.script]).envs(request.env).stdin(Stdio::null());
        let output = command.env("SANDKEEP_RELAY_HOME", self.0.path()).output().await?;
        Ok(Finished::new(output.stdout, output.status.code()))
    }
}

/// Can keep a shell open too.
struct Interactive(Minimal);

#[async_trait]
impl Runtime for Interactive {
    async fn run(&self, request: Request) -> Result<Finished> {
        self.0.run(request).await
    }

    async fn spawn(&self, script: &str) -> Result<Pipe> {
        let mut command = Command::new("dash");
        let child =
            command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Pipe::new(child.stdin.unwrap().compat_write(), child.stdout.unwrap().compat()))
    }
}

fn minimal() -> Minimal {
    Minimal(tempfile::tempdir().unwrap())
}

#[tokio::test]
async fn running_scripts_is_enough_for_a_mount() {
    let job = Orchestrator::attach(minimal());
    jobs::scripts(&job).await;
    let (server, dir) = (Server::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let mut options = Options::new(
        format!("http://127.0.0.1:{}", server.port()),
        "ws",
        dir.path().to_str().unwrap(),
    );
    options.binary = Release::CURRENT.fetch().unwrap().display().to_string();
    jobs::delivery(&job, &server, options, None).await;
}

#[tokio::test]
async fn a_missing_ability_is_a_typed_error() {
    let job = Orchestrator::attach(minimal());
    let errors = [
        job.upload(Bundle::new().bytes("/a", "")).await.unwrap_err(),
        job.download("/a").await.unwrap_err(),
        job.run(Script::new("true").session("main")).await.unwrap_err(),
        job.tear_down().await.unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Unsupported; 4]);
}

#[tokio::test]
async fn sessions_under_dash() {
    jobs::sessions(&Orchestrator::attach(Interactive(minimal()))).await;
}

#[tokio::test]
async fn endless_output_is_cut_off_and_the_session_goes_on() {
    let session = Session::open(&Interactive(minimal())).await.unwrap();
    assert_eq!(session.run("yes").await.unwrap_err().kind(), ErrorKind::LimitExceeded);
    assert_eq!(session.run("echo next").await.unwrap().text(), "next\n");
    session.close().await;
}
