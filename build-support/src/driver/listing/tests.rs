//! Property tests of the readers. Kernels are made up, written in each notation, and read back.

use proptest::prelude::*;
use proptest::sample::Index;

use super::read_listing;
use crate::model::flow::Flow;
use crate::model::listing::{Kind, Line, Position};
use crate::model::stage::Stage;

/// The source's name has quotes, which each notation writes in its own way.
const SOURCE: &str = "a \"b\".cu";
const PTX_FILES: &str = "\t.file\t1 \"a \\042b\\042.cu\"\n\t.file\t2 \"h\"\n";

const IR: &str = "\
define void @\"k\"() !dbg !1 {
  switch i32 0, label %a [
  ], !dbg !2
}
!1 = !DISubprogram(file: !3, line: 1)
!2 = !DILocation(line: 2, scope: !1, inlinedAt: !2)
!3 = !DIFile(filename: \"a\\22\", directory: \"\")
";

const ASM: &str = "\
\t.file 1 \"a\" \"b\"
\t.type k,@function
k:
.L1:
\t.loc 1 2 3 # a:2 @[ b:3:4 ]
\tjne .L1
\t.size k, 1
";

#[derive(Clone, Copy, Debug)]
struct MadeUpInstruction {
    line: u32,
    /// The source's line that it is inlined at. If there is one, `line` is in the header `h`.
    inlined_at: Option<u32>,
    /// The index of the instruction that it may jump to. It may always fall through.
    target: Option<usize>,
}

impl MadeUpInstruction {
    fn origin(&self) -> Vec<String> {
        match self.inlined_at {
            Some(call) => vec![format!("h:{}", self.line), format!("{SOURCE}:{call}")],
            None => vec![format!("{SOURCE}:{}", self.line)],
        }
    }
}

type Kernel = Vec<MadeUpInstruction>;

fn any_instruction(kernel_length: usize) -> impl Strategy<Value = MadeUpInstruction> {
    (1..50u32, prop::option::of(1..3u32), prop::option::of(0..kernel_length))
        .prop_map(|(line, inlined_at, target)| MadeUpInstruction { line, inlined_at, target })
}

fn any_kernel() -> impl Strategy<Value = Kernel> {
    (1..12usize).prop_flat_map(|length| prop::collection::vec(any_instruction(length), length))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Notation {
    NvccPtx,
    LlvmPtx,
    Sass,
}

impl Notation {
    fn stage(self) -> Stage {
        if self == Self::Sass { Stage::Sass } else { Stage::Ptx }
    }

    /// A module whose kernels are named `k0`, `k1` and so on.
    fn write(self, kernels: &[Kernel]) -> String {
        let mut text = String::new();
        for (index, kernel) in kernels.iter().enumerate() {
            let name = format!("k{index}");
            text += &if self == Self::Sass { sass_of(&name, kernel) } else { ptx_of(&name, kernel, self) };
        }
        if self != Self::Sass {
            text += PTX_FILES;
        }
        text
    }
}

fn any_notation() -> impl Strategy<Value = Notation> {
    prop::sample::select(vec![Notation::NvccPtx, Notation::LlvmPtx, Notation::Sass])
}

/// The kernel is declared before it is defined, and has braces in its calls and comments.
fn ptx_of(name: &str, kernel: &Kernel, notation: Notation) -> String {
    let mut text = format!(".visible .entry {name}\n(\n)\n;\n");
    text += &format!(".visible .entry {name}(\n\t.param .u64 p\n)\n{{\n\t.reg .b32 %r<2>;\n");
    for (index, &MadeUpInstruction { line, inlined_at, target }) in kernel.iter().enumerate() {
        text += &match inlined_at {
            Some(call) if notation == Notation::NvccPtx => {
                format!("\t.loc\t1 {call} 7\n\t.loc\t2 {line} 0, function_name $L__s, inlined_at 1 {call} 7\n")
            }
            Some(call) => format!("\t.loc\t2 {line} 0 // inlined_at 1 {call} 7\n"),
            None => format!("\t.loc\t1 {line} 0\n"),
        };
        text += &match target {
            Some(target) => format!("$L__BB0_{index}:\n\t@!%p1 bra \t$L__BB0_{target}; // }}\n"),
            None => format!("$L__BB0_{index}: // {{\n{{ // callseq\n\tcall.uni (r),\n\tf,\n\t(\n\t);\n}}\n"),
        };
    }
    text + "}\n"
}

fn sass_of(name: &str, kernel: &Kernel) -> String {
    let mut text = format!("//--------------------- .text.{name} ----\n\t.other {name},@\"STO_CUDA_ENTRY\"\n{name}:\n");
    for (index, &MadeUpInstruction { line, inlined_at, target }) in kernel.iter().enumerate() {
        text += &format!(".L_x_{index}:\n");
        if let Some(call) = inlined_at {
            text += &format!("\t//## File \"h\", line {line} inlined at \"{SOURCE}\", line {call}\n");
        }
        text += &format!("\t//## File \"{SOURCE}\", line {}\n", inlined_at.unwrap_or(line));
        text += &match target {
            Some(target) => format!("  /*{index:04x}*/  @P0 BRA `(.L_x_{target}) ;\n"),
            None => format!("  /*{index:04x}*/  MOV R1, R2 ;\n"),
        };
    }
    text
}

/// Replaces a few characters of a text.
#[derive(Clone, Debug)]
struct Damage {
    start: Index,
    length: usize,
    replacement: String,
}

fn any_damage() -> impl Strategy<Value = Damage> {
    (any::<Index>(), 0..9usize, "[{}\"@:;é!\n ./*]{0,3}").prop_map(|(start, length, replacement)| Damage {
        start,
        length,
        replacement,
    })
}

fn damaged(text: &str, damages: &[Damage]) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    for damage in damages {
        let start = damage.start.index(characters.len());
        let end = characters.len().min(start + damage.length);
        characters.splice(start..end, damage.replacement.chars());
    }
    characters.into_iter().collect()
}

fn assert_reads_back(lines: &[Line<'_>], kernel: &Kernel) {
    assert!(lines.iter().all(|line| line.kind != Kind::Unknown));

    let instructions = lines.iter().filter(|line| line.instruction().is_some());
    let origins: Vec<Vec<String>> =
        instructions.map(|line| line.origin.iter().map(Position::to_string).collect()).collect();
    let expected: Vec<_> = kernel.iter().map(MadeUpInstruction::origin).collect();
    assert_eq!(origins, expected);

    // Everything falls through, so there is a loop exactly if something jumps backwards.
    let flow = Flow::of(lines);
    let jumps_back = kernel.iter().enumerate().any(|(index, jump)| jump.target.is_some_and(|target| target <= index));
    assert_eq!(!flow.loops.is_empty(), jumps_back);

    let lines_in_blocks = flow.blocks.iter().flat_map(|block| &lines[block.lines.clone()]);
    assert_eq!(lines_in_blocks.filter_map(Line::instruction).count(), kernel.len());
}

fn assert_loses_no_line(text: &str, stage: Stage) {
    let listing = read_listing(text, stage).unwrap();
    assert_eq!(listing.with_functions(text, str::to_owned, |function| function.text.to_owned()), text);
    for function in &listing.functions {
        let lines = listing.lines(function);
        assert_eq!(lines.len(), function.text.lines().count());
        assert!(Flow::of(&lines).blocks.iter().all(|block| block.lines.end <= lines.len()));
    }
}

proptest! {
    #![proptest_config(crate::text::seeded())]

    #[test]
    fn instructions_lines_and_loops_read_back(
        kernels in prop::collection::vec(any_kernel(), 1..3),
        notation in any_notation(),
    ) {
        let text = notation.write(&kernels);
        let listing = read_listing(&text, notation.stage()).unwrap();
        assert_eq!(listing.functions.len(), kernels.len());
        for (index, kernel) in kernels.iter().enumerate() {
            assert!(listing.functions[index].is_kernel);
            assert_reads_back(&listing.kernel_lines(&format!("k{index}")), kernel);
        }
    }

    #[test]
    fn damaged_text_loses_no_line_and_causes_no_panic(
        kernel in any_kernel(),
        damages in prop::collection::vec(any_damage(), 1..6),
    ) {
        assert_loses_no_line(&damaged(&ptx_of("k", &kernel, Notation::NvccPtx), &damages), Stage::Ptx);
        assert_loses_no_line(&damaged(&sass_of("k", &kernel), &damages), Stage::Sass);
        assert_loses_no_line(&damaged(IR, &damages), Stage::Ir);
        assert_loses_no_line(&damaged(ASM, &damages), Stage::Asm);
    }
}
