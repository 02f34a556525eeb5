#![doc = include_str!("../README.md")]

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

const ROOTFS: &str = include_str!("rootfs.sh");

const POSTGRES: Recipe = Recipe {
    name: "postgres",
    packages: &["postgresql", "util-linux"],
    volume: "/var/lib/postgresql/data",
    entrypoint: include_str!("postgres.sh"),
    settings: &[
        r#"CMD ["postgres"]"#,
        "ENV PGDATA=/var/lib/postgresql/data",
        "EXPOSE 5432",
        "STOPSIGNAL SIGINT",
    ],
};

const REDIS: Recipe = Recipe {
    name: "redis",
    packages: &["redis-server"],
    volume: "/data",
    entrypoint: include_str!("redis.sh"),
    settings: &["USER redis"],
};

/// Builds each root file system that is not cached. This needs Debian's archive, and no Docker.
pub fn build() -> Result<()> {
    [POSTGRES, REDIS].iter().try_for_each(Recipe::build)
}

/// Whether [`build`] has nothing left to do.
pub fn are_built() -> bool {
    [POSTGRES, REDIS].iter().all(|recipe| recipe.rootfs().is_ok_and(|rootfs| rootfs.exists()))
}

/// The name of the Postgres image, which Docker has once this returns.
pub fn postgres() -> Result<String> {
    POSTGRES.import()
}

/// The name of the Redis image, which Docker has once this returns.
pub fn redis() -> Result<String> {
    REDIS.import()
}

#[derive(Debug)]
struct Recipe {
    /// Of the image, and of its user.
    name: &'static str,
    packages: &'static [&'static str],
    volume: &'static str,
    entrypoint: &'static str,
    /// Dockerfile instructions.
    settings: &'static [&'static str],
}

impl Recipe {
    fn version(&self) -> String {
        format!("{:.12x}", Sha256::digest(format!("{self:?}{ROOTFS}")))
    }

    fn rootfs(&self) -> Result<PathBuf> {
        Ok(cache()?.join(format!("{}-{}.tar", self.name, self.version())))
    }

    fn build(&self) -> Result<()> {
        let rootfs = self.rootfs()?;
        if rootfs.exists() {
            return Ok(());
        }
        eprintln!("building {}", rootfs.display());
        fs::create_dir_all(cache()?)?;
        let scratch = tempfile::tempdir_in(cache()?)?;
        let arguments = [&[self.name, self.volume, self.entrypoint], self.packages].concat();
        run(Command::new("sh").args(["-c", ROOTFS, "sh"]).args(arguments).current_dir(&scratch))
            .context("cannot build the image; it needs Debian, after `apt-get update`")?;
        Ok(fs::rename(scratch.path().join("rootfs.tar"), rootfs)?)
    }

    fn import(&self) -> Result<String> {
        let (tag, rootfs) = (format!("sandkeep-{}:{}", self.name, self.version()), self.rootfs()?);
        let file = File::open(&rootfs)
            .with_context(|| format!("no {}; run `cargo run -p servers`", rootfs.display()))?;
        // Two imports at once would give the tag two digests in turn.
        file.lock()?;
        if run(Command::new("docker").args(["image", "inspect", &tag])).is_err() {
            let volume = format!("VOLUME {}", self.volume);
            let common = ["ENV PATH=/usr/local/bin:/usr/bin:/bin", r#"ENTRYPOINT ["/entrypoint"]"#];
            let settings =
                [volume.as_str()].into_iter().chain(common).chain(self.settings.to_vec());
            let changes = settings.flat_map(|setting| ["--change", setting]);
            run(Command::new("docker").arg("import").args(changes).arg(&rootfs).arg(&tag))?;
        }
        Ok(tag)
    }
}

fn cache() -> Result<PathBuf> {
    let default = || Some(env::home_dir()?.join(".cache/sandbox-lab"));
    let lab = env::var_os("LAB_DIR").map(PathBuf::from).or_else(default);
    Ok(lab.context("there is no home folder; set LAB_DIR")?.join("servers"))
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
