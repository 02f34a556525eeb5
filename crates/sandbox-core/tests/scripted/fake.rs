//! An msb that keeps its machines in memory, and fails with recorded output when told to.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::{FutureExt, StreamExt, future, stream};
use sandbox_core::backend::Channel;
use sandbox_core::msb::{Attach, Invocation, Msb, Runner};
use sandbox_core::spec::SandboxName;
use sandbox_core::{Chunk, Client, ErrorKind, Result, Spec, Timeouts};
use serde_json::{Value, json};
use tempfile::TempDir;

const CAPTURES: [&str; 2] = [
    include_str!("../../../msb-classify/captures/msb-without-kvm.jsonl"),
    include_str!("../../../msb-classify/captures/msb-live.jsonl"),
];

#[derive(Debug, Clone, Default)]
pub(crate) struct Reply {
    stdout: String,
    stderr: String,
    exit: i32,
}

/// What a real msb printed in that case.
pub(crate) fn recorded(case: &str) -> Reply {
    let key = format!("\"case\": \"{case}\"");
    let line = CAPTURES
        .iter()
        .flat_map(|file| file.lines())
        .find(|line| line.starts_with(&format!("{{{key}")));
    let capture: Value =
        serde_json::from_str(line.unwrap_or_else(|| panic!("no capture {case}"))).unwrap();
    let text = |key: &str| capture[key].as_str().unwrap().to_owned();
    Reply {
        stdout: text("stdout"),
        stderr: text("stderr"),
        exit: capture["exit"].as_i64().unwrap() as i32,
    }
}

pub(crate) fn printing(stdout: impl Into<String>) -> Reply {
    Reply { stdout: stdout.into(), ..Reply::default() }
}

/// For failures that others have reported, and that have no recording.
pub(crate) fn failing(message: &str) -> Reply {
    Reply { stderr: format!("error: {message}\n"), exit: 1, ..Reply::default() }
}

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

#[derive(Debug, Clone, Default)]
pub(crate) struct Machine {
    status: &'static str,
    pub(crate) is_closed: bool,
    /// Lost at a cold boot, like the next.
    marker: String,
    pub(crate) workloads: u32,
    pub(crate) disk: String,
}

#[derive(Default)]
pub(crate) struct World {
    pub(crate) calls: Vec<String>,
    pub(crate) machines: BTreeMap<String, Machine>,
    /// Each strikes once, at the next call whose text holds its key.
    faults: Vec<(String, Fault)>,
    pub(crate) chaos: Option<Chaos>,
    /// Whether a full restore loses the guest's memory, and its processes.
    pub(crate) forgets: (bool, bool),
}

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
        let reply = match fault {
            Some(Fault::Instead(reply)) => reply,
            fault => match (world.answer(&args), fault) {
                (_, Some(Fault::Hang)) => {
                    return Ok(Channel::new(stream::pending().boxed(), future::pending().boxed()));
                }
                (_, Some(Fault::After(reply))) | (reply, _) => reply,
            },
        };
        let output = [Chunk::Stderr(reply.stderr.into()), Chunk::Stdout(reply.stdout.into())];
        Ok(Channel::new(stream::iter(output.map(Ok)).boxed(), future::ok(reply.exit).boxed()))
    }

    fn sees_running(&self, machine: &SandboxName) -> bool {
        self.world()
            .machines
            .get(machine.as_str())
            .is_some_and(|machine| machine.status == "Running")
    }
}

