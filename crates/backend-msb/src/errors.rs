//! msb's failures as Sandkeep errors.

use msb_classify::reply::ReplyError;
use msb_classify::{Cause, Failure};
use msb_cmd::Refusal;
use sandbox_backend::{Error, ErrorKind, Remedy};

const NO_KVM: &str = "no KVM: this host cannot boot a microVM; turn on virtualization (nested, in a VM) \
                                 and give this user access to /dev/kvm, or use the backend docker";

pub(crate) fn failed(failure: Failure) -> Error {
    let kind = match failure.cause() {
        Cause::NoVirtualization => {
            return Error::new(ErrorKind::Unavailable, format!("{NO_KVM} (msb: {failure})"))
                .with_source(failure);
        }
        // The program is always our shell, and msb blames it for a missing workdir too.
        Cause::ExecSpawn { .. } => {
            return Error::new(
                ErrorKind::Invalid,
                format!(
                    "the command could not be started; check its user and workdir (msb: {failure})"
                ),
            )
            .with_source(failure);
        }
        Cause::RuntimeMissing
        | Cause::SchemaNewer
        | Cause::StateDbUnusable
        | Cause::SocketPathTooLong { .. } => ErrorKind::Unavailable,
        Cause::SandboxNotFound { .. } => ErrorKind::NotFound,
        Cause::SandboxExists { .. } => ErrorKind::NameTaken,
        Cause::NotRunning { .. } => ErrorKind::NotRunning,
        Cause::WrongState { state, .. } if state == "Paused" => ErrorKind::Paused,
        Cause::ImageMissing { .. } | Cause::RegistryMissing | Cause::RegistryAuth => {
            ErrorKind::ImageMissing
        }
        Cause::SnapshotNotFound { .. } => ErrorKind::ArtifactMissing,
        Cause::MountSource => ErrorKind::HostResourceMissing,
        Cause::PortInUse { .. } => ErrorKind::PortInUse,
        Cause::BadArchive => ErrorKind::BadArchive,
        Cause::CannotSnapshot | Cause::Unsupported => ErrorKind::Unsupported,
        _ => ErrorKind::Backend,
    };
    Error::new(kind, format!("msb: {:.2000}\n{}", failure.to_string(), failure.advice()))
        .with_source(failure)
}

pub(crate) fn refused(refusal: Refusal) -> Error {
    match refusal.works_in_exec {
        true => Error::of(ErrorKind::Unsupported, refusal).advising(Remedy::ExecInteractively),
        false => Error::of(ErrorKind::Unsupported, refusal),
    }
}

pub(crate) fn unreadable(cause: ReplyError) -> Error {
    Error::of(ErrorKind::Backend, cause)
}

#[cfg(test)]
mod tests {
    use sandbox_spec::Spec;

    use super::*;

    #[test]
    fn only_a_refusal_of_the_workloads_input_recommends_an_exec() {
        let remedy = |spec: Spec, stdin| {
            let mut config = spec.build().unwrap();
            config.stdin = stdin;
            refused(msb_cmd::check(&config).unwrap_err()).remedy().cloned()
        };
        assert_eq!(remedy(Spec::new("alpine"), true), Some(Remedy::ExecInteractively));
        assert_eq!(remedy(Spec::new("alpine").env("MSB_terminal", "1"), false), None);
    }
}
