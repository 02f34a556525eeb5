//! The exit codes that several commands share.

pub(crate) const FAILURE: u8 = 1;
pub(crate) const USAGE: u8 = 2;
pub(crate) const TIMED_OUT: u8 = 124;
/// `run` and `exec` exit as the guest did, so our own failure has a code that guests seldom use.
pub(crate) const OWN_FAILURE: u8 = 125;
/// What a shell reports for a program that cannot be run.
pub(crate) const NOT_EXECUTABLE: u8 = 126;
/// What a shell reports for a program that does not exist.
pub(crate) const NO_PROGRAM: u8 = 127;
/// What a shell reports for a writer whose reader has gone.
pub(crate) const BROKEN_PIPE: u8 = 141;

pub(crate) fn of_guest(code: i32) -> u8 {
    code.try_into().unwrap_or(u8::MAX)
}
