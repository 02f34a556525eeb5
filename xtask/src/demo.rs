//! The main job, shown on the real command line.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::cargo::{build, cargo};
use crate::process::CommandExt;
use crate::site::{Backend, Choice, IMAGE, Site, variable};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    choice: Choice,
}

pub(crate) fn run(Options { choice }: &Options) -> Result<()> {
    let built = build(&mut cargo(["build", "--package=sandkeep"]))?;
    let sandkeep = built.into_iter().find(|program| program.name == "sandkeep");
    show(choice, sandkeep.context("the build made no sandkeep binary")?.path)
}

/// Does the main job with this program, outside the checkout, and checks the result.
pub(crate) fn show(choice: &Choice, sandkeep: PathBuf) -> Result<()> {
    let site = match choice.backend {
        Some(backend) => choice.site(backend)?,
        None if choice.engine.is_some() => choice.site(Backend::Docker)?,
        // Of the two labs, Docker's runs at full speed.
        None => choice.own(Backend::Msb).map_or_else(|| choice.site(Backend::Docker), Ok)?,
    };
    println!("Using {site}.");

    // Container names are shared by everything on an engine.
    let names = ["seed", "one", "two"].map(|role| format!("{role}-{}", std::process::id()));
    let names = names.each_ref().map(String::as_str);
    let demo = Demo { site, sandkeep };
    let result = demo.journey(names);
    if result.is_err() {
        for name in names {
            let _ = demo.command(&["rm", name]).run_quietly();
        }
        let _ = demo.command(&["checkpoint", "rm", "seeded"]).run_quietly();
    }
    result
}

struct Demo {
    site: Site,
    sandkeep: PathBuf,
}

impl Demo {
    fn journey(&self, [seed, one, two]: [&str; 3]) -> Result<()> {
        println!("\n# Start a sandbox and write to it.");
        self.show(&["run", "-d", "--name", seed, "-m", "256M", IMAGE, "--", "sleep", "3600"])?;
        self.show(&["exec", seed, "--", "sh", "-c", "echo seeded >/root/notes"])?;

        println!("\n# Checkpoint it, and remove it.");
        self.show(&["checkpoint", "create", seed, "seeded"])?;
        self.show(&["rm", seed])?;

        println!("\n# Restore two copies, and change one.");
        self.show(&["restore", "seeded", "--name", one])?;
        self.show(&["restore", "seeded", "--name", two])?;
        self.show(&["exec", one, "--", "sh", "-c", "echo changed >>/root/notes"])?;

        println!("\n# Both have the data, and only the first has the change.");
        for (name, expected) in [(one, "seeded\nchanged\n"), (two, "seeded\n")] {
            let notes = self.show(&["exec", name, "--", "cat", "/root/notes"])?;
            ensure!(notes == expected, "{name} should hold {expected:?}, but holds {notes:?}");
        }

        println!("\n# Clean up.");
        self.show(&["rm", one, two])?;
        self.show(&["checkpoint", "rm", "seeded"])?;
        println!("\nTwo independent copies came back from one checkpoint.");
        Ok(())
    }

    /// Shows a command and its output, and returns the output.
    fn show(&self, args: &[&str]) -> Result<String> {
        let quote =
            |word: &&str| if word.contains(' ') { format!("'{word}'") } else { (*word).into() };
        println!("$ sandkeep {}", args.iter().map(quote).collect::<Vec<_>>().join(" "));
        let (status, output) = self.command(args).transcript()?;
        print!("{output}");
        ensure!(status.success(), "sandkeep {} failed ({status})", args[0]);
        Ok(output)
    }

    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.site.command(600);
        command.arg(variable("SANDKEEP_HOME", self.site.scratch()));
        command.arg(variable("SANDKEEP_BACKEND", self.site.backend.name()));
        command.arg(&self.sandkeep).args(args).current_dir(self.site.exchange());
        command
    }
}
