//! The promises, as comparisons of what the user was told with what msb and the home really hold.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::time::Duration;

use checkpoint_registry::store::Store;
use sandbox_core::{Client, Error, ErrorKind, Outcome, Output, Result, Sandbox, State, Timeouts};

use super::model::{Held, Model, STRANGER, UNSAVABLE, children, is_of};
use super::storm::Storm;
use crate::fake::{Boot, Health};

/// What [`restricted`](super::model::restricted) must be in each boot command, sorted.
const POLICY_FLAGS: [&str; 6] = [
    "--cpus=2",
    "--memory=256M",
    "--net-default=deny",
    "--net-rule=allow:egress@203.0.113.2:tcp:443",
    "--net-rule=allow:ingress@any",
    "--user=agent",
];

const BOOTS: [&str; 2] = ["create", "restore"];
const CHANGES: [&str; 8] =
    ["create", "restore", "start", "stop", "pause", "rm", "snapshot", "pull"];

fn is(call: &str, verbs: &[&str]) -> bool {
    call.split(' ').nth(1).is_some_and(|verb| verbs.contains(&verb))
}

fn flag<'a>(call: &'a str, name: &str) -> Option<&'a str> {
    call.split(' ').find_map(|word| word.strip_prefix(name))
}

/// The error of a call that must fail with `kind`, or else report a fault that struck first.
pub(super) fn refusal<T: Debug>(
    storm: &Storm,
    result: Result<T>,
    kind: ErrorKind,
    promise: &str,
) -> Error {
    let error = result.expect_err(promise);
    let is_fault = matches!(error.kind(), ErrorKind::Backend | ErrorKind::Timeout)
        && !storm.weather().struck.is_empty();
    assert!(error.kind() == kind || is_fault, "{promise}: {error:?}");
    error
}

pub(super) fn lost_checkpoint(home: &Path, promised: &BTreeSet<String>) -> Option<String> {
    let is_whole = |name: &&String| {
        let entry = Store::new(home).checkpoint(&Default::default(), &name.parse().unwrap());
        entry.unwrap().is_some_and(|entry| {
            holds_snapshot(home.join("artifacts").join(entry.artifact.id.to_string()))
        })
    };
    let lost = promised.iter().find(|name| !is_whole(name))?;
    Some(format!("promise 3: a kill would have lost the checkpoint {lost}"))
}

fn holds_snapshot(path: PathBuf) -> bool {
    path.ends_with("snapshot.json") || children(path).any(holds_snapshot)
}

/// Whether the call makes something that a prune could not find.
pub(super) fn unrecorded(home: &Path, call: &str) -> Option<String> {
    let store = Store::new(home);
    let is_recorded = if is(call, &BOOTS) {
        let (name, _) = flag(call, "--name=")?.rsplit_once('-').unwrap_or_default();
        let record = name.parse().ok().and_then(|name| store.sandbox(&name).unwrap());
        record.is_some_and(|record| store.has_live_owner(record.id).unwrap())
    } else if !is(call, &["snapshot"]) {
        true
    } else {
        let folder = flag(call, "--dest-dir=").or(flag(call, "--dest="))?;
        store.artifacts().unwrap().iter().any(|id| folder.contains(&id.to_string()))
    };
    (!is_recorded).then(|| format!("promise 8: no record with a live owner came before `{call}`"))
}

fn check_policy_flags(call: &str) {
    if is(call, &BOOTS) {
        let is_plain = |word: &&str| {
            let for_domain = word.contains("@domain=") || word.starts_with("--net-strict");
            !word.starts_with("--")
                || ["--name=", "--pull=", "--entrypoint=", "--port=127.0.0.1:"]
                    .iter()
                    .any(|it| word.starts_with(it))
                || for_domain && is(call, &["create"])
        };
        let mut policy: Vec<_> = call.split(' ').filter(|word| !is_plain(word)).collect();
        policy.sort_unstable();
        assert_eq!(policy, POLICY_FLAGS, "promise 1: {call}");
        assert!(flag(call, "--port=").is_some(), "promise 1: {call}");
    }
    let is_the_users = [" probe", " read", " on-boot"].iter().any(|end| call.ends_with(end));
    if is_the_users || call.contains("# detach.sh") {
        let setting = ["--env=", "--workdir=", "--user="].map(|name| flag(call, name));
        assert_eq!(setting, ["TEAM=search", "/work", "agent"].map(Some), "promise 1: an exec");
    }
    let saves_unsavable = is(call, &["pause", "snapshot"]) && call.contains(UNSAVABLE);
    assert!(!saves_unsavable, "promise 1: no restore could keep the policy of `{call}`");
}

impl Model {
    /// For a sandbox that a call has just returned as ready, with the outcome that it claimed.
    pub(super) fn check_ready(&self, sandbox: &Sandbox, claimed: Option<Outcome>) {
        let machine = self.machine(sandbox);
        let seen = &machine.activity;
        assert!(seen.passed_probe, "promise 5: its command has not passed: {machine:?}");
        assert!(!seen.on_boot_failed, "promise 5: its on-boot command failed: {machine:?}");
        let (outcome, runs) = match machine.boot {
            Boot::Cold => (Outcome::ColdBooted, 1),
            Boot::Resumed => (Outcome::Resumed, 0),
            Boot::Torn => panic!("promise 2: its evidence disagrees: {machine:?}"),
        };
        assert_eq!(claimed.unwrap_or(outcome), outcome, "promise 2: {machine:?}");
        assert_eq!((seen.launches, seen.on_boot_runs), (runs, runs), "promise 2: {machine:?}");
        assert!(seen.said_up || runs == 0, "promise 5: this boot printed no line: {machine:?}");
    }

