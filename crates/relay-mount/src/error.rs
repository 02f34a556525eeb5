//! Why a mount could not be described, started or read.

/// Why a mount could not be described, started or read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option has a value that cannot work.
    #[error("invalid {option} {value:?}: {rule}")]
    #[non_exhaustive]
    Invalid {
        /// Which option.
        option: &'static str,
        /// What was given.
        value: String,
        /// What it has to be.
        rule: &'static str,
    },
    /// The guest lacks a tool, a tmpfs or a writable folder.
    #[error("this guest cannot hold the mount: {0}")]
    Guest(String),
    /// The token did not arrive, or is not a bearer token.
    #[error("the token is empty, or holds a space, a quote, a backslash or a non-ASCII character")]
    Token,
    /// The binary is missing, or does not run in this guest.
    #[error("no usable relayfile-mount; give a build for the guest's platform: {0}")]
    Binary(String),
    /// The folder has a live mount.
    #[error("a mount is already running in this folder; stop it, or ask to replace it")]
    AlreadyRunning,
    /// The folder was filled by a mount whose private state is not at hand.
    #[error(
        "{0} was filled by another mount, and mounting over it would send every file again; \
         use that mount's server, workspace, roots and state folder, or an empty folder"
    )]
    ForeignMirror(String),
    /// Another start or a stop took the mount away midway.
    #[error("the mount was replaced or stopped by someone else")]
    Replaced,
    /// The first sync did not finish.
    #[error("the first sync {failure}; the log ends:\n{log}")]
    #[non_exhaustive]
    Sync {
        /// How it ended.
        failure: SyncFailure,
        /// The last lines of the binary's log.
        log: String,
    },
    /// The daemon exited as soon as it was started. Holds the last lines of its log.
    #[error("the mount's daemon exited at once; the log ends:\n{0}")]
    Daemon(String),
    /// There is no mount to flush or stop.
    #[error("no such mount is running for this user; start one first")]
    NotRunning,
    /// Several mounts could be meant. Holds their folders.
    #[error("there are several mounts; name the folder of one: {}", .0.join(", "))]
    Ambiguous(Vec<String>),
    /// The guest's answer was missing, cut short or damaged. Holds the end of what came instead.
    #[error("no readable answer from the guest, which needs sh, base64 and sed: {0}")]
    Unreadable(String),
    /// The guest's answer is past a limit, which this names.
    #[error(
        "the guest's answer is over the limit of {0}; clear old drafts and receipts from the mount"
    )]
    TooLarge(&'static str),
    /// A start failed, and so did the clean-up after it.
    #[error("{0}\nthe clean-up got no answer either, so a mount process may still run")]
    NotCleanedUp(Box<Error>),
}

/// How a first sync ended without finishing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SyncFailure {
    /// The binary exited with this status. Its own idle watchdog ends it this way too.
    #[error("exited with status {0}")]
    Exited(u8),
    /// The binary exited 0, but its state shows an error or an unfinished sync.
    #[error("ended with an error")]
    Incomplete,
    /// It made no progress for the idle timeout, and did not end itself.
    #[error("made no progress and was killed")]
    Stalled,
    /// It was still going at the deadline.
    #[error("ran past its deadline and was killed")]
    Deadline,
    /// Something else killed it.
    #[error("was killed from outside")]
    Vanished,
}
