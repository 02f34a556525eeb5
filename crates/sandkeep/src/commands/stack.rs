//! `sandkeep stack`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use sandbox_core::results::{
    OfService, SandboxSummary, StackForgotten, StackRemoved, StackRestored, StackStarted,
};
use sandbox_core::spec::{CheckpointName, SandboxName};
use sandbox_core::{Client, Error, ErrorKind, Result, State};
use sandbox_stacks::{Compose, Plan, Service, StackCheckpoint, UpOptions, results};

use super::announce::state;
use crate::Ui;
use crate::ui::{join, table};

/// Run a compose file as sandboxes, and save them as one (docker)
#[derive(Debug, Subcommand)]
#[command(after_help = "\
Example:
  sandkeep stack up --name shop
  sandkeep stack checkpoint shop filled
  sandkeep stack restore filled --name copy")]
pub(crate) enum Stack {
    /// Start each service on a new network, and wait until all are ready
    #[command(after_help = "Example:\n  sandkeep stack up -f compose.yaml --name shop")]
    Up(Up),
    /// Show what `up` would start, note and refuse; exit with 1 if it would refuse
    #[command(after_help = "Example:\n  sandkeep stack plan -f compose.yaml")]
    Plan(Files),
    /// Save every service and volume at one moment
    #[command(after_help = "Example:\n  sandkeep stack checkpoint shop filled")]
    Checkpoint {
        /// The stack
        stack: SandboxName,
        /// The checkpoint's name
        name: CheckpointName,
        /// Replace a checkpoint of this name even if its stack is another that still exists
        #[arg(long)]
        replace: bool,
    },
    /// Start an independent copy of a saved stack
    #[command(after_help = "Example:\n  sandkeep stack restore filled --name copy")]
    Restore {
        /// The stack's checkpoint
        checkpoint: CheckpointName,
        /// The copy's name [default: a generated one]
        #[arg(long)]
        name: Option<SandboxName>,
    },
    /// Remove a stack's sandboxes, volumes and network
    #[command(after_help = "Example:\n  sandkeep stack rm shop")]
    Rm {
        /// The stack
        stack: SandboxName,
    },
    /// Remove a stack's checkpoint
    #[command(after_help = "Example:\n  sandkeep stack forget filled")]
    Forget {
        /// The stack's checkpoint
        checkpoint: CheckpointName,
    },
}

