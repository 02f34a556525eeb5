//! The cases that msb gives on a machine without KVM. Any KVM that this one has is hidden.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result};
use tempfile::TempDir;
use testkit::Image;

use super::{Recorder, Reply};
use crate::process::CommandExt;

/// What the captures call the scratch folder, and the folder that msb is installed in.
const USER: &str = "/home/u";
const INSTALLED: &str = "/opt/msb";

pub(super) struct Host {
    msb: PathBuf,
    scratch: TempDir,
    /// The current `MSB_HOME`. A case that changes it does so for those after it too.
    home: PathBuf,
}

impl Host {
    pub(super) fn new() -> Result<Self> {
        let scratch = TempDir::with_prefix_in("xtask-", "/tmp")?;
        let path = |name| scratch.path().join(name);
        for folder in ["dev", "fx/dir", "fx/a b", "fx/a:b", "fx/a,b", "fx/rootfs"] {
            fs::create_dir_all(path(folder))?;
        }
        symlink(path("fx/dir"), path("fx/lnk"))?;
        fs::write(path("f.txt"), "text\n")?;
        fs::write(path("junk.tar"), "junk\n")?;
        fs::copy(Image::busybox("tiny:1").cmd(["/bin/hello"]).write(), path("tiny.tar"))?;
        let host = Self { msb: crate::lab::packaged_msb()?, home: path("h"), scratch };
        host.sealed(["--version"]).run_quietly()?;
        Ok(host)
    }

    /// Brings about the state that the case starts from.
    fn prepare(&mut self, case: &str) -> Result<()> {
        let home = match case {
            "restore-not-found" => "h",
            "snapshot-load-with-image-fresh-home" => "h3",
            "create-socket-path-too-long" => &"h".repeat(100),
            "create-cache-missing-layers" => "h4",
            "create-cache-missing-fsmeta" => "h7",
            "db-corrupt" => "h5",
            "db-written-by-0.7.11" => "h6",
            "config-json-invalid" => "h8",
            "concurrent-first-use" => "h9",
            "create-rule-alone" => "hb",
            _ => "",
        };
        if !home.is_empty() {
            self.home = self.scratch.path().join(home);
            fs::create_dir_all(self.home.join("db"))?;
        }
        let load = || self.sealed(["load", "-i", "tiny.tar"]).run_quietly();
        match case {
            "create-socket-path-too-long" | "create-rule-alone" => load()?,
            "create-cache-missing-layers" | "create-cache-missing-fsmeta" => {
                load()?;
                let part = case.trim_start_matches("create-cache-missing-");
                fs::remove_dir_all(self.home.join("cache").join(part))?;
            }
            "logs-system-no-kvm-1s-later" => thread::sleep(std::time::Duration::from_secs(1)),
            "create-second-no-kvm" => self.sealed(["rm", "rd", "ra"]).run_quietly()?,
            "image-rm-alias" => self.leave_record(&["alias:2", "--name=al", "--root-disk=256M"])?,
            "snapshot-tmpfs-root" => {
                self.leave_record(&["tiny:1", "--name=tm", "--root-disk=tmpfs:64M"])?;
            }
            "db-corrupt" => fs::write(self.home.join("db/msb.db"), "not a database\n".repeat(100))?,
            "config-json-invalid" => fs::write(self.home.join("config.json"), "{")?,
            "db-schema-newer-synthetic-row" => {
                self.sql("INSERT INTO seaql_migrations VALUES ('m20990101_000001_future', 0)")?;
            }
            "install-lock-synthetic-row" => self.sql(&format!(
                "REPLACE INTO maintenance_lease (name, holder_pid, lease_expires_at)
                 VALUES ('install_exclusive', {}, '2099-01-01 00:00:00')",
                std::process::id()
            ))?,
            _ => {}
        }
        Ok(())
    }

    /// The boot fails, and leaves a stopped sandbox.
    fn leave_record(&self, args: &[&str]) -> Result<()> {
        self.sealed(["create", "--pull=never"]).args(args).transcript().map(drop)
    }

    fn sql(&self, statement: &str) -> Result<()> {
        let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
        let database = self.home.join("db/msb.db");
        Command::new("python3").args(["-c", script]).arg(database).arg(statement).run_quietly()
    }

    /// msb with no network, because `restore` and `exec` have no flag that forbids a pull.
    fn sealed<'a>(&self, argv: impl IntoIterator<Item = &'a str>) -> Command {
        self.command(&["--net"], argv)
    }

    fn command<'a>(&self, unshare: &[&str], argv: impl IntoIterator<Item = &'a str>) -> Command {
        let scratch = self.scratch.path();
        let mut command = Command::new("timeout");
        command.args(["120", "unshare", "--map-root-user", "--mount"]).args(unshare);
        command.args(["sh", "-c", include_str!("hide-kvm.sh"), "sh"]).arg(&self.msb);
        command.args(argv.into_iter().map(|word| word.replace(USER, &scratch.to_string_lossy())));
        command.current_dir(scratch).stdin(Stdio::null()).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", scratch).env("MSB_HOME", &self.home);
        command
    }

    fn shorten(&self, output: &[u8]) -> String {
        let installed = self.msb.ancestors().nth(2).unwrap_or(&self.msb);
        let text = String::from_utf8_lossy(output)
            .replace(&*self.scratch.path().to_string_lossy(), USER)
            .replace(&*installed.to_string_lossy(), INSTALLED);
        text.split_inclusive(' ').map(shorten_source_path).collect()
    }
}

impl Recorder for Host {
    fn obstacle(&self, _: &str) -> Option<&'static str> {
        None
    }

    fn record(&mut self, case: &str, argv: &[String]) -> Result<Reply> {
        self.prepare(case)?;
        let words = || argv.iter().map(String::as_str);
        let mut command = self.sealed(words());
        let output = match case {
            "error-clicolor-force" => command.env("CLICOLOR_FORCE", "1").output(),
            "error-clicolor-force-no-color" => {
                command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1").output()
            }
            "load-stdin-tag" => {
                command.stdin(File::open(self.scratch.path().join("tiny.tar"))?).output()
            }
            // It must share our network to meet our listener, and it says `--pull never`.
            "create-port-in-use" => {
                let _taken = TcpListener::bind("127.0.0.1:18099").context("port 18099")?;
                self.command(&[], words()).output()
            }
            "concurrent-first-use" => thread::scope(|scope| {
                for _ in 0..5 {
                    scope.spawn(|| self.sealed(words()).output());
                }
                command.output()
            }),
            _ => command.output(),
        }?;
        Ok(Reply {
            stdout: self.shorten(&output.stdout),
            stderr: self.shorten(&output.stderr),
            exit: output.status.code().context("msb was killed")?.into(),
        })
    }
}

/// A panic names its source file by where msb's makers built it.
fn shorten_source_path(word: &str) -> String {
    let in_registry = word.split_once("/registry/src/").and_then(|(_, rest)| rest.split_once('/'));
    in_registry.map_or(word.into(), |(_, file)| format!("/build/{file}"))
}
