//! `sandkeep egress check` on a network whose packets are dropped, the slowest way to be closed.

use anyhow::{Result, ensure};
use testkit::Outside;
use tokio::process::Command;

use super::{Stage, read, unique_name};
use crate::contestants::{IMAGE, SANDKEEP};
use crate::samples::Samples;

pub const VERDICT: &str = "filtered verdict under DROP";
/// The check's default.
pub const TIMEOUT_MS: f64 = 3000.0;

pub async fn play(stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    // Outside a lab this panics, before any firewall is changed.
    let outside = Outside::listen("HTTP/1.0 200 OK\r\n\r\n");
    let network = unique_name();
    let sandkeep = |verb: &str| {
        let mut command = Command::new(&stage.program);
        command.args(["egress", verb, "--network", &network]);
        command
    };
    let apply = async |script: &str| read(Command::new("sh").args(["-c", script])).await;

    read(Command::new("docker").args(["network", "create", &network])).await?;
    let played = async {
        let undo = read(sandkeep("rules").arg("--undo")).await?;
        let checked = async {
            apply(&read(&mut sandkeep("rules")).await?).await?;
            let mut check = sandkeep("check");
            check.args(["--json", "--image", IMAGE, "--target", &outside.address().to_string()]);
            check.arg(format!("--timeout={TIMEOUT_MS}ms"));
            for _ in 0..rounds {
                let report = samples.time((VERDICT, SANDKEEP), read(&mut check)).await?;
                let report: serde_json::Value = serde_json::from_str(&report)?;
                ensure!(report["verdict"] == "filtered", "the check reported {report}");
            }
            Ok(())
        };
        checked.await.and(apply(&undo).await.map(drop))
    };
    played.await.and(stage.engine()?.remove_network(&network).await.map_err(Into::into))
}
