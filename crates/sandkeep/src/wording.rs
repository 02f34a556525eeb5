//! The library's advice names its own calls. Here it gets the verbs and flags that do the same.

use sandbox_core::archive::MissingGrants;
use sandbox_core::{Error, Remedy, egress};

/// The error's text, for someone at the command line.
pub(crate) fn message(error: &Error) -> String {
    let mut text = error.to_string();
    if let Some(missing) = error.find::<MissingGrants>() {
        text = text.replace(&missing.table(""), &missing.table("--grant "));
    }
    for remedy in error.egress_report().iter().flat_map(|report| &report.remedies) {
        text = text.replace(&remedy.to_string(), &with_flags(remedy));
    }
    match error.remedy().and_then(|remedy| Some((remedy.to_string(), as_verb(remedy)?))) {
        Some((call, verb)) => text.replace(&call, &verb),
        None => text,
    }
}

fn as_verb(remedy: &Remedy) -> Option<String> {
    Some(match remedy {
        Remedy::ListSandboxes => "`sandkeep ls` lists them".into(),
        Remedy::ListCheckpoints => "`sandkeep checkpoint ls` lists them".into(),
        Remedy::Restore(checkpoint, name) => {
            format!("`sandkeep restore {checkpoint} --name {name}` brings it back")
        }
        Remedy::ExecInteractively => "then use `exec -it NAME -- sh`".into(),
        Remedy::DefaultNetwork => remedy.to_string().replace("default_network", "--net default"),
        Remedy::Replace => "choose another name, or add --replace".into(),
        Remedy::SkipMounts => "--skip-mounts goes on without those files".into(),
        Remedy::ShareMounts => {
            "stop that sandbox, restore a checkpoint with another source in -v, or add --share-mounts"
                .into()
        }
        Remedy::Export => "`sandkeep checkpoint export` writes one".into(),
        Remedy::Grant => {
            "add those flags or --grant-all, or replace a mount with -v and the policy with --net"
                .into()
        }
        _ => return None,
    })
}

pub(crate) fn with_flags(remedy: &egress::Remedy) -> String {
    use egress::Remedy::{
        CloseHost, CloseOutside, MendImage, MendListener, NameTarget, TightenPolicy, UseAnotherPort,
    };
    let flags = match remedy {
        CloseHost { .. } | CloseOutside { .. } => "`sandkeep egress rules` prints the rules",
        TightenPolicy => "`--net none` or `--allow`",
        NameTarget(_) => "`--target` or `--public`",
        UseAnotherPort => "`--target` and `--dns-name`",
        MendListener => {
            "`--listener-timeout`, `run --probe-listener-timeout` or SANDBOX_EGRESS_LISTENER_READY_MS"
        }
        MendImage => "`--image` or `run --probe-image`",
        _ => return remedy.to_string(),
    };
    format!("{remedy} ({flags})")
}
