//! Finding the passes of LLVM's optimizer that changed a function, from the IR that it prints around each of them.

use anyhow::{Result, bail};
use kdump_build::internal::code::read_listing;
use kdump_build::internal::records::Stage;
use serde::{Serialize, Serializer};

use super::Branch;
use crate::query::compare::{Change, NormalizedLine, Normalizer, changes};

#[derive(Serialize)]
pub struct Pass {
    pub pass: String,
    pub instructions: BeforeAndAfter,
    pub changes: Vec<Change>,
}

/// In JSON it is an array of the two numbers.
pub struct BeforeAndAfter {
    pub before: usize,
    pub after: usize,
}

impl Serialize for BeforeAndAfter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [self.before, self.after].serialize(serializer)
    }
}

/// See [`Branch::passes`].
pub(super) fn collect(branch: &mut Branch<'_>, kernel: &str) -> Result<Vec<Pass>> {
    let ir = branch.text(Stage::Ir)?;
    let listing = read_listing(&ir, Stage::Ir);
    // An OpenCL kernel has two parts, and the last one holds its body.
    let Some(function) = listing.as_ref().and_then(|listing| listing.parts_of(kernel).pop()) else {
        bail!("the IR of `{}` has no function named {kernel}", branch.unit.name);
    };
    let output = print_changes(branch, function.name)?;
    let initial = Snapshot::of(&without_tag(function.text), function.name)?.unwrap_or_default();

    // A pass that removes a loop prints no IR, so what it did shows only in the next dump. If it is the last pass, the
    // optimized IR has to serve as that dump.
    let optimized = branch.text(Stage::OptIr)?;
    let mut dumps = split_dumps(&output);
    dumps.push(Dump { heading: "Dump Before", ir: &optimized });
    compare_dumps(initial, &dumps, function.name)
}

/// Runs the optimizer so that it prints the function before and after each pass that changes it.
fn print_changes(branch: &Branch<'_>, function: &str) -> Result<String> {
    // Without a flag for the scope, a loop's pass prints only the loop. LLVM 19 and older lack the narrower flag.
    branch
        .rerun_optimizer(&printing_flags(function, "-print-loop-func-scope"))
        .or_else(|_| branch.rerun_optimizer(&printing_flags(function, "-print-module-scope")))
}

fn printing_flags(function: &str, scope_flag: &str) -> Vec<String> {
    vec![
        "-print-changed".to_owned(),
        "-print-before-changed".to_owned(),
        format!("-filter-print-funcs={function}"),
        scope_flag.to_owned(),
    ]
}

/// Removes the tag from a function's heading. LLVM moves it in among the other attributes, but no pass does that.
fn without_tag(function: &str) -> String {
    if let Some((before, rest)) = function.split_once("\"kdump_name\"=\"")
        && !before.contains('\n')
        && let Some((_tag, after)) = rest.split_once("\" ")
    {
        return format!("{before}{after}");
    }
    function.to_owned()
}

/// One section of the optimizer's output, which begins with the line `*** IR HEADING ***`.
struct Dump<'a> {
    heading: &'a str,
    ir: &'a str,
}

impl<'a> Dump<'a> {
    /// The pass in a heading such as `Dump After SROAPass on scale`.
    fn finished_pass(&self) -> Option<&'a str> {
        self.heading.strip_prefix("Dump After ")?.split(" on ").next()
    }

    /// The pass in a heading such as `Pass LoopDeletionPass invalidated`, which says that it removed a loop.
    fn loop_remover(&self) -> Option<&'a str> {
        self.heading.strip_prefix("Pass ")?.strip_suffix(" invalidated")
    }
}

fn split_dumps(output: &str) -> Vec<Dump<'_>> {
    let sections = output.split("*** IR ").filter_map(|section| section.split_once(" ***"));
    sections.map(|(heading, ir)| Dump { heading, ir }).collect()
}

/// The function at one point of the pipeline.
#[derive(Default)]
struct Snapshot {
    lines: Vec<NormalizedLine>,
    instructions: usize,
}

impl Snapshot {
    /// `None` if `ir` has no instructions of the function.
    fn of(ir: &str, function: &str) -> Result<Option<Self>> {
        let Some(listing) = read_listing(ir, Stage::Ir) else { return Ok(None) };
        let code = listing.kernel_lines(function);
        let lines = Normalizer::new("", Stage::Ir).function(&code, "")?;
        let instructions = code.iter().filter(|line| line.instruction().is_some()).count();
        Ok(if instructions == 0 { None } else { Some(Self { lines, instructions }) })
    }
}

/// Compares each dump of the function with the one before it, and names the pass that made the difference.
fn compare_dumps(initial: Snapshot, dumps: &[Dump<'_>], function: &str) -> Result<Vec<Pass>> {
    let mut passes = Vec::new();
    let mut before = initial;
    let mut loop_removers = Vec::new();
    let mut previous_heading = "";
    for dump in dumps {
        // Only the heading before a removal says which function the loop was in.
        if let Some(pass) = dump.loop_remover()
            && is_about_loop_in(previous_heading, function)
            && loop_removers.last() != Some(&pass)
        {
            loop_removers.push(pass);
        }
        previous_heading = dump.heading;

        let Some(after) = Snapshot::of(dump.ir, function)? else { continue };
        if dump.heading == "Dump At Start" {
            continue;
        }
        let pass = match dump.finished_pass() {
            Some(pass) => pass.to_owned(),
            None if loop_removers.is_empty() => "(a pass on another function)".to_owned(),
            None => std::mem::take(&mut loop_removers).join(", "),
        };
        let changes = changes(&before.lines, &after.lines);
        if !changes.is_empty() {
            let instructions = BeforeAndAfter { before: before.instructions, after: after.instructions };
            passes.push(Pass { pass, instructions, changes });
        }
        before = after;
    }
    Ok(passes)
}

fn is_about_loop_in(heading: &str, function: &str) -> bool {
    // LLVM 16 names no function there, but says so if the loop is in one that it was not asked about.
    if !heading.contains(" in function ") {
        return heading.starts_with("Dump ") && !heading.ends_with(" filtered out");
    }
    format!("{heading} ").contains(&format!(" in function {function} "))
}
