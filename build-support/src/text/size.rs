//! Amounts of bytes, as people write them.

use crate::Result;
use crate::error::error;

/// Reads `512`, `500MB`, `1.5 GiB` or `5G`. `kB`, `MB` and so on are decimal; `KiB` and a bare `K` are binary.
pub fn parse(text: &str) -> Result<u64> {
    parse_lowercase(&text.trim().to_ascii_lowercase())
        .ok_or_else(|| error!("`{text}` is not a size; write one like 500MiB or 5GB"))
}

fn parse_lowercase(text: &str) -> Option<u64> {
    let number_length = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(number_length);
    let number: f64 = number.parse().ok()?;
    Some((number * bytes_in_unit(unit.trim_start())?) as u64)
}

fn bytes_in_unit(unit: &str) -> Option<f64> {
    if unit.is_empty() || unit == "b" {
        return Some(1.0);
    }
    let (prefix, suffix) = unit.split_at_checked(1)?;
    let power = match prefix {
        "k" => 1,
        "m" => 2,
        "g" => 3,
        "t" => 4,
        _ => return None,
    };
    let base: f64 = match suffix {
        "b" => 1000.0,
        "" | "i" | "ib" => 1024.0,
        _ => return None,
    };
    Some(base.powi(power))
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
