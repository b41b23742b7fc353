//! Putting the markers of llvm-mca and OSACA around the hot loop of assembly for the host.

use std::ops::Range;

use crate::model::flow::Flow;
use crate::model::listing::{Kind, Line, LineName};
use crate::model::made::Made;
use crate::model::offsets::offset_in;

/// Gives the marked text, and the marked loop alone.
///
/// The loop is looked for in `function` and at the source line `line`. Either may be empty, which allows any.
pub fn mark(asm: &str, function: &str, line: &str) -> Result<Made, String> {
    let wanted_line = match line {
        "" => None,
        name => Some(LineName::parse(name).map_err(|cause| format!("found that {cause}"))?),
    };
    let Some(hot_loop) = hottest_loop(asm, function, wanted_line.as_ref()) else {
        let place = wanted_line.map(|line| format!(" at line {line}")).unwrap_or_default();
        let scope = if function.is_empty() { "the assembly" } else { function };
        return Err(format!("found no loop{place} in {scope}; the compiler may have unrolled or replaced it"));
    };

    let syntax_directive =
        asm.split_inclusive('\n').find(|line| line.trim_start().starts_with(".intel_syntax")).unwrap_or_default();
    let is_x86 = asm.contains("%r") || asm.contains("%e") || !syntax_directive.is_empty();
    let comment = if is_x86 { "#" } else { "//" };
    let begin = format!("\t{comment} OSACA-BEGIN\n\t{comment} LLVM-MCA-BEGIN {}\n", hot_loop.title());
    let finish = format!("\n\t{comment} LLVM-MCA-END\n\t{comment} OSACA-END");

    let Range { start, end } = hot_loop.span_in(asm);
    let marked = [&asm[..start], &begin, &asm[start..end], &finish, &asm[end..]].concat();
    let alone = format!("{syntax_directive}{begin}{}{finish}\n", hot_loop.bare_text());
    Ok(Made { outputs: vec![marked, alone], ..Made::default() })
}

/// A loop that could be marked.
struct Candidate<'a> {
    function: &'a str,
    /// The lines of all its blocks, including those of nested loops.
    lines: Vec<Line<'a>>,
    is_innermost: bool,
}

/// How likely a loop is to be the hot one. The fields are compared in their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Heat {
    is_innermost: bool,
    vector_instructions: usize,
    instructions: usize,
}

impl<'a> Candidate<'a> {
    fn code(&self) -> impl Iterator<Item = &Line<'a>> {
        self.lines.iter().filter(|line| line.is_code())
    }

    fn heat(&self) -> Heat {
        Heat {
            is_innermost: self.is_innermost,
            vector_instructions: self.code().filter(|line| is_vector(line)).count(),
            instructions: self.code().count(),
        }
    }

    /// The name of the region for llvm-mca: the function, and the first of its own source lines in the loop.
    fn title(&self) -> String {
        match self.code().filter_map(|line| line.origin.last()).min() {
            Some(position) => format!("{} at {}", self.function, position.to_string().replace(char::is_control, "?")),
            None => self.function.to_owned(),
        }
    }

    /// The bytes from the start of its first line to the end of its last, in the text that it was read from.
    fn span_in(&self, asm: &str) -> Range<usize> {
        let (Some(first), Some(last)) = (self.lines.first(), self.lines.last()) else { return 0..0 };
        let start = offset_in(asm.as_bytes(), first.text.as_bytes());
        let end = offset_in(asm.as_bytes(), last.text.as_bytes()) + last.text.len();
        start..end
    }

    /// Its instructions and labels, without the directives that would need the rest of the file.
    fn bare_text(&self) -> String {
        let kept = self.lines.iter().filter(|line| line.is_code() || matches!(line.kind, Kind::Label(_)));
        kept.map(|line| line.text).collect::<Vec<_>>().join("\n")
    }
}

/// Of loops that are equally hot, this gives the first.
fn hottest_loop<'a>(asm: &'a str, wanted_function: &str, wanted_line: Option<&LineName>) -> Option<Candidate<'a>> {
    let listing = super::listing::read(asm);
    let mut loops = Vec::new();
    for function in &listing.functions {
        if wanted_function.is_empty() || function.name == wanted_function {
            loops.extend(candidates(function.name, &listing.lines(function), wanted_line));
        }
    }
    loops.into_iter().min_by_key(|candidate| std::cmp::Reverse(candidate.heat()))
}

/// A function's loops that have code from the wanted line outside their nested loops, or else its innermost loops.
fn candidates<'a>(function: &'a str, lines: &[Line<'a>], wanted_line: Option<&LineName>) -> Vec<Candidate<'a>> {
    let flow = Flow::of(lines);
    let lines_of = |block: usize| &lines[flow.blocks[block].lines.clone()];
    let mut candidates = Vec::new();
    for (index, found) in flow.loops.iter().enumerate() {
        let is_innermost = flow.is_innermost(index);
        let is_wanted = match wanted_line {
            Some(wanted) => flow.own_blocks(index).flat_map(lines_of).any(|line| is_code_from(line, wanted)),
            None => is_innermost,
        };
        if is_wanted {
            let lines = found.blocks.iter().copied().flat_map(lines_of).cloned().collect();
            candidates.push(Candidate { function, lines, is_innermost });
        }
    }
    candidates
}

fn is_code_from(line: &Line<'_>, source_line: &LineName) -> bool {
    line.is_code() && line.origin.iter().any(|position| source_line.names(position))
}

/// Whether an instruction works on several numbers at once.
fn is_vector(line: &Line<'_>) -> bool {
    let opcode = line.instruction().map_or("", |instruction| instruction.opcode);
    let code = line.text.split("# ").next().unwrap_or_default();
    code.contains("ymm")
        || code.contains("zmm")
        || (code.contains("xmm") && is_packed(opcode))
        || code.split([' ', '\t', '{']).any(is_arm_vector_register)
}

/// x86 uses its `xmm` registers for single numbers too, so only the opcode tells.
fn is_packed(opcode: &str) -> bool {
    if opcode.trim_start_matches('v').starts_with('p') || opcode.contains("broadcast") {
        return true;
    }
    let is_scalar = ["ss", "sd", "movd", "movq"].iter().any(|ending| opcode.ends_with(ending));
    let converts_integer = opcode.contains("si2s") || opcode.contains("2si");
    !is_scalar && !converts_integer
}

fn is_arm_vector_register(word: &str) -> bool {
    word.strip_prefix(['v', 'z', 'q']).is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASM: &str = "\
.file 1 \"k.c\"
.type k,@function
k:
.L1:
.loc 1 3
addss %xmm0, %xmm1
dec %rax
jne .L1
.L2:
.loc 1 7
addps %xmm0, %xmm1
jne .L2
.size k, 1
";

    #[test]
    fn the_vector_loop_is_marked_unless_a_line_is_named() {
        let alone = &mark(ASM, "", "").unwrap().outputs[1];
        assert!(alone.contains("# LLVM-MCA-BEGIN k at k.c:7\n.L2:\naddps %xmm0, %xmm1\njne .L2\n\t#"), "{alone}");
        assert!(mark(ASM, "k", "3").unwrap().outputs[0].contains("k at k.c:3\n.L1:\n.loc 1 3\n"));
        assert!(mark(ASM, "k", "5").is_err());
    }
}
