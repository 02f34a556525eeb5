//! One service.

use sandbox_spec::{Alias, Config, Port, SandboxName, Volume};

use crate::Needs;

/// One service, as a sandbox that can run beside copies of itself.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Service {
    /// Its name in the file.
    pub name: String,
    /// Its spec, on free host ports, without a name, a network or the volumes that it shares.
    pub config: Config,
    /// Its host names on the stack's network. With none, it is on no network.
    pub aliases: Vec<Alias>,
    /// The volumes that are mounted more than once in the stack, by their names in the file.
    pub shared_volumes: Vec<(String, Volume)>,
    /// What it waits for.
    pub needs: Needs,
    /// The length of the longest chain of services that it waits for.
    pub stage: usize,
    /// The file's `container_name`, for a caller who asks for it.
    pub fixed_name: Option<SandboxName>,
    /// The file's `ports` that name a host port or address, for a caller who asks for them.
    pub fixed_ports: Vec<Port>,
}
