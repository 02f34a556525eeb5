//! What to say of a sandbox that has just come up.

use sandbox_core::egress::GatewayState;
use sandbox_core::results::{self, Revived};
use sandbox_core::{Outcome, Result, Sandbox, SandboxInfo, State};

/// One line, such as `started db on docker`.
pub(super) fn headline(done: &str, info: &SandboxInfo) -> String {
    let ports: String = match info.ports_are_forwarded && info.detached && !info.ports.is_empty() {
        true => format!("; `sandkeep forward {}` opens its ports", info.name),
        false => info.ports.iter().map(|port| format!(", publishing {port}")).collect(),
    };
    let ended = if let State::Exited(_) = info.state {
        format!("; its workload has already {}", state(info))
    } else {
        String::new()
    };
    format!("{done} {} on {}{ports}{ended}", info.name, info.backend)
}

pub(super) fn state(info: &SandboxInfo) -> String {
    match (info.state, info.gateway.filter(|gateway| *gateway != GatewayState::Up)) {
        (State::Exited(Some(code)), _) => format!("exited ({code})"),
        (state @ (State::Running | State::Paused), Some(gateway)) => {
            format!("{state} (gateway {gateway})")
        }
        (state, _) => state.to_string(),
    }
}

/// The result and the line for a sandbox that has come back.
pub(super) async fn came_back(
    done: &str,
    sandbox: &Sandbox,
    outcome: Option<Outcome>,
) -> Result<(Revived, String)> {
    let info = sandbox.inspect().await?;
    let how = outcome.map(|outcome| format!(": {outcome}")).unwrap_or_default();
    Ok((results::revived(&info, outcome), headline(done, &info) + &how))
}
