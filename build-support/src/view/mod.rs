//! The views that a build can trace, and text for people. The command has the other views. Nothing here does I/O.

pub mod dot;
pub mod log;
pub mod sources;

pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0..60 => format!("{:.2}s", millis as f64 / 1000.0),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Text without the control characters that could steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
