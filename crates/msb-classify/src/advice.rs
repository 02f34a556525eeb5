//! What to tell a person about each cause.

use crate::Cause;

pub(crate) fn advice(cause: &Cause) -> String {
    match cause {
        Cause::AgentRelayExit => "The VM stopped before its agent answered, which a slow host can \
            cause. Remove the sandbox with `msb rm -f` and boot it once more."
            .into(),
        Cause::BootCrash { status } if status.contains("SIGABRT") => "The VM aborted while \
            booting. On Linux this usually means no KVM: check that /dev/kvm exists and that you \
            may open it, or run `msb doctor`. Without KVM, use Docker instead."
            .into(),
        Cause::BootCrash { status } => format!(
            "The VM crashed while booting ({status}), and would again. Run `msb doctor`, and read \
             `msb logs --source system NAME`."
        ),
        Cause::BootTimeout => "The guest took too long to boot. Remove the sandbox with \
            `msb rm -f` and try again when the host is less busy."
            .into(),
        Cause::BootFailed => "Read `msb logs --source system NAME` for the reason, and remove the \
            sandbox with `msb rm -f` before another try."
            .into(),
        Cause::NoVirtualization => "This host has no KVM that you can use. Turn on virtualization \
            (nested, in a VM), load the KVM module and check that you may open /dev/kvm, or use \
            Docker instead."
            .into(),
        Cause::RuntimeProbe => "msb's check of its own binary timed out, which happens on a busy \
            host. Try again; if it keeps failing, upgrade msb."
            .into(),
        Cause::RuntimeMissing => "msb's installation is incomplete. Run `msb doctor` to see what \
            is missing, and install msb again."
            .into(),
        Cause::RuntimeOutdated => "The runtime that the message names is older than this msb \
            accepts. Upgrade that copy too, or point MSB_PATH at a current one."
            .into(),
        Cause::MountSource => {
            "The host path of a mount cannot be used. Create it, or correct the mount.".into()
        }
        Cause::PortInUse { address } => format!(
            "{} is already in use. Choose another host port, or stop the program that holds it.",
            address.map_or("A host port".into(), |address| format!("The host address {address}"))
        ),
        Cause::SandboxExists { name } => format!(
            "Choose another name, or remove the old sandbox with `msb rm -f {name}`. If msb then \
             cannot find it, a failed create left its folder behind: `msb create --replace` \
             clears that."
        ),
        Cause::SandboxNotFound { name } => format!(
            "No sandbox is named {name}. Look for it in `msb ls`, and check that MSB_HOME is the \
             one it was made in."
        ),
        Cause::StillRunning => "Stop the sandbox first, or remove it with `msb rm -f`.".into(),
        Cause::NotRunning { name } => format!(
            "The sandbox is not running. Start it with `msb start {}`.",
            name.as_deref().unwrap_or("NAME")
        ),
        Cause::Starting { name } => format!("{name} is still booting. Try again in a moment."),
        Cause::Preparing { name } => {
            format!("msb is still working on the files of {name}. Try again in a moment.")
        }
        Cause::RestartRequired { name } => format!(
            "{name} was started before msb was upgraded. Restart it with `msb stop {name}` and \
             `msb start {name}`, and then take the snapshot or fork."
        ),
        Cause::WrongState { name, state } if state == "Paused" => {
            format!("The sandbox is paused. Resume it with `msb resume {name}`.")
        }
        Cause::WrongState { name, state } => format!(
            "A sandbox in the state {state} cannot be started. Remove it with `msb rm -f {name}` \
             and create it again."
        ),
        Cause::AgentUnreachable => "The guest's agent is not listening, as happens while a \
            sandbox starts or stops. Try again in a moment, or check `msb status`."
            .into(),
        Cause::ExecSpawn { program, reason } => format!(
            "The guest could not start {program} ({reason}). Check that the image has it, that it \
             is executable, and that the user and working directory exist there."
        ),
        Cause::ExecTimeout => "The command ran past its timeout and may have done part of its \
            work. Check what it did, then allow it more time."
            .into(),
        Cause::ExecLost => "The command's exit status never arrived, so it may have run. Check \
            `msb status` and what the command did before you repeat it."
            .into(),
        Cause::StopTimeout => "The sandbox may still be running. Allow it more time, or kill it \
            with `msb stop -f`, which loses unflushed writes."
            .into(),
        Cause::InstallLock => "msb is being installed or upgraded. Try again when that ends; the \
            lock of an interrupted install expires within 30 minutes."
            .into(),
        Cause::StateDb => "Another msb process was using the state database. Try again.".into(),
        Cause::StateDbUnusable => "msb cannot use db/msb.db in its home folder. Check the free \
            space and permissions there. If the file is corrupt, restore it from a backup or set \
            MSB_HOME to a new folder."
            .into(),
        Cause::SchemaNewer => "A newer msb has upgraded this home folder. Upgrade msb, or give \
            each version its own MSB_HOME."
            .into(),
        Cause::DowngradeRecovery => "A downgrade of msb was interrupted. Finish it as the message \
            says, or set MSB_HOME to a new folder."
            .into(),
        Cause::SocketPathTooLong { .. } => "MSB_HOME is too long for the Unix sockets that msb \
            keeps under it. Set MSB_HOME to a folder whose path has at most 50 bytes."
            .into(),
        Cause::ImageMissing { reference } => format!(
            "The image {reference} is not on this host. Pull it, or load it from an archive with \
             `msb load -i FILE`."
        ),
        Cause::ImageCache { .. } => "The cached image is damaged. If you can pull or load it \
            again, remove it with `msb image rm` and do so."
            .into(),
        Cause::ImageInUse => "Remove the sandboxes and snapshots that use the image first.".into(),
        Cause::ImagePlatform { platform } => {
            format!("Choose an image or tag that is built for {platform}.")
        }
        Cause::RegistryAuth => "The registry refused access. Check the image's name, since a \
            missing repository can look like this, and log in with `msb registry login`."
            .into(),
        Cause::RegistryMissing => {
            "The registry has no such image. Check its name and tag for mistakes.".into()
        }
        Cause::RegistryUnavailable => "The registry is out of reach, failing or limiting your \
            rate. Check the network and try again later, or load the image with `msb load`."
            .into(),
        Cause::MissingBindings { paths } => format!(
            "The snapshot had mounts at {}. Restore it with `-v HOST:GUEST` for each.",
            paths.join(", ")
        ),
        Cause::RestoreMismatch => "A full snapshot resumes only with the CPUs, memory and mounts \
            that it captured. Restore with those, or boot its disk alone with `--disk-only`."
            .into(),
        Cause::IncompleteRestore => "A restore was interrupted. Remove the sandbox with \
            `msb rm -f` and restore the snapshot again."
            .into(),
        Cause::CannotSnapshot => "A disk snapshot needs a sandbox made from an OCI image, with \
            its root on a disk. Create the sandbox that way."
            .into(),
        Cause::JobsActive => "Wait for the sandbox's jobs to end, or find them with `msb jobs` \
            and kill them. A disk snapshot works meanwhile."
            .into(),
        Cause::SnapshotExists { path: Some(path) } => {
            format!("A snapshot is already at {path}. Use it, or choose another destination.")
        }
        Cause::SnapshotExists { path: None } => {
            "Choose another snapshot name, or remove the old one with `msb snapshot rm`.".into()
        }
        Cause::SnapshotNotFound { .. } => "Look for the snapshot in `msb snapshot ls`, and name \
            it as GROUP:MEMBER or by its path. A member's name alone is not found."
            .into(),
        Cause::HeadRemoval { id, group } => format!(
            "{id} is the head of its group. Select another with `msb snapshot head {}:MEMBER`, or \
             remove the other members first. `-f` does not help.",
            group.as_deref().unwrap_or("GROUP")
        ),
        Cause::SnapshotHasChildren { id } => format!(
            "Later snapshots descend from {id}. Remove them first, or use `msb snapshot rm -f`."
        ),
        Cause::SnapshotAmbiguous { id } => {
            format!("{id} has several copies here. Name one as GROUP:MEMBER or by its path.")
        }
        Cause::SnapshotBusy => "Another operation is using the snapshot. Try again soon.".into(),
        Cause::BadArchive => {
            "The archive is cut short, damaged or of another kind. Copy or export it again.".into()
        }
        Cause::AccessDenied => "Windows may still hold the files of an earlier sandbox of this \
            name. Wait a moment and use another name; if that fails, check the permissions."
            .into(),
        Cause::FileAccess => "Check that the paths you gave exist and that you may use them, and \
            that the disk has room."
            .into(),
        Cause::Unsupported => "This msb cannot do that. Upgrade it, or leave out the option that \
            the message names."
            .into(),
        Cause::InvalidConfig => "Correct the value that the message names.".into(),
        Cause::Usage { argument: Some(argument) } => format!(
            "This msb does not know `{argument}`. Check `msb --help`, and upgrade msb if it \
             belongs to a later version."
        ),
        Cause::Usage { argument: None } => "Correct the command line; see `msb --help`.".into(),
        Cause::Unknown => "This is not a known msb failure. Read the message, run `msb doctor`, \
            and look at `msb logs --source system NAME`."
            .into(),
    }
}
