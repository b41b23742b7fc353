//! Text that is hashed into stored names, and so can never change.

use crate::os::process::Status;

/// It goes into every key. Change it when kdump itself would make other bytes from the same tool's output.
pub const KEY_VERSION: &str = "kdump step 4";
/// The version of the records that name none, and of the hashes that are the same in every release.
pub const FIRST_KEY_VERSION: &str = "kdump step 1";

/// The failure of a step that a check of staleness would have had to run.
pub const NOT_RUN: &str = "would have to run";
/// The failure of a step that was run again to test the cache.
pub const DIFFERS_FROM_CACHE: &str = "made other bytes than the cache holds for the same inputs (KDUMP_CACHE=verify). \
    `cargo kdump clean` removes the old result";

/// The system sends this signal to a process when memory runs out.
pub const KILL_SIGNAL: &str = "SIGKILL";

/// How a step's record says that its tool failed. `None` if it did not.
pub fn failure_text(status: &Status) -> Option<String> {
    match status {
        Status::Exited(0) => None,
        // A wrapper script passes a signal on in its own status.
        Status::Exited(137) => Some(format!("was killed by signal 9 ({KILL_SIGNAL})")),
        Status::Exited(code) => Some(format!("exited with status {code}")),
        Status::Killed(signal) => Some(format!("was killed by {signal}")),
    }
}

/// An optional text as it goes into a hash.
///
/// The first release hashed Rust's `Debug` form, which Rust does not promise to keep. This spells that form out. It
/// leaves only the question of which letters beyond ASCII are printable to Rust.
pub fn optional_text(text: Option<&str>) -> String {
    let Some(text) = text else { return "None".to_owned() };
    let mut spelled = "Some(\"".to_owned();
    for letter in text.chars() {
        match letter {
            '\0' => spelled += "\\0",
            '\t' => spelled += "\\t",
            '\n' => spelled += "\\n",
            '\r' => spelled += "\\r",
            '"' => spelled += "\\\"",
            '\\' => spelled += "\\\\",
            ' '..='~' => spelled.push(letter),
            _ if letter.is_ascii() => spelled += &format!("\\u{{{:x}}}", u32::from(letter)),
            _ => spelled.extend(letter.escape_debug()),
        }
    }
    spelled + "\")"
}

#[cfg(test)]
#[test]
fn optional_text_has_the_form_that_the_first_release_hashed() {
    assert_eq!(optional_text(None), "None");
    assert_eq!(
        optional_text(Some("it's \"é\\\"\n\t\r\0\x1b\x7f e\u{301}")),
        r#"Some("it's \"é\\\"\n\t\r\0\u{1b}\u{7f} e\u{301}")"#
    );
}
