//! An msb that keeps its machines in memory, and fails with recorded output when told to.

mod launcher;
mod machine;
mod reply;
mod world;

use std::fmt::Debug;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use backend_msb::{Attach, Invocation, Launcher, Msb, Runner};
use futures_util::{FutureExt, StreamExt, future, stream};
use sandbox_core::backend::Channel;
use sandbox_core::spec::SandboxName;
use sandbox_core::{Chunk, Client, ErrorKind, Result, Spec, Timeouts};
use tempfile::TempDir;

pub(crate) use self::launcher::{Job, Worker};
pub(crate) use self::machine::{Boot, Health, Machine, Snapshot};
pub(crate) use self::reply::{Reply, failing, printing, recorded};
pub(crate) use self::world::World;

// Others have reported these failures, and there is no recording of them.
pub(crate) const BUSY: &str =
    "database error: Execution Error: error returned from database: (code: 5) database is locked";
pub(crate) const CACHE: &str = "image error: cache error at /h/cache/layers/sha256_0a.tar.gz: No such file or directory (os error 2)";
pub(crate) const DENIED: &str = "io error: Access is denied. (os error 5)";
pub(crate) const FULL_DISK: &str = "io error: No space left on device (os error 28)";

/// What the system log says when a published port could not be bound.
pub(crate) const PORT_TAKEN: &str = "ERROR microsandbox_network::publisher: published TCP port listener failed bind=127.0.0.1:1 error=Address already in use (os error 98)\n";

#[derive(Debug, Clone)]
pub(crate) enum Fault {
    /// The call does nothing, and answers this.
    Instead(Reply),
    /// The call does its work, and then answers this.
    After(Reply),
    /// The call does its work, and never answers.
    Hang,
}

/// Decides, from a call's text, whether a fault strikes it.
pub(crate) type Chaos = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

#[derive(Clone, Default)]
pub(crate) struct Fake(Arc<Mutex<World>>);

impl Debug for Fake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Fake")
    }
}

impl Fake {
    pub(crate) fn client(&self, timeouts: Timeouts) -> (Client, TempDir) {
        let home = tempfile::tempdir().unwrap();
        (self.client_in(home.path(), timeouts), home)
    }

    pub(crate) fn client_in(&self, home: &Path, timeouts: Timeouts) -> Client {
        Client::builder()
            .home(home)
            .timeouts(timeouts)
            .custom_backend(Msb::new(self.clone(), timeouts))
            .build()
            .unwrap()
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    pub(crate) fn inject(&self, key: &str, fault: Fault) {
        self.world().faults.push((key.to_owned(), fault));
    }

    /// The calls so far that hold `key`.
    pub(crate) fn calls(&self, key: &str) -> Vec<String> {
        self.world().calls.iter().filter(|call| call.contains(key)).cloned().collect()
    }
}

impl Runner for Fake {
    fn endpoint(&self) -> String {
        "scripted".to_owned()
    }

    fn spawn(&self, call: &Invocation, _: Attach) -> Result<Channel> {
        let (mut world, text) = (self.world(), format!("msb {}", call.args().join(" ")));
        let planned = world
            .faults
            .iter()
            .position(|(key, _)| text.contains(key))
            .map(|index| world.faults.remove(index).1);
        let fault = planned.or_else(|| world.chaos.as_mut()?(&text));
        world.calls.push(text);
        let args: Vec<_> = call.args().iter().map(String::as_str).collect();
        for (variable, value) in call.secrets() {
            world.secrets.push(format!("{} {variable}={}", args[0], value.expose()));
        }
        let reply = match fault {
            Some(Fault::Instead(reply)) => reply,
            fault => match (world.answer(&args), fault) {
                (_, Some(Fault::Hang)) => Reply { blocks: true, ..Reply::default() },
                (_, Some(Fault::After(reply))) | (reply, _) => reply,
            },
        };
        let output = [Chunk::Stderr(reply.stderr.into()), Chunk::Stdout(reply.stdout.into())];
        let output = stream::iter(output.map(Ok));
        Ok(match reply.blocks {
            true => {
                Channel::new(output.chain(stream::pending()).boxed(), future::pending().boxed())
            }
            false => Channel::new(output.boxed(), future::ok(reply.exit).boxed()),
        })
    }

    fn sees_running(&self, machine: &SandboxName) -> bool {
        self.world()
            .machines
            .get(machine.as_str())
            .is_some_and(|machine| machine.status == "Running")
    }

    fn launcher(&self) -> Option<Box<dyn Launcher>> {
        self.world().job.is_some().then(|| Box::new(self.clone()) as _)
    }
}

pub(crate) fn spec() -> Spec {
    Spec::new("tiny:1")
}

#[track_caller]
pub(crate) fn refused<T: Debug>(result: Result<T>, kind: ErrorKind) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}
