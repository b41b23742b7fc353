//! The numbered metadata of LLVM IR, as far as it says where code came from.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::ir::{escape, unescape};
use crate::model::position::{MAX_CALLS, Origin, Position};
use crate::model::roots::without_leading_dots;
use crate::os::paths::is_absolute;

/// The number and the text of the node that a line defines, as in `!7 = !DIFile(…)`.
pub fn node(line: &str) -> Option<(u32, &str)> {
    let (number, text) = line.strip_prefix('!')?.split_once(" = ")?;
    Some((number.parse().ok()?, text.trim_end().trim_start_matches("distinct ")))
}

/// The number of the node after `!dbg`, on an instruction or a definition.
pub fn attached_location(line: &str) -> Option<u32> {
    let (_, rest) = line.rsplit_once("!dbg !")?;
    rest.split([',', ' ', '\n']).next()?.parse().ok()
}

/// The value of a node's field, with its quotes if it has any.
pub fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let (_kind, mut rest) = node.split_once('(')?;
    loop {
        let (key, after) = rest.split_once(": ")?;
        let length = match after.strip_prefix('"') {
            // A quote inside a string is escaped as `\22`, so the next one ends the string.
            Some(quoted) => quoted.find('"')? + 2,
            None => after.find([',', ')'])?,
        };
        if key.trim_start_matches([',', ' ']) == name {
            return Some(&after[..length]);
        }
        rest = &after[length..];
    }
}

/// The value of a field that is a string.
pub fn text_field(node: &str, name: &str) -> Option<String> {
    field(node, name).map(|quoted| unescape(quoted.trim_matches('"')))
}

/// The value of a field that is a number, or the number of the node that it refers to.
pub fn number_field(node: &str, name: &str) -> Option<u32> {
    field(node, name)?.trim_start_matches('!').parse().ok()
}

/// The path that a `!DIFile` gives as a folder and a name.
pub fn path_of(file: &str) -> String {
    let name = text_field(file, "filename").unwrap_or_default();
    let folder = text_field(file, "directory").unwrap_or_default();
    let path = if is_absolute(&name) || folder.is_empty() { name } else { format!("{folder}/{name}") };
    without_leading_dots(&path).to_owned()
}

/// The line that defines a `!DIFile` whose name is the whole path.
pub fn file_node(number: u32, path: &str) -> String {
    format!("!{number} = !DIFile(filename: \"{}\", directory: \".\")\n", escape(path))
}

/// The nodes of a module. They stay text until they are asked for.
pub struct Metadata<'a> {
    nodes: HashMap<u32, &'a str>,
    /// The origins that have been worked out, by the number of their location.
    origins: RefCell<HashMap<u32, Origin>>,
    /// The paths that have been worked out, by the number of their `!DIFile`.
    paths: RefCell<HashMap<u32, Rc<str>>>,
}

impl<'a> Metadata<'a> {
    pub fn read(ir: &'a str) -> Self {
        Self { nodes: ir.lines().filter_map(node).collect(), origins: RefCell::default(), paths: RefCell::default() }
    }

    /// The text of a node. It is empty if there is no such node.
    pub fn get(&self, number: u32) -> &'a str {
        self.nodes.get(&number).copied().unwrap_or_default()
    }

    /// The numbers and texts of the nodes of a kind such as `!DISubprogram`, in no particular order.
    pub fn all(&self, kind: &str) -> impl Iterator<Item = (u32, &'a str)> {
        self.nodes.iter().filter(move |(_, text)| text.starts_with(kind)).map(|(&number, &text)| (number, text))
    }

    /// The file of a function or of a block in it.
    pub fn file_of(&self, scope: u32) -> Option<Rc<str>> {
        let file = number_field(self.get(scope), "file")?;
        let mut paths = self.paths.borrow_mut();
        let path = paths.entry(file).or_insert_with(|| path_of(self.get(file)).into());
        Some(path.clone())
    }

    /// The file that a node's lines are in. A location has that of its scope, and any other node names its own.
    pub fn file_of_node(&self, number: u32, text: &str) -> Option<Rc<str>> {
        let scope = if text.starts_with("!DILocation") { number_field(text, "scope")? } else { number };
        self.file_of(scope)
    }

    /// The function that a location was written in.
    pub fn function_of(&self, location: u32) -> Option<u32> {
        self.chain(location, "scope").find(|&scope| self.get(scope).starts_with("!DISubprogram"))
    }

    /// A location's source line, and those of the calls that it was inlined into.
    pub fn origin(&self, location: u32) -> Origin {
        if let Some(known) = self.origins.borrow().get(&location) {
            return known.clone();
        }
        let origin: Origin = self.chain(location, "inlinedAt").filter_map(|call| self.position(call)).collect();
        self.origins.borrow_mut().insert(location, origin.clone());
        origin
    }

    /// A node, then the node that its field `link` refers to, and so on.
    fn chain(&self, first: u32, link: &str) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(first), move |&number| number_field(self.get(number), link)).take(MAX_CALLS)
    }

    fn position(&self, number: u32) -> Option<Position> {
        let text = self.get(number);
        let file = self.file_of_node(number, text)?;
        let line = number_field(text, "line").filter(|&line| line > 0)?;
        Some(Position { file, line })
    }
}
