//! The tools, as a client sees them. Their doc comments are what the model reads.

use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use rmcp::handler::server::tool::{ToolCallContext, ToolRouter};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    IntoContents, ServerCapabilities, ServerConfig,
};
use rmcp::schemars::{self, JsonSchema};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, tool, tool_handler, tool_router};
use sandbox_core::spec::NetworkPolicy;
use sandbox_core::types::Advice;
use sandbox_core::{Capture, Compare, Error, ErrorKind, Remedy};
use serde::Deserialize;

use crate::order::Place;
use crate::text::{cut, lines, noting};
use crate::{Server, files};

const DEFAULT_SECONDS: u32 = 120;
const NEW_SHELL: &str = "the shell is new, with the folder and variables of the start";

pub(crate) struct Tools {
    server: Server,
    router: ToolRouter<Self>,
}

/// A result that says what went wrong. An error of the protocol would not reach the model.
struct Failure(String);

type Answer = Result<String, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let text = error.message().worded(|advice| {
            let skips_mounts = *advice == Advice::Remedy(Remedy::SkipMounts);
            skips_mounts.then(|| "`skip_mounts` goes on without those files".to_owned())
        });
        Self(cut(&text, "it said more"))
    }
}

impl IntoContents for Failure {
    fn into_contents(self) -> Vec<ContentBlock> {
        self.0.into_contents()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    /// Text for a POSIX shell.
    command: String,
    /// It is killed after this long. The default is 120.
    timeout_seconds: Option<NonZeroU32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadFile {
    /// Absolute, or from the shell's folder.
    path: String,
    /// Where to begin. The default is 1.
    first_line: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteFile {
    /// Absolute, or from the shell's folder.
    path: String,
    /// All that the file is to hold.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListFiles {
    /// A folder. The default is the shell's.
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Save {
    /// Letters, digits, `.`, `_` and `-`. It replaces this sandbox's checkpoint of that name.
    name: Option<String>,
    /// What the state is, for `list_checkpoints` to show.
    message: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Diff {
    /// The checkpoint to compare with. The default is the sandbox's start.
    #[serde(alias = "checkpoint")]
    name: Option<String>,
    /// Only what is at or below this path.
    path: Option<String>,
    /// Go on even if files of the workdir are in a mount, and so are not compared.
    #[serde(default)]
    skip_mounts: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rollback {
    /// The checkpoint. The default is the newest that `checkpoint` took.
    name: Option<String>,
    /// Go on even if files of the workdir are in a mount, and so cannot go back.
    #[serde(default)]
    skip_mounts: bool,
}

#[tool_router]
impl Tools {
    pub(crate) fn of(server: Server) -> Self {
        Self { server, router: Self::tool_router() }
    }

    /// Runs a command in the sandbox, with no input, and returns its stdout and stderr. All commands
    /// share one shell, so `cd` and `export` last. Start a server with `&`.
    #[tool]
    async fn run(&self, Parameters(Run { command, timeout_seconds }): Parameters<Run>) -> Answer {
        let Server { sandbox, shell, .. } = &self.server;
        let seconds = timeout_seconds.map_or(DEFAULT_SECONDS, NonZeroU32::get);
        let ran = shell.run(sandbox, &command, Duration::from_secs(seconds.into())).await?;
        let output = cut(&ran.text(), "send the output to a file to see all of it");
        let ending = match ran.exit_code {
            Some(0) => return Ok(output),
            Some(code) => format!("exit code {code}"),
            None => format!("timed out after {seconds} s, and was killed; raise timeout_seconds"),
        };
        Err(Failure(noting(&output, &ending)))
    }

    /// Reads a text file in the sandbox. A long one comes in parts.
    #[tool(annotations(read_only_hint = true))]
    async fn read_file(&self, Parameters(asked): Parameters<ReadFile>) -> Answer {
        let first = asked.first_line.unwrap_or(NonZeroUsize::MIN);
        Ok(files::read(&self.server.sandbox, &self.resolve(&asked.path).await?, first).await?)
    }

    /// Writes a file in the sandbox, and makes its folder. A file that is replaced keeps its mode.
    #[tool]
    async fn write_file(&self, Parameters(asked): Parameters<WriteFile>) -> Answer {
        Ok(files::write(&self.server.sandbox, &self.resolve(&asked.path).await?, asked.text)
            .await?)
    }

    /// Lists a folder in the sandbox, as `ls -lA` does.
    #[tool(annotations(read_only_hint = true))]
    async fn list_files(&self, Parameters(asked): Parameters<ListFiles>) -> Answer {
        let path = self.resolve(&asked.path.unwrap_or_default()).await?;
        Ok(files::list(&self.server.sandbox, &path).await?)
    }

    /// Saves the sandbox's files, for `diff` and `rollback`. It keeps running.
    #[tool]
    async fn checkpoint(&self, Parameters(Save { name, message }): Parameters<Save>) -> Answer {
        let Server { sandbox, history, .. } = &self.server;
        let capture = history.capture(name.as_deref())?;
        let capture = message.into_iter().fold(capture, Capture::message);
        let taken = sandbox.take_checkpoint(capture).await.map_err(|error| match error.kind() {
            // The model need not know whose it is.
            ErrorKind::NameTaken => Failure("that name is in use elsewhere; choose another".into()),
            _ => error.into(),
        })?;
        let mut notes = taken.checkpoint.left_out();
        notes
            .extend(taken.replaced.map(|old| format!("it replaced the one of {:.0}", old.created)));
        Ok(with_notes(format!("saved {}", history.short(&taken.checkpoint.name)), &notes))
    }

    /// Lists the sandbox's checkpoints, oldest first.
    #[tool(annotations(read_only_hint = true))]
    async fn list_checkpoints(&self) -> Answer {
        Ok(cut(&self.server.history.list(&self.server.sandbox).await?, "there are more"))
    }

    /// Lists the paths that were added (A), changed (C) and deleted (D) since a checkpoint, or since
    /// the start.
    #[tool(annotations(read_only_hint = true))]
    async fn diff(&self, Parameters(Diff { name, path, skip_mounts }): Parameters<Diff>) -> Answer {
        let Server { sandbox, history, .. } = &self.server;
        let mut compare = match name {
            Some(name) => Compare::with(&history.find(sandbox, &name).await?),
            None => Compare::with_start(),
        };
        if let Some(path) = path {
            compare = compare.within(self.resolve(&path).await?);
        }
        let diff = sandbox.diff(if skip_mounts { compare.skip_mounts() } else { compare }).await?;
        Ok(with_notes(cut(&lines(&diff.changes, "no changes"), "give a path"), &diff.notes))
    }

    /// Returns the sandbox's files to a checkpoint, and ends its processes. The present state is
    /// saved first. Files in a mount of the host's are never saved, and do not go back.
    #[tool]
    async fn rollback(
        &self,
        Parameters(Rollback { name, skip_mounts }): Parameters<Rollback>,
    ) -> Answer {
        let Server { sandbox, history, shell, .. } = &self.server;
        let target = match name {
            Some(name) => sandbox_core::Rollback::to(&history.find(sandbox, &name).await?),
            None => sandbox_core::Rollback::to_newest(),
        };
        let done = sandbox.rollback(if skip_mounts { target.skip_mounts() } else { target }).await;
        // A refusal has changed nothing.
        if let Err(error) = &done
            && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported)
        {
            return Err(error.clone().into());
        }
        shell.close().await;
        let done = done.map_err(|error| error.noting(NEW_SHELL))?;
        let (target, undo) = (history.short(&done.checkpoint.name), history.short(&done.undo.name));
        let text =
            format!("rolled back to {target}; a rollback to {undo} undoes this\n{NEW_SHELL}");
        Ok(with_notes(text, &done.notes))
    }

    /// Lists the lookups and connections that the sandbox's allowlist has denied. Only the person can
    /// allow more.
    #[tool(annotations(read_only_hint = true))]
    async fn denied_connections(&self) -> Answer {
        let sandbox = &self.server.sandbox;
        let info = sandbox.inspect().await?;
        match info.config.policy {
            NetworkPolicy::None => return Ok("it has no network, so all are denied".into()),
            NetworkPolicy::Default | NetworkPolicy::Public if info.gateway.is_none() => {
                return Ok("it has no allowlist, so nothing is logged".into());
            }
            _ => {}
        }
        let events = sandbox.egress_log().await?.events().await?;
        let denied = events.iter().filter(|event| !event.allowed);
        Ok(cut(&lines(denied, "nothing was denied"), "there are more"))
    }

    async fn resolve(&self, path: &str) -> Result<String, Error> {
        self.server.shell.resolve(&self.server.sandbox, path).await
    }
}

#[tool_handler(router = self.router)]
impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("sandkeep", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.server.instructions)
    }

    /// rmcp only tells of a cancellation. Dropping the call is what ends its command.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (cancellation, place) = (context.ct.clone(), context.extensions.remove::<Arc<Place>>());
        let call = async {
            if let Some(place) = &place {
                place.reach_front().await;
            }
            self.router.call(ToolCallContext::new(self, request, context)).await
        };
        let cancelled = || Ok(CallToolResult::error(vec![ContentBlock::text("cancelled")]).into());
        cancellation.run_until_cancelled(call).await.unwrap_or_else(cancelled)
    }
}

fn with_notes(text: String, notes: &[String]) -> String {
    notes.iter().fold(text, |text, note| noting(&text, note))
}