    /// For a command that printed one of msb's errors, and failed as msb does.
    pub(super) fn check_mimicry(
        &self,
        sandbox: &Sandbox,
        words: &str,
        result: Result<Output>,
    ) -> Result<()> {
        let changes: Vec<_> = self.calls(&CHANGES);
        assert!(changes.is_empty(), "promise 4: {changes:?}");
        let is_calm = self.storm.weather().struck.is_empty();
        let world = self.fake.world();
        let own = world.machines.iter().filter(|(name, _)| is_of(name, sandbox));
        let runs: u32 = own.map(|(_, machine)| machine.failures).sum();
        drop(world);
        assert!(runs <= 1, "promise 4: the command ran {runs} times");
        assert!(result.is_ok() || runs == 0 || !is_calm, "promise 4: {result:?}");
        let output = result?;
        let expected = (1, Some(1), format!("error: {words}\n").into());
        assert_eq!((runs, output.code(), output.stderr_text()), expected, "promise 4");
        Ok(())
    }

    /// For every step, once its work has ended. It has no result if its caller gave up.
    pub(super) fn check_step(&self, before: &BTreeSet<PathBuf>, result: Option<&Result<()>>) {
        self.fake.calls("").iter().for_each(|call| check_policy_flags(call));

        if let Some(Err(error)) = result
            && let ErrorKind::Unsupported | ErrorKind::NotGranted = error.kind()
        {
            let (changes, now) = (self.calls(&CHANGES), self.records());
            assert!(changes.is_empty(), "promise 7: {changes:?} came before: {error}");
            assert_eq!(&now, before, "promise 7: the home changed before: {error}");
        }

        let (boots, machines) = (self.calls(&BOOTS), self.fake.world().machines.clone());
        let weather = self.storm.weather();
        let booted: BTreeSet<_> = boots.iter().map(|call| flag(call, "--name=")).collect();
        // Only a rollback saves a machine and then boots two under its name: the older, and its own.
        let may_fall_back = !self.calls(&["pause"]).is_empty();
        let is_retried = booted.len() + usize::from(may_fall_back) < boots.len();
        assert!(!is_retried || !weather.struck.is_empty(), "promise 4: msb was well: {boots:?}");
        assert_eq!(weather.broken, [""; 0]);
        assert_eq!(lost_checkpoint(self.keep.home(), &weather.promised), None);

        assert!(machines.contains_key(STRANGER), "promise 8: a stranger's machine was removed");
        for (name, machine) in machines.iter().filter(|(name, _)| *name != STRANGER) {
            assert!(machine.workloads <= 1, "promise 2: {name} runs its workload twice");
            assert!(machine.activity.on_boot_runs <= 1, "promise 4: {name} ran a command again");
            let is_held = self.sandboxes.iter().any(|held| is_of(name, &held.sandbox));
            assert!(is_held || weather.spoilt_a_removal, "promise 8: {name} is left: {result:?}");
        }
    }

    /// With msb well again, all that was promised is there, and all else can be cleared.
    pub(super) async fn check_end(mut self) {
        self.fake.world().chaos = None;
        self.begin_step(Health::Well, (false, false));
        let keep = self.fake.client_in(self.keep.home(), Timeouts::default());
        keep.prune(None).await.unwrap();
        for Held { sandbox, texts } in &self.sandboxes {
            let text =
                recover(&keep, sandbox).await.expect("promise 3: a sandbox's files are lost");
            assert!(texts.contains(&text), "promise 3: {} holds {text:?}", sandbox.name());
        }
        let promised = self.storm.weather().promised.clone();
        for name in promised {
            let copy = keep.restore(&keep.checkpoint(&name).await.unwrap()).await;
            let text = read(&copy.expect("promise 3")).await.unwrap();
            assert!(self.checkpoints[&name].contains(&text), "promise 3: {name} holds {text:?}");
        }
        self.fake.calls("").iter().for_each(|call| check_policy_flags(call));

        self.sandboxes.clear();
        self.keep.settle().await;
        keep.settle().await;
        let pruned = keep.prune(Some(Duration::ZERO)).await.unwrap();
        assert!(pruned.problems.is_empty(), "promise 8: {pruned:?}");
        let machines: Vec<_> = self.fake.world().machines.keys().cloned().collect();
        assert_eq!(machines, [STRANGER], "promise 8");
        let is_unfinished = |path: &PathBuf| path.extension().is_none_or(|ending| ending != "tar");
        let mut left = self.records();
        left.extend(children(keep.home().join("tmp")));
        left.extend(children(self.outside.path().to_owned()).filter(is_unfinished));
        assert!(left.is_empty(), "promise 8: {left:?}");
    }

    fn calls(&self, verbs: &[&str]) -> Vec<String> {
        self.fake.calls("").into_iter().filter(|call| is(call, verbs)).collect()
    }
}

/// What a sandbox's disk holds.
async fn recover(keep: &Client, sandbox: &Sandbox) -> Result<String> {
    assert_ne!(sandbox.inspect().await?.state, State::Paused, "promise 8: it is left paused");
    let sandbox = keep.get(sandbox.name()).await?;
    sandbox.start().await?;
    read(&sandbox).await
}

async fn read(sandbox: &Sandbox) -> Result<String> {
    Ok(sandbox.exec(["read"]).await?.stdout_text().into_owned())
}
