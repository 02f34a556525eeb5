//! The commands that run in the gateway, and what they are sent beside the configuration.

use sandbox_spec::{Secret, SecretValue};

use crate::guest::BUNDLE;
use crate::walls::secret_hosts;
use crate::{File, RESOLVER, Refusal};

/// The line with which [`boot_command`] ends its report of the surroundings.
pub const BOOTED: &str = "waiting for a policy";

/// HAProxy holds all of a request's headers in one buffer.
const VALUE_LIMIT: usize = 8192;

/// The gateway's process 1. It needs `NET_ADMIN`, and a tmpfs at `/run`.
pub fn boot_command() -> Vec<String> {
    bash(include_str!("scripts/boot.sh"), [BOOTED.to_owned()])
}

/// Like [`boot_command`] with no report, for a gateway that may boot after the guest has run.
pub fn quiet_boot_command() -> Vec<String> {
    bash(include_str!("scripts/boot.sh"), [])
}

/// Reads a tar of [`Walls::files`](crate::Walls::files), and returns once they are in force.
///
/// The first tar of a boot must hold the [`secret_files`] too.
pub fn apply_command(secrets: &[Secret]) -> Vec<String> {
    let names = secret_hosts(secrets).into_iter();
    bash(include_str!("scripts/apply.sh"), [RESOLVER.to_string()].into_iter().chain(names))
}

/// Reads certificates, and makes the guest's [`BUNDLE`] of them and the gateway's CA.
pub fn trust_command() -> Vec<String> {
    bash(r#"cat /run/gateway/ca.pem - >"$1" && chmod 644 "$1""#, [BUNDLE.to_owned()])
}

/// The value of each of a spec's secrets, in its order, and the `roots` that their servers must have.
pub fn secret_files(values: &[(&Secret, SecretValue)], roots: &str) -> Result<Vec<File>, Refusal> {
    let mut files = vec![("roots.pem".to_owned(), roots.to_owned())];
    for (index, (secret, value)) in values.iter().enumerate() {
        let (variable, value) = (secret.variable().to_owned(), value.expose());
        if value.contains(char::is_control) {
            return Err(Refusal::ControlCharacter(variable));
        }
        if value.len() > VALUE_LIMIT {
            return Err(Refusal::ValueTooLong { variable, limit: VALUE_LIMIT });
        }
        files.push((format!("secret-{index}"), value.to_owned()));
    }
    Ok(files)
}

fn bash(script: &str, args: impl IntoIterator<Item = String>) -> Vec<String> {
    ["bash", "-c", script, "gateway"].map(str::to_owned).into_iter().chain(args).collect()
}
