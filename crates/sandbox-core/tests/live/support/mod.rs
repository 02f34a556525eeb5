//! What the live tests share: a home for each, processes of their own, and shorthands.

mod guest;
mod home;
mod process;

use std::fmt::Debug;
use std::time::{Duration, Instant};

use sandbox_core::{ErrorKind, Result};

pub(crate) use self::guest::{IDLE, after, http_get, idle, noise, read, running, serving, sh};
pub(crate) use self::home::Home;
pub(crate) use self::process::{parents_home, run, succeeds, tell, try_run};

/// Tests that each get a home on one backend, and must leave it empty.
macro_rules! live {
    (on docker: $($tests:tt)*) => { live! { "docker", "needs Docker", $($tests)* } };
    (on msb: $($tests:tt)*) => { live! { "msb", "needs msb with KVM", $($tests)* } };
    ($backend:literal, $needs:literal, $(async fn $name:ident($home:ident) $body:block)*) => {$(
        #[tokio::test]
        #[ignore = $needs]
        async fn $name() {
            let $home = $crate::support::Home::on($backend);
            $body
            $home.finish().await;
        }
    )*};
}
pub(crate) use live;

/// The message of an error of that kind.
#[track_caller]
pub(crate) fn refused<T: Debug>(result: Result<T>, kind: ErrorKind) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

#[track_caller]
pub(crate) fn refused_with<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) -> String {
    let message = refused(result, kind);
    assert!(words.iter().all(|words| message.contains(words)), "{message}");
    message
}

pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds().await {
        assert!(Instant::now() < deadline, "never saw that {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// A name that no other test on this backend has.
pub(crate) fn unique(name: &str) -> String {
    format!("{name}-{}", std::process::id())
}
