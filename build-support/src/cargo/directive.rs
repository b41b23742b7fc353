//! Everything that a build script prints. No text of a user's or of a compiler's can become a directive of its own.

use std::io::Write;

use crate::view::printable;

/// Prints a directive, or says that the value is not one that Cargo would read back unchanged.
pub fn tell(key: &str, value: &str) -> bool {
    let is_faithful = !value.contains(['\n', '\r']) && value.trim() == value;
    if is_faithful {
        print(key, value);
    }
    is_faithful
}

pub fn warn(text: &str) {
    printable(text).lines().for_each(|line| print("warning", line));
}

/// Prints text that Cargo shows under `-vv`. A line that it would take for a directive gets `// ` before it.
pub fn show(text: &str, to_stderr: bool) {
    let guard = |line: &str| format!("{}{line}\n", if line.trim_start().starts_with("cargo:") { "// " } else { "" });
    let text: String = printable(text).lines().map(guard).collect();
    let _ = if to_stderr {
        std::io::stderr().write_all(text.as_bytes())
    } else {
        std::io::stdout().write_all(text.as_bytes())
    };
}

fn print(key: &str, value: &str) {
    // If Cargo is gone, nobody is left to tell.
    let _ = std::io::stdout().write_all(format!("cargo:{key}={value}\n").as_bytes());
}
