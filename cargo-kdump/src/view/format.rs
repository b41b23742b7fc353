//! Quantities for people.

pub use kdump_build::internal::duration;
use kdump_build::internal::now;

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// How long ago a record's time was, in its largest unit.
pub fn age(time: u64) -> String {
    let seconds = now().saturating_sub(time) / 1000;
    let (unit, length) =
        [("d", 86400), ("h", 3600), ("m", 60)].into_iter().find(|&(_, length)| seconds >= length).unwrap_or(("s", 1));
    format!("{}{unit}", seconds / length)
}
