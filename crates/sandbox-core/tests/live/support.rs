//! A client in a scratch home, and shorthands.

use std::fmt::Debug;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::ops::Deref;
use std::time::Duration;

use sandbox_core::{Client, ErrorKind, Exec, Result, Sandbox, Spec, Timeouts};
use tempfile::TempDir;

/// Ends at once when asked to, which `sleep` as process 1 does not.
pub(crate) const IDLE: &str = "trap 'exit 0' TERM; sleep 3600 & wait";

pub(crate) struct Keep {
    client: Client,
    pub(crate) scratch: TempDir,
}

impl Deref for Keep {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Keep {
    pub(crate) async fn on(backend: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let mut timeouts = Timeouts::default();
        timeouts.ready = Duration::from_secs(180);
        let client = Client::builder()
            .backend(backend)
            .home(scratch.path().join("home"))
            .timeouts(timeouts)
            .connect()
            .await;
        Self { client: client.expect("a live test needs its backend"), scratch }
    }

    pub(crate) async fn load(&self, image: testkit::Image) -> Spec {
        assert_eq!(self.load_image(image.write()).await.unwrap(), [image.tag()]);
        Spec::new(image.tag()).memory("256M")
    }

    /// Removes the checkpoints, and checks that nothing is left.
    pub(crate) async fn finish(self) {
        assert!(self.list().await.unwrap().items.is_empty());
        for checkpoint in self.checkpoints().await.unwrap().items {
            assert!(self.remove_checkpoint(&checkpoint.name).await.unwrap());
        }
        for folder in ["artifacts", "sandboxes"] {
            let left: Vec<_> = self.home().join(folder).read_dir().into_iter().flatten().collect();
            assert!(left.is_empty(), "{left:?}");
        }
    }
}

pub(crate) fn running(script: &str) -> Spec {
    Spec::new("busybox:lab").memory("256M").command(["sh", "-c", script])
}

pub(crate) fn idle() -> Spec {
    running(IDLE)
}

/// The output of a script that must succeed.
pub(crate) async fn sh(sandbox: &Sandbox, script: &str) -> String {
    sandbox
        .exec(Exec::shell(script))
        .await
        .unwrap()
        .ensure_success()
        .unwrap()
        .stdout_text()
        .trim_end()
        .to_owned()
}

#[track_caller]
pub(crate) fn refused<T: Debug>(result: Result<T>, kind: ErrorKind) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..300 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("never saw that {what}");
}

pub(crate) fn http_get(address: SocketAddr, path: &str) -> String {
    let mut connection = TcpStream::connect(address).unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
    let mut reply = String::new();
    connection.read_to_string(&mut reply).unwrap();
    reply.split_once("\r\n\r\n").unwrap_or_default().1.trim_end().to_owned()
}

/// Every byte value, so that nothing can pass for text.
pub(crate) fn noise(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index * 7 + index / 251) as u8).collect()
}
