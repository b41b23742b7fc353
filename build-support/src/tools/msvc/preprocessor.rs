//! cl as a preprocessor: what it read, where it could have found other headers, and its text in gcc's form.

use super::command_line::{operands, value_of, with_variables};
use super::find::INCLUDE_VARIABLE;
use crate::model::action::{Action, Findings, Finishing, Reads, ReportFile, SortedMessages};
use crate::model::roots::{Roots, label, root};
use crate::model::scan::{Dependency, Disk, READ_LIST, Scan, Scanner, ToolReport};
use crate::model::step::{Command, Output, Step};
use crate::os::paths::{below, with_slashes};
use crate::os::process::Status;
use crate::text::c_string;
use crate::tools::gnu::listed::folder_of;
use crate::tools::gnu::preprocessor::{normalize, preprocessor};
use crate::tools::gnu::scanner::{self, Reading};

/// It makes cl name each header that it opens.
pub const REPORTING_FLAG: &str = "-showIncludes";

/// cl prints the name of each file that it compiles, and nvcc that of each of its inputs.
const ECHOED_ENDINGS: [&str; 7] = [".cu", ".cpp", ".cuh", ".c", ".stub", ".o", ".obj"];

pub const fn action(name: &'static str) -> Action {
    Action {
        reads: Reads::Discovers(Scanner { scan, searches_for_headers: true, accepts_byte_order_mark: true }),
        sort_messages: take_included_files,
        finish,
        ..preprocessor(name)
    }
}

fn finish(finishing: &Finishing<'_>, output: &Output, text: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    let text = normalize(finishing, output, with_gnu_markers(&text, finishing.roots), findings);
    // cl maps no path in `__FILE__`, and under `/FC` makes them all absolute.
    let plain = String::from_utf8_lossy(&text).replace(r"\\", "/").to_lowercase();
    let is_spelled = |folder: &str| plain.contains(&with_slashes(folder).to_lowercase());
    if is_spelled(&finishing.roots.package.to_string_lossy()) {
        findings.spelled_roots.push(".".to_owned());
    }
    let spelled = finishing.roots.named.iter().filter(|(_, folder)| is_spelled(folder));
    findings.spelled_roots.extend(spelled.map(|(name, _)| root(name)));
    text
}

/// Rewrites each `#line 3 "C:\\package\\a.h"` as `# 3 "a.h"`. NVIDIA's front ends take either.
pub fn with_gnu_markers(text: &[u8], roots: &Roots) -> Vec<u8> {
    let mut result = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match as_gnu_marker(line, roots) {
            Some(marker) => result.extend_from_slice(marker.as_bytes()),
            None => result.extend_from_slice(line),
        }
    }
    result
}

fn as_gnu_marker(line: &[u8], roots: &Roots) -> Option<String> {
    // cl indents a marker like the directive that it replaces.
    let operands = str::from_utf8(line.trim_ascii_start().strip_prefix(b"#line ")?).ok()?;
    let (number, quoted) = operands.split_once(' ')?;
    let name = String::from_utf8(c_string::read(quoted.as_bytes())?.0).ok()?;
    let name = with_slashes(&name);
    let name = in_package(&name, roots).unwrap_or(&name);
    Some(format!("# {number} {}\n", c_string::write(name.as_bytes())))
}

/// cl makes the paths of the package's headers absolute. This gives the relative one, unless a root holds the file.
fn in_package<'a>(path: &'a str, roots: &Roots) -> Option<&'a str> {
    if roots.portable(path).starts_with('\0') { None } else { below(path, &roots.package) }
}

/// Takes the notes of [`REPORTING_FLAG`] out of the messages.
pub fn take_included_files(_: &Step, printed: String, _: &Status) -> SortedMessages {
    let (files, for_people) = split_notes(&printed);
    let report = ReportFile { file: READ_LIST.to_owned(), text: files.join("\n") };
    SortedMessages { for_people: without_echoed_names(&for_people), report: Some(report) }
}

/// A note is like `Note: including file:   a.h`, in Visual Studio's own language. The first line that names a header
/// shows the words, since nvcc has every source start by including one.
fn split_notes(printed: &str) -> (Vec<&str>, String) {
    let words_of_note = |line: &str| {
        let (second_colon, _) = line.match_indices(':').nth(1)?;
        let names_header = line.ends_with(".h") || line.ends_with(".stub.c");
        (names_header && line[second_colon..].starts_with(": ")).then(|| line[..=second_colon].to_owned())
    };
    let Some(words) = printed.lines().find_map(words_of_note) else { return (Vec::new(), printed.to_owned()) };
    let mut files = Vec::new();
    let mut others = String::new();
    for line in printed.split_inclusive('\n') {
        match line.strip_prefix(&words) {
            Some(file) => files.push(file.trim()),
            None => others += line,
        }
    }
    (files, others)
}

