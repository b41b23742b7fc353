//! Small notations that belong to no one tool: C strings, sizes, durations and the byte-order mark.
//!
//! Nothing here does I/O, and any layer may use it. It imports only the crate's error type.

pub mod c_string;
pub mod for_people;
pub mod size;

/// A text without the UTF-8 byte-order mark that some editors put at its start.
pub fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Settings for property tests: the same cases on every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[cfg(test)]
#[test]
fn only_one_byte_order_mark_at_the_start_is_dropped() {
    assert_eq!(without_byte_order_mark("\u{feff}\u{feff}a".as_bytes()), "\u{feff}a".as_bytes());
    assert_eq!(without_byte_order_mark(b"a"), b"a");
}
