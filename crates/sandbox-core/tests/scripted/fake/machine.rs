//! One microVM: its state, the commands that its guest knows, and its snapshots.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{BUSY, Reply, failing, printing, recorded};

/// How the guests' own programs behave.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Health {
    #[default]
    Well,
    /// A workload does not print that it is up.
    Mute,
    /// The command `probe` fails, in msb's words.
    Unready,
    /// The command `on-boot` fails, in msb's words.
    BadOnBoot,
}

/// What really happened at a machine's last boot.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Boot {
    #[default]
    Cold,
    Resumed,
    /// It has its memory without its processes, or the reverse.
    Torn,
}

/// What a machine has done since its last boot.
#[derive(Debug, Clone, Default)]
pub(crate) struct Activity {
    pub(crate) launches: u32,
    pub(crate) on_boot_runs: u32,
    pub(crate) on_boot_failed: bool,
    pub(crate) said_up: bool,
    pub(crate) passed_probe: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Machine {
    pub(super) status: &'static str,
    pub(crate) is_closed: bool,
    pub(crate) boot: Boot,
    pub(crate) activity: Activity,
    /// How often the command `fail` has run.
    pub(crate) failures: u32,
    pub(crate) disk: String,
    log: String,
    /// Lost at a cold boot, like all that follow.
    marker: String,
    pub(crate) workloads: u32,
    has_exited: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    disk: String,
    log: String,
    /// The marker, and how many workloads run.
    memory: Option<(String, u32)>,
}

impl Snapshot {
    pub(crate) fn of_disk(disk: &str) -> Self {
        Self { disk: disk.to_owned(), ..Self::default() }
    }

    /// With the keys of msb's own `snapshot.json` that an import reads.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut file = json!(self);
        file["scope"] = json!(if self.memory.is_some() { "checkpoint" } else { "file" });
        file["image"] = json!({ "reference": "tiny:1", "manifest_digest": "sha256:0a" });
        file.to_string().into()
    }

    pub(super) fn decode(file: &[u8]) -> Self {
        serde_json::from_slice(file).unwrap()
    }
}

impl Machine {
    pub(super) fn snapshot(&self, full: bool) -> Snapshot {
        let memory = full.then(|| (self.marker.clone(), self.workloads));
        Snapshot { disk: self.disk.clone(), log: self.log.clone(), memory }
    }

    pub(super) fn restore(saved: Snapshot, (loses_memory, loses_processes): (bool, bool)) -> Self {
        let mut machine = Self { disk: saved.disk, log: saved.log, ..Self::default() };
        if let Some((marker, workloads)) = saved.memory {
            machine.marker = if loses_memory { String::new() } else { marker };
            machine.workloads = if loses_processes { 0 } else { workloads };
            machine.boot = match (loses_memory, machine.workloads) {
                (false, left) if left == workloads => Boot::Resumed,
                (true, 0) => Boot::Cold,
                _ => Boot::Torn,
            };
        }
        machine
    }

    pub(super) fn switch(&mut self, verb: &str) -> Reply {
        match (verb, self.status) {
            ("pause" | "resume", "Stopped") => return recorded("pause-on-stopped"),
            ("pause", _) => self.status = "Paused",
            ("resume", _) => self.status = "Running",
            ("start", _) => (self.status, self.activity) = ("Running", Activity::default()),
            _ => {
                (self.status, self.boot) = ("Stopped", Boot::Cold);
                (self.marker, self.workloads, self.has_exited) = Default::default();
            }
        }
        Reply::default()
    }

    pub(super) fn run(&mut self, command: &[&str], health: Health) -> Reply {
        match command {
            [_, _, script, _, marker] if script.contains("# evidence.sh") => {
                if !marker.is_empty() {
                    self.marker = (*marker).to_owned();
                }
                let process = if self.workloads > 0 { "480 900\n" } else { "" };
                printing(format!("{}\n{process}", self.marker))
            }
            [_, _, script, _, _, "workload", ..] if script.contains("# detach.sh") => {
                self.workloads += 1;
                self.activity.launches += 1;
                self.activity.said_up = health != Health::Mute;
                self.log += if self.activity.said_up { "up\n" } else { "not up\n" };
                Reply::default()
            }
            [_, _, script, _, request @ ..] if script.contains("# workload.sh") => {
                self.supervise(request[0])
            }
            [_, _, script, _, "fresh", ..] if script.contains("# prepare.sh") => {
                if self.marker.is_empty() {
                    self.log.clear();
                }
                Reply::default()
            }
            _ => self.run_program(command, health),
        }
    }

    fn supervise(&mut self, request: &str) -> Reply {
        match request {
            "status" | "wait" if self.has_exited => printing("exited 0"),
            "status" => printing(if self.workloads > 0 { "running" } else { "starting" }),
            "wait" => Reply { blocks: true, ..Reply::default() },
            "signal" => {
                (self.workloads, self.has_exited) = (0, true);
                Reply::default()
            }
            _ => Reply { blocks: request == "follow", ..printing(&self.log) },
        }
    }

    fn run_program(&mut self, command: &[&str], health: Health) -> Reply {
        match command {
            ["write", text] => self.disk = (*text).to_owned(),
            ["read"] => return printing(&self.disk),
            ["fail", message] => {
                self.failures += 1;
                return failing(message);
            }
            ["probe"] if health == Health::Unready => return recorded("status-not-found"),
            ["probe"] => self.activity.passed_probe = true,
            [.., "on-boot"] => {
                self.activity.on_boot_runs += 1;
                self.activity.on_boot_failed = health == Health::BadOnBoot;
                if self.activity.on_boot_failed {
                    return failing(BUSY);
                }
            }
            _ => {}
        }
        Reply::default()
    }
}
