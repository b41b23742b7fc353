//! Making IR from any front end fit for its target.

use std::collections::HashMap;

use super::ir::{after_parameters, attribute_groups, global_name, triple_in};
use super::metadata::{field, file_node, node, path_of};
use crate::model::made::Made;

const FEATURES_KEY: &str = "\"target-features\"=";
const TRAP_DECLARATION: &str = "declare void @llvm.trap()";

/// Sets the target if the IR names none, and the kind of debug data. On a GPU, Rust's panics become traps.
///
/// If a `cpu` is given, it replaces the CPU that the functions' attributes name.
pub fn adapt(ir: &str, triple: &str, emission_kind: &str, cpu: Option<&str>) -> Result<Made, String> {
    let mut result = String::new();
    let own_triple = triple_in(ir);
    match own_triple {
        Some(own) if architecture(own) != architecture(triple) => {
            return Err(format!("found IR for {own}, which cannot be compiled for {triple}"));
        }
        Some(_) => {}
        None => result += &format!("target triple = \"{triple}\"\n"),
    }

    let groups = attribute_groups(ir);
    let is_for_gpu = triple.starts_with("nvptx") || triple.starts_with("amdgcn");
    let mut has_traps = false;
    let mut unoptimized_functions = 0;
    for line in ir.split_inclusive('\n') {
        if line.starts_with("define ") && has_attribute(line, "optnone", &groups) {
            unoptimized_functions += 1;
        }
        if let Some(adapted) = adapted_node(line, emission_kind) {
            result += &adapted;
        } else if own_triple.is_none() && line.starts_with("target ") {
            // The data layout is dropped with the triple. opt then takes the new target's own.
        } else if let Some(cpu) = cpu
            && line.starts_with("attributes #")
        {
            result += &with_cpu(line, cpu);
        } else if is_for_gpu && declares_rust_panic(line, &groups) {
            result += &defined_as_trap(line);
            has_traps = true;
        } else {
            result += line;
        }
    }
    if has_traps && !ir.contains(TRAP_DECLARATION) {
        result += TRAP_DECLARATION;
        result.push('\n');
    }

    let mut made = Made::from(result);
    if unoptimized_functions > 0 && emission_kind != "FullDebug" {
        made.messages = format!(
            "warning: {unoptimized_functions} of the IR's functions are marked `optnone`, and stay unoptimized. \
             clang leaves the mark out with -O1 -Xclang -disable-llvm-passes\n"
        );
    }
    Ok(made)
}

/// The first part of a target triple, such as `x86_64`.
fn architecture(triple: &str) -> &str {
    triple.split('-').next().unwrap_or_default()
}

/// Whether the function that this line declares or defines has an attribute in its group.
fn has_attribute(line: &str, attribute: &str, groups: &HashMap<&str, &str>) -> bool {
    let Some(tail) = after_parameters(line) else { return false };
    let Some(group) = tail.split([' ', '\n']).find_map(|word| groups.get(word)) else { return false };
    group.split(' ').any(|word| word == attribute)
}

/// The replacement for a line that defines a compile unit or a file. `None` for any other line.
fn adapted_node(line: &str, emission_kind: &str) -> Option<String> {
    let (number, text) = node(line)?;
    if text.starts_with("!DICompileUnit") {
        let old = field(text, "emissionKind").unwrap_or_default();
        Some(line.replace(&format!("emissionKind: {old}"), &format!("emissionKind: {emission_kind}")))
    } else if text.starts_with("!DIFile") {
        // llc's comments give a file's name without its folder, so the name is made to hold both.
        Some(file_node(number, &path_of(text)))
    } else {
        None
    }
}

/// A group of attributes that names this CPU in place of its own.
fn with_cpu(group: &str, cpu: &str) -> String {
    const KEYS: [&str; 2] = ["\"target-cpu\"=", "\"tune-cpu\"="];
    let is_for_another_amd_gpu =
        group.contains("\"target-cpu\"=\"gfx") && !group.contains(&format!("\"target-cpu\"=\"{cpu}\""));
    let mut words = Vec::new();
    for word in group.split(' ') {
        if let Some(key) = KEYS.into_iter().find(|key| word.starts_with(key)) {
            words.push(format!("{key}\"{cpu}\""));
        } else if is_for_another_amd_gpu && let Some(features) = word.strip_prefix(FEATURES_KEY) {
            words.push(with_only_wave_size(features));
        } else {
            words.push(word.to_owned());
        }
    }
    words.join(" ")
}

/// llc silently leaves out a function that names a feature which its AMD GPU lacks. The code may rely on its wave size.
fn with_only_wave_size(quoted_features: &str) -> String {
    let features = quoted_features.trim_matches('"').split(',');
    let kept: Vec<_> = features.filter(|feature| feature.contains("wavefrontsize")).collect();
    format!("{FEATURES_KEY}\"{}\"", kept.join(","))
}

/// Whether this line declares a function of Rust's `core` that never returns.
fn declares_rust_panic(line: &str, groups: &HashMap<&str, &str>) -> bool {
    if !line.starts_with("declare ") {
        return false;
    }
    let Some((name, _)) = global_name(line) else { return false };
    let is_mangled = name.starts_with("_R") || name.starts_with("_ZN");
    is_mangled && name.contains("4core") && has_attribute(line, "noreturn", groups)
}

/// A definition of the declared function that only traps.
fn defined_as_trap(declaration: &str) -> String {
    let start = declaration.find('@').unwrap_or(0);
    let end = declaration.len() - after_parameters(declaration).map_or(0, str::len);
    let signature = &declaration[start..end];
    format!("define internal void {signature} {{\n  call void @llvm.trap()\n  unreachable\n}}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_trap_only_on_a_gpu() {
        let ir = "declare void @_ZN4core5panicE(ptr) #0\nattributes #0 = { noreturn \"target-cpu\"=\"a\" }\n";
        let gpu = &adapt(ir, "nvptx64-nvidia-cuda", "LineTablesOnly", Some("sm_80")).unwrap().outputs[0];
        assert!(gpu.contains("define internal void @_ZN4core5panicE(ptr) {\n  call void @llvm.trap()"), "{gpu}");
        assert!(gpu.ends_with("\"target-cpu\"=\"sm_80\" }\ndeclare void @llvm.trap()\n"), "{gpu}");

        let host = &adapt(ir, "x86_64-linux", "LineTablesOnly", None).unwrap().outputs[0];
        assert_eq!(*host, format!("target triple = \"x86_64-linux\"\n{ir}"));
    }

    #[test]
    fn ir_for_another_architecture_is_refused() {
        assert!(adapt("target triple = \"x86_64-linux\"\n", "nvptx64-nvidia-cuda", "LineTablesOnly", None).is_err());
    }
}
