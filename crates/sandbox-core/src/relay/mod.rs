//! Relayfile mounts.
