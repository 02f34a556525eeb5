//! What the released program stored.
