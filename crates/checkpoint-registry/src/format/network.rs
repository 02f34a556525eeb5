//! The stored form of a network.
