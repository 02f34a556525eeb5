//! Runs the targets in `fuzz/`.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::cargo::cargo;
use crate::process::CommandExt;

/// Sanitizers need a nightly compiler, and find little in code that forbids `unsafe`.
const NO_SANITIZER: &str = "--sanitizer=none";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How long to run each target
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Run only this target
    target: Option<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    cargo(["fuzz", "--version"])
        .run_quietly()
        .context("fuzzing needs `cargo install --locked cargo-fuzz`")?;
    let listed = cargo(["fuzz", "list"]).read()?;
    let wanted = |target: &&str| options.target.as_deref().is_none_or(|only| only == *target);
    let targets: Vec<_> = listed.lines().filter(wanted).collect();
    ensure!(!targets.is_empty(), "no such target; there are:\n{listed}");

    for target in targets {
        let [corpus, seeds] =
            ["corpus", "seeds"].map(|kind| crate::root().join("fuzz").join(kind).join(target));
        fs::create_dir_all(&corpus)?;
        cargo(["fuzz", "build", NO_SANITIZER, target]).run()?;
        // libFuzzer writes only to the first folder, so the seeds stay as they are.
        let (status, log) = cargo(["fuzz", "run", NO_SANITIZER, target])
            .arg(corpus)
            .args(seeds.is_dir().then_some(seeds))
            .args(["--", "-timeout=10", &format!("-max_total_time={}", options.seconds)])
            .transcript()?;
        ensure!(status.success(), "{log}\nfuzzing {target} failed ({status})");
        let summary = log.lines().rfind(|line| line.starts_with("Done "));
        println!("{target}: {}", summary.with_context(|| format!("{log}\n{target} did not run"))?);
    }
    Ok(())
}
