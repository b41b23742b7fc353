//! Deciding which kernels go into which part, and which functions each part needs.
//!
//! All goes by names. A part has every function whose name it mentions anywhere, and so every overload.

use std::collections::{HashMap, HashSet};

use kdump_cache::Hash;

use super::declaration::Kind;
use super::outline::{Item, UNROLL};
use crate::tools::gnu::tokens::is_word_byte;

/// More would cost more in starting cicc than they save.
const MOST_GROUPS: usize = 32;
/// With fewer, an edit would save little more than the extra run of the front end costs.
const FEWEST_GROUPS: usize = 4;
/// Weights are in tokens. cicc takes twice as long for this many as it needs to start and to read the usual headers.
const WEIGHT_OF_A_GROUP: usize = 24_000;
/// The size of a text with the usual headers. A longer one takes longer to read.
const USUAL_LENGTH: usize = 2 << 20;
/// Each part is nearly as long as the whole text, and all are in memory at once.
const MOST_BYTES_IN_PARTS: usize = 96 << 20;
/// What even an empty kernel weighs.
const WEIGHT_OF_A_KERNEL: usize = 100;
const MOST_INSTANCES: usize = 64;
/// The compiler calls these by itself, in a loop over a range and in a structured binding.
const IMPLIED_NAMES: [&str; 3] = ["begin", "end", "get"];

/// What becomes of an item in one part.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Kept,
    /// It is a kernel of another part that this one names. It gets a body that does nothing.
    Emptied,
    Dropped,
}

pub struct Group {
    /// Part 0 has the host's code and no kernel of the user's. It makes the kernels of libraries, such as CUB's.
    pub number: usize,
    /// One for each item.
    pub fates: Vec<Fate>,
}

