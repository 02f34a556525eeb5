//! Saving a stack.

use checkpoint_registry::history::Replace;
use sandbox_core::backend::background::random_id;
use sandbox_core::{Checkpoint, Error, ErrorKind, Result, State};

use crate::role::{Role, missing};
use crate::saved::{Part, part_name, parts_named, sets_named, shared_volumes};
use crate::{Stack, StackCheckpoint};

impl Stack {
    /// Saves every service and volume at one moment. The stack is paused for that, and runs on.
    ///
    /// A checkpoint of the same name stays until this one is whole and durable. If that is from
    /// another stack that still exists, this is refused.
    pub async fn checkpoint(&self, name: &str) -> Result<StackCheckpoint> {
        let _turn = self.keep.exclusive("stack-checkpoint", name).await?;
        for (_, role, part) in parts_named(&self.keep, name).await? {
            let own = self.service(&role.service).ok().map(|sandbox| sandbox.id());
            let checked = Replace::Unclaimed(own).check_with_its_set(&part);
            checked
                .map_err(|it| Error::from(it).context(format_args!("{name} is another stack's")))?;
        }
        self.save(name, self.roles_now().await?).await
    }

    /// Like [`Stack::checkpoint`], and replaces another stack's checkpoint too.
    pub async fn replace_checkpoint(&self, name: &str) -> Result<StackCheckpoint> {
        let _turn = self.keep.exclusive("stack-checkpoint", name).await?;
        self.save(name, self.roles_now().await?).await
    }

    /// Each member's role, which says whether it runs.
    pub(crate) async fn roles_now(&self) -> Result<Vec<Role>> {
        if let Some(service) = missing(self.members.iter().map(|member| &member.role)) {
            let message = format!("the stack {} has lost its service {service}", self.name);
            return Err(Error::new(ErrorKind::NotFound, message).noting("start the stack anew"));
        }
        let mut roles = Vec::new();
        for member in &self.members {
            let state = member.sandbox.inspect().await?.state;
            let is_idle = !matches!(state, State::Running | State::Paused);
            roles.push(Role { is_idle, ..member.role.clone() });
        }
        Ok(roles)
    }

    /// The caller must have the name to itself.
    pub(crate) async fn save(&self, name: &str, roles: Vec<Role>) -> Result<StackCheckpoint> {
        let (keep, set, mut wanted) = (&self.keep, random_id(), Vec::new());
        for (member, role) in self.members.iter().zip(&roles) {
            let name = part_name(name, set, &role.service)?;
            wanted.push((&member.sandbox, name, role.labels(&self.name)?));
        }
        let replaced = sets_named(keep, name).await?;
        let checkpoints = keep.checkpoint_together(wanted).await?;
        let restorable = checkpoints.iter().try_for_each(check_shared_volumes);

        let parts = roles.into_iter().zip(checkpoints);
        let parts = parts.map(|(role, checkpoint)| Part { role, checkpoint }).collect();
        let has_replaced = !replaced.is_empty();
        let saved = StackCheckpoint { name: name.to_owned(), parts, has_replaced };
        if let Err(error) = restorable {
            return saved.remove(keep).await.and(Err(error));
        }
        for old in replaced {
            if let Err(error) = old.remove(keep).await {
                tracing::warn!("a part of the replaced checkpoint {name} is left: {error}");
            }
        }
        Ok(saved)
    }
}

/// A restore fills a shared volume from the image of a writer, so its files must be in there.
fn check_shared_volumes(Checkpoint { config, artifact, source, .. }: &Checkpoint) -> Result<()> {
    for (name, volume) in shared_volumes(config) {
        if !volume.read_only && !artifact.volumes_in_image.contains(&volume.guest) {
            let message = format!(
                "the shared volume {name} cannot be saved, because a volume of {source} has a file \
                 whose name starts with `.wh.`; rename that"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}