#[derive(Debug, Args)]
pub(crate) struct Files {
    /// A compose file; a later one overrides [default: those that `docker compose` finds]
    #[arg(short, long)]
    file: Vec<PathBuf>,
    /// Take the values for ${...} from this file [default: .env]
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
    /// Include the services of this profile
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Up {
    #[command(flatten)]
    files: Files,
    /// The stack's name; its sandboxes are NAME-SERVICE [default: a generated one]
    #[arg(long)]
    name: Option<SandboxName>,
    /// Publish on the file's own host ports, in place of free ones
    #[arg(long)]
    fixed_ports: bool,
    /// Name a sandbox by its service's container_name
    #[arg(long)]
    fixed_names: bool,
}

impl Stack {
    /// `plan` makes no client, so that it needs no engine and no home.
    pub(crate) async fn run(self, client: impl Fn() -> Result<Client>, ui: &Ui) -> Result<u8> {
        match self {
            Self::Up(command) => command.run(&client()?, ui).await?,
            Self::Plan(files) => return show_plan(&files.plan().await?, ui),
            Self::Checkpoint { stack, name, replace } => {
                checkpoint(&client()?, ui, &stack, &name, replace).await?
            }
            Self::Restore { checkpoint, name } => {
                restore(&client()?, ui, &checkpoint, name).await?
            }
            Self::Rm { stack } => remove(&client()?, ui, &stack).await?,
            Self::Forget { checkpoint } => forget(&client()?, ui, &checkpoint).await?,
        }
        Ok(0)
    }
}

impl Files {
    async fn plan(self) -> Result<Plan> {
        let compose = self.file.into_iter().fold(Compose::default(), Compose::and_file);
        let compose = self.env_file.into_iter().fold(compose, Compose::env_file);
        self.profile.into_iter().fold(compose, Compose::profile).plan().await
    }
}

impl Up {
    async fn run(self, client: &Client, ui: &Ui) -> Result<()> {
        let plan = self.files.plan().await?;
        ui.notes(&plan.notes);
        let mut options =
            UpOptions::default().fixed_ports(self.fixed_ports).fixed_names(self.fixed_names);
        if let Some(name) = self.name {
            options = options.name(name.as_str());
        }
        let stack = sandbox_stacks::Stack::up_with(client, &plan, &options).await?;
        let name = stack.name().to_owned();
        let (services, text) = detach(stack, "started").await?;
        ui.report(&StackStarted { name, services, notes: results::notes(&plan.notes) }, text)
    }
}

async fn restore(
    client: &Client,
    ui: &Ui,
    checkpoint: &CheckpointName,
    name: Option<SandboxName>,
) -> Result<()> {
    let saved = StackCheckpoint::get(client, checkpoint.as_str()).await?;
    let stack = match name {
        Some(name) => sandbox_stacks::Stack::restore_as(client, &saved, name.as_str()).await?,
        None => sandbox_stacks::Stack::restore(client, &saved).await?,
    };
    let name = stack.name().to_owned();
    let (services, text) = detach(stack, "restored").await?;
    ui.report(&StackRestored { name, services, checkpoint: saved.name().to_owned() }, text)
}

/// Leaves the stack running. Returns its services, and a table of them.
async fn detach(
    stack: sandbox_stacks::Stack,
    done: &str,
) -> Result<(Vec<OfService<SandboxSummary>>, String)> {
    let (stack, mut services, mut rows) = (stack.detach().await?, Vec::new(), Vec::new());
    for (service, sandbox) in stack.services() {
        let info = sandbox.inspect().await?;
        let ports = join(&info.ports, ", ");
        // A job that had ended before the checkpoint.
        let state = if info.state == State::Starting { "not started".into() } else { state(&info) };
        rows.push([service.to_owned(), info.name.to_string(), state, ports]);
        services.push(OfService { service: service.to_owned(), result: (&info).into() });
    }
    let table = table(["SERVICE", "SANDBOX", "STATE", "PORTS"], rows);
    Ok((services, format!("{done} the stack {}\n{table}", stack.name())))
}

async fn checkpoint(
    client: &Client,
    ui: &Ui,
    stack: &SandboxName,
    name: &CheckpointName,
    replace: bool,
) -> Result<()> {
    let source = sandbox_stacks::Stack::get(client, stack.as_str()).await?;
    let saved = match replace {
        true => source.replace_checkpoint(name.as_str()).await?,
        false => source.checkpoint(name.as_str()).await?,
    };
    if saved.has_replaced() {
        ui.note(format_args!("replaced the older stack checkpoint {name}"));
    }
    for (service, part) in saved.services() {
        part.left_out().iter().for_each(|note| ui.note(format_args!("note: in {service}, {note}")));
    }
    let result = results::saved(&saved, stack.as_str());
    ui.report(&result, format_args!("saved the stack {stack} as {name}"))
}

async fn remove(client: &Client, ui: &Ui, name: &SandboxName) -> Result<()> {
    let stack = sandbox_stacks::Stack::get(client, name.as_str()).await?;
    let sandboxes: Vec<_> = stack.services().map(|(_, it)| it.name().clone()).collect();
    ui.step(&format!("removing {name}"));
    stack.remove().await?;
    let result = StackRemoved { name: name.to_string(), sandboxes };
    ui.report(&result, format_args!("removed the stack {name}"))
}

async fn forget(client: &Client, ui: &Ui, name: &CheckpointName) -> Result<()> {
    if !StackCheckpoint::remove_named(client, name.as_str()).await? {
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("there is no stack checkpoint {name}"),
        ));
    }
    ui.report(
        &StackForgotten { name: name.to_string() },
        format_args!("removed the stack checkpoint {name}"),
    )
}

fn show_plan(plan: &Plan, ui: &Ui) -> Result<u8> {
    let table = table(["SERVICE", "RUNS", "WAITS FOR", "PORTS"], plan.services.iter().map(row));
    let notes = plan.notes.iter().map(|note| format!("\nnote: {note}"));
    let refusals = plan.refusals.iter().map(|refusal| format!("\nrefused: {refusal}"));
    ui.report(&results::plan(plan), table + &notes.chain(refusals).collect::<String>())?;
    Ok(u8::from(!plan.refusals.is_empty()))
}

fn row(Service { name, config, needs, .. }: &Service) -> [String; 4] {
    let runs = match &config.build {
        Some(build) => format!("a build of {}", build.context.display()),
        None => config.image.to_string(),
    };
    let needs = needs.iter().map(|(name, until)| format!("{name} ({})", until.as_str()));
    let ports = config.ports.iter().map(|port| format!("{}/{}", port.guest, port.protocol));
    [name.clone(), runs, Vec::from_iter(needs).join(", "), Vec::from_iter(ports).join(", ")]
}
