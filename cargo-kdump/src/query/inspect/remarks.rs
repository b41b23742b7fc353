//! The remarks in which LLVM's optimizer says what it did and what it could not do.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use kdump_build::internal::code::{Listing, ir, read_listing};
use kdump_build::internal::records::{Stage, without_leading_dots};
use serde::Serialize;
use yaml_rust2::{Yaml, YamlLoader};

use super::Branch;
use crate::query::names;

/// Remarks are sorted by these fields, in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Remark {
    /// It is empty, and `line` is 0, if the remark has no location.
    pub file: String,
    pub line: u32,
    /// LLVM's word for it: `passed`, `missed`, `analysis` or `failure`.
    pub kind: String,
    pub pass: String,
    pub message: String,
    /// How often the optimizer made this same remark.
    pub count: usize,
}

/// See [`Branch::remarks`].
pub(super) fn collect(branch: &mut Branch<'_>, kernel: Option<&str>) -> Result<Vec<Remark>> {
    let ir = branch.text(Stage::Ir)?;
    let output = branch.rerun_optimizer(&["-pass-remarks-output=-".to_owned()])?;
    // Functions are optimized before they are inlined, so many of a kernel's remarks are filed under its callees.
    let wanted_functions = match (kernel, read_listing(&ir, Stage::Ir)) {
        (Some(kernel), Some(listing)) => Some(reachable_from(kernel, &listing)),
        _ => None,
    };

    // The output has one YAML document for each remark, which begins with a line such as `--- !Missed`.
    let mut counts: BTreeMap<Remark, usize> = BTreeMap::new();
    for document in output.split("--- !") {
        let Some(function) = function_of(document) else { continue };
        let is_wanted = wanted_functions.as_ref().is_none_or(|wanted| wanted.contains(function));
        if is_wanted && let Some(remark) = parse(document) {
            *counts.entry(remark).or_default() += 1;
        }
    }
    Ok(counts.into_iter().map(|(remark, count)| Remark { count, ..remark }).collect())
}

/// The kernel, and every global name that it mentions directly or through the functions that it calls.
fn reachable_from(kernel: &str, listing: &Listing<'_>) -> HashSet<String> {
    let mut found = HashSet::new();
    let mut pending = vec![kernel];
    while let Some(name) = pending.pop() {
        let is_new = found.insert(name.to_owned());
        if !is_new {
            continue;
        }
        for function in listing.parts_of(name) {
            for (offset, _) in function.text.match_indices('@') {
                if let Some((global, _)) = ir::global_name(&function.text[offset..]) {
                    pending.push(global);
                }
            }
        }
    }
    found
}

/// The function that a remark is about, found without the cost of parsing the YAML.
fn function_of(document: &str) -> Option<&str> {
    let name = document.lines().find_map(|line| line.strip_prefix("Function:"))?;
    Some(name.trim().trim_matches('\''))
}

/// Reads one document. The remark's `count` is left at 0.
fn parse(document: &str) -> Option<Remark> {
    let (kind, body) = document.split_once('\n')?;
    let documents = YamlLoader::load_from_str(body).ok()?;
    let fields = documents.first()?;
    let location = &fields["DebugLoc"];
    let message: String = fields["Args"].as_vec()?.iter().filter_map(argument_text).collect();
    let without_callsite = message.split(" at callsite ").next()?;
    Some(Remark {
        file: without_leading_dots(location["File"].as_str().unwrap_or_default()).to_owned(),
        line: location["Line"].as_i64().and_then(|line| line.try_into().ok()).unwrap_or(0),
        kind: if kind.starts_with("Analysis") { "analysis".into() } else { kind.trim().to_lowercase() },
        pass: fields["Pass"].as_str()?.to_owned(),
        message: without_callsite.trim().to_owned(),
        count: 0,
    })
}

/// A message comes in pieces such as `- Callee: _Z5innerf`, in which the first value is the text.
fn argument_text(argument: &Yaml) -> Option<String> {
    let (_key, value) = argument.as_hash()?.front()?;
    match value {
        Yaml::String(text) => Some(names::short(text)),
        Yaml::Integer(number) => Some(number.to_string()),
        Yaml::Real(text) => Some(text.clone()),
        Yaml::Boolean(truth) => Some(truth.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_joined_from_its_arguments() {
        let document = "Passed
Pass: inline
DebugLoc: { File: './k.cu', Line: 7, Column: 3 }
Function: k
Args:
  - Callee: _Z5innerf
  - String: ' inlined'
  - String: ' at callsite '
  - Line: 2
";
        let remark = parse(document).unwrap();
        assert_eq!(function_of(document), Some("k"));
        assert_eq!([remark.file, remark.kind, remark.message], ["k.cu", "passed", "inner inlined"]);
    }
}
