//! Reading the files that `nvcc --keep` leaves. Their names change between releases, so only their endings count.

use std::collections::{BTreeSet, HashSet};

use kdump_cache::Hash;

use crate::model::action::{Findings, Finishing, Gathering, ReportFile, SortedMessages, Uncacheable};
use crate::model::roots::Roots;
use crate::model::scan::{Dependency, Disk, READ_LIST, Scan, ToolReport};
use crate::model::step::{Output, Step};
use crate::os::platform;
use crate::os::process::Status;
use crate::tools::flags::scan::borrowed;
use crate::tools::gnu::preprocessed::{LineMarker, stretches};
use crate::tools::gnu::preprocessor::{normalize, object_to_assembler_includes, objection_to_clock};
use crate::tools::gnu::scanner::{self, Reading};
use crate::tools::msvc::preprocessor::{with_gnu_markers, without_echoed_names};
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::flags::DIALECT;
use crate::vendors::nvidia::{ptx, ptx_output};

/// The ending of the file with the digests of the preprocessed texts and of the warnings, one to a line.
pub const DIGESTS_FILE: &str = "digests";
/// The ending of the file with the `preprocessed` stage.
pub const TEXT_FILE: &str = "text.ii";

const WARNINGS_FILE: &str = "warnings";
const PTX_ENDING: &str = ".kept-ptx";

pub fn ptx_file(arch: Arch) -> String {
    format!("{arch}{PTX_ENDING}")
}

pub fn without_echoes(printed: String) -> String {
    if platform::USES_MSVC { without_echoed_names(&printed) } else { printed }
}

/// The main run repeats the preprocessors' warnings. Here they only go into its key.
pub fn set_messages_aside(_: &Step, printed: String, status: &Status) -> SortedMessages {
    if *status != Status::Exited(0) {
        return SortedMessages::for_people(without_echoes(printed));
    }
    SortedMessages {
        for_people: String::new(),
        report: Some(ReportFile { file: WARNINGS_FILE.to_owned(), text: printed }),
    }
}

/// The names of the preprocessed texts. Those for GPUs come first.
fn texts(gathering: &Gathering<'_>) -> Vec<String> {
    let mut names: Vec<_> = gathering.files.keys().filter(|name| name.ends_with(".ii")).cloned().collect();
    names.sort();
    names
}

fn digests(gathering: &Gathering<'_>) -> BTreeSet<String> {
    texts(gathering).iter().map(|name| Hash::of(&gathering.files[name]).to_string()).collect()
}

/// Makes the outputs of the step that only preprocesses, and its list of what was read.
pub fn gather_texts(gathering: Gathering<'_>, findings: &mut Findings) {
    let [digests_file, text_file] = gathering.step.outputs.as_slice() else { return };
    let mut digests: Vec<_> = digests(&gathering).into_iter().collect();
    digests.extend(gathering.files.get(WARNINGS_FILE).map(|warnings| Hash::of(warnings).to_string()));
    let mut read = Vec::new();
    let mut first_text = None;
    for name in texts(&gathering) {
        let text = with_gnu_markers(&gathering.files.remove(&name).unwrap_or_default(), gathering.roots);
        object_to_assembler_includes(&text, findings);
        if let Some(objection) = objection_to_clock(&text, &gathering.step.command.variables) {
            findings.uncacheable = Some(Uncacheable { spreads: true, ..objection });
        }
        read.extend(files_in_markers(&text, gathering.roots));
        first_text.get_or_insert(text);
    }
    if first_text.is_none() {
        let reason = "this nvcc keeps no preprocessed text, so kdump cannot tell what it reads".to_owned();
        findings.uncacheable = Some(Uncacheable { reason, spreads: true });
    }
    let files = gathering.files;
    files.insert(READ_LIST.to_owned(), read.join("\n").into_bytes());
    files.insert(digests_file.file.clone(), digests.join("\n").into_bytes());
    files.insert(text_file.file.clone(), first_text.unwrap_or_else(|| b"\n".to_vec()));
}

