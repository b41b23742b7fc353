//! Making lowered MLIR, as mlir-opt prints it, into one plain module that can be translated.

use std::collections::{HashMap, HashSet};

use crate::model::offsets::lines_with_offsets;
use crate::tools::llvm::ir::global_name;

/// MLIR's default would align 64-bit integers to four bytes. The target's full layout replaces this one later.
const MODULE_START: &str = "module attributes {llvm.data_layout = \"e-i64:64-i128:128\"} {\n";

/// The string attributes of a function that MLIR translates itself.
const INHERENT_ATTRIBUTES: [&str; 10] = [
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

/// Keeps only the content of the GPU modules if there are any, and passes functions' string attributes on to LLVM.
pub fn isolate(mlir: &str) -> Result<String, String> {
    let mut result = String::new();
    let mut used_names = HashSet::new();
    for operation in operations(mlir, "") {
        if operation.starts_with("module")
            && let Some(region) = Region::of(operation)
        {
            result += MODULE_START;
            for line in kept_content(region.body, &mut used_names)?.split_inclusive('\n') {
                match with_passthrough(line) {
                    Some(changed) => result += &changed,
                    None => result += line,
                }
            }
            result += region.last_line;
        } else {
            result += operation;
        }
    }
    Ok(result)
}

/// The operations that start at this indentation, each with the lines of its regions.
fn operations<'a>(text: &'a str, indentation: &str) -> Vec<&'a str> {
    let mut operations = Vec::new();
    let mut start = 0;
    for (offset, line) in lines_with_offsets(text).skip(1) {
        // A deeper line, a closing brace and a block's label all belong to the operation before them.
        if line.strip_prefix(indentation).is_some_and(|rest| !rest.starts_with([' ', '}', '^'])) {
            operations.push(&text[start..offset]);
            start = offset;
        }
    }
    operations.push(&text[start..]);
    operations
}

/// What follows the first line of an operation.
struct Region<'a> {
    body: &'a str,
    last_line: &'a str,
}

impl<'a> Region<'a> {
    fn of(operation: &'a str) -> Option<Self> {
        let (_, rest) = operation.split_once('\n')?;
        let body_end = rest.trim_end().rfind('\n').map_or(0, |line_break| line_break + 1);
        let (body, last_line) = rest.split_at(body_end);
        Some(Self { body, last_line })
    }
}

/// The content of the GPU modules in the body of a top-level module, or the whole body if it has none.
fn kept_content<'a>(body: &'a str, used_names: &mut HashSet<&'a str>) -> Result<String, String> {
    let mut gpu_modules = Vec::new();
    for operation in operations(body, "  ") {
        if operation.starts_with("  module ") {
            return Err("found a `module` inside another, which MLIR would not translate; move its content out".into());
        }
        if operation.starts_with("  gpu.module ") {
            gpu_modules.push(operation);
        }
    }
    if gpu_modules.is_empty() {
        return Ok(body.to_owned());
    }
    let mut content = String::new();
    for module in gpu_modules {
        content += &gpu_module_content(module, used_names);
    }
    Ok(content)
}

/// The body of a GPU module, with other names for the symbols whose names an earlier module has used.
///
/// Such a kernel takes its module's name if that is free. Anything else gets the module's name as a prefix.
fn gpu_module_content<'a>(module: &'a str, used_names: &mut HashSet<&'a str>) -> String {
    let module_name = symbol_name(module);
    let body = Region::of(module).map_or("", |region| region.body);
    let mut content = String::new();
    let mut new_names = HashMap::new();
    for operation in operations(body, "    ") {
        let name = symbol_name(operation);
        let is_taken = !name.is_empty() && !used_names.insert(name);
        // The wrappers for calls from C are of no use on a GPU.
        if name.starts_with("_mlir_ciface_") {
            continue;
        }
        if is_taken {
            let first_line = operation.lines().next().unwrap_or_default();
            if declares_function(first_line) {
                continue;
            }
            let is_kernel = first_line.contains("nvvm.kernel") || first_line.contains("rocdl.kernel");
            let new_name = if is_kernel && used_names.insert(module_name) {
                module_name.to_owned()
            } else {
                format!("{module_name}_{name}")
            };
            new_names.entry(name).or_insert(new_name);
        }
        content += operation;
    }
    with_new_names(&content, &new_names)
}

/// The first symbol that an operation names, which is its own. It is empty if there is none.
fn symbol_name(operation: &str) -> &str {
    global_name(operation).map_or("", |(name, _)| name)
}

/// Whether an operation's first line is that of a function without a body.
fn declares_function(first_line: &str) -> bool {
    first_line.trim_start().starts_with("llvm.func") && !first_line.ends_with('{')
}

fn with_new_names(text: &str, new_names: &HashMap<&str, String>) -> String {
    let mut pieces = text.split('@');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let reference = format!("@{piece}");
        if let Some((name, rest)) = global_name(&reference)
            && let Some(new_name) = new_names.get(name)
        {
            result += &format!("@\"{new_name}\"{rest}");
        } else {
            result += &reference;
        }
    }
    result
}

/// Repeats a function's string attributes in its `passthrough` list, without which they would not reach LLVM.
///
/// `None` if the line begins no function that has any.
fn with_passthrough(line: &str) -> Option<String> {
    if !line.trim_start().starts_with("llvm.func ") {
        return None;
    }
    let (signature, attributes) = line.split_once(" attributes {")?;
    let entries = passthrough_entries(attributes).join(", ");
    if entries.is_empty() {
        return None;
    }
    let Some((before, after)) = attributes.split_once("passthrough = [") else {
        return Some(format!("{signature} attributes {{passthrough = [{entries}], {attributes}"));
    };
    let separator = if after.starts_with(']') { "" } else { ", " };
    Some(format!("{signature} attributes {{{before}passthrough = [{entries}{separator}{after}"))
}

/// A `["key", "value"]` for each `key = "value"` in a dictionary, but not for those nested in other attributes.
fn passthrough_entries(attributes: &str) -> Vec<String> {
    let mut entries = Vec::new();
    let mut depth = 0;
    // The pieces are outside a string and inside one by turns.
    let mut pieces = attributes.split('"');
    while let Some(outside) = pieces.next()
        && let Some(value) = pieces.next()
    {
        depth += outside.matches(['{', '[', '(', '<']).count() as isize;
        depth -= outside.matches(['}', ']', ')', '>']).count() as isize;
        let Some(key) = outside.strip_suffix(" = ").and_then(|before| before.rsplit(", ").next()) else { continue };
        if depth == 0 && !INHERENT_ATTRIBUTES.contains(&key) {
            entries.push(format!("[\"{key}\", \"{value}\"]"));
        }
    }
    entries
}

#[cfg(test)]
#[test]
fn gpu_modules_are_merged_and_their_kernels_kept_apart() {
    let mlir = "\
module {
  llvm.func @host()
  gpu.module @a {
    llvm.func @sin()
    llvm.func @k() attributes {nvvm.kernel} {
    }
  }
  gpu.module @b {
    llvm.func @sin()
    llvm.func @k() attributes {nvvm.kernel, op_name = \"x\"} {
    }
  }
}
";
    let expected = "    llvm.func @sin()
    llvm.func @k() attributes {nvvm.kernel} {
    }
    llvm.func @\"b\"() attributes {passthrough = [[\"op_name\", \"x\"]], nvvm.kernel, op_name = \"x\"} {
    }
}
";
    assert_eq!(isolate(mlir).unwrap(), format!("{MODULE_START}{expected}"));
}
