//! Readers and rewriters of the text that tools produce. Nothing here does I/O.

pub mod asm;
pub mod c_string;
pub mod definitions;
pub mod depfile;
pub mod header_names;
pub mod ir;
pub mod metadata;
pub mod position;
pub mod preprocessed;
pub mod ptx;
pub mod search;
pub mod search_list;
pub mod shell;
pub mod size;

/// Settings for property tests: the same cases on every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
