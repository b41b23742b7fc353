//! The `.file` and `.loc` directives of PTX: reading files' names, changing them, and stripping the tables.

use crate::model::offsets::offset_in;
use crate::os::paths::is_absolute;
use crate::os::search::lines_with;
use crate::text::c_string;
use crate::tools::directives::operands;

/// A `.file` directive's number and name.
pub fn file(line: &str) -> Option<(&str, String)> {
    let (number, quoted) = operands(line, ".file")?.split_once([' ', '\t'])?;
    let (name, _) = c_string::read(quoted.trim_ascii_start().as_bytes())?;
    Some((number, String::from_utf8_lossy(&name).into_owned()))
}

/// The line that gives a file its number.
pub fn file_directive(number: &str, name: &str) -> String {
    format!("\t.file\t{number} {}\n", c_string::write(name.as_bytes()))
}

pub fn rename_files(ptx: &str, rename: impl Fn(&str) -> String) -> String {
    let mut result = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        match file(line) {
            Some((number, name)) => result += &file_directive(number, &rename(&name)),
            None => result += line,
        }
    }
    result
}

/// Keeps ptxas from looking up the sources that it could find from its scratch folder. `None` if there are none.
///
/// It would write their modification times into the cubin. It does not look if `.file` gives a time other than zero,
/// and it keeps 32 bits of that time, so 2^32 is written as zero, which means unknown.
pub fn with_unknown_file_times(ptx: &[u8]) -> Option<Vec<u8>> {
    const TIME_AND_SIZE: &[u8] = b", 4294967296, 0";
    let mut result = Vec::new();
    let mut copied = 0;
    for line in lines_with(ptx, b".file").map(<[u8]>::trim_ascii_end) {
        let Some((_, name)) = std::str::from_utf8(line).ok().and_then(file) else { continue };
        let has_no_time = line.ends_with(b"\"");
        let leads_out_of_scratch_folder = is_absolute(&name) || name.contains("..");
        if has_no_time && leads_out_of_scratch_folder {
            let end = offset_in(ptx, line) + line.len();
            result.extend_from_slice(&ptx[copied..end]);
            result.extend_from_slice(TIME_AND_SIZE);
            copied = end;
        }
    }
    if result.is_empty() {
        return None;
    }
    result.extend_from_slice(&ptx[copied..]);
    Some(result)
}

/// Removes `.file`, `.loc` and the debug sections.
pub fn without_line_tables(ptx: &str) -> String {
    let mut result = String::with_capacity(ptx.len());
    let mut in_debug_section = false;
    for line in ptx.split_inclusive('\n') {
        if in_debug_section || operands(line, ".section").is_some_and(|section| section.starts_with(".debug_")) {
            in_debug_section = !line.contains('}');
        } else if operands(line, ".loc").is_none() && operands(line, ".file").is_none() {
            result += line;
        }
    }
    result
}
