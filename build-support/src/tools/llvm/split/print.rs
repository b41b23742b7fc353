//! Printing a part as a module of its own, with no name or number that depends on the other parts.

use std::collections::{BTreeSet, HashMap, VecDeque};

use kdump_cache::Hash;

use super::groups::Members;
use crate::tools::llvm::ir::FIRST_LOCATION;
use crate::tools::llvm::module::{Item, Module, NamedMetadata, Sigil};

/// A module of these items. Its groups of attributes and its metadata are numbered in the order of their first use.
pub fn print(module: &Module<'_>, members: &Members) -> String {
    let in_order = in_own_order(module, members);
    let mut printer = Printer {
        module,
        text: module.header.clone(),
        numbered: Vec::new(),
        numbers: HashMap::new(),
        types: in_order
            .iter()
            .copied()
            .filter(|&index| module.items[index].name.sigil == Sigil::Type)
            .zip(0..)
            .collect(),
    };
    printer.print_members(&in_order);
    for list in &module.named_metadata {
        printer.print_named_metadata(list, members);
    }
    printer.print_numbered_items();
    printer.text
}

/// The members in an order that no other part has a say in. clang writes most of them where they are first used.
///
/// Types come first, as they are met. Then come the variables and the functions, each by name.
fn in_own_order(module: &Module<'_>, members: &Members) -> Vec<usize> {
    let mut globals: Vec<_> =
        members.iter().copied().filter(|&at| module.items[at].name.sigil != Sigil::Type).collect();
    globals.sort_by_cached_key(|&index| {
        let item = &module.items[index];
        (item.is_function(), stable_name(item).unwrap_or_else(|| item.name.text.to_owned()))
    });

    let mut types = Vec::new();
    let mut seen = BTreeSet::new();
    let mut pending: VecDeque<_> = globals.iter().copied().collect();
    while let Some(user) = pending.pop_front() {
        for mention in module.items[user].mentions.iter().filter(|mention| mention.name.sigil == Sigil::Type) {
            if let Some(used) = module.index_of(mention.name)
                && seen.insert(used)
            {
                types.push(used);
                pending.push_back(used);
            }
        }
    }
    [types, globals].concat()
}

/// For a constant of clang's own, such as a string, a name that is made from its content. clang's name for it ends in a
/// number that counts through the whole module.
pub fn stable_name(item: &Item<'_>) -> Option<String> {
    let stem = [".str", "constinit", ".ref.tmp"].into_iter().find(|stem| item.name.text.starts_with(stem))?;
    // Its own name is the only one that it may mention, since any other could be such a number too.
    let mentions_others = item.mentions.iter().filter(|mention| mention.name.sigil == Sigil::Global).count() > 1;
    if !item.has_any_keyword(&["constant"]) || !item.is_private() || mentions_others {
        return None;
    }
    let (_, content) = item.text.split_once(" = ")?;
    Some(format!("{stem}.{}", Hash::of(content.as_bytes()).short()))
}

struct Printer<'a> {
    module: &'a Module<'a>,
    text: String,
    /// The indices of the groups of attributes and the nodes that have been mentioned, by their new numbers.
    numbered: Vec<usize>,
    /// The reverse of `numbered`.
    numbers: HashMap<usize, usize>,
    /// The new numbers of the types. clang tells those of one name apart by counting through the whole module.
    types: HashMap<usize, usize>,
}

impl<'a> Printer<'a> {
    fn print_members(&mut self, members: &[usize]) {
        let mut strings = BTreeSet::new();
        for &index in members {
            let item = &self.module.items[index];
            if let Some(comdat) = comdat_of(item) {
                self.text += &format!("$\"{comdat}\" = comdat any\n");
            }
            // Equal strings get the same name, which may be defined only once.
            if let Some(name) = stable_name(item)
                && !strings.insert(name)
            {
                continue;
            }
            for line in self.with_new_names(item).split_inclusive('\n') {
                if !orders_uses_of_global(line) {
                    self.text += line;
                }
            }
        }
    }