/// `system_text` holds the stretches that every part has. The error says why the file is to stay whole.
pub fn divide(items: &[Item<'_>], system_text: &[&str], length: usize) -> Result<Vec<Group>, &'static str> {
    let graph = Graph::of(items);
    let kernels: Vec<usize> = (0..items.len()).filter(|&index| items[index].kind == Kind::Kernel).collect();
    let weight: usize = kernels.iter().map(|&kernel| graph.weight(kernel)).sum();
    let affordable = weight / (WEIGHT_OF_A_GROUP * length.max(USUAL_LENGTH) / USUAL_LENGTH);
    let count = affordable.min(MOST_GROUPS).min(MOST_BYTES_IN_PARTS / length.max(1));
    let count = if count < FEWEST_GROUPS { 1 } else { 1 << count.ilog2() };

    let mut members = vec![Vec::new(); count];
    for kernel in kernels {
        // A kernel's group depends on its name alone, so that adding a kernel moves no other.
        let name = items[kernel].name.unwrap_or_default();
        members[usize::from(Hash::of(name.as_bytes()).shard()) % count].push(kernel);
    }
    if members.iter().filter(|kernels| !kernels.is_empty()).count() < 2 {
        return Err("it has too few kernels, or too small ones, for a split to pay");
    }

    let always = graph.always_mentioned(system_text);
    let mut groups = Vec::new();
    let host_code = graph.host_functions();
    if !host_code.is_empty() {
        groups.push(Group { number: 0, fates: graph.fates(&[], host_code, &always) });
    }
    for (index, kernels) in members.iter().enumerate().filter(|(_, kernels)| !kernels.is_empty()) {
        let launchers = graph.launchers_of(kernels, &always);
        groups.push(Group { number: index + 1, fates: graph.fates(kernels, launchers, &always) });
    }
    Ok(groups)
}

/// Which items mention which. A name is known by its index in `bearers`.
struct Graph<'i, 'a> {
    items: &'i [Item<'a>],
    names: HashMap<&'a str, usize>,
    /// For each name, the items that have it.
    bearers: Vec<Vec<usize>>,
    /// For each name, the items of another name that mention it, once for each mention.
    users: Vec<Vec<usize>>,
    /// For each item, the names in its heading and those in its body.
    in_heading: Vec<Vec<usize>>,
    in_body: Vec<Vec<usize>>,
    /// For each item, its tokens, counted again for its unrolled loops.
    own_weights: Vec<usize>,
}

impl<'i, 'a> Graph<'i, 'a> {
    fn of(items: &'i [Item<'a>]) -> Self {
        let mut names = HashMap::new();
        let mut bearers: Vec<Vec<usize>> = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let Some(name) = item.name else { continue };
            let number = *names.entry(name).or_insert(bearers.len());
            bearers.resize(names.len(), Vec::new());
            bearers[number].push(index);
        }
        let mentions = |item: &Item<'a>, tokens: &[&str]| -> Vec<usize> {
            let words = tokens.iter().filter(|token| is_word_byte(token.as_bytes()[0]) && Some(**token) != item.name);
            words.filter_map(|word| names.get(word).copied()).collect()
        };
        let in_heading: Vec<_> = items.iter().map(|item| mentions(item, &item.heading)).collect();
        let in_body: Vec<_> = items.iter().map(|item| mentions(item, &item.body)).collect();
        let mut users = vec![Vec::new(); bearers.len()];
        for index in 0..items.len() {
            for &name in in_heading[index].iter().chain(&in_body[index]) {
                users[name].push(index);
            }
        }
        let own_weights = items.iter().map(own_weight).collect();
        Self { items, names, bearers, users, in_heading, in_body, own_weights }
    }

    fn name_of(&self, item: usize) -> Option<usize> {
        self.names.get(self.items[item].name?).copied()
    }

    /// A rough measure of the time that cicc spends on a kernel and all that it uses.
    fn weight(&self, kernel: usize) -> usize {
        let mut weight = WEIGHT_OF_A_KERNEL;
        let mut seen = HashSet::new();
        let mut pending = vec![kernel];
        while let Some(item) = pending.pop() {
            weight += self.own_weights[item];
            for &name in &self.in_body[item] {
                // Of several overloads, it calls only one or two.
                if seen.insert(name) {
                    pending.extend(self.bearers[name].iter().max_by_key(|&&bearer| self.own_weights[bearer]));
                }
            }
        }
        weight * self.instances(kernel, 3)
    }

    /// A guess at how often a template is instantiated, from its mentions and from those of the templates around them.
    fn instances(&self, item: usize, depth: usize) -> usize {
        let Some(name) = self.name_of(item).filter(|_| self.items[item].is_template && depth > 0) else { return 1 };
        // The others of its name may be explicit instantiations.
        let mut count =
            self.bearers[name].iter().take(MOST_INSTANCES).filter(|&&other| self.is_bodiless(other)).count();
        for &user in &self.users[name] {
            if count >= MOST_INSTANCES {
                break;
            }
            count += self.instances(user, depth - 1);
        }
        count.clamp(1, MOST_INSTANCES)
    }

    fn is_bodiless(&self, item: usize) -> bool {
        self.items[item].body.len() == 1
    }

    /// The names that the toolchain's headers, the compiler itself or an item that every part has may use.
    fn always_mentioned(&self, system_text: &[&str]) -> HashSet<usize> {
        let mut mentioned: HashSet<usize> =
            IMPLIED_NAMES.iter().filter_map(|name| self.names.get(name).copied()).collect();
        for (index, _) in self.items.iter().enumerate().filter(|(_, item)| item.kind == Kind::Other) {
            mentioned.extend(self.name_of(index));
            mentioned.extend(self.in_heading[index].iter().chain(&self.in_body[index]));
        }
        // Few words need to be looked up, if one first asks whether any name starts so and is as long.
        let mut lengths_by_initial = [0u64; 256];
        for name in self.names.keys() {
            lengths_by_initial[usize::from(name.as_bytes()[0])] |= 1 << (name.len() % 64);
        }
        for text in system_text {
            for_each_word(text, |word| {
                if lengths_by_initial[usize::from(word.as_bytes()[0])] & (1 << (word.len() % 64)) != 0 {
                    mentioned.extend(self.names.get(word));
                }
            });
        }
        mentioned
    }

    fn is_host_function(&self, item: usize) -> bool {
        self.items[item].kind == Kind::Function && self.items[item].is_for_host
    }

    fn host_functions(&self) -> Vec<usize> {
        (0..self.items.len()).filter(|&item| self.is_host_function(item) && !self.is_bodiless(item)).collect()
    }

    /// The host functions that may instantiate the templates among these kernels, directly or not.
    fn launchers_of(&self, kernels: &[usize], always: &HashSet<usize>) -> Vec<usize> {
        let mut launchers = Vec::new();
        let mut seen = HashSet::new();
        let mut pending: Vec<_> = kernels.iter().copied().filter(|&kernel| self.items[kernel].is_template).collect();
        while let Some(item) = pending.pop() {
            let Some(name) = self.name_of(item).filter(|&name| seen.insert(name)) else { continue };
            // Through a class or a library's template, any function could get at it.
            if always.contains(&name) {
                return self.host_functions();
            }
            for &user in self.users[name].iter().filter(|&&user| self.is_host_function(user)) {
                launchers.push(user);
                // A function that is no template instantiates the same, whoever calls it.
                if self.items[user].is_template {
                    pending.push(user);
                }
            }
        }
        launchers
    }

    /// The fates in a part that has these kernels and these functions.
    fn fates(&self, kernels: &[usize], functions: Vec<usize>, always: &HashSet<usize>) -> Vec<Fate> {
        let mut fates = vec![Fate::Dropped; self.items.len()];
        let own: HashSet<_> = kernels.iter().collect();
        let mut is_reached = vec![false; self.bearers.len()];
        let mut pending: Vec<usize> = always.iter().copied().collect();
        pending.extend(kernels.iter().chain(&functions).filter_map(|&item| self.name_of(item)));
        while let Some(name) = pending.pop() {
            if std::mem::replace(&mut is_reached[name], true) {
                continue;
            }
            for &item in &self.bearers[name] {
                pending.extend(&self.in_heading[item]);
                if self.items[item].kind == Kind::Kernel && !own.contains(&item) {
                    fates[item] = Fate::Emptied;
                } else {
                    fates[item] = Fate::Kept;
                    pending.extend(&self.in_body[item]);
                }
            }
        }
        for (fate, _) in fates.iter_mut().zip(self.items).filter(|(_, item)| item.kind == Kind::Other) {
            *fate = Fate::Kept;
        }
        fates
    }
}

fn own_weight(item: &Item<'_>) -> usize {
    let unrolled_loops = item.body.iter().filter(|&&token| token == UNROLL).count();
    item.body.len() * (1 + unrolled_loops.min(8))
}

/// It is a plain loop, because it goes through megabytes in unoptimized code.
fn for_each_word<'t>(text: &'t str, mut take: impl FnMut(&'t str)) {
    let bytes = text.as_bytes();
    let mut start = 0;
    let mut at = 0;
    while at <= bytes.len() {
        if at == bytes.len() || !is_word_byte(bytes[at]) {
            if at > start {
                take(&text[start..at]);
            }
            start = at + 1;
        }
        at += 1;
    }
}
