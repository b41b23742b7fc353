//! A module of LLVM IR, as LLVM prints it, taken apart into the items that refer to one another.

use std::collections::HashMap;
use std::ops::Range;

use super::ir::global_name;

/// The character before a name, which says what kind of item it names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sigil {
    /// `@`: a function or a variable.
    Global,
    /// `%`: a named type.
    Type,
    /// `#`: a group of attributes.
    Attributes,
    /// `!`: a metadata node.
    Metadata,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name<'a> {
    pub sigil: Sigil,
    /// The name or number, without its sigil and quotes.
    pub text: &'a str,
}

/// One occurrence of a name in a text.
pub struct Mention<'a> {
    pub name: Name<'a>,
    /// The bytes after the sigil, including any quotes.
    pub place: Range<usize>,
}

/// A type, a variable, a function, a group of attributes or a metadata node.
pub struct Item<'a> {
    pub name: Name<'a>,
    pub text: &'a str,
    /// In the order of the text. The item's own name is among them.
    pub mentions: Vec<Mention<'a>>,
}

impl<'a> Item<'a> {
    pub fn first_line(&self) -> &'a str {
        self.text.split('\n').next().unwrap_or_default()
    }

    pub fn is_function(&self) -> bool {
        self.is_function_definition() || self.text.starts_with("declare ")
    }

    pub fn is_function_definition(&self) -> bool {
        self.text.starts_with("define ")
    }

    pub fn is_kernel(&self) -> bool {
        self.is_function_definition() && self.has_any_keyword(&["ptx_kernel"])
    }

    pub fn is_variable(&self) -> bool {
        self.text.starts_with('@')
    }

    pub fn is_private(&self) -> bool {
        self.has_any_keyword(&["internal", "private"])
    }

    /// Whether it is a variable in the memory that the threads of a GPU's block share.
    pub fn is_in_shared_memory(&self) -> bool {
        self.has_any_keyword(&["addrspace(3)"])
    }

    /// Whether one of these words stands before a variable's type or a function's name.
    pub fn has_any_keyword(&self, wanted: &[&str]) -> bool {
        const MOST_KEYWORDS: usize = 8;
        let words = self.first_line().split(' ').skip(1);
        let keywords = words.take_while(|word| !word.starts_with(['@', '[', '{', '<', '%']));
        keywords.take(MOST_KEYWORDS).any(|word| wanted.contains(&word))
    }
}

/// A named list of metadata nodes, such as `!llvm.ident = !{!1}`.
pub struct NamedMetadata<'a> {
    pub text: &'a str,
    pub mentions: Vec<Mention<'a>>,
}

#[derive(Default)]
pub struct Module<'a> {
    /// The lines that name the source and the target.
    pub header: String,
    /// In the order of the text.
    pub items: Vec<Item<'a>>,
    pub named_metadata: Vec<NamedMetadata<'a>>,
    indices: HashMap<Name<'a>, usize>,
}

impl<'a> Module<'a> {
    /// `None` if the module holds something that is not modelled here, such as module-level assembly or an alias.
    pub fn read(ir: &'a str) -> Option<Self> {
        let mut module = Self::default();
        let mut rest = ir;
        while !rest.is_empty() {
            let end = if rest.starts_with("define ") { rest.find("\n}\n")? + 3 } else { rest.find('\n')? + 1 };
            module.add(&rest[..end])?;
            rest = &rest[end..];
        }
        Some(module)
    }

    /// The index in `items` of the item that has this name.
    pub fn index_of(&self, name: Name<'a>) -> Option<usize> {
        self.indices.get(&name).copied()
    }

    /// Takes a function's definition, or one line outside any function.
    fn add(&mut self, text: &'a str) -> Option<()> {
        match text.as_bytes() {
            // Blank lines, comments, comdats and use-list orders are not kept.
            [b'\n' | b';' | b'$', ..] => {}
            [b'u', ..] if text.starts_with("uselistorder") => {}
            // `source_filename` and `target`.
            [b's' | b't', ..] => self.header += text,
            [b'!', second, ..] if !second.is_ascii_digit() => {
                self.named_metadata.push(NamedMetadata { text, mentions: mentions(text) });
            }
            // `define` and `declare`. The result's type may be mentioned before the function's name.
            [b'd', ..] => {
                let (name, _) = global_name(text)?;
                self.push(Item { name: Name { sigil: Sigil::Global, text: name }, text, mentions: mentions(text) });
            }
            [b'@', ..] if text.contains(" alias ") || text.starts_with("@llvm.global_") => return None,
            // Variables, types, nodes and `attributes`.
            [b'@' | b'%' | b'!' | b'a', ..] => {
                let mentions = mentions(text);
                self.push(Item { name: mentions.first()?.name, text, mentions });
            }
            _ => return None,
        }
        Some(())
    }

    fn push(&mut self, item: Item<'a>) {
        self.indices.insert(item.name, self.items.len());
        self.items.push(item);
    }
}

/// The globals, named types, groups of attributes and numbered nodes that a text names outside its strings.
fn mentions(text: &str) -> Vec<Mention<'_>> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let byte = bytes[at];
        at += 1;
        let sigil = match byte {
            b'@' => Sigil::Global,
            b'%' => Sigil::Type,
            b'#' => Sigil::Attributes,
            b'!' => Sigil::Metadata,
            b'"' => {
                at = end_of_string(text, at);
                continue;
            }
            _ => continue,
        };
        let start = at;
        // After `!`, a quote begins a string and not a name.
        if byte != b'!' && start < bytes.len() && bytes[start] == b'"' {
            let inside = start + 1;
            at = end_of_string(text, inside);
            let name = Name { sigil, text: &text[inside..(at - 1).max(inside)] };
            found.push(Mention { name, place: start..at });
        } else {
            at = end_of_name(bytes, start);
            if at > start && can_name_item(sigil, bytes[start]) {
                found.push(Mention { name: Name { sigil, text: &text[start..at] }, place: start..at });
            }
        }
    }
    found
}

/// The offset after the closing quote of the string whose content starts at `inside`.
fn end_of_string(text: &str, inside: usize) -> usize {
    text[inside..].find('"').map_or(text.len(), |length| inside + length + 1)
}

fn end_of_name(bytes: &[u8], start: usize) -> usize {
    let mut end = start;
    while end < bytes.len() && matches!(bytes[end], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-')
    {
        end += 1;
    }
    end
}

/// A number after `%` is a local value, and a word after `!` is a kind of metadata.
fn can_name_item(sigil: Sigil, first_byte: u8) -> bool {
    match sigil {
        Sigil::Global => true,
        Sigil::Type => !first_byte.is_ascii_digit(),
        Sigil::Attributes | Sigil::Metadata => first_byte.is_ascii_digit(),
    }
}

#[cfg(test)]
#[test]
fn strings_local_values_and_kinds_of_metadata_are_not_mentions() {
    let found = mentions("%1 = call %pair @\"f g\"(ptr @x, metadata !\"@y\") #2, !dbg !3\n");
    let names: Vec<_> = found.iter().map(|mention| mention.name.text).collect();
    assert_eq!(names, ["pair", "f g", "x", "2", "3"]);
}
