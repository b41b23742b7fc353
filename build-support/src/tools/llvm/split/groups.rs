//! Deciding which items go into which part, and whether the parts together still mean what the module did.

use std::collections::{BTreeSet, HashMap};

use kdump_cache::Hash;

use crate::tools::llvm::module::{Item, Mention, Module, Sigil};

/// opt and llc take about as long to start as to compile a fifth of this much IR.
const LINES_IN_A_GROUP: usize = 16_000;
/// Each kernel has a cost of its own in every pass, so this many get a few groups however short they are.
const MANY_KERNELS: usize = 64;
const GROUPS_FOR_MANY_KERNELS: usize = 8;
const MOST_GROUPS: usize = 32;
/// A function that is called along many ways could otherwise weigh more than any number.
const MOST_LINES: usize = 1 << 24;
/// Calls below this depth are not counted.
const MOST_DEPTH: usize = 64;
/// A function counts once more for each loop with `#pragma unroll`, up to this many.
const MOST_UNROLLED_LOOPS: usize = 3;

/// With these linkages, the optimizer drops a function or variable that nothing uses.
const DISCARDABLE: [&str; 6] = ["internal", "private", "linkonce", "linkonce_odr", "available_externally", "external"];

/// The types, variables and functions of one part, as indices into the module's items.
pub type Members = BTreeSet<usize>;

