//! Tags in LLVM IR.

use std::collections::HashMap;

use super::{Tag, Tagging, plain_name, qualifiers};
use crate::parse::ir::{after_parameters, attribute_groups, defined_name, escape, unescape};
use crate::parse::metadata::{Metadata, attached_location, number_field, text_field};

const ATTRIBUTE: &str = "kdump_name";

/// Finds the tagged functions, and gives each the string attribute `kdump_name`.
pub fn annotate(ir: String, tagging: &Tagging) -> (String, Vec<Tag>) {
    if tagging.found.as_ref().is_some_and(Vec::is_empty) {
        return (ir, Vec::new());
    }
    let (metadata, groups) = (Metadata::read(&ir), attribute_groups(&ir));
    let mut last_lines: HashMap<u32, u32> = HashMap::new();
    for (number, location) in metadata.all("!DILocation") {
        let scope = number_field(location, "scope").and_then(|scope| metadata.file_of(scope));
        if let Some(function) = metadata.function_of(number).filter(|&function| metadata.file_of(function) == scope) {
            let last = last_lines.entry(function).or_default();
            *last = number_field(location, "line").unwrap_or(0).max(*last);
        }
    }
    let describe = |subprogram: u32| {
        let node = metadata.get(subprogram);
        let (function, first) = (text_field(node, "name")?, number_field(node, "line")?);
        let (file, last) = (
            metadata.file_of(subprogram)?.to_string(),
            last_lines.get(&subprogram).map_or(first, |&last| last.max(first)),
        );
        Some(Tag { function: plain_name(&function).to_owned(), file, first, last, ..Tag::default() })
    };
    let tags_of = |own: &Tag, symbol: &str| -> Vec<Tag> {
        let is_inside = |tag: &&Tag| tag.file == own.file && (tag.first..=tag.last).contains(&own.first);
        let is_named = |function: &String| {
            // A mangled name holds each of its scopes, after its length.
            let is_within = qualifiers(function).all(|scope| symbol.contains(&format!("{}{scope}", scope.len())));
            function == symbol
                || (is_within && plain_name(function) == own.function && !crate::roots::is_system_label(&own.file))
        };
        match &tagging.found {
            Some(found) => {
                let is_it = |tag: &&Tag| {
                    own.function == tag.function
                        || (tag.function.len() <= "operator".len()
                            && own.function.starts_with("operator")
                            && "operator".starts_with(&tag.function))
                };
                found.iter().filter(is_inside).filter(is_it).cloned().collect()
            }
            None => tagging
                .functions
                .iter()
                .filter(|(function, _)| is_named(function))
                .map(|(_, name)| Tag { name: name.clone(), ..own.clone() })
                .collect(),
        }
    };

    let (mut result, mut tags) = (String::with_capacity(ir.len()), tagging.found.clone().unwrap_or_default());
    for line in ir.split_inclusive('\n') {
        let Some((symbol, tail)) = defined_name(line).zip(after_parameters(line)) else {
            result += line;
            continue;
        };
        let own =
            attached_location(line).and_then(describe).unwrap_or(Tag { function: symbol.to_owned(), ..Tag::default() });
        let attributes = string_attributes(tail.split(' ').find_map(|word| groups.get(word)).unwrap_or(&""));
        let mut found = tags_of(&own, symbol);
        let is_tag = |key: &String| key.ends_with("_name") || tagging.attributes.contains(key);
        let by_attribute = attributes
            .iter()
            .filter(|(key, name)| is_tag(key) && !name.is_empty() && !symbol.starts_with("_mlir_ciface_"));
        found.extend(by_attribute.map(|(_, name)| Tag { name: name.clone(), ..own.clone() }));

        match found.first().filter(|_| attributes.iter().all(|(key, _)| key != ATTRIBUTE)) {
            Some(tag) => {
                let leading = tail.split_inclusive(' ').take_while(|word| {
                    [" ", "unnamed_addr ", "local_unnamed_addr "].contains(word)
                        || word.starts_with('#')
                        || word.starts_with("addrspace(")
                });
                let (head, rest) = line.split_at(line.len() - tail.len() + leading.map(str::len).sum::<usize>());
                result += &format!("{head}\"{ATTRIBUTE}\"=\"{}\" {rest}", escape(&tag.name));
            }
            None => result += line,
        }
        found.into_iter().for_each(|tag| Tag { symbols: vec![symbol.to_owned()], ..tag }.merge_into(&mut tags));
    }
    // rustc inlines small functions before it writes any IR, and leaves only their lines.
    for (own, node) in metadata.all("!DISubprogram").filter_map(|(number, node)| Some((describe(number)?, node))) {
        tags_of(&own, &text_field(node, "linkageName").unwrap_or_default())
            .into_iter()
            .for_each(|tag| tag.merge_into(&mut tags));
    }
    tags.sort();
    (result, tags)
}

/// The `"key"="value"` pairs of a group.
fn string_attributes(group: &str) -> Vec<(String, String)> {
    let pieces: Vec<_> = group.split('"').collect();
    let pairs = pieces.windows(3).skip(1).step_by(2).filter(|pair| pair[1] == "=");
    pairs.map(|pair| (unescape(pair[0]), unescape(pair[2]))).collect()
}
