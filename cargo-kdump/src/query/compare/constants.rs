//! Compilers number the constants that they create, such as `$str$2` and `.LCPI3_0`. The numbers shift whenever a
//! constant is added, so such constants are compared by their content.

use std::collections::HashMap;
use std::str::Lines;

use kdump_build::internal::records::Stage;
use kdump_cache::Hash;

use super::syntax::{BOOKKEEPING, words};

const NUMBERED_CONSTANTS: [&str; 7] = ["$str", "_$_str", "__unnamed_", ".str", ".LCPI", ".LC", ".L.str"];

/// Maps the name of each numbered constant in a module to a hash of its content.
pub fn content_hashes(module: &str, stage: Stage) -> HashMap<&str, String> {
    let mut hashes = HashMap::new();
    if stage == Stage::Sass {
        return hashes;
    }
    let mut lines = module.lines();
    while let Some(line) = lines.next() {
        let constant = if stage == Stage::Asm && line.starts_with(".L") {
            labelled_constant(line, lines.clone())
        } else {
            initialized_constant(line)
        };
        if let Some(constant) = constant {
            hashes.insert(constant.name, Hash::of(constant.content.as_bytes()).short());
        }
    }
    hashes
}

struct Constant<'a> {
    name: &'a str,
    content: String,
}

/// In assembly, a constant is a label and the data directives that follow it.
fn labelled_constant<'a>(label: &'a str, following: Lines<'_>) -> Option<Constant<'a>> {
    let name = label.split(':').next()?;
    if !is_numbered_constant(name) {
        return None;
    }
    Some(Constant { name, content: following.take_while(|line| is_data_directive(line)).collect() })
}

/// In IR and PTX, a constant is one line of the form `… NAME … = CONTENT`.
fn initialized_constant(line: &str) -> Option<Constant<'_>> {
    if !line.starts_with(['.', '@']) {
        return None;
    }
    let (declaration, initializer) = line.split_once(" = ")?;
    let name = words(declaration).find(|word| is_numbered_constant(word))?;
    let without_debug_data = initializer.split(", !dbg").next()?;
    Some(Constant { name, content: without_debug_data.to_owned() })
}

fn is_numbered_constant(name: &str) -> bool {
    NUMBERED_CONSTANTS.iter().any(|start| name.starts_with(start))
}

fn is_data_directive(line: &str) -> bool {
    let Some(directive) = line.strip_prefix('\t') else { return false };
    directive.starts_with('.') && !BOOKKEEPING.iter().any(|start| directive.starts_with(start.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_with_the_same_content_have_the_same_hash() {
        let module = ".LC0:\n\t.long 1\n\t.align 4\n.LC1:\n\t.long 2\n.LC2:\n\t.long 1\n.L3:\n\t.long 1\n";
        let hashes = content_hashes(module, Stage::Asm);
        assert_eq!(hashes.len(), 3);
        assert_eq!(hashes[".LC0"], hashes[".LC2"]);
        assert_ne!(hashes[".LC0"], hashes[".LC1"]);
    }
}
