//! Everything that a build script prints. No text of a user's or of a compiler's can become a directive of its own.

use std::io::{self, Write};
use std::path::Path;

use crate::Result;
use crate::error::{bail, utf8};
use crate::text::for_people::printable;

/// Prints a directive. If Cargo would not read the value back unchanged, this prints nothing and returns `false`.
pub fn tell(key: &str, value: &str) -> bool {
    if value.contains(['\n', '\r']) || value.trim() != value {
        return false;
    }
    print_directive(key, value);
    true
}

/// Makes the linker search a folder.
pub fn search_for_libraries(folder: &Path) -> Result<()> {
    if !tell("rustc-link-search", &format!("native={}", utf8(folder)?)) {
        bail!("Cargo cannot be told to link from {folder:?}, because of the spaces or line breaks in that path");
    }
    Ok(())
}

pub fn warn(text: &str) {
    for line in printable(text).lines() {
        print_directive("warning", line);
    }
}

/// Prints text that Cargo shows under `-vv`. A line that it would take for a directive gets `// ` before it.
pub fn show(text: &str, to_stderr: bool) {
    let mut output = String::new();
    for line in printable(text).lines() {
        if line.trim_start().starts_with("cargo:") {
            output.push_str("// ");
        }
        output.push_str(line);
        output.push('\n');
    }
    if to_stderr {
        write_to_cargo(io::stderr(), &output);
    } else {
        write_to_cargo(io::stdout(), &output);
    }
}

fn print_directive(key: &str, value: &str) {
    write_to_cargo(io::stdout(), &format!("cargo:{key}={value}\n"));
}

fn write_to_cargo(mut stream: impl Write, text: &str) {
    // If Cargo is gone, nobody is left to tell.
    let _ = stream.write_all(text.as_bytes());
}
