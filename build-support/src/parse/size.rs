//! Amounts of bytes, as people write them.

use crate::Result;
use crate::error::error;

/// Reads `512`, `500MB`, `1.5 GiB` or `5G`. `kB`, `MB` and so on are decimal; `KiB` and a bare `K` are binary.
pub fn parse(text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(lower.len()));
    let unit = unit.trim_start();
    let factor = match "kmgt".chars().zip(1..).find_map(|(prefix, power)| Some((unit.strip_prefix(prefix)?, power))) {
        Some(("b", power)) => Some(1000_f64.powi(power)),
        Some(("" | "i" | "ib", power)) => Some(1024_f64.powi(power)),
        _ => matches!(unit, "" | "b").then_some(1.0),
    };
    let bytes = number.parse::<f64>().ok().zip(factor).map(|(number, factor)| (number * factor) as u64);
    bytes.ok_or_else(|| error!("`{text}` is not a size; write one like 500MiB or 5GB"))
}

#[cfg(test)]
#[test]
fn sizes_are_read_in_both_systems() {
    for (text, bytes) in [("0", 0), ("12b", 12), ("2kB", 2000), ("2K", 2048), (" 1.5 MiB ", 3 << 19), ("5G", 5 << 30)] {
        assert_eq!(parse(text).unwrap(), bytes, "{text}");
    }
    for text in ["", "GB", "-1", "1,5G", "5 gigs", "1.2.3"] {
        assert!(parse(text).is_err(), "{text}");
    }
}
