//! Starting the sandbox, or finding the one that an earlier server left.

use sandbox_core::backend::unless;
use sandbox_core::spec::{AllowRule, Argv, Config, NetworkPolicy};
use sandbox_core::{Client, Error, ErrorKind, Result, Sandbox};

pub(crate) async fn find_or_start(client: &Client, mut config: Config) -> Result<Sandbox> {
    if let Some(name) = &config.name
        && let Some(found) = unless(ErrorKind::NotFound, client.get(name).await)?
    {
        return take_over(&found, config).await.map(|()| found);
    }
    if config.command.is_none() && config.entrypoint.is_none() {
        (config.entrypoint, config.init) = (Some(Argv::new(["sleep", "infinity"])?), true);
        config.command = Some(Argv::new([""; 0])?);
    }
    let is_named = config.name.is_some();
    let mut sandbox = client.start(config.into()).await?;
    if is_named {
        sandbox.detach().await?;
    }
    Ok(sandbox)
}

async fn take_over(sandbox: &Sandbox, asked: Config) -> Result<()> {
    let found = sandbox.inspect().await?.config;
    if let Some(wall) = other_wall(&found, &asked) {
        let name = sandbox.name();
        let message = format!(
            "the sandbox {name} exists, and differs in its {wall}; ask for the same, remove it, or choose another name"
        );
        return Err(Error::new(ErrorKind::NameTaken, message));
    }
    let (old, new) = (found.policy.rules(), asked.policy.rules());
    let lacking = |rules: &[AllowRule], others: &[AllowRule]| {
        Vec::from_iter(rules.iter().filter(|rule| !others.contains(rule)).cloned())
    };
    let (revoked, allowed) = (lacking(old, new), lacking(new, old));
    if !revoked.is_empty() {
        sandbox.revoke_egress(revoked).await?;
    }
    if !allowed.is_empty() {
        sandbox.allow_egress(allowed).await?;
    }
    sandbox.start().await
}

/// The first wall that is not as it was asked for, and that cannot be changed.
fn other_wall(found: &Config, asked: &Config) -> Option<&'static str> {
    let mut mounts = asked.mounts.clone();
    for mount in &mut mounts {
        mount.host = host_system::files::real_path(&mount.host).unwrap_or_default();
    }
    let are_lists = [found, asked].iter().all(|it| matches!(it.policy, NetworkPolicy::Allow(_)));
    // A rollback turns a named volume into the sandbox's own.
    let mut shared = found.volumes.iter().filter(|volume| volume.name.is_some());
    let walls = [
        ("image", asked.build.is_some() || found.image == asked.image),
        ("network policy", are_lists || found.policy == asked.policy),
        ("network", found.network == asked.network),
        ("egress requirement", found.require_filtered == asked.require_filtered),
        ("published ports", found.ports == asked.ports),
        ("host ports", found.host_ports == asked.host_ports),
        ("secrets", found.secrets == asked.secrets),
        ("SSH agent", found.ssh_agent == asked.ssh_agent),
        ("mounts", found.mounts == mounts),
        ("volumes", shared.all(|volume| asked.volumes.contains(volume))),
        ("user", asked.user.is_none() || found.user == asked.user),
        ("limits", found.limits == asked.limits),
        ("read-only root", found.read_only == asked.read_only),
        ("dropped capabilities", found.dropped_capabilities == asked.dropped_capabilities),
        ("added capabilities", found.added_capabilities == asked.added_capabilities),
    ];
    walls.into_iter().find(|(_, is_same)| !is_same).map(|(wall, _)| wall)
}

pub(crate) fn describe(config: &Config) -> String {
    let rules: Vec<_> = config.policy.rules().iter().map(ToString::to_string).collect();
    let reach = match config.policy {
        NetworkPolicy::Default => "It has a network.".to_owned(),
        NetworkPolicy::Public => "It can reach the internet, but no private address.".to_owned(),
        _ if rules.is_empty() => "It has no network.".to_owned(),
        _ => format!("Of the network it can reach only {}.", rules.join(", ")),
    };
    format!(
        "These tools work in one Linux sandbox, made from the image {}. {reach} Only the person \
         who started it can change that. Take a checkpoint before a risky step: `diff` then shows \
         what changed, and `rollback` undoes it.",
        config.image
    )
}
