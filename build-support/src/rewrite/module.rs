//! A module of LLVM IR, as LLVM prints it, taken apart into the items that refer to one another.

use std::collections::HashMap;
use std::ops::Range;

use crate::parse::ir::global_name;

/// How an item is referred to: by its sigil and its name or number.
pub type Name<'a> = (u8, &'a str);

pub struct Item<'a> {
    pub name: Name<'a>,
    pub text: &'a str,
    /// With their places in the text. Its own name is among them.
    pub mentions: Vec<(Range<usize>, Name<'a>)>,
}

pub struct Module<'a> {
    /// The lines that name the source and the target.
    pub heading: String,
    /// Types, variables, functions, groups of attributes and metadata, in their order.
    pub items: Vec<Item<'a>>,
    pub positions: HashMap<Name<'a>, usize>,
    /// Such as `!llvm.ident = !{!1}`.
    pub lists: Vec<Item<'a>>,
}

impl<'a> Item<'a> {
    pub fn heading(&self) -> &'a str {
        self.text.split('\n').next().unwrap_or_default()
    }

    pub fn is_function(&self) -> bool {
        self.text.starts_with("define ") || self.text.starts_with("declare ")
    }

    pub fn is_kernel(&self) -> bool {
        self.text.starts_with("define ") && self.is(&["ptx_kernel"])
    }

    pub fn is_variable(&self) -> bool {
        self.text.starts_with('@')
    }

    /// Whether one of these words stands before its type or its name.
    pub fn is(&self, wanted: &[&str]) -> bool {
        let words = self.heading().split(' ').skip(1).take_while(|word| !word.starts_with(['@', '[', '{', '<', '%']));
        words.take(8).any(|word| wanted.contains(&word))
    }

    pub fn is_private(&self) -> bool {
        self.is(&["internal", "private"])
    }
}

impl<'a> Module<'a> {
    /// `None` if it holds anything else, such as assembly of its own or an alias.
    pub fn read(ir: &'a str) -> Option<Self> {
        let mut module =
            Self { heading: String::new(), items: Vec::new(), positions: HashMap::new(), lists: Vec::new() };
        let mut rest = ir;
        while !rest.is_empty() {
            let end = if rest.starts_with("define ") { rest.find("\n}\n")? + 3 } else { rest.find('\n')? + 1 };
            let text;
            (text, rest) = rest.split_at(end);
            let mentions = mentions(text);
            let name = match text.as_bytes()[0] {
                b'\n' | b';' | b'$' => continue,
                b'u' if text.starts_with("uselistorder") => continue,
                b's' | b't' => {
                    module.heading += text;
                    continue;
                }
                b'!' if !text.as_bytes()[1].is_ascii_digit() => {
                    module.lists.push(Item { name: (b'!', ""), text, mentions });
                    continue;
                }
                b'd' => (b'@', global_name(text)?.0),
                b'@' if text.contains(" alias ") || text.starts_with("@llvm.global_") => return None,
                b'@' | b'%' | b'!' | b'a' => mentions.first()?.1,
                _ => return None,
            };
            module.positions.insert(name, module.items.len());
            module.items.push(Item { name, text, mentions });
        }
        Some(module)
    }
}

/// The globals, named types, groups and numbered metadata that a text names outside its strings.
fn mentions(text: &str) -> Vec<(Range<usize>, Name<'_>)> {
    let (bytes, mut found, mut at) = (text.as_bytes(), Vec::new(), 0);
    while at < bytes.len() {
        let (sigil, start) = (bytes[at], at + 1);
        at = start;
        let is_sigil = sigil == b'@' || sigil == b'%' || sigil == b'#' || sigil == b'!';
        if sigil == b'"' || (is_sigil && sigil != b'!' && bytes.get(start) == Some(&b'"')) {
            let inside = start + usize::from(is_sigil);
            at = text[inside..].find('"').map_or(bytes.len(), |length| inside + length + 1);
            found.extend(is_sigil.then(|| (start..at, (sigil, &text[inside..(at - 1).max(inside)]))));
        } else if is_sigil && at < bytes.len() {
            // A number after `%` is a local value, and a word after `!` a kind of metadata.
            let is_wanted = sigil == b'@' || (sigil == b'%') != bytes[at].is_ascii_digit();
            while at < bytes.len()
                && (bytes[at].is_ascii_alphanumeric() || matches!(bytes[at], b'_' | b'.' | b'$' | b'-'))
            {
                at += 1;
            }
            found.extend((is_wanted && at > start).then(|| (start..at, (sigil, &text[start..at]))));
        }
    }
    found
}
