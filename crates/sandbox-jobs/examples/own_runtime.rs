//! Runs a job on a runtime of one's own: here, a new container for each script.

use std::process::Stdio;

use sandbox_jobs::{Finished, Orchestrator, Request, Result, Runtime, Script, async_trait};
use tokio::process::Command;

struct Throwaway {
    image: String,
}

#[async_trait]
impl Runtime for Throwaway {
    async fn run(&self, request: Request) -> Result<Finished> {
        let mut docker = Command::new("docker");
        docker.args(["run", "--rm", "--network=none"]).stdin(Stdio::null());
        // By name alone, so that no value is in argv.
        docker.args(request.env.keys().map(|key| format!("--env={key}"))).envs(&request.env);
        docker.arg(&self.image);
        if let Some(limit) = request.timeout {
            docker.args(["timeout", &limit.as_secs_f64().ceil().to_string()]);
        }
        let output = docker.args(["sh", "-c", &request.script]).output().await?;
        Ok(Finished::new(output.stdout, output.status.code()))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let image = std::env::args().nth(1).unwrap_or("busybox:lab".into());
    let job = Orchestrator::attach(Throwaway { image });
    let run = job.run(Script::new("echo $WHO in $PWD").env("WHO", "an agent").cwd("/etc")).await?;
    print!("{}", run.ensure_success()?.text());
    Ok(())
}
