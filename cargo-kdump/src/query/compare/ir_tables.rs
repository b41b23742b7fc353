//! IR refers to attributes and metadata by numbers, such as `#0` and `!12`, which differ from one compile to the next.

use std::collections::HashMap;

use kdump_build::internal::code::{Metadata, ir};

/// The attribute groups and metadata nodes of a module.
pub struct IrTables<'a> {
    attribute_groups: HashMap<&'a str, &'a str>,
    metadata: Metadata<'a>,
}

impl<'a> IrTables<'a> {
    pub fn read(module: &'a str) -> Self {
        Self { attribute_groups: ir::attribute_groups(module), metadata: Metadata::read(module) }
    }

    /// Replaces each number in a line with what it stands for, or removes it if that is not worth comparing.
    pub fn resolve(&self, code: &str) -> String {
        let mut kept = Vec::new();
        let mut words = code.split(' ');
        while let Some(word) = words.next() {
            if matches!(word, "!dbg" | "!srcloc" | "!tbaa" | "!noalias" | "!alias.scope") {
                // The next word is the node that is attached, and it goes too.
                words.next();
            } else if word == "!llvm.loop" {
                if let Some(reference) = words.next() {
                    kept.extend(self.loop_hints(reference));
                }
            } else if let Some(number) = node_number(word) {
                kept.push(self.node_summary(number));
            } else if word.starts_with('#') {
                // Attributes are compared only where a function is defined.
                if code.starts_with("define")
                    && let Some(attributes) = self.attribute_groups.get(word.trim_end_matches(','))
                {
                    kept.push(attributes);
                }
            } else {
                kept.push(word);
            }
        }
        kept.join(" ").trim_end_matches(',').to_owned()
    }

    /// A node's content, or a placeholder if the content has further numbers in it.
    fn node_summary(&self, number: u32) -> &'a str {
        let content = self.metadata.get(number);
        if content.matches('!').count() == 1 { content } else { "!{…}" }
    }

    /// The hints that a loop's node lists, such as `!{!"llvm.loop.mustprogress"}`.
    fn loop_hints(&self, reference: &str) -> Vec<&'a str> {
        let Some(node) = self.referenced_node(reference) else { return Vec::new() };
        let members = node.split(' ').filter_map(|word| self.referenced_node(word));
        members.filter(|member| member.starts_with("!{!\"") && member.matches('!').count() == 2).collect()
    }

    /// The content of the node whose number is in `word`, whatever punctuation surrounds the number.
    fn referenced_node(&self, word: &str) -> Option<&'a str> {
        let number = word.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()?;
        Some(self.metadata.get(number))
    }
}

/// The number in a word such as `!12` or `!12,`.
fn node_number(word: &str) -> Option<u32> {
    word.strip_prefix('!')?.trim_end_matches(',').parse().ok()
}
