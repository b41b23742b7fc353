//! Records give times in milliseconds since 1970.

use std::time::SystemTime;

pub fn now() -> u64 {
    millis_since_epoch(SystemTime::now())
}

pub fn millis_since_epoch(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