pub fn without_echoed_names(printed: &str) -> String {
    let is_echo = |line: &str| {
        !line.contains(':')
            && !line.starts_with(' ')
            && ECHOED_ENDINGS.iter().any(|ending| line.trim_end().ends_with(ending))
    };
    printed.split_inclusive('\n').filter(|line| !is_echo(line)).collect()
}

/// The files that cl read, the source first.
pub fn files_read(report: &ToolReport<'_>) -> Vec<String> {
    let relative = |file: &String| in_package(file, report.roots_as_run).unwrap_or(file).to_owned();
    report.with_named_files(listed_files(report).iter().filter(|file| !is_garbled(file)).map(relative).collect())
}

/// cl prints paths in the console's code page, which need not be UTF-8.
fn is_garbled(path: &str) -> bool {
    path.contains(char::REPLACEMENT_CHARACTER)
}

fn listed_files(report: &ToolReport<'_>) -> Vec<String> {
    report.text(READ_LIST).unwrap_or_default().lines().map(|file| with_slashes(file).into_owned()).collect()
}

fn scan(report: &ToolReport<'_>, disk: &dyn Disk) -> Scan {
    let listed = listed_files(report);
    let read = files_read(report);
    let words = with_variables(&report.step.command.args, &report.step.command.variables);

    let named = search_path(&words, &report.step.command);
    let mut searched: Vec<_> = named.iter().map(|folder| report.roots_as_run.resolve(folder)).collect();
    // For a name in quotes, cl tries the folder of every file that is still open, and not only of the last.
    searched.extend(read.iter().map(|file| report.roots_as_run.resolve(folder_of(file))));

    let mut gnu_words = Vec::new();
    for (flag, gnu_flag) in [("FI", "-include"), ("D", "-D")] {
        for operand in operands(&words, flag) {
            gnu_words.extend([gnu_flag.to_owned(), label(operand)]);
        }
    }
    let reading = Reading { read, searched: report.portable(&searched), words: gnu_words };
    let mut scan = scanner::scan_reading(&reading, report.roots, disk);
    scan.is_incomplete = listed.is_empty();
    if let Some(path) = listed.iter().find(|path| is_garbled(path)) {
        scan.uncacheable = Some(format!("cl does not print the path {path} in UTF-8"));
    }
    // The user's own text may have given that absolute path, and would then mean the same file in another checkout.
    if listed.iter().any(|file| in_package(file, report.roots_as_run).is_some()) {
        scan.dependencies.push(Dependency::Location(".".to_owned()));
    }
    scan
}

fn search_path(words: &[String], command: &Command) -> Vec<String> {
    let mut folders = [operands(words, "I"), operands(words, "external:I")].concat();
    for name in [INCLUDE_VARIABLE, "EXTERNAL_INCLUDE"].into_iter().chain(operands(words, "external:env:")) {
        folders.extend(value_of(name, &command.variables).split(';'));
    }
    folders.into_iter().map(|folder| folder.trim_end_matches(['/', '\\']).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_are_found_in_any_language() {
        for words in ["Note: including file:", "Remarque : inclusion du fichier :", "メモ: インクルード ファイル:"]
        {
            let printed =
                format!("k.cu\n{words} C:\\a b\\cuda_runtime.h\nk.cu(3): warning C4005: x\n{words}   inc\\vector\n");
            let (files, others) = split_notes(&printed);
            assert_eq!(files, [r"C:\a b\cuda_runtime.h", r"inc\vector"]);
            assert_eq!(without_echoed_names(&others), "k.cu(3): warning C4005: x\n");
        }
    }

    #[test]
    fn markers_get_gcc_s_form_and_relative_names() {
        let text = b"#line 1 \"/ws/a.h\"\n    #line 12 \"/other/b.h\"\nint line;\n";
        let converted = with_gnu_markers(text, &Roots::new("/ws".as_ref()));
        assert_eq!(converted, b"# 1 \"a.h\"\n# 12 \"/other/b.h\"\nint line;\n");
    }
}
