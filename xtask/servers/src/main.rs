//! Builds the servers' root file systems, unless they are cached.

fn main() -> anyhow::Result<()> {
    servers::build()
}