/// The members of each part, by its number. The error says why the module is to stay whole.
///
/// Part 0 has what must be kept though no kernel uses it. Each other part has a group of kernels, and all that they use.
pub fn divide(module: &Module<'_>) -> Result<Vec<Members>, &'static str> {
    let count = group_count(module);
    let mut kernels = vec![Vec::new(); count];
    let mut exported = Vec::new();
    for (index, item) in module.items.iter().enumerate() {
        if item.is_kernel() {
            // A kernel's group depends on its name alone, so that adding a kernel moves no other.
            let group = usize::from(Hash::of(item.name.text.as_bytes()).shard()) % count;
            kernels[group].push(index);
        } else if (item.is_function_definition() || item.is_variable()) && !item.has_any_keyword(&DISCARDABLE) {
            exported.push(index);
        }
    }

    if kernels.iter().filter(|group| !group.is_empty()).count() < 2 {
        return Err("it has too few kernels, or too small ones, for a split to pay");
    }
    let mut parts: Vec<Members> = kernels.into_iter().map(|group| reachable_from(module, group)).collect();
    exported.retain(|&index| parts_with(&parts, index) == 0);
    parts.insert(0, reachable_from(module, exported));

    if shares_private_state(module, &parts) {
        return Err("several groups of its kernels use one static device variable");
    }
    if has_unsafe_reference(module) {
        return Err("it takes the address of a function, or has a variable that points to a static or a later one");
    }
    if shares_private_memory(module, &parts) {
        return Err("a function that is not static uses shared memory that is");
    }
    Ok(parts)
}

/// A power of two, so that it seldom changes as the code grows.
fn group_count(module: &Module<'_>) -> usize {
    let mut known = HashMap::new();
    let kernels: Vec<_> = (0..module.items.len()).filter(|&index| module.items[index].is_kernel()).collect();
    let lines: usize = kernels.iter().map(|&kernel| lines_when_inlined(module, kernel, MOST_DEPTH, &mut known)).sum();
    let fewest = if kernels.len() < MANY_KERNELS { 1 } else { GROUPS_FOR_MANY_KERNELS };
    1 << (lines / LINES_IN_A_GROUP).clamp(fewest, MOST_GROUPS).ilog2()
}

/// The lines that a function would have with its calls inlined and its loops unrolled, which is what GPU code mostly becomes.
fn lines_when_inlined(module: &Module<'_>, index: usize, depth: usize, known: &mut HashMap<usize, usize>) -> usize {
    let function = &module.items[index];
    if !function.is_function_definition() || depth == 0 {
        return 0;
    }
    if let Some(&lines) = known.get(&index) {
        return lines;
    }
    // A call back to this function adds nothing.
    known.insert(index, 0);
    let mut lines = function.text.lines().count();
    for mention in function.mentions.iter().filter(|mention| mention.name.sigil == Sigil::Global) {
        if let Some(callee) = module.index_of(mention.name) {
            lines = MOST_LINES.min(lines + lines_when_inlined(module, callee, depth - 1, known));
        }
    }
    let unrolled_loops = function.mentions.iter().filter(|mention| is_unrolled_loop(module, mention)).count();
    lines = MOST_LINES.min(lines * (1 + unrolled_loops.min(MOST_UNROLLED_LOOPS)));
    known.insert(index, lines);
    lines
}

/// A loop's node is distinct, and lists the nodes of its pragmas.
fn is_unrolled_loop(module: &Module<'_>, mention: &Mention<'_>) -> bool {
    let item_of = |mention: &Mention<'_>| module.index_of(mention.name).map(|index| &module.items[index]);
    let Some(node) = item_of(mention).filter(|node| node.name.sigil == Sigil::Metadata) else { return false };
    node.text.contains(" = distinct !{")
        && node.mentions.iter().filter_map(item_of).any(|hint| hint.text.contains("\"llvm.loop.unroll.enable\""))
}

/// These items, and the types, variables and functions that they use, directly or not.
fn reachable_from(module: &Module<'_>, roots: Vec<usize>) -> Members {
    let mut members = Members::new();
    let mut pending = roots;
    while let Some(index) = pending.pop() {
        if !members.insert(index) {
            continue;
        }
        for mention in &module.items[index].mentions {
            if matches!(mention.name.sigil, Sigil::Global | Sigil::Type)
                && let Some(used) = module.index_of(mention.name)
            {
                pending.push(used);
            }
        }
    }
    members
}

/// How many parts hold an item.
fn parts_with(parts: &[Members], index: usize) -> usize {
    parts.iter().filter(|members| members.contains(&index)).count()
}

/// Each part gets its own copy of what is private, and optimizes it as if there were no other. That is wrong for a
/// variable through which the kernels of different parts could communicate.
fn shares_private_state(module: &Module<'_>, parts: &[Members]) -> bool {
    module.items.iter().enumerate().any(|(index, item)| is_private_state(item) && parts_with(parts, index) > 1)
}

fn is_private_state(item: &Item<'_>) -> bool {
    if !item.is_variable() || !item.is_private() {
        return false;
    }
    // libdevice never writes its tables, but does not mark them all as constant.
    let is_constant = item.has_any_keyword(&["constant"]) || item.name.text.starts_with("__cudart_");
    !is_constant && !item.is_in_shared_memory()
}

fn has_unsafe_reference(module: &Module<'_>) -> bool {
    for (index, item) in module.items.iter().enumerate() {
        if !item.mentions.iter().all(|mention| is_safe_reference(module, index, mention)) {
            return true;
        }
    }
    false
}

/// Whether a name in the item at `user_index` still means the same after the parts are compiled apart and joined.
fn is_safe_reference(module: &Module<'_>, user_index: usize, mention: &Mention<'_>) -> bool {
    let Some(used_index) = module.index_of(mention.name) else { return true };
    let user = &module.items[user_index];
    let used = &module.items[used_index];
    if used.is_function() {
        // Kernels could pass a function's address to one another, and each part has its own copy of the function.
        let is_call_or_signature = user.text[mention.place.end..].starts_with('(');
        return is_call_or_signature || user.name.sigil == Sigil::Metadata;
    }
    let is_initializer =
        user.is_variable() && used.is_variable() && used.name != user.name && !user.name.text.starts_with("llvm.");
    if is_initializer {
        // The joined variables keep their order, and PTX lets an initializer name only an earlier one.
        return !used.is_private() && used_index < user_index;
    }
    true
}

/// Whether a public function that several parts have uses a private variable in shared memory.
///
/// The join keeps one copy of such a function, which would not use the other parts' copies of the variable.
fn shares_private_memory(module: &Module<'_>, parts: &[Members]) -> bool {
    let mut merged = Vec::new();
    for (index, item) in module.items.iter().enumerate() {
        if item.is_function() && !item.is_private() && parts_with(parts, index) > 1 {
            merged.push(index);
        }
    }
    let mut used = reachable_from(module, merged).into_iter().map(|index| &module.items[index]);
    used.any(|item| item.is_variable() && item.is_private() && item.is_in_shared_memory())
}
