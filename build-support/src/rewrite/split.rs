//! Splitting unoptimized IR into modules for groups of kernels, each of which changes only when its own code does.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kdump_cache::{Hash, Record};

use super::module::{Item, Module};
use crate::parse::ir::FIRST_LOCATION;
use crate::parse::metadata::{Metadata, node, number_field};

/// The most parts. A unit has steps for them all, and those of an empty part run no tool.
pub const PARTS: usize = 33;
/// Starting the tools for fewer kernels than this would cost more than it saves.
const KERNELS_IN_A_GROUP: usize = 4;
const FEWEST_GROUPS: usize = 4;

/// Gives `PARTS` modules, and then the notes for joining them. If it cannot be split, the first is all of it.
pub fn split(ir: &str) -> Vec<String> {
    let whole = || {
        let mut notes = Record::new();
        (vec![with_ranked_lines(ir, 0, &mut notes)], notes)
    };
    // The join would take a line table in inline assembly for the compiler's.
    let (mut parts, notes) = match ir.contains("\\09.loc\\09") {
        true => (vec![ir.to_owned()], Record::new()),
        false => Module::read(ir).and_then(|module| parts_of(&module)).unwrap_or_else(whole),
    };
    parts.resize(PARTS, String::new());
    parts.push(notes.encode());
    parts
}

fn parts_of(module: &Module<'_>) -> Option<(Vec<String>, Record)> {
    let items = || module.items.iter().enumerate();
    let groups = (items().filter(|(_, item)| item.is_kernel()).count() / KERNELS_IN_A_GROUP).checked_ilog2()?;
    let groups = Some((1 << groups).min(PARTS - 1)).filter(|&groups| groups >= FEWEST_GROUPS)?;

    // The first part has what is kept though no kernel uses it. A kernel's group goes by its name alone.
    let mut roots = vec![Vec::new(); groups + 1];
    for (position, item) in items() {
        let is_definition = item.text.starts_with("define ") || item.is_variable();
        if item.is_kernel() {
            roots[1 + usize::from(Hash::of(item.name.1.as_bytes()).shard()) % groups].push(position);
        } else if is_definition
            && !item.is(&["internal", "private", "linkonce", "linkonce_odr", "available_externally", "external"])
        {
            roots[0].push(position);
        }
    }
    let mut unused = std::mem::take(&mut roots[0]);
    let mut members: Vec<_> = roots.into_iter().map(|roots| reached(module, roots)).collect();
    unused.retain(|position| members.iter().all(|part| !part.contains(position)));
    members[0] = reached(module, unused);
    (keeps_its_meaning(module, &members) && !has_helper_with_private_memory(module, &members)).then_some(())?;

    let mut notes = Record::new();
    let variables = module.items.iter().filter(|item| item.is_variable());
    notes.push("order", variables.map(|item| steady_name(item).unwrap_or(item.name.1.to_owned()).replace('.', "_$_")));
    let mut write = |(index, members): (usize, &BTreeSet<usize>)| {
        if members.is_empty() { String::new() } else { with_ranked_lines(&print(module, members), index, &mut notes) }
    };
    let parts = members.iter().enumerate().map(&mut write).collect();
    Some((parts, notes))
}

/// The types, variables and functions that these lead to.
fn reached(module: &Module<'_>, mut pending: Vec<usize>) -> BTreeSet<usize> {
    let mut members = BTreeSet::new();
    while let Some(position) = pending.pop() {
        if members.insert(position) {
            let named = module.items[position].mentions.iter().filter(|(_, (sigil, _))| matches!(sigil, b'@' | b'%'));
            pending.extend(named.filter_map(|(_, name)| module.positions.get(name)));
        }
    }
    members
}

/// Each part gets its own copy of what is private, and optimizes it as if there were no other. That is wrong for a
/// variable through which kernels could talk, and for a function whose address they could pass on.
fn keeps_its_meaning(module: &Module<'_>, members: &[BTreeSet<usize>]) -> bool {
    module.items.iter().enumerate().all(|(position, item)| {
        // libdevice never writes its tables, but does not mark them all as constant.
        let is_constant = item.is(&["constant"]) || item.name.1.starts_with("__cudart_");
        let is_private_state = item.is_variable() && item.is_private() && !is_constant && !item.is(&["addrspace(3)"]);
        let is_plain_use = |(place, name): &(std::ops::Range<usize>, _)| {
            let Some(used) = module
                .positions
                .get(name)
                .map(|&used| &module.items[used])
                .filter(|used| used.name != item.name || used.is_function())
            else {
                return true;
            };
            match used.is_function() {
                true => item.text[place.end..].starts_with('(') || item.name.0 == b'!',
                false if !item.is_variable() || !used.is_variable() || item.name.1.starts_with("llvm.") => true,
                // The joined variables keep their order, and PTX lets an initializer name only an earlier one.
                false => !used.is_private() && module.positions.get(name) < Some(&position),
            }
        };
        let users = || members.iter().filter(|members| members.contains(&position)).count();
        (!is_private_state || users() <= 1) && item.mentions.iter().all(is_plain_use)
    })
}

/// Of a public function that several parts have, the join keeps one copy. That would not use the others' shared memory.
fn has_helper_with_private_memory(module: &Module<'_>, members: &[BTreeSet<usize>]) -> bool {
    let is_merged = |&position: &usize| {
        let item = &module.items[position];
        item.is_function() && !item.is_private() && members.iter().filter(|part| part.contains(&position)).count() > 1
    };
    let used = reached(module, (0..module.items.len()).filter(is_merged).collect());
    let mut variables = used.into_iter().map(|position| &module.items[position]).filter(|item| item.is_variable());
    variables.any(|variable| variable.is_private() && variable.is(&["addrspace(3)"]))
}

