//! Putting the markers of llvm-mca and OSACA around the hot loop of assembly for the host.

use super::Made;
use crate::Stage;
use crate::listing::flow::Flow;
use crate::listing::{Kind, Line, LineName, Listing};

/// Gives the marked text, and the loop alone. An empty `function` or `line` leaves the choice open.
pub fn mark(asm: &str, function: &str, line: &str) -> Result<Made, String> {
    let wanted =
        (!line.is_empty()).then(|| LineName::parse(line)).transpose().map_err(|cause| format!("found that {cause}"))?;
    let listing = Listing::read(asm, Stage::Asm).ok_or("cannot read the assembly")?;
    let mut best: Option<(_, &str, Vec<Line<'_>>)> = None;
    for candidate in listing.functions.iter().filter(|candidate| function.is_empty() || candidate.name == function) {
        let lines = listing.lines(candidate);
        let flow = Flow::of(&lines);
        for (index, found) in flow.loops.iter().enumerate() {
            let lines_of = |&block: &usize| &lines[flow.blocks[block].lines.clone()];
            let own = found.blocks.iter().filter(|&&block| flow.loop_of(block) == Some(index)).flat_map(lines_of);
            let is_wanted = match &wanted {
                Some(wanted) => {
                    own.filter(|line| line.is_code()).any(|line| line.origin.iter().any(|at| wanted.names(at)))
                }
                None => flow.is_innermost(index),
            };
            let body: Vec<_> = found.blocks.iter().flat_map(lines_of).cloned().collect();
            let count = |test: fn(&Line<'_>) -> bool| body.iter().filter(|line| line.is_code() && test(line)).count();
            let rank = (flow.is_innermost(index), count(is_vector), count(|_| true));
            if is_wanted && best.as_ref().is_none_or(|(other, ..)| rank > *other) {
                best = Some((rank, candidate.name, body));
            }
        }
    }
    let Some((_, name, body)) = best else {
        let place = wanted.map(|line| format!(" at line {line}")).unwrap_or_default();
        let scope = if function.is_empty() { "the assembly" } else { function };
        return Err(format!("found no loop{place} in {scope}; the compiler may have unrolled or replaced it"));
    };

    let offset = |line: &Line<'_>| line.text.as_ptr() as usize - asm.as_ptr() as usize;
    let (start, end) = (body.first().map_or(0, offset), body.last().map_or(0, |line| offset(line) + line.text.len()));
    let syntax =
        asm.split_inclusive('\n').find(|line| line.trim_start().starts_with(".intel_syntax")).unwrap_or_default();
    let comment = if asm.contains("%r") || asm.contains("%e") || !syntax.is_empty() { "#" } else { "//" };
    let mut places: Vec<_> = body.iter().filter(|line| line.is_code()).filter_map(|line| line.origin.last()).collect();
    places.sort();
    let place = places.first().map(|place| format!(" at {place}")).unwrap_or_default();
    let begin =
        format!("\t{comment} OSACA-BEGIN\n\t{comment} LLVM-MCA-BEGIN {name}{}\n", place.replace(char::is_control, "?"));
    let finish = format!("\n\t{comment} LLVM-MCA-END\n\t{comment} OSACA-END");

    let alone: Vec<_> = body
        .iter()
        .filter(|line| line.is_code() || matches!(line.kind, Kind::Label(_)))
        .map(|line| line.text)
        .collect();
    let outputs = vec![
        [&asm[..start], &begin, &asm[start..end], &finish, &asm[end..]].concat(),
        format!("{syntax}{begin}{}{finish}\n", alone.join("\n")),
    ];
    Ok(Made { outputs, messages: String::new() })
}

/// Whether an instruction works on several numbers at once. x86 uses the same registers for single ones.
fn is_vector(line: &Line<'_>) -> bool {
    let (opcode, code) =
        (line.instruction().map_or("", |found| found.opcode), line.text.split("# ").next().unwrap_or_default());
    let is_scalar = ["ss", "sd", "movd", "movq"].iter().any(|end| opcode.ends_with(end))
        || ["si2s", "2si"].iter().any(|part| opcode.contains(part));
    let is_arm_vector =
        |word: &str| word.starts_with(['v', 'z', 'q']) && word[1..].starts_with(|c: char| c.is_ascii_digit());
    let is_packed = opcode.trim_start_matches('v').starts_with('p') || opcode.contains("broadcast");
    code.contains("ymm")
        || code.contains("zmm")
        || (code.contains("xmm") && (is_packed || !is_scalar))
        || code.split([' ', '\t', '{']).any(is_arm_vector)
}
