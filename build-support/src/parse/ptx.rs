//! PTX, line by line, as nvcc and llc write it.

use std::collections::{HashMap, HashSet};

use super::c_string;
use crate::roots::is_system_label;

const TEMPORARY_LABEL: &str = "$L__tmp";

/// What the first lines of a module say.
#[derive(Debug, PartialEq, Eq)]
pub struct Header {
    /// The PTX version, times ten.
    pub version: u32,
    pub arch: String,
    /// The mark that stops ptxas from optimizing.
    pub debug: bool,
}

/// What follows a directive's name, if the line is that directive.
pub fn operands<'a>(line: &'a str, directive: &str) -> Option<&'a str> {
    line.trim_ascii_start().strip_prefix(directive).filter(|rest| rest.starts_with([' ', '\t'])).map(str::trim_ascii)
}

/// Reads a version such as `8.4`, times ten.
pub fn parse_version(text: &str) -> Option<u32> {
    let (major, minor) = text.trim().split_once('.').filter(|(_, minor)| minor.len() == 1)?;
    Some(u32::from(major.parse::<u8>().ok()?) * 10 + minor.parse::<u32>().ok()?)
}

pub fn version_text(version: u32) -> String {
    format!("{}.{}", version / 10, version % 10)
}

pub fn header(ptx: &str) -> Option<Header> {
    let find = |directive| ptx.lines().take(64).find_map(|line| operands(line, directive)?.split("//").next());
    let mut target = find(".target")?.split(',').map(str::trim);
    let (version, arch) = (parse_version(find(".version")?)?, target.next()?.to_owned());
    Some(Header { version, arch, debug: target.any(|option| option == "debug") })
}

/// The name of the function that this line declares or defines, and whether it is a kernel.
pub fn function_name(line: &str) -> Option<(&str, bool)> {
    let mut rest = line.strip_prefix('.')?;
    for linkage in ["visible", "weak"] {
        rest = rest.strip_prefix(linkage).and_then(|rest| rest.trim_ascii_start().strip_prefix('.')).unwrap_or(rest);
    }
    let (is_kernel, mut rest) =
        rest.strip_prefix("entry ").map(|rest| (true, rest)).or(rest.strip_prefix("func").map(|rest| (false, rest)))?;
    // A function's result comes before its name.
    if rest.trim_ascii_start().starts_with('(') {
        rest = rest.split_once(')')?.1;
    }
    Some((rest.trim_ascii().split(['(', ' ', '\t']).next().filter(|name| !name.is_empty())?, is_kernel))
}

/// The functions that the module calls and does not define, less those that the driver supplies.
pub fn undefined_functions(ptx: &str) -> Vec<&str> {
    let declared = ptx.lines().filter_map(|line| function_name(line.strip_prefix(".extern ")?));
    declared
        .map(|(name, _)| name)
        .filter(|name| !["vprintf", "malloc", "free", "__assertfail"].contains(name))
        .collect()
}

/// The kernels' names, in the order of the text.
pub fn kernels(ptx: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    let entries = ptx.lines().filter_map(function_name).filter(|&(name, is_kernel)| is_kernel && seen.insert(name));
    entries.map(|(name, _)| name.to_owned()).collect()
}

/// A `.file` directive's number and name.
pub fn file(line: &str) -> Option<(&str, String)> {
    let (number, quoted) = operands(line, ".file")?.split_once([' ', '\t'])?;
    Some((number, String::from_utf8_lossy(&c_string::read(quoted.trim_ascii_start().as_bytes())?.0).into_owned()))
}

pub fn file_directive(number: &str, name: &str) -> String {
    format!("\t.file\t{number} {}\n", c_string::write(name.as_bytes()))
}

