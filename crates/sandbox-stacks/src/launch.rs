//! Making all of a stack's sandboxes, then starting each as soon as what it waits for is seen.

use std::collections::BTreeMap;

use compose_plan::Condition;
use futures_util::future::{try_join, try_join_all};
use sandbox_core::NamedLock;
use sandbox_core::backend::background::random_id;
use sandbox_core::spec::{Config, SandboxName};
use sandbox_core::{
    Checkpoint, Client, Error, ErrorKind, Network, RestoreOptions, Result, Sandbox, State,
};
use tokio::sync::watch;

use crate::Stack;
use crate::role::Role;
use crate::stack::{Member, roles_in};

/// A stack's name and network, before it has any sandbox.
pub(crate) struct Site {
    keep: Client,
    pub(crate) name: String,
    pub(crate) network: Network,
    _turn: NamedLock,
}

/// What one sandbox is made from.
pub(crate) struct Recipe {
    pub(crate) role: Role,
    pub(crate) source: Source,
    pub(crate) shares_volumes: bool,
}

pub(crate) enum Source {
    Image(Box<Config>),
    Saved(Box<(Checkpoint, RestoreOptions)>),
}

/// How far each service has been seen to get.
type Progress<'a> = BTreeMap<&'a str, watch::Sender<Option<Condition>>>;

impl Site {
    pub(crate) async fn claim(keep: &Client, name: Option<&str>) -> Result<Self> {
        let name = name.map_or_else(|| format!("sk-{:.10}", random_id().to_string()), Into::into);
        name.parse::<SandboxName>()?;
        let _turn = keep.exclusive("stack", &name).await?;
        let earlier = roles_in(keep, &name).await?.items;
        if earlier.iter().any(|(_, state)| *state != State::Missing) {
            let message = format!("the stack {name} exists; remove it, or choose another name");
            return Err(Error::new(ErrorKind::NameTaken, message));
        }
        let network = keep.network().await?;
        // The records that a killed owner left would pass for services of the new stack.
        for (role, _) in earlier {
            keep.get(role.sandbox).await?.remove().await?;
        }
        Ok(Self { keep: keep.clone(), name, network, _turn })
    }

    /// Returns once every service is ready. A failure removes them all.
    pub(crate) async fn launch(self, recipes: Vec<Recipe>) -> Result<Stack> {
        let Self { keep, name, network, _turn } = self;
        let made = make_all(&keep, recipes).await;
        let mut stack = Stack { keep, name, members: Vec::new(), network: Some(network) };
        let started = async {
            stack.members = made?;
            let sandboxes: Vec<_> = stack.members.iter().map(|member| &member.sandbox).collect();
            stack.keep.check_data_mounts(&sandboxes).await?;
            start_all(&stack.members).await
        };
        match started.await {
            Ok(()) => Ok(stack),
            Err(error) => Err(stack.abandon(error).await),
        }
    }
}

async fn make_all(keep: &Client, recipes: Vec<Recipe>) -> Result<Vec<Member>> {
    let (sharers, others): (Vec<_>, Vec<_>) = recipes.into_iter().partition(|it| it.shares_volumes);
    // The engine fills an empty volume as it makes a container, and two would trip over each other.
    let in_turn = async {
        let mut members = Vec::new();
        for recipe in sharers {
            members.push(make(keep, recipe).await?);
        }
        Ok(members)
    };
    let at_once: Vec<_> = others.into_iter().map(|recipe| make(keep, recipe)).collect();
    let (mut members, more) = try_join(in_turn, try_join_all(at_once)).await?;
    members.extend(more);
    members.sort_by(|one, other| one.role.service.cmp(&other.role.service));
    Ok(members)
}

async fn make(keep: &Client, Recipe { role, source, .. }: Recipe) -> Result<Member> {
    let sandbox = match source {
        Source::Image(config) => keep.create((*config).into()).await,
        Source::Saved(saved) => keep.create_from(&saved.0, &saved.1).await,
    };
    Ok(Member { sandbox: sandbox.map_err(|error| about(&role, error))?, role })
}

async fn start_all(members: &[Member]) -> Result<()> {
    let progress: Progress<'_> =
        members.iter().map(|it| (it.role.service.as_str(), watch::Sender::new(None))).collect();
    let starts: Vec<_> = members.iter().map(|member| start(member, members, &progress)).collect();
    try_join_all(starts).await?;
    require_no_failure(members).await
}

/// One that has no check, and that no other waits for, fails unnoticed.
pub(crate) async fn require_no_failure(members: &[Member]) -> Result<()> {
    for Member { role, sandbox } in members {
        if let State::Exited(code) = sandbox.inspect().await?.state {
            require_success(sandbox, code).await.map_err(|error| about(role, error))?;
        }
    }
    Ok(())
}

async fn start(member: &Member, all: &[Member], progress: &Progress<'_>) -> Result<()> {
    let Member { role, sandbox } = member;
    let reach =
        |condition| progress[role.service.as_str()].send_modify(|seen| *seen = Some(condition));
    if role.is_idle {
        reach(Condition::Completed);
        return Ok(());
    }
    for (name, condition) in &role.needs {
        if let Some(other) = progress.get(name.as_str()) {
            // The sender lives as long as this call, so the wait cannot fail.
            let _ = other.subscribe().wait_for(|seen| *seen >= Some(*condition)).await;
        }
    }
    let is_job =
        all.iter().any(|it| it.role.needs.get(&role.service) == Some(&Condition::Completed));
    let run = async {
        sandbox.start_with_callback(|| reach(Condition::Started)).await?;
        reach(Condition::Healthy);
        if is_job {
            require_success(sandbox, sandbox.wait().await?).await?;
            reach(Condition::Completed);
        }
        Ok(())
    };
    run.await.map_err(|error| about(role, error))
}

async fn require_success(sandbox: &Sandbox, code: Option<i32>) -> Result<()> {
    let how = match code {
        Some(0) => return Ok(()),
        Some(code) => format!("exited with {code}"),
        None => "ended without an exit code".to_owned(),
    };
    Err(Error::new(ErrorKind::NotReady, format!("it {how}\n{}", sandbox.report().await)))
}

fn about(role: &Role, error: Error) -> Error {
    error.context(format_args!("the service {}", role.service))
}
