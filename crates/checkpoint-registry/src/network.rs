//! What is remembered about networks.

/// A network.
#[derive(Debug)]
pub struct NetworkRecord;