/// Gives a compiler's PTX the form that is stored. Instructions are untouched.
///
/// - `rename` makes the files' names portable.
/// - LLVM's unused temporary labels go, because they change how ptxas schedules.
/// - LLVM's repeats of the `.loc` in force go, because it writes them by comparing the line numbers of different files.
/// - LLVM's comment after `.loc`, which spells out every inlined call and can triple the size, shrinks to the
///   calls in the user's files, the innermost first: `// inlined_at FILE LINE COLUMN, FILE LINE COLUMN`.
pub fn tidy(ptx: &str, rename: impl Fn(&str) -> String) -> String {
    let label = |line| str::strip_prefix(line, TEMPORARY_LABEL).and_then(|rest: &str| rest.strip_suffix(':'));
    let (mut numbers, mut used_labels, mut last_number) = (HashMap::new(), HashSet::new(), 0);
    for line in ptx.lines() {
        if let Some((number, name)) = file(line) {
            numbers.insert(rename(&name), number.to_owned());
            last_number = number.parse().map_or(last_number, |number: u32| number.max(last_number));
        } else if line.as_bytes().contains(&b'$') && label(line).is_none() {
            let mentions = line.split(TEMPORARY_LABEL).skip(1);
            used_labels.extend(mentions.filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()));
        }
    }

    // A file has no number yet if all its code comes from what it inlines.
    let (mut renamed, mut added) = (HashMap::new(), String::new());
    let mut number_of = |name: &str| {
        let name = Some(rename(name)).filter(|name| !is_system_label(name))?;
        let add = || {
            last_number = last_number.saturating_add(1);
            added += &file_directive(&last_number.to_string(), &name);
            last_number.to_string()
        };
        Some(numbers.entry(name.clone()).or_insert_with(add).clone())
    };
    let (mut result, mut in_force) = (String::with_capacity(ptx.len()), 0..0);
    for line in ptx.lines() {
        let place = operands(line, ".loc");
        if let Some((position, comment)) = place.and_then(|operands| operands.split_once('/')) {
            let start = result.len();
            result += "\t.loc\t";
            result += position.trim_ascii_end();
            let mut lead = " // inlined_at ";
            for (name, line, column) in inlined_calls(comment) {
                if let Some(number) = renamed.entry(name).or_insert_with(|| number_of(name)) {
                    result.extend([std::mem::replace(&mut lead, ", "), number, " ", line, " ", column]);
                }
            }
            result.push('\n');
            if result[start..] == result[in_force.clone()] {
                result.truncate(start)
            } else {
                in_force = start..result.len()
            }
        } else if let Some((number, name)) = file(line) {
            result += &file_directive(number, &rename(&name));
        } else if label(line).is_none_or(|number| used_labels.contains(number)) {
            // A function ends, or inline assembly has a `.loc` of its own.
            if line == "}" || place.is_some() {
                in_force = 0..0;
            }
            result += line;
            result.push('\n');
        }
    }
    result + &added
}

/// The file, line and column of each call in a comment like `a.h:1:2 @[ b.h:3:4 @[ c.cu:5 ] ]`.
pub fn inlined_calls(comment: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    comment.split(" @[ ").skip(1).filter_map(|call| {
        let (rest, last) = call.trim_end_matches([' ', ']']).rsplit_once(':')?;
        let with_column = rest.rsplit_once(':').filter(|(_, line)| line.parse::<u32>().is_ok());
        Some(with_column.map_or((rest, last, "0"), |(name, line)| (name, line, last)))
    })
}

pub fn rename_files(ptx: &str, rename: impl Fn(&str) -> String) -> String {
    let renamed = |line| file(line).map(|(number, name)| file_directive(number, &rename(&name)));
    ptx.split_inclusive('\n').fold(String::new(), |result, line| result + renamed(line).as_deref().unwrap_or(line))
}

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

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = "\
.version 8.8
.target sm_80, debug
.visible .entry a(
.entry b()
.visible .func c(
\t.local .b8 d[4];
\t.loc\t2 66 27        // h.h:66:27 @[ /usr/s.h:9:9 @[ g.h:1 @[ k \"1\".cu:163:35 ] ] ]
$L__tmp1:
$L__tmp12:
\t.loc\t1 3 0 // k \"1\".cu:3
\t.file\t1 \"./k \\\"1\\\".cu\"
\t.section\t.debug_info
\t{
.b64 $L__tmp12
\t}
\t.section\t.debug_macinfo\t{\t}
end
";

    #[test]
    fn the_header_and_kernels_are_read() {
        assert_eq!(header(PTX), Some(Header { version: 88, arch: "sm_80".into(), debug: true }));
        assert_eq!(kernels(PTX), ["a", "b"]);
    }

    #[test]
    fn tidying_keeps_used_labels_and_the_user_s_calls() {
        let tidied = tidy(PTX, |name| name.trim_start_matches("./").to_owned());
        let expected = "\t.loc\t2 66 27 // inlined_at 2 1 0, 1 163 35\n$L__tmp12:\n\t.loc\t1 3 0\n\t.file\t1 \"k \\0421\\042.cu\"\n";
        assert!(tidied.contains(expected) && tidied.ends_with("\t.file\t2 \"g.h\"\n"), "{tidied}");
    }

    #[test]
    fn only_llvm_s_repeats_within_a_function_go() {
        let (llvm, nvcc) = ("\t.loc\t1 3 0 // a.cu:3\n", "\t.loc\t1 3 0\n");
        let tidied = tidy(&format!("{llvm}a:\n{llvm}}}\n{llvm}{nvcc}{nvcc}"), str::to_owned);
        assert_eq!(tidied, format!("{nvcc}a:\n}}\n{nvcc}{nvcc}{nvcc}"));
    }

    #[test]
    fn stripping_leaves_all_but_the_line_tables() {
        assert!(without_line_tables(PTX).ends_with("\t.local .b8 d[4];\n$L__tmp1:\n$L__tmp12:\nend\n"));
    }
}
