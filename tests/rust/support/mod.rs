//! Helpers that the integration tests share.

pub mod engine_invariants;
pub mod simulated_tool;

use proptest::test_runner::{Config, RngSeed};

/// Returns a property test configuration with a fixed seed.
pub fn create_seeded_config(case_count: u32) -> Config {
    Config {
        cases: case_count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
