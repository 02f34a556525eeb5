//! A whole agent job on Docker: provision, upload, mount, run, download, tear down, report.
//!
//! It brings its own stand-in relayfile server, and needs a Linux engine on this machine.
//! The image is the first argument, or `busybox:lab`.

use std::error::Error;
use std::time::Duration;

use relaykit::{Release, Server, TOKEN};
use sandbox_core::Client;
use sandbox_core::job::{Bundle, Orchestrator, Provision, Script};
use sandbox_core::relay::{Mount, Options};

const AGENT: &str = r#"
cd /workspace/slack/channels/C1/messages
echo "read $(cat 1700.json)" > /job/agent.log
echo "{\"text\":\"$REPLY_TEXT\"}" > draft-1.json
"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let image = std::env::args().nth(1).unwrap_or("busybox:lab".into());
    let client = Client::builder().backend("docker").connect().await?;
    let job = Orchestrator::provision(&client, Provision::new(image).workdir("/job")).await?;
    job.upload(Bundle::new().bytes("/job/agent.sh", AGENT)).await?;

    let route = job.run("ip route | awk '/default/ { print $3 }'").await?.ensure_success()?;
    let host = route.text().trim().to_owned();
    let server = Server::bind(&format!("{host}:0"))?;

    let mut options = Options::new(format!("http://{host}:{}", server.port()), "ws1", "/workspace");
    options.roots = vec!["/slack".into()];
    job.start_relay(&Mount::new(options)?, TOKEN, Some(&Release::CURRENT.fetch()?)).await?;

    job.run(Script::new("export REPLY_TEXT='on it'").session("agent")).await?;
    let script = Script::new("sh agent.sh").session("agent").timeout(Duration::from_secs(60));
    let run = job.run(script).await?.ensure_success()?;
    println!("the agent took {:?}", run.duration);
    print!("{}", String::from_utf8(job.download("/job/agent.log").await?)?);

    for report in job.tear_down().await? {
        report.delivered.iter().for_each(|draft| println!("delivered {}", draft.path));
        if !(report.undeliverable.is_empty() && report.unknown.is_empty()) {
            return Err(format!("a reply may be lost: {report:#?}").into());
        }
    }
    Ok(())
}
