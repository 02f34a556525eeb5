//! Fixtures for the live tests.
