//! Finding the tagged functions in LLVM IR, and marking them there.

use std::collections::HashMap;

use super::ir::{after_parameters, attribute_groups, defined_name, escape, unescape};
use super::metadata::{Metadata, attached_location, number_field, text_field};
use crate::model::roots::is_system_label;
use crate::model::tag::{Tag, Tagging, plain_name, qualifiers};

const TAG_ATTRIBUTE: &str = "kdump_name";

/// Finds the tagged functions, and gives each the string attribute `kdump_name`.
pub fn annotate(ir: String, tagging: &Tagging) -> (String, Vec<Tag>) {
    // A preprocessor has already looked, and found no tag.
    if tagging.found.as_ref().is_some_and(Vec::is_empty) {
        return (ir, Vec::new());
    }
    let mut tagger = Tagger::new(&ir, tagging);
    let mut result = String::with_capacity(ir.len());
    for line in ir.split_inclusive('\n') {
        if let Some(symbol) = defined_name(line)
            && let Some(tail) = after_parameters(line)
        {
            result += &tagger.tag_definition(&Definition { line, symbol, tail });
        } else {
            result += line;
        }
    }
    tagger.tag_inlined_functions();

    let mut tags = tagger.tags;
    tags.sort();
    (result, tags)
}

/// The first line of a function's definition.
struct Definition<'a> {
    line: &'a str,
    symbol: &'a str,
    /// The end of the line, after the parameters.
    tail: &'a str,
}

impl Definition<'_> {
    /// The line with the tag's attribute, at the place where LLVM's grammar allows it.
    fn with_tag(&self, name: &str) -> String {
        let leading = self.tail.split_inclusive(' ').take_while(|word| may_precede_attribute(word));
        let offset = self.line.len() - self.tail.len() + leading.map(str::len).sum::<usize>();
        let (before, after) = self.line.split_at(offset);
        format!("{before}\"{TAG_ATTRIBUTE}\"=\"{}\" {after}", escape(name))
    }
}

fn may_precede_attribute(word: &str) -> bool {
    matches!(word, " " | "unnamed_addr " | "local_unnamed_addr ")
        || word.starts_with('#')
        || word.starts_with("addrspace(")
}

struct Tagger<'a> {
    tagging: &'a Tagging,
    metadata: Metadata<'a>,
    groups: HashMap<&'a str, &'a str>,
    /// The last line that has code, by the number of the function's node.
    last_lines: HashMap<u32, u32>,
    /// The tags found so far.
    tags: Vec<Tag>,
}

impl<'a> Tagger<'a> {
    fn new(ir: &'a str, tagging: &'a Tagging) -> Self {
        let metadata = Metadata::read(ir);
        Self {
            tagging,
            groups: attribute_groups(ir),
            last_lines: last_lines(&metadata),
            metadata,
            tags: tagging.found.clone().unwrap_or_default(),
        }
    }

    /// Records a function's tags, and gives the line that is to begin its definition.
    fn tag_definition(&mut self, definition: &Definition<'_>) -> String {
        let symbol = definition.symbol;
        let function = attached_location(definition.line)
            .and_then(|subprogram| self.describe(subprogram))
            .unwrap_or_else(|| Tag { function: symbol.to_owned(), ..Tag::default() });
        let group = definition.tail.split(' ').find_map(|word| self.groups.get(word));
        let attributes = string_attributes(group.copied().unwrap_or_default());

        let mut tags = self.requested_tags(&function, symbol);
        // MLIR copies a function's attributes to the wrapper through which C calls it.
        if !symbol.starts_with("_mlir_ciface_") {
            for attribute in attributes.iter().filter(|attribute| self.is_tag(attribute)) {
                tags.push(Tag { name: attribute.value.clone(), ..function.clone() });
            }
        }

        let is_marked = attributes.iter().any(|attribute| attribute.key == TAG_ATTRIBUTE);
        let line = match tags.first() {
            Some(tag) if !is_marked => definition.with_tag(&tag.name),
            _ => definition.line.to_owned(),
        };
        for mut tag in tags {
            tag.symbols = vec![symbol.to_owned()];
            tag.merge_into(&mut self.tags);
        }
        line
    }

    /// rustc inlines small functions before it writes any IR, so only their debug data is left to find them by.
    fn tag_inlined_functions(&mut self) {
        for (number, subprogram) in self.metadata.all("!DISubprogram") {
            let Some(function) = self.describe(number) else { continue };
            let symbol = text_field(subprogram, "linkageName").unwrap_or_default();
            for tag in self.requested_tags(&function, &symbol) {
                tag.merge_into(&mut self.tags);
            }
        }
    }

