//! Making IR from any front end fit for its target.

use super::Made;
use crate::language::triple_in;
use crate::parse::ir::{after_parameters, attribute_groups, escape, global_name};
use crate::parse::metadata::{field, node, path_of};

const TRAP: &str = "declare void @llvm.trap()";

/// Sets the target if the IR names none, and the kind of debug data. On a GPU, Rust's panics become traps.
///
/// Unless `cpu` is empty, it replaces the one that functions name.
pub fn adapt(ir: &str, triple: &str, emission_kind: &str, cpu: &str) -> Result<Made, String> {
    let (own, machine) = (triple_in(ir), |triple| str::split(triple, '-').next());
    if let Some(own) = own.filter(|&own| machine(own) != machine(triple)) {
        return Err(format!("found IR for {own}, which cannot be compiled for {triple}"));
    }
    let groups = attribute_groups(ir);
    let has = |line: &str, attribute: &str| {
        let group = after_parameters(line).and_then(|tail| tail.split([' ', '\n']).find_map(|word| groups.get(word)));
        group.is_some_and(|group| group.split(' ').any(|word| word == attribute))
    };
    let is_panic = |line: &str| {
        let is_of_core =
            |(name, _): (&str, _)| (name.starts_with("_R") || name.starts_with("_ZN")) && name.contains("4core");
        line.starts_with("declare ")
            && triple.starts_with("nvptx")
            && global_name(line).is_some_and(is_of_core)
            && has(line, "noreturn")
    };

    let mut result = if own.is_none() { format!("target triple = \"{triple}\"\n") } else { String::new() };
    let (mut traps, mut unoptimized) = (false, 0);
    for line in ir.split_inclusive('\n') {
        unoptimized += usize::from(line.starts_with("define ") && has(line, "optnone"));
        match node(line) {
            Some((_, unit)) if unit.starts_with("!DICompileUnit") => {
                let old = field(unit, "emissionKind").unwrap_or_default();
                result += &line.replace(&format!("emissionKind: {old}"), &format!("emissionKind: {emission_kind}"));
            }
            // llc's comments give a file's name without its folder, so the name is made to hold both.
            Some((number, file)) if file.starts_with("!DIFile") => {
                result += &format!("!{number} = !DIFile(filename: \"{}\", directory: \".\")\n", escape(&path_of(file)));
            }
            // opt takes the target's own layout if there is none.
            _ if own.is_none() && line.starts_with("target ") => {}
            _ if !cpu.is_empty() && line.starts_with("attributes #") => {
                let for_cpu = |word| match ["\"target-cpu\"=", "\"tune-cpu\"="]
                    .iter()
                    .find(|key| str::starts_with(word, **key))
                {
                    Some(key) => format!("{key}\"{cpu}\""),
                    None => word.to_owned(),
                };
                result += &line.split(' ').map(for_cpu).collect::<Vec<_>>().join(" ");
            }
            _ if is_panic(line) => {
                let (start, end) =
                    (line.find('@').unwrap_or(0), line.len() - after_parameters(line).map_or(0, str::len));
                result += &format!(
                    "define internal void {} {{\n  call void @llvm.trap()\n  unreachable\n}}\n",
                    &line[start..end]
                );
                traps = true;
            }
            _ => result += line,
        }
    }
    if traps && !ir.contains(TRAP) {
        result += &format!("{TRAP}\n");
    }
    let mut made = Made::from(result);
    if unoptimized > 0 && emission_kind != "FullDebug" {
        made.messages = format!(
            "warning: {unoptimized} of the IR's functions are marked `optnone`, and stay unoptimized. \
             clang leaves the mark out with -O1 -Xclang -disable-llvm-passes\n"
        );
    }
    Ok(made)
}