impl World {
    fn answer(&mut self, args: &[&str]) -> Reply {
        let flag =
            |name: &str| args.iter().find_map(|arg| arg.strip_prefix(name)).unwrap_or_default();
        let last = args[args.len() - 1];
        match args {
            ["--version"] => recorded("version"),
            ["image", "inspect", ..] => recorded("image-inspect-json"),
            ["doctor" | "pull" | "logs", ..] => Reply::default(),
            ["create", ..] => self.boot(flag("--name="), args, Machine::default()),
            ["restore", ..] => match fs::read_to_string(Path::new(last).join("snapshot.json")) {
                Ok(saved) => {
                    let (disk, marker, workloads): (_, String, u32) =
                        serde_json::from_str(&saved).unwrap();
                    let marker = if self.forgets.0 { String::new() } else { marker };
                    let workloads = if self.forgets.1 { 0 } else { workloads };
                    self.boot(
                        flag("--name="),
                        args,
                        Machine { disk, marker, workloads, ..Machine::default() },
                    )
                }
                Err(_) => recorded("restore-not-found"),
            },
            ["snapshot", "create", ..] => self.with(flag("--from-sandbox="), |machine| {
                let folder = Path::new(flag("--dest-dir="))
                    .join(flag("--group="))
                    .join(format!("snap_{:032}", 1));
                let (marker, workloads) = if args.contains(&"--full") {
                    (&*machine.marker, machine.workloads)
                } else {
                    ("", 0)
                };
                fs::create_dir_all(&folder).unwrap();
                fs::write(
                    folder.join("snapshot.json"),
                    json!([machine.disk, marker, workloads]).to_string(),
                )
                .unwrap();
                printing(format!("snap_{:032}\n{}\n", 1, folder.display()))
            }),
            ["snapshot", "rm", ..] => fs::remove_dir_all(last)
                .map_or_else(|_| recorded("snapshot-rm-not-found"), |()| Reply::default()),
            ["rm", ..] => self
                .machines
                .remove(last)
                .map_or_else(|| recorded("rm-force-not-found"), |_| Reply::default()),
            ["status", ..] => self.with(last, |machine| {
                printing(json!({ "name": last, "status": machine.status }).to_string())
            }),
            [verb @ ("pause" | "resume" | "start" | "stop"), ..] => {
                self.with(last, |machine| machine.switch(verb))
            }
            ["exec", ..] => {
                let dashes = args.iter().position(|arg| *arg == "--").unwrap();
                let [_shell, _, _wrapper, _, nonce, command @ ..] = &args[dashes + 1..] else {
                    panic!("{args:?}")
                };
                self.with(args[dashes - 1], |machine| {
                    assert_ne!(
                        machine.status, "Stopped",
                        "this exec would have booted a stopped machine"
                    );
                    let reply = machine.run(command);
                    Reply { stdout: format!("{nonce} 40\n{}", reply.stdout), ..reply }
                })
            }
            _ => recorded("usage-unknown-subcommand"),
        }
    }

    fn boot(&mut self, name: &str, args: &[&str], machine: Machine) -> Reply {
        if self.machines.contains_key(name) {
            return recorded("create-already-exists");
        }
        self.machines.insert(
            name.to_owned(),
            Machine {
                status: "Running",
                is_closed: args.contains(&"--net-default=deny"),
                ..machine
            },
        );
        Reply::default()
    }

    fn with(&mut self, name: &str, call: impl FnOnce(&mut Machine) -> Reply) -> Reply {
        self.machines.get_mut(name).map_or_else(|| recorded("status-not-found"), call)
    }
}

impl Machine {
    fn switch(&mut self, verb: &str) -> Reply {
        match (verb, self.status) {
            ("pause" | "resume", "Stopped") => return recorded("pause-on-stopped"),
            ("pause", _) => self.status = "Paused",
            ("stop", _) => {
                (self.status, self.marker, self.workloads) = ("Stopped", String::new(), 0)
            }
            _ => self.status = "Running",
        }
        Reply::default()
    }

    fn run(&mut self, command: &[&str]) -> Reply {
        match command {
            ["write", text] => self.disk = (*text).to_owned(),
            ["read"] => return printing(&self.disk),
            ["fail", message] => return failing(message),
            [_, _, script, _, marker] if script.contains("# evidence.sh") => {
                if !marker.is_empty() {
                    self.marker = (*marker).to_owned();
                }
                return printing(format!(
                    "{}\n{}",
                    self.marker,
                    if self.workloads > 0 { "480 900\n" } else { "" }
                ));
            }
            [_, _, script, _, _, "workload", ..] if script.contains("# detach.sh") => {
                self.workloads += 1
            }
            [.., "status"] => {
                return printing(if self.workloads > 0 { "running" } else { "starting" });
            }
            [.., "wait"] => return printing("exited 0"),
            _ => {}
        }
        Reply::default()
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