/// A name for a string, which clang numbers, that goes by its content.
fn steady_name(item: &Item<'_>) -> Option<String> {
    let content = item.text.split_once(" = ").filter(|_| item.name.1.starts_with(".str") && item.is_private())?.1;
    Some(format!(".str.{}", Hash::of(content.as_bytes()).short()))
}

/// A module of these items, with its groups of attributes and its metadata numbered in the order of their use.
fn print(module: &Module<'_>, members: &BTreeSet<usize>) -> String {
    let (mut numbers, mut numbered) = (HashMap::new(), Vec::new());
    let mut write = |item: &Item<'_>, numbered: &mut Vec<usize>| {
        let (mut text, mut copied) = (String::with_capacity(item.text.len()), 0);
        for (place, name) in &item.mentions {
            let Some(&position) = module.positions.get(name) else { continue };
            let new = match name.0 {
                b'#' | b'!' => numbers
                    .entry(position)
                    .or_insert_with(|| {
                        numbered.push(position);
                        (numbered.len() - 1).to_string()
                    })
                    .clone(),
                _ => match steady_name(&module.items[position]) {
                    Some(name) => name,
                    None => continue,
                },
            };
            text.extend([&item.text[std::mem::replace(&mut copied, place.end)..place.start], &new]);
        }
        text + &item.text[copied..]
    };

    let (mut text, mut written) = (module.heading.clone(), BTreeSet::new());
    for item in members.iter().map(|&position| &module.items[position]) {
        if item.heading().contains(" comdat") {
            text += &format!(
                "$\"{}\" = comdat any\n",
                item.heading()
                    .split_once(" comdat($")
                    .and_then(|(_, rest)| rest.split(')').next())
                    .unwrap_or(item.name.1)
            );
        }
        // The order of a global's uses does not fit a module with fewer of them.
        let is_kept = |line: &&str| {
            !line.starts_with("  uselistorder ")
                || line
                    .split(", {")
                    .next()
                    .is_some_and(|value| value.rsplit(' ').next().is_some_and(|name| name.starts_with('%')))
        };
        if steady_name(item).is_none_or(|name| written.insert(name)) {
            text.extend(write(item, &mut numbered).split_inclusive('\n').filter(is_kept));
        }
    }
    for list in &module.lists {
        let is_here = |position: &usize| {
            let globals = module.items[*position].mentions.iter().filter(|(_, name)| name.0 == b'@');
            globals.filter_map(|(_, name)| module.positions.get(name)).all(|global| members.contains(global))
        };
        let nodes = list.mentions.iter().filter(|(_, name)| module.positions.get(name).is_some_and(is_here));
        let nodes: Vec<_> = nodes
            .map(|(place, name)| {
                write(
                    &Item {
                        name: *name,
                        text: &list.text[place.start - 1..place.end],
                        mentions: vec![(1..place.len() + 1, *name)],
                    },
                    &mut numbered,
                )
            })
            .collect();
        text += &format!("{} = !{{{}}}\n", list.text.split(' ').next().unwrap_or_default(), nodes.join(", "));
    }
    let mut done = 0;
    while let Some(&position) = numbered.get(done) {
        let line = write(&module.items[position], &mut numbered);
        // kdump's serial numbers for inline assembly count through the whole module.
        let is_serial = |(_, value): &(&str, &str)| {
            let value = value.strip_suffix("}\n").and_then(|digits| digits.parse::<u64>().ok());
            value.is_some_and(|value| (FIRST_LOCATION..FIRST_LOCATION + (1 << 32)).contains(&value))
        };
        match line.split_once(" = !{i64 ").filter(is_serial) {
            Some((number, _)) => text += &format!("{number} = !{{i64 {}}}\n", FIRST_LOCATION + done as u64),
            None => text += &line,
        }
        done += 1;
    }
    text
}

/// Replaces each line's number with its rank among those that the part has from its file, and notes the numbers.
fn with_ranked_lines(ir: &str, part: usize, notes: &mut Record) -> String {
    const FIELDS: [&str; 2] = ["line", "scopeLine"];
    let metadata = Metadata::read(ir);
    let file_of = |number: u32, text: &str| {
        metadata.file_of(if text.starts_with("!DILocation") { number_field(text, "scope")? } else { number })
    };
    let mut used: BTreeMap<_, BTreeSet<u32>> = BTreeMap::new();
    for (number, text) in metadata.all("!DI") {
        let Some(file) = file_of(number, text) else { continue };
        used.entry(file)
            .or_insert_with(|| BTreeSet::from([0]))
            .extend(FIELDS.iter().filter_map(|field| number_field(text, field)));
    }
    let used: BTreeMap<_, Vec<_>> = used.into_iter().map(|(file, lines)| (file, lines.into_iter().collect())).collect();
    for (file, lines) in &used {
        notes.push("lines", [part.to_string(), file.to_string()].into_iter().chain(lines.iter().map(u32::to_string)));
    }
    let rank = |line: &str| {
        let (number, text) = node(line)?;
        let (lines, mut ranked) = (used.get(&file_of(number, text)?)?, line.to_owned());
        for (field, old) in FIELDS.iter().filter_map(|field| Some((field, number_field(text, field)?))) {
            let at = ranked.rfind(&format!("{field}: {old}"))? + field.len() + 2;
            ranked.replace_range(at..at + old.to_string().len(), &lines.binary_search(&old).ok()?.to_string());
        }
        Some(ranked)
    };
    ir.split_inclusive('\n')
        .fold(String::with_capacity(ir.len()), |result, line| result + rank(line).as_deref().unwrap_or(line))
}
