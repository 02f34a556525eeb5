//! The flags that have `run` build its image.

use std::path::{self, PathBuf};

use clap::Args;
use sandbox_core::{Build, Result, Spec};

#[derive(Debug, Args)]
#[command(next_help_heading = "Build (docker)")]
pub(super) struct BuildFlags {
    /// Treat IMAGE as a build context, and run the image that `docker build` makes
    #[arg(long)]
    build: bool,
    /// The Dockerfile [default: the one in that folder]
    #[arg(long, value_name = "FILE", requires = "build")]
    dockerfile: Option<PathBuf>,
    /// Set an ARG
    #[arg(long, value_name = "KEY=VALUE", requires = "build", value_parser = parse_arg)]
    build_arg: Vec<(String, String)>,
    /// The stage to build [default: the last]
    #[arg(long, value_name = "STAGE", requires = "build")]
    build_target: Option<String>,
}

impl BuildFlags {
    /// A spec that has only its image.
    pub(super) fn spec_of(self, image: &str) -> Result<Spec> {
        if !self.build {
            return Ok(Spec::new(image));
        }
        let mut build = Build::new(image);
        (build.args, build.target) = (self.build_arg.into_iter().collect(), self.build_target);
        if let Some(dockerfile) = self.dockerfile {
            build.dockerfile = path::absolute(dockerfile)?;
        }
        Ok(Spec::from_build(build))
    }
}

fn parse_arg(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("use KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