    /// A function's name, file and lines, as a tag that has no name yet.
    fn describe(&self, subprogram: u32) -> Option<Tag> {
        let node = self.metadata.get(subprogram);
        let name = text_field(node, "name")?;
        let first = number_field(node, "line")?;
        let file = self.metadata.file_of(subprogram)?.to_string();
        let last = self.last_lines.get(&subprogram).map_or(first, |&last| last.max(first));
        Some(Tag { function: plain_name(&name).to_owned(), file, first, last, ..Tag::default() })
    }

    /// The tags that the preprocessor found on a function or, if none ran, those that the options give to it.
    fn requested_tags(&self, function: &Tag, symbol: &str) -> Vec<Tag> {
        if let Some(found) = &self.tagging.found {
            return found.iter().filter(|tag| was_found_on(tag, function)).cloned().collect();
        }
        let mut tags = Vec::new();
        for (wanted, name) in &self.tagging.functions {
            if names_function(wanted, function, symbol) {
                tags.push(Tag { name: name.clone(), ..function.clone() });
            }
        }
        tags
    }

    fn is_tag(&self, attribute: &StringAttribute) -> bool {
        let has_tag_key = attribute.key.ends_with("_name") || self.tagging.attributes.contains(&attribute.key);
        has_tag_key && !attribute.value.is_empty()
    }
}

/// For each function's node, the last line that has code in the function's own file.
fn last_lines(metadata: &Metadata<'_>) -> HashMap<u32, u32> {
    let mut last_lines: HashMap<u32, u32> = HashMap::new();
    for (number, location) in metadata.all("!DILocation") {
        let Some(function) = metadata.function_of(number) else { continue };
        if metadata.file_of_node(number, location) == metadata.file_of(function) {
            let line = number_field(location, "line").unwrap_or(0);
            let last = last_lines.entry(function).or_default();
            *last = line.max(*last);
        }
    }
    last_lines
}

/// Whether a tag from the preprocessor belongs to this function, and not to another within its lines, such as a lambda.
fn was_found_on(tag: &Tag, function: &Tag) -> bool {
    if tag.file != function.file || !(tag.first..=tag.last).contains(&function.first) {
        return false;
    }
    // For an operator, the tag has at most the word `operator` as its function's name.
    let is_operator = function.function.starts_with("operator") && "operator".starts_with(&tag.function);
    function.function == tag.function || is_operator
}

/// Whether a name from the options, such as `math::recip` or a mangled symbol, means this function.
fn names_function(wanted: &str, function: &Tag, symbol: &str) -> bool {
    if wanted == symbol {
        return true;
    }
    // A mangled name holds each of its scopes, after the scope's length.
    let is_in_scopes = qualifiers(wanted).all(|scope| symbol.contains(&format!("{}{scope}", scope.len())));
    is_in_scopes && plain_name(wanted) == function.function && !is_system_label(&function.file)
}

/// An attribute of the form `"key"="value"`.
struct StringAttribute {
    key: String,
    value: String,
}

fn string_attributes(group: &str) -> Vec<StringAttribute> {
    // Every second piece is the inside of a string.
    let pieces: Vec<_> = group.split('"').collect();
    let mut attributes = Vec::new();
    for window in pieces.windows(3).skip(1).step_by(2) {
        if let [key, "=", value] = window {
            attributes.push(StringAttribute { key: unescape(key), value: unescape(value) });
        }
    }
    attributes
}

#[cfg(test)]
#[test]
fn options_and_attributes_both_give_tags() {
    let ir = "\
define void @_ZN4math5recipEv() unnamed_addr !dbg !1 {
}
define void @g() #0 {
}
attributes #0 = { \"flag\" \"op_name\"=\"sum\" }
!0 = !DIFile(filename: \"k.rs\", directory: \".\")
!1 = !DISubprogram(name: \"recip\", file: !0, line: 3)
!2 = !DILocation(line: 5, scope: !1)
";
    let tagging = Tagging { functions: vec![("math::recip".into(), "inverse".into())], ..Tagging::default() };
    let (annotated, tags) = annotate(ir.to_owned(), &tagging);
    assert!(annotated.contains("() unnamed_addr \"kdump_name\"=\"inverse\" !dbg !1 {"), "{annotated}");
    assert!(annotated.contains("@g() #0 \"kdump_name\"=\"sum\" {"), "{annotated}");
    let ranges: Vec<_> = tags.iter().map(|tag| (tag.name.as_str(), tag.first..=tag.last)).collect();
    assert_eq!(ranges, [("inverse", 3..=5), ("sum", 0..=0)]);
}
