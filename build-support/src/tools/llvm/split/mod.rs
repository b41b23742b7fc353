//! Splitting unoptimized IR into modules for groups of kernels, each of which changes only when its own code does.
//!
//! The parts are optimized and compiled one by one, and their code is joined again with the help of [`Notes`].
//!
//! It may import what `tools::llvm` may.

mod groups;
mod print;
mod ranks;

use super::module::Module;
use crate::tools::split_notes::Notes;
use groups::Members;

pub struct Split {
    /// In the order of their numbers. None is empty.
    pub parts: Vec<Part>,
    /// The encoded [`Notes`], which the join needs.
    pub notes: String,
    /// Why the module is one part, if it is.
    pub why_whole: Option<&'static str>,
}

pub struct Part {
    /// A kernel keeps its part's number as long as the number of groups stays the same, so there may be gaps.
    pub number: usize,
    pub ir: String,
}

/// If the IR cannot be split, or is too small for that to pay, part 0 is all of it.
pub fn split(ir: &str) -> Split {
    let mut notes = Notes::default();
    let whole = |ir: String, notes: Notes, reason| Split {
        parts: vec![Part { number: 0, ir }],
        notes: notes.encode(),
        why_whole: Some(reason),
    };
    // The join would take the lines in such assembly for ranks.
    if ir.contains("\\09.loc\\09") {
        return whole(ir.to_owned(), notes, "its inline assembly has a line table of its own");
    }
    let module = Module::read(ir).ok_or("it has an alias, a constructor, or assembly outside functions");
    match module.and_then(|module| Ok((groups::divide(&module)?, module))) {
        Ok((groups, module)) => {
            let parts = print_parts(&module, &groups, &mut notes);
            Split { parts, notes: notes.encode(), why_whole: None }
        }
        Err(reason) => whole(ranks::with_ranked_lines(ir, 0, &mut notes), notes, reason),
    }
}

fn print_parts(module: &Module<'_>, groups: &[Members], notes: &mut Notes) -> Vec<Part> {
    let mut variables = Vec::new();
    for variable in module.items.iter().filter(|item| item.is_variable()) {
        let name = print::stable_name(variable).unwrap_or_else(|| variable.name.text.to_owned());
        // This is how llc spells a name with dots in PTX.
        variables.push(name.replace('.', "_$_"));
    }
    notes.set_variable_order(&variables);

    let mut parts = Vec::new();
    for (number, members) in groups.iter().enumerate() {
        if !members.is_empty() {
            let ir = ranks::with_ranked_lines(&print::print(module, members), number, notes);
            parts.push(Part { number, ir });
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A module whose kernels all have this instruction, and stand on the lines from `first_line` on.
    fn module(kernels: u32, instruction: &str, first_line: u32) -> String {
        let mut ir = "@state = internal global i32 0\n!0 = !DIFile(filename: \"k.cu\", directory: \".\")\n".to_owned();
        for number in 1..=kernels {
            ir += &format!("define ptx_kernel void @k{number}() !dbg !{number} {{\n  {instruction}\n}}\n");
            ir += &format!("!{number} = distinct !DISubprogram(file: !0, line: {})\n", first_line + number);
        }
        ir
    }

    fn texts(split: &Split) -> Vec<&str> {
        split.parts.iter().map(|part| part.ir.as_str()).collect()
    }

    #[test]
    fn each_kernel_is_in_one_part_and_moved_lines_change_only_the_notes() {
        let before = split(&module(64, "ret void", 10));
        assert!(before.parts.len() > 1);
        assert_eq!(texts(&before).concat().matches("define ").count(), 64);

        let after = split(&module(64, "ret void", 20));
        assert_eq!(texts(&before), texts(&after));
        assert_ne!(before.notes, after.notes);
    }

    #[test]
    fn little_code_or_shared_private_state_keep_a_module_whole() {
        for ir in [module(63, "ret void", 10), module(64, "store i32 1, ptr @state", 10)] {
            let numbers: Vec<_> = split(&ir).parts.iter().map(|part| part.number).collect();
            assert_eq!(numbers, [0]);
        }
    }
}
