//! The numbered metadata of LLVM IR, as far as it says where code came from.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::ir::unescape;
use super::position::{MAX_CALLS, Origin, Position};
use crate::roots::without_leading_dots;

pub struct Metadata<'a> {
    nodes: HashMap<u32, &'a str>,
    origins: RefCell<HashMap<u32, Origin>>,
    files: RefCell<HashMap<u32, Rc<str>>>,
}

/// The number and the text of the node that a line defines.
pub fn node(line: &str) -> Option<(u32, &str)> {
    let (number, text) = line.strip_prefix('!')?.split_once(" = ")?;
    Some((number.parse().ok()?, text.trim_end().trim_start_matches("distinct ")))
}

/// The node after `!dbg` on an instruction or a definition.
pub fn attached_location(line: &str) -> Option<u32> {
    line.rsplit_once("!dbg !")?.1.split([',', ' ', '\n']).next()?.parse().ok()
}

/// The value of a node's field, with its quotes if it has any. A string holds no bare quote.
pub fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = node.split_once('(')?.1;
    loop {
        let (key, after) = rest.split_once(": ")?;
        let length = match after.strip_prefix('"') {
            Some(quoted) => quoted.find('"')? + 2,
            None => after.find([',', ')'])?,
        };
        if key.trim_start_matches([',', ' ']) == name {
            return Some(&after[..length]);
        }
        rest = &after[length..];
    }
}

pub fn text_field(node: &str, name: &str) -> Option<String> {
    field(node, name).map(|quoted| unescape(quoted.trim_matches('"')))
}

pub fn number_field(node: &str, name: &str) -> Option<u32> {
    field(node, name)?.trim_start_matches('!').parse().ok()
}

/// The path that a `!DIFile` gives in two parts.
pub fn path_of(file: &str) -> String {
    let [name, folder] = ["filename", "directory"].map(|part| text_field(file, part).unwrap_or_default());
    let path = if name.starts_with('/') || folder.is_empty() { name } else { format!("{folder}/{name}") };
    without_leading_dots(&path).to_owned()
}

impl<'a> Metadata<'a> {
    pub fn read(ir: &'a str) -> Self {
        Self { nodes: ir.lines().filter_map(node).collect(), origins: RefCell::default(), files: RefCell::default() }
    }

    pub fn get(&self, number: u32) -> &'a str {
        self.nodes.get(&number).copied().unwrap_or_default()
    }

    /// The nodes of a kind such as `!DISubprogram`, in no order.
    pub fn all(&self, kind: &str) -> impl Iterator<Item = (u32, &'a str)> {
        self.nodes.iter().filter(move |(_, text)| text.starts_with(kind)).map(|(&number, &text)| (number, text))
    }

    /// The file of a function or of a block in it.
    pub fn file_of(&self, scope: u32) -> Option<Rc<str>> {
        let file = number_field(self.get(scope), "file")?;
        Some(self.files.borrow_mut().entry(file).or_insert_with(|| path_of(self.get(file)).into()).clone())
    }

    /// The function that a location was written in.
    pub fn function_of(&self, location: u32) -> Option<u32> {
        let scopes = std::iter::successors(Some(location), |&inner| number_field(self.get(inner), "scope"));
        scopes.take(MAX_CALLS).find(|&scope| self.get(scope).starts_with("!DISubprogram"))
    }

    pub fn origin(&self, location: u32) -> Origin {
        let position = |number: u32| {
            let node = self.get(number);
            let scope = if node.starts_with("!DILocation") { number_field(node, "scope")? } else { number };
            Some(Position { file: self.file_of(scope)?, line: number_field(node, "line").filter(|&line| line > 0)? })
        };
        let chain = std::iter::successors(Some(location), |&inner| number_field(self.get(inner), "inlinedAt"));
        let mut origins = self.origins.borrow_mut();
        origins.entry(location).or_insert_with(|| chain.take(MAX_CALLS).filter_map(position).collect()).clone()
    }
}
