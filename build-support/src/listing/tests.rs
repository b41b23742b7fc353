use proptest::prelude::*;

use super::flow::Flow;
use super::*;

/// An instruction's own line, the line that it is inlined at or zero, and the instruction that it may jump to.
type Model = Vec<(u32, u32, Option<usize>)>;

fn model() -> impl Strategy<Value = Model> {
    let length = 1..12usize;
    length.prop_flat_map(|length| prop::collection::vec((1..50u32, 0..3u32, prop::option::of(0..length)), length))
}

fn ptx_of(name: &str, model: &Model, as_nvcc: bool) -> String {
    let mut text = format!(
        ".visible .entry {name}\n(\n)\n;\n.visible .entry {name}(\n\t.param .u64 p\n)\n{{\n\t.reg .b32 %r<2>;\n"
    );
    for (index, &(line, call, target)) in model.iter().enumerate() {
        text += &match (call, as_nvcc) {
            (0, _) => format!("\t.loc\t1 {line} 0\n"),
            (_, true) => {
                format!("\t.loc\t1 {call} 7\n\t.loc\t2 {line} 0, function_name $L__s, inlined_at 1 {call} 7\n")
            }
            (_, false) => format!("\t.loc\t2 {line} 0 // inlined_at 1 {call} 7\n"),
        };
        text += &match target {
            Some(target) => format!("$L__BB0_{index}:\n\t@!%p1 bra \t$L__BB0_{target}; // }}\n"),
            None => format!("$L__BB0_{index}: // {{\n{{ // callseq\n\tcall.uni (r),\n\tf,\n\t(\n\t);\n}}\n"),
        };
    }
    text + "}\n"
}

fn sass_of(name: &str, model: &Model) -> String {
    let mut text = format!("//--------------------- .text.{name} ----\n\t.other {name},@\"STO_CUDA_ENTRY\"\n{name}:\n");
    for (index, &(line, call, target)) in model.iter().enumerate() {
        text += &format!(".L_x_{index}:\n");
        text += &match call {
            0 => format!("\t//## File \"a \"b\".cu\", line {line}\n"),
            _ => format!(
                "\t//## File \"h\", line {line} inlined at \"a \"b\".cu\", line {call}\n\t//## File \"a \"b\".cu\", line {call}\n"
            ),
        };
        text += &format!(
            "  /*{index:04x}*/  {} ;\n",
            target.map_or("MOV R1, R2".into(), |target| format!("@P0 BRA `(.L_x_{target})"))
        );
    }
    text
}

proptest! {
    #![proptest_config(crate::parse::seeded())]

    #[test]
    fn instructions_lines_and_loops_read_back(models in prop::collection::vec(model(), 1..3), form in 0..3) {
        let write = |(index, model)| if form == 2 { sass_of(&format!("k{index}"), model) } else { ptx_of(&format!("k{index}"), model, form == 0) };
        let files = if form == 2 { "" } else { "\t.file\t1 \"a \\042b\\042.cu\"\n\t.file\t2 \"h\"\n" };
        let text = models.iter().enumerate().map(write).collect::<String>() + files;
        let listing = Listing::read(&text, if form == 2 { Stage::Sass } else { Stage::Ptx }).unwrap();
        prop_assert_eq!(listing.functions.len(), models.len());
        for (index, model) in models.iter().enumerate() {
            let lines = listing.kernel_lines(&format!("k{index}"));
            prop_assert!(listing.functions[index].is_kernel && lines.iter().all(|line| line.kind != Kind::Unknown));
            let origins: Vec<Vec<_>> = lines.iter().filter(|line| line.instruction().is_some()).map(|line| line.origin.iter().map(Position::to_string).collect()).collect();
            let expected = model.iter().map(|&(line, call, _)| match call {
                0 => vec![format!("a \"b\".cu:{line}")],
                _ => vec![format!("h:{line}"), format!("a \"b\".cu:{call}")],
            });
            prop_assert_eq!(origins, expected.collect::<Vec<_>>());

            // Everything falls through, so there is a loop exactly if something jumps backwards.
            let flow = Flow::of(&lines);
            prop_assert_eq!(flow.loops.is_empty(), model.iter().enumerate().all(|(at, &(.., target))| target.is_none_or(|target| target > at)));
            let in_blocks = flow.blocks.iter().flat_map(|block| &lines[block.lines.clone()]).filter_map(Line::instruction);
            prop_assert_eq!(in_blocks.count(), model.len());
        }
    }

    #[test]
    fn damaged_text_loses_no_line_and_causes_no_panic(
        model in model(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..9usize, "[{}\"@:;é!\n ./*]{0,3}"), 1..6),
    ) {
        let ir = "define void @\"k\"() !dbg !1 {\n  switch i32 0, label %a [\n  ], !dbg !2\n}\n!1 = !DISubprogram(file: !3, line: 1)\n\
                  !2 = !DILocation(line: 2, scope: !1, inlinedAt: !2)\n!3 = !DIFile(filename: \"a\\22\", directory: \"\")\n";
        let asm = "\t.file 1 \"a\" \"b\"\n\t.type k,@function\nk:\n.L1:\n\t.loc 1 2 3 # a:2 @[ b:3:4 ]\n\tjne .L1\n\t.size k, 1\n";
        for (text, stage) in [(ptx_of("k", &model, true), Stage::Ptx), (sass_of("k", &model), Stage::Sass), (ir.into(), Stage::Ir), (asm.into(), Stage::Asm)] {
            let mut letters: Vec<_> = text.chars().collect();
            for (place, length, new) in &edits {
                let start = place.index(letters.len());
                letters.splice(start..letters.len().min(start + length), new.chars());
            }
            let text: String = letters.into_iter().collect();
            let listing = Listing::read(&text, stage).unwrap();
            prop_assert_eq!(&listing.with_functions(&text, str::to_owned, |function| function.text.to_owned()), &text);
            for function in &listing.functions {
                let lines = listing.lines(function);
                prop_assert_eq!(lines.len(), function.text.lines().count());
                prop_assert!(Flow::of(&lines).blocks.iter().all(|block| block.lines.end <= lines.len()));
            }
        }
    }
}
