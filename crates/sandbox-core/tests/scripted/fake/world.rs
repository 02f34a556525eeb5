//! msb's verbs, over the machines that it has.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::json;

use super::{
    Chaos, DENIED, Fault, Health, Job, Machine, Reply, Snapshot, failing, printing, recorded,
};

#[derive(Default)]
pub(crate) struct World {
    pub(crate) calls: Vec<String>,
    /// Each secret that was in a call's environment, as `VERB VARIABLE=VALUE`.
    pub(crate) secrets: Vec<String>,
    pub(crate) machines: BTreeMap<String, Machine>,
    /// Each strikes once, at the next call whose text holds its key.
    pub(super) faults: Vec<(String, Fault)>,
    pub(crate) chaos: Option<Chaos>,
    /// Whether a full restore loses the guest's memory, and its processes.
    pub(crate) forgets: (bool, bool),
    pub(crate) health: Health,
    pub(crate) job: Option<Job>,
}

impl World {
    pub(super) fn answer(&mut self, args: &[&str]) -> Reply {
        let flag =
            |name: &str| args.iter().find_map(|arg| arg.strip_prefix(name)).unwrap_or_default();
        let last = args[args.len() - 1];
        match args {
            ["--version"] => recorded("version"),
            ["image", "inspect", ..] => recorded("image-inspect-json"),
            ["doctor" | "pull" | "logs", ..] => Reply::default(),
            ["create", ..] => self.boot(flag("--name="), args, Machine::default()),
            ["restore", ..] if self.job.as_ref().is_some_and(|job| job.is_inside) => {
                failing(DENIED)
            }
            ["restore", ..] => match fs::read(Path::new(last).join("snapshot.json")) {
                Ok(saved) => {
                    let machine = Machine::restore(Snapshot::decode(&saved), self.forgets);
                    self.boot(flag("--name="), args, machine)
                }
                Err(_) => recorded("restore-not-found"),
            },
            ["snapshot", "create", ..] => self.with(flag("--from-sandbox="), |machine| {
                let snapshot = machine.snapshot(args.contains(&"--full"));
                install(&snapshot.encode(), flag("--dest-dir="), flag("--group="))
            }),
            ["snapshot", "save", .., snapshot, archive] => {
                fs::copy(Path::new(snapshot).join("snapshot.json"), archive)
                    .map_or_else(|_| recorded("snapshot-save-not-found"), |_| printing(*archive))
            }
            ["snapshot", "load", archive, ..] => match fs::read(archive) {
                Ok(saved) => install(&saved, flag("--dest="), flag("--group=")),
                Err(_) => recorded("snapshot-load-missing"),
            },
            ["snapshot", "rm", ..] => fs::remove_dir_all(last)
                .map_or_else(|_| recorded("snapshot-rm-not-found"), |()| Reply::default()),
            ["rm", ..] => self
                .machines
                .remove(last)
                .map_or_else(|| recorded("rm-force-not-found"), |_| Reply::default()),
            ["ls", ..] => {
                let row = |(name, it): (_, &Machine)| json!({ "name": name, "status": it.status });
                printing(json!(self.machines.iter().map(row).collect::<Vec<_>>()).to_string())
            }
            ["status", ..] => self.with(last, |machine| {
                printing(json!({ "name": last, "status": machine.status }).to_string())
            }),
            [verb @ ("pause" | "resume" | "start" | "stop"), ..] => {
                self.with(last, |machine| machine.switch(verb))
            }
            ["modify", name, ..] => self.with(name, |machine| {
                assert_eq!(machine.status, "Stopped", "msb would ask for a restart");
                Reply::default()
            }),
            ["exec", ..] => self.exec(args),
            _ => recorded("usage-unknown-subcommand"),
        }
    }

    fn exec(&mut self, args: &[&str]) -> Reply {
        let (dashes, health) = (args.iter().position(|arg| *arg == "--").unwrap(), self.health);
        let [_shell, _, _wrapper, _, nonce, command @ ..] = &args[dashes + 1..] else {
            panic!("{args:?}")
        };
        self.with(args[dashes - 1], |machine| {
            assert_ne!(machine.status, "Stopped", "this exec would have booted a stopped machine");
            if machine.status == "Paused" {
                return recorded("exec-paused");
            }
            let reply = machine.run(command, health);
            Reply { stdout: format!("{nonce} 40\n{}", reply.stdout), ..reply }
        })
    }

    fn boot(&mut self, name: &str, args: &[&str], mut machine: Machine) -> Reply {
        if self.machines.contains_key(name) {
            return recorded("create-already-exists");
        }
        machine.is_closed = args.contains(&"--net-default=deny");
        machine.switch("start");
        self.machines.insert(name.to_owned(), machine);
        Reply::default()
    }

    fn with(&mut self, name: &str, call: impl FnOnce(&mut Machine) -> Reply) -> Reply {
        self.machines.get_mut(name).map_or_else(|| recorded("status-not-found"), call)
    }
}

/// Lays a snapshot out as msb does, and names it as msb does.
fn install(snapshot: &[u8], folder: &str, group: &str) -> Reply {
    let id = format!("snap_{:032}", 1);
    let folder = Path::new(folder).join(group).join(&id);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("snapshot.json"), snapshot).unwrap();
    printing(format!("{id}\n{}\n", folder.display()))
}