/// A marker may also name what is no file, such as `<built-in>`.
fn files_in_markers(text: &[u8], roots: &Roots) -> Vec<String> {
    let mut seen = HashSet::new();
    let names = stretches(text).filter_map(|stretch| String::from_utf8(LineMarker::parse(stretch.marker)?.file).ok());
    names.filter(|name| seen.insert(name.clone()) && roots.package.join(name).is_file()).collect()
}

pub fn finish_text(finishing: &Finishing<'_>, output: &Output, text: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    if output.stage.is_some() { normalize(finishing, output, text, findings) } else { text }
}

/// No hit rests on this. It tells Cargo what to watch, and the views which sources to keep.
pub fn scan(report: &ToolReport<'_>, disk: &dyn Disk) -> Scan {
    let listed = report.text(READ_LIST).unwrap_or_default().lines().map(str::to_owned).collect();
    let words: Vec<_> = report.step.command.args.iter().map(|arg| report.roots_as_run.resolve(arg)).collect();
    let mut searched = Vec::new();
    for argument in DIALECT.scan(&borrowed(&words)) {
        if ["-I", "-isystem", "--include-path", "--system-include"]
            .iter()
            .any(|flag| argument.words[0].starts_with(flag))
        {
            searched.extend(argument.operand.map(str::to_owned));
        }
    }
    let reading =
        Reading { read: report.with_named_files(listed), searched: report.portable(&searched), words: Vec::new() };
    let mut scan = scanner::scan_reading(&reading, report.roots, disk);
    // The host compiler may search other folders too, so this result is never reused.
    scan.dependencies.push(Dependency::ComputedName(report.source.to_owned()));
    scan
}

/// Checks that the main run saw the texts that it is keyed on, and finds each architecture's PTX.
pub fn gather_code(gathering: Gathering<'_>, findings: &mut Findings) {
    let expected =
        gathering.step.inputs.first().and_then(|file| gathering.files.get(file)).cloned().unwrap_or_default();
    let expected = String::from_utf8_lossy(&expected);
    let seen = digests(&gathering);
    if seen.is_empty() || !seen.iter().all(|digest| expected.contains(digest)) {
        findings.uncacheable = Some(Uncacheable::because("nvcc compiled another text than `nvcc -M` had preprocessed"));
    }

    let mut names: Vec<_> = gathering.files.keys().filter(|name| name.ends_with(".ptx")).collect();
    names.sort();
    let codes: Vec<_> =
        names.iter().map(|&name| String::from_utf8_lossy(&gathering.files[name]).into_owned()).collect();
    for output in &gathering.step.outputs {
        if let Some(arch) = output.file.strip_suffix(PTX_ENDING).and_then(|name| Arch::parse(name).ok()) {
            let missing = format!("// This nvcc has kept no PTX for {arch}.\n");
            let code = code_for(arch, &codes).map_or(missing, str::to_owned);
            gathering.files.insert(output.file.clone(), code.into_bytes());
        }
    }
}

/// An architecture's own PTX, or else the newest from which its machine code can have been made.
fn code_for(arch: Arch, codes: &[String]) -> Option<&str> {
    let target_of = |code: &String| Arch::parse(&ptx::header(code)?.arch).ok();
    let own = codes.iter().find(|code| target_of(code).is_some_and(|target| target.code() == arch.code()));
    let older = || codes.iter().filter(|code| target_of(code) <= Some(arch)).max_by_key(|code| target_of(code));
    own.or_else(older).map(String::as_str)
}

/// The main result stays as nvcc wrote it.
pub fn finish_code(finishing: &Finishing<'_>, output: &Output, bytes: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    if output.file.ends_with(PTX_ENDING) { ptx_output::finish(finishing, output, bytes, findings) } else { bytes }
}
