//! msb's failures as errors of ours.

use msb_classify::reply::ReplyError;
use msb_classify::{Cause, Failure};
use msb_cmd::Refusal;

use crate::{Error, ErrorKind};

const NO_KVM: &str = "no KVM: this host cannot boot a microVM; turn on virtualization (nested, in a VM) \
                                 and give this user access to /dev/kvm, or use the backend docker";

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let kind = match failure.cause() {
            Cause::NoVirtualization => {
                return Self::new(ErrorKind::Unavailable, format!("{NO_KVM} (msb: {failure})"))
                    .with_source(failure);
            }
            // The program is always our shell, and msb blames it for a missing workdir too.
            Cause::ExecSpawn { .. } => {
                return Self::new(
                    ErrorKind::Invalid,
                    format!(
                        "the command could not be started; check its user and workdir (msb: {failure})"
                    ),
                ).with_source(failure);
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
        Self::new(kind, format!("msb: {:.2000}\n{}", failure.to_string(), failure.advice()))
            .with_source(failure)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::of(ErrorKind::Unsupported, refusal)
    }
}

impl From<ReplyError> for Error {
    fn from(cause: ReplyError) -> Self {
        Self::of(ErrorKind::Backend, cause)
    }
}