    /// Prints a list without the nodes that describe the globals of other parts.
    fn print_named_metadata(&mut self, list: &NamedMetadata<'a>, members: &Members) {
        let mut nodes = Vec::new();
        for mention in &list.mentions {
            let Some(index) = self.module.index_of(mention.name) else { continue };
            if self.names_only_members(index, members) {
                let sigil = &list.text[mention.place.start - 1..mention.place.start];
                let name = self.new_name(index).unwrap_or_else(|| list.text[mention.place.clone()].to_owned());
                nodes.push(format!("{sigil}{name}"));
            }
        }
        let name = list.text.split(' ').next().unwrap_or_default();
        self.text += &format!("{name} = !{{{}}}\n", nodes.join(", "));
    }

    fn names_only_members(&self, index: usize, members: &Members) -> bool {
        let globals = self.module.items[index].mentions.iter().filter(|mention| mention.name.sigil == Sigil::Global);
        globals.filter_map(|mention| self.module.index_of(mention.name)).all(|global| members.contains(&global))
    }

    /// Prints all that has been given a number. The list grows meanwhile, since nodes mention further nodes.
    fn print_numbered_items(&mut self) {
        let mut number = 0;
        while let Some(&index) = self.numbered.get(number) {
            let line = self.with_new_names(&self.module.items[index]);
            match serial_node_name(&line) {
                // kdump's serial numbers for inline assembly count through the whole module, so they are given anew.
                Some(name) => self.text += &format!("{name} = !{{i64 {}}}\n", FIRST_LOCATION + number as u64),
                None => self.text += &line,
            }
            number += 1;
        }
    }

    /// An item's text, with the names and numbers that this part uses.
    fn with_new_names(&mut self, item: &Item<'a>) -> String {
        let mut text = String::with_capacity(item.text.len());
        let mut copied = 0;
        for mention in &item.mentions {
            let Some(index) = self.module.index_of(mention.name) else { continue };
            let Some(new_name) = self.new_name(index) else { continue };
            text += &item.text[copied..mention.place.start];
            text += &new_name;
            copied = mention.place.end;
        }
        text + &item.text[copied..]
    }

    /// `None` if the item at this index keeps its name.
    fn new_name(&mut self, index: usize) -> Option<String> {
        let item = &self.module.items[index];
        match item.name.sigil {
            Sigil::Attributes | Sigil::Metadata => Some(self.number_of(index).to_string()),
            Sigil::Type => self.types.get(&index).map(|number| format!("type.{number}")),
            Sigil::Global => stable_name(item),
        }
    }

    fn number_of(&mut self, index: usize) -> usize {
        let next = self.numbered.len();
        let number = *self.numbers.entry(index).or_insert(next);
        if number == next {
            self.numbered.push(index);
        }
        number
    }
}

/// The comdat that an item belongs to. A bare `comdat` means the one of the item's own name.
fn comdat_of<'a>(item: &Item<'a>) -> Option<&'a str> {
    let line = item.first_line();
    if !line.contains(" comdat") {
        return None;
    }
    match line.split_once(" comdat($") {
        Some((_, rest)) => rest.split(')').next(),
        None => Some(item.name.text),
    }
}

/// Whether a line is the use-list order of a global or a constant. That does not fit a module with fewer uses.
fn orders_uses_of_global(line: &str) -> bool {
    if !line.starts_with("  uselistorder ") {
        return false;
    }
    let before_order = line.split(", {").next().unwrap_or_default();
    let value = before_order.rsplit(' ').next().unwrap_or_default();
    !value.starts_with('%')
}

/// The name of the node that a line defines, if it holds one of the serial numbers that `ir::tidy` gives.
fn serial_node_name(line: &str) -> Option<&str> {
    let (name, rest) = line.split_once(" = !{i64 ")?;
    let value: u64 = rest.strip_suffix("}\n")?.parse().ok()?;
    (FIRST_LOCATION..FIRST_LOCATION + (1 << 32)).contains(&value).then_some(name)
}
