//! The table of msb's messages, and the cause that each stands for.
//!
//! Every pattern is anchored at the start of the message, where the words are msb's own. A name or
//! path that is quoted later therefore cannot select a row.

use std::str::FromStr;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex, RegexSet};

use crate::Cause;
use crate::output::is_absolute;

/// What msb's layers put in front of a message as it passes through them.
const WRAPPERS: &str = concat!(
    r#"^(?:failed to start "[^"]*": )?"#,
    "(?:(?:build_vm|config|network|image|other): )?",
    "(?:runtime error: )*",
);

type Signature = (&'static str, fn(&Fields<'_>) -> Cause);

/// The first row that matches wins, so the general ones come last.
#[rustfmt::skip]
const SIGNATURES: &[Signature] = &[
    // Booting.
    (r"sandbox process exited \(exit (?:status|code): 0\) before agent relay", |_| Cause::AgentRelayExit),
    (r"sandbox process exited \((.+?)\) before agent relay", |f| Cause::BootCrash { status: f.text(1) }),
    (r#"sandbox "[^"]*" startup timed out"#, |_| Cause::BootTimeout),
    (r"CPU virtualization is not available|/dev/kvm (?:is not|could not) ", |_| Cause::NoVirtualization),
    (r"[^ ]+ is not supported by this backend: selected msb runtime does not support (?:network\.http\.deny_response|runtime\.guest_clock)", |_| Cause::RuntimeProbe),
    (r"upgrade required: selected runtime .* does not advertise protected sandbox state\.[^/\\]* Probe failed: ", |_| Cause::RuntimeProbe),
    (r"upgrade required: selected runtime ", |_| Cause::RuntimeOutdated),
    (r"libkrunfw not found|microsandbox runtime (?:is not installed|installation is incomplete)", |_| Cause::RuntimeMissing),
    (r"mount: |mount [^ ]+: |mount-(?:dir|file|disk) source ", |_| Cause::MountSource),

    // A sandbox's state.
    (r"sandbox already exists: (?:sandbox )?'?([^' ]+)", |f| Cause::SandboxExists { name: f.text(1) }),
    (r"sandbox '([^']*)' already exists", |f| Cause::SandboxExists { name: f.text(1) }),
    (r"sandbox not found: ([^ ]+)", |f| Cause::SandboxNotFound { name: f.text(1) }),
    (r"sandbox still running", |_| Cause::StillRunning),
    (r#"(?:sandbox )+['"]([^'"]*)['"] (?:is not running|has no live runtime)"#, |f| Cause::NotRunning { name: f.get(1) }),
    (r"detached execution requires a running sandbox(?:; start it with `msb start ([^`]*)`)?", |f| Cause::NotRunning { name: f.get(1) }),
    (r"snapshot operations is not supported by this backend: full snapshots require a running", |_| Cause::NotRunning { name: None }),
    (r#"sandbox "([^"]*)" preparation is still finishing"#, |f| Cause::Preparing { name: f.text(1) }),
    (r"upgrade required: sandbox '([^']*)' is not running with protected sandbox state", |f| Cause::RestartRequired { name: f.text(1) }),
    (r"sandbox '([^']*)' is in state Starting ", |f| Cause::Starting { name: f.text(1) }),
    (r"sandbox '([^']*)' is in state ([A-Za-z]+) and cannot", |f| Cause::WrongState { name: f.text(1), state: f.text(2) }),
    (r#"agent client error: connect |(?:sandbox )*"[^"]*" has no agent endpoint"#, |_| Cause::AgentUnreachable),
    (r"graceful stop of sandbox .* timed out|timed out after [^ ]+ waiting for sandbox [^ ]+ to stop", |_| Cause::StopTimeout),

    // Commands in the guest.
    (r#"failed to exec "((?:[^"\\]|\\.)*)"(?:: ([a-z ]+):)?"#, |f| Cause::ExecSpawn { program: f.text(1), reason: f.get(2).unwrap_or_else(|| "exec".into()) }),
    (r"exec timed out after", |_| Cause::ExecTimeout),
    (r"exec session ended without exit event", |_| Cause::ExecLost),

    // msb's home. The numbers are SQLite's result codes.
    (r"(?:another )?microsandbox install operation (?:is )?in progress", |_| Cause::InstallLock),
    (r"database schema is newer than|This MSB_HOME has a newer or unrecognized database schema", |_| Cause::SchemaNewer),
    (r"self_downgrade_recovery_required", |_| Cause::DowngradeRecovery),
    (r"(?:database error|connect to .*): .*\(code: (?:8|11|13|14|26)\) [a-z /]*$", |_| Cause::StateDbUnusable),
    (r"database error: |connect to .*: error returned from database: ", |_| Cause::StateDb),
    (r"(?:invalid config: )?sandbox runtime socket path is too long(?:: shortest derived path is ([0-9]+) bytes.* shorter than ([0-9]+) bytes)?", |f| Cause::SocketPathTooLong { length: f.get(1), limit: f.get(2) }),

    // Images and registries.
    (r"(?:(?:image error: )?image not (?:cached|found)|snapshot image missing from cache): ([^ ]+)", |f| Cause::ImageMissing { reference: f.text(1) }),
    (r"image error: cache error at (.+): ", |f| Cause::ImageCache { path: f.text(1) }),
    (r"image in use by sandbox", |_| Cause::ImageInUse),
    (r"(?:image error: )?no manifest for platform ([^ ]+)", |f| Cause::ImagePlatform { platform: f.text(1) }),
    (r"(?:image error: )?registry error: (?:Not authorized|Authentication failure)", |_| Cause::RegistryAuth),
    (r"(?:image error: )?registry error: Server error: url [^ ]*, code: (?:429|5[0-9][0-9])", |_| Cause::RegistryUnavailable),
    (r"(?:image error: )?registry error: error sending request", |_| Cause::RegistryUnavailable),
    (r"(?:image error: )?registry error: Registry error: url [^ ]*, envelope: .*(?i-u:rate limit|too many requests|error: toomanyrequests)", |_| Cause::RegistryUnavailable),
    (r"(?:image error: )?registry error: Registry error: url [^ ]*, envelope: .*(?i-u:access to the resource is denied|authentication required)", |_| Cause::RegistryAuth),
    (r"(?:image error: )?registry error: (?:Image manifest not found|Registry error: )", |_| Cause::RegistryMissing),

    // Snapshots.
    (r"(?:invalid config: )?restore requires destination bindings for: ([^;]*);", missing_bindings),
    (r"(?:invalid config: )?restore requires destination bindings for: (.*)", missing_bindings),
    (r"(?:invalid config: )?(?:restore cannot add uncaptured|a full snapshot must restore with|external mount .* must retain captured)", |_| Cause::RestoreMismatch),
    (r#"(?:invalid config: )?sandbox "[^"]*" has an incomplete restore"#, |_| Cause::IncompleteRestore),
    (r"(?:invalid config: )?sandbox '[^']*' (?:has no OCI image pinned|uses a tmpfs root disk)", |_| Cause::CannotSnapshot),
    (r"(?:control client error: control operation rejected by peer: )?full capture and fork are unavailable while managed jobs", |_| Cause::JobsActive),
    (r"snapshot already exists: (.+)", |f| Cause::SnapshotExists { path: f.get(1).filter(|path: &String| is_absolute(path)) }),
    (r"snapshot not found: snapshot group (.*) has no head selected", |f| Cause::SnapshotNotFound { reference: f.text(1) }),
    (r"snapshot not found: (.+?)(?:: [^:]* \(os error [0-9]+\))?$", |f| Cause::SnapshotNotFound { reference: f.text(1) }),
    (r"(?:invalid config: )?cannot remove current head ([^; ]+)(?:.*'msb snapshot head ([^: ]+):)?", |f| Cause::HeadRemoval { id: f.text(1), group: f.get(2) }),
    (r"snapshot ([^ ]+) has [0-9]+ indexed child snapshot", |f| Cause::SnapshotHasChildren { id: f.text(1) }),
    (r"(?:invalid config: )?snapshot identity ([^ ]+) has [0-9]+ local copies", |f| Cause::SnapshotAmbiguous { id: f.text(1) }),
    (r"(?:invalid config: )?snapshot is in use by an active operation", |_| Cause::SnapshotBusy),
    (r"archive truncated|snapshot integrity check failed|failed to read entire block", |_| Cause::BadArchive),

    // The command line, in clap's words and then in msb's.
    (r"(?:unexpected argument|unrecognized subcommand) '([^']*)'", |f| Cause::Usage { argument: f.get(1) }),
    (r"the following required arguments|the argument '|(?:invalid|unexpected) value '|a value is required for '|equal sign is needed|'[^']*' requires a subcommand", |_| Cause::Usage { argument: None }),
    (concat!(
        "invalid config: |invalid size |invalid digit |environment variable '|volume (?:must|options) ",
        "|mount option \"|port must be |--vsock |inline secret values |restore --net-rule requires ",
        "|ambiguous copy endpoint |msb copy requires |`[^`]*` is (?:a port,|not a recognized) ",
        "|failed to create upper.ext4: image size is too small|network builder: ",
        "|sandbox has no default command|volume (?:not found|already exists): ",
    ), |_| Cause::InvalidConfig),
    (r"[^ ]+ (?:operations )?is not supported by this backend", |_| Cause::Unsupported),

    // The operating system. Error 5 is "access denied", in any language, on Windows only.
    (r"io error: (?:Input/output|I/O) error|cache error at |stat |sandbox fs error: |patch failed: ", |_| Cause::FileAccess),
    (r"io error: [^/\\]*\(os error 5\)$", |_| Cause::AccessDenied),
    (r"io error: .*\(os error 10048\)$", |_| Cause::PortInUse { address: None }),
    (r#"(?:[^/\\"'`]*(?:: |=))?(?i-u:address already in use|port is already allocated)(?: \(os error [0-9]+\))?$"#, port_in_use),
    (r"io error: ", |_| Cause::FileAccess),
    (r#"failed to start ""#, |_| Cause::BootFailed),
];

static ALL: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(SIGNATURES.iter().map(|(pattern, _)| anchored(pattern)))
        .expect("the patterns are valid")
});

/// Only a row that has matched is worth compiling with its groups.
static EACH: [OnceLock<Regex>; SIGNATURES.len()] = [const { OnceLock::new() }; SIGNATURES.len()];

fn anchored(pattern: &str) -> String {
    format!("{WRAPPERS}(?:{pattern})")
}

/// The cause of `message` and the row that gave it. A lower row is a more specific match.
pub(crate) fn identify(message: &str) -> Option<(usize, Cause)> {
    let row = ALL.matches(message).iter().next()?;
    let (pattern, build) = SIGNATURES[row];
    let regex = EACH[row]
        .get_or_init(|| Regex::new(&anchored(pattern)).expect("it compiled as part of the set"));
    Some((row, build(&Fields(regex.captures(message)?))))
}

struct Fields<'a>(Captures<'a>);

impl Fields<'_> {
    fn get<T: FromStr>(&self, group: usize) -> Option<T> {
        self.0.get(group)?.as_str().parse().ok()
    }

    fn text(&self, group: usize) -> String {
        self.get(group).unwrap_or_default()
    }
}

/// Reads `mount /a, disk /b c`. msb allows no comma in a guest path.
fn missing_bindings(fields: &Fields<'_>) -> Cause {
    let paths = fields
        .text(1)
        .split(',')
        .map(|item| item.find('/').map_or(item, |root| &item[root..]).trim().to_owned())
        .filter(|path| !path.is_empty())
        .collect();
    Cause::MissingBindings { paths }
}

fn port_in_use(fields: &Fields<'_>) -> Cause {
    let message = fields.text(0);
    let address =
        message.split([' ', '=']).find_map(|word| word.trim_end_matches(':').parse().ok());
    Cause::PortInUse { address }
}
