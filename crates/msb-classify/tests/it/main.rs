//! Tests against recorded runs of msb, the wording in its source, and generated input.

mod captures;
mod catalogue;
mod noise;
mod output;
mod recovery;
mod replies;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
