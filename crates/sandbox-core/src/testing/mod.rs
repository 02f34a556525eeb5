//! Seeding, pooling and reusing sandboxes for tests.
