//! Agent jobs: provision a sandbox, upload a bundle, mount a relayfile workspace, run scripts and
//! tear down, on our sandboxes or on a provider of your own.
//!
//! ```no_run
//! use sandbox_core::Client;
//! use sandbox_core::job::{Bundle, Orchestrator, Provision, Script};
//!
//! # async fn job() -> sandbox_core::Result<()> {
//! let client = Client::connect().await?;
//! let job = Orchestrator::provision(&client, Provision::new("alpine").workdir("/job")).await?;
//! job.upload(Bundle::new().bytes("/job/task.txt", "say hello")).await?;
//! job.run(Script::new("task=$(cat task.txt)").session("main")).await?;
//! let run = job.run(Script::new("echo $task").session("main")).await?;
//! assert_eq!(run.text(), "say hello\n");
//! job.tear_down().await?;
//! # Ok(())
//! # }
//! ```

mod bundle;
mod orchestrator;
mod provider;
mod sandbox;
mod script;

pub use bundle::{Bundle, Source};
pub use orchestrator::Orchestrator;
pub use provider::{Finished, Pipe, Provider, Provision, Request, Runtime};
pub(crate) use script::{KILL_TIME, quote};
pub use script::{Run, Script};
