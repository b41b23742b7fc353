//! Making lowered MLIR, as mlir-opt prints it, into one plain module that can be translated.

use std::collections::HashSet;

use crate::parse::ir::global_name;

/// MLIR's default would align 64-bit integers to four bytes. The target's full layout replaces this one later.
const HEADING: &str = "module attributes {llvm.data_layout = \"e-i64:64-i128:128\"} {\n";

/// A function's string attributes that MLIR translates itself.
const INHERENT: [&str; 10] = [
    "denormal_fp_math",
    "denormal_fp_math_f32",
    "fp_contract",
    "garbageCollector",
    "instrument_function_entry",
    "instrument_function_exit",
    "section",
    "sym_visibility",
    "target_cpu",
    "tune_cpu",
];

/// Keeps the content of the GPU modules if there are any, and carries functions' string attributes on to LLVM.
pub fn isolate(mlir: &str) -> Result<String, String> {
    let (mut result, mut seen) = (String::new(), HashSet::new());
    let is_module = |operation: &&str| operation.starts_with("  gpu.module ");
    for outer in operations(mlir, "") {
        let Some((body, end)) = region(outer).filter(|_| outer.starts_with("module")) else {
            result += outer;
            continue;
        };
        let (inner, mut content) = (operations(body, "  "), String::new());
        if inner.iter().any(|operation| operation.starts_with("  module ")) {
            return Err("found a `module` inside another, which MLIR would not translate; move its content out".into());
        }
        for module in inner.iter().copied().filter(is_module) {
            content += &content_of(module, &mut seen);
        }
        let content = if inner.iter().any(is_module) { &content } else { body };
        result += HEADING;
        result.extend(
            content.split_inclusive('\n').map(|line| with_passthrough(line).unwrap_or_else(|| line.to_owned())),
        );
        result += end;
    }
    Ok(result)
}

/// The operations that start at this indentation, each with the lines of its regions.
fn operations<'a>(text: &'a str, indentation: &str) -> Vec<&'a str> {
    let (mut operations, mut start, mut offset) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        if offset > 0 && line.strip_prefix(indentation).is_some_and(|rest| !rest.starts_with([' ', '}', '^'])) {
            operations.push(&text[std::mem::replace(&mut start, offset)..offset]);
        }
        offset += line.len();
    }
    operations.push(&text[start..]);
    operations
}

/// The lines between an operation's first and last, and its last.
fn region(operation: &str) -> Option<(&str, &str)> {
    let rest = operation.split_once('\n')?.1;
    Some(rest.split_at(rest.trim_end().rfind('\n').map_or(0, |end| end + 1)))
}

/// Modules may use the same names. A later kernel takes its module's name, and anything else gains it.
fn content_of(module: &str, seen: &mut HashSet<String>) -> String {
    let (prefix, body) =
        (global_name(module).map_or("", |(name, _)| name), region(module).map_or("", |(body, _)| body));
    let (mut content, mut renamed) = (String::new(), Vec::new());
    for operation in operations(body, "    ") {
        let (heading, name) =
            (operation.lines().next().unwrap_or_default(), global_name(operation).map_or("", |(name, _)| name));
        let is_declaration = heading.trim_start().starts_with("llvm.func") && !heading.ends_with('{');
        let is_new = name.is_empty() || seen.insert(name.to_owned());
        // The wrappers for calls from C are of no use on a GPU.
        if name.starts_with("_mlir_ciface_") || (is_declaration && !is_new) {
            continue;
        }
        if !is_new {
            let is_free = heading.contains("nvvm.kernel") && seen.insert(prefix.to_owned());
            renamed.push((name, if is_free { prefix.to_owned() } else { format!("{prefix}_{name}") }));
        }
        content += operation;
    }
    let rename = |(index, piece): (usize, &str)| {
        let whole = format!("@{piece}");
        let new = global_name(&whole)
            .and_then(|(name, rest)| Some(format!("@\"{}\"{rest}", renamed.iter().find(|(old, _)| *old == name)?.1)));
        if index == 0 { piece.to_owned() } else { new.unwrap_or(whole) }
    };
    content.split('@').enumerate().map(rename).collect()
}

fn with_passthrough(line: &str) -> Option<String> {
    let (head, attributes) =
        line.split_once(" attributes {").filter(|_| line.trim_start().starts_with("llvm.func "))?;
    let (pieces, mut depth, mut pairs): (Vec<_>, _, _) = (attributes.split('"').collect(), 0, Vec::new());
    for pair in pieces.chunks_exact(2) {
        depth += pair[0].matches(['{', '[', '(', '<']).count() as isize
            - pair[0].matches(['}', ']', ')', '>']).count() as isize;
        let key = pair[0].strip_suffix(" = ").and_then(|before| before.rsplit(", ").next());
        pairs.extend(
            key.filter(|key| depth == 0 && !INHERENT.contains(key)).map(|key| format!("[\"{key}\", \"{}\"]", pair[1])),
        );
    }
    let pairs = Some(pairs.join(", ")).filter(|pairs| !pairs.is_empty())?;
    Some(match attributes.split_once("passthrough = [") {
        Some((before, after)) => format!(
            "{head} attributes {{{before}passthrough = [{pairs}{}{after}",
            if after.starts_with(']') { "" } else { ", " }
        ),
        None => format!("{head} attributes {{passthrough = [{pairs}], {attributes}"),
    })
}
