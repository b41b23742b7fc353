//! A unit's earlier builds, and what differs between two.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use kdump_build::internal::{Listing, OPENCL_BODY, Stage, Unit, lineage, units_of};
use kdump_cache::Kind;

use super::differences::{Comparison, Part, Side};
use super::figures::Figures;
use super::{Inspector, machine_code};
use crate::compare::{Normal, Normalizer, changes};
use crate::names;
use crate::select::Entry;

/// The name under which the data outside all functions is compared.
const DATA: &str = "(variables and constants)";

/// One side of a comparison.
pub struct Version {
    pub entry: Entry,
    pub arch: String,
    /// `None` for all.
    pub kernels: Option<Vec<String>>,
}

struct Prepared {
    name: String,
    kind: &'static str,
    code: Vec<Normal>,
    figures: Option<Figures>,
}

impl Inspector<'_> {
    /// The other builds of a unit's source that compiled: this checkout's before others', and the latest first.
    pub fn history(&self, entry: &Entry) -> Result<Vec<Entry>> {
        let unit = self.load(entry)?;
        let used: HashMap<_, _> =
            self.store.index(units_of(&unit.roots.package)).members(Kind::Unit).into_iter().collect();
        let mut ids = self.store.index(lineage(&unit.package, &unit.source)).members(Kind::Unit);
        ids.sort_by_key(|(id, _)| std::cmp::Reverse(used.get(id)));
        // What was built after it is no earlier build.
        let is_earlier =
            |id: &kdump_cache::Hash| *id != unit.id && (entry.build.is_some() || used.get(id) <= used.get(&unit.id));
        let units = ids
            .iter()
            .map(|(id, _)| id)
            .filter(|id| is_earlier(id))
            .take(100)
            .filter_map(|&id| Unit::load(&self.store, id));
        Ok(units.filter(|old| old.failure.is_none()).map(|old| Entry::of(&old)).collect())
    }

    /// `earlier` reads the old side. Also gives a warning if there are no figures, or if two causes are mixed.
    pub fn compare(
        &self,
        earlier: &Inspector<'_>,
        [old, new]: &[Version; 2],
        stage: Option<Stage>,
    ) -> Result<(Comparison, Option<String>)> {
        let stage = stage.unwrap_or(self.branch(&new.entry, &new.arch)?.final_stage());
        let ((mut olds, old_warning), (mut news, warning)) = (earlier.prepare(old, stage)?, self.prepare(new, stage)?);
        if old_warning.is_some() != warning.is_some() {
            olds.iter_mut().chain(&mut news).for_each(|part| part.figures = None);
        }
        let renamed =
            old.kernels.as_ref().zip(new.kernels.as_ref()).filter(|(old, new)| old.len() == 1 && new.len() == 1);
        let old_name =
            |name: &String| renamed.filter(|(_, new)| new[0] == *name).map_or(name, |(old, _)| &old[0]).clone();

        let side = |Version { entry: Entry { summary, .. }, arch, .. }: &Version| Side {
            id: summary.id.clone(),
            unit: summary.name.clone(),
            arch: arch.clone(),
            compiler: summary.toolchain(),
        };
        let package = new.entry.summary.package.clone();
        let mut comparison = Comparison {
            package,
            stage: stage.name(),
            old: side(old),
            new: side(new),
            unchanged: 0,
            parts: Vec::new(),
        };
        let mut by_name: HashMap<_, _> = olds.iter().map(|part| (part.name.clone(), part)).collect();
        let mut pairs: Vec<_> = news.iter().map(|new| (by_name.remove(&old_name(&new.name)), Some(new))).collect();
        pairs.extend(olds.iter().filter(|old| by_name.contains_key(&old.name)).map(|old| (Some(old), None)));
        for (old, new) in pairs {
            let Some(Prepared { name, kind, .. }) = new.or(old) else { continue };
            let changes = old.zip(new).map(|(old, new)| changes(&old.code, &new.code));
            let status = if changes.is_some() {
                "changed"
            } else if new.is_some() {
                "added"
            } else {
                "removed"
            };
            let [old, new] = [old, new].map(|side| side.and_then(|part| part.figures));
            if changes.as_ref().is_some_and(Vec::is_empty) && old == new {
                comparison.unchanged += usize::from(*kind == "kernel");
            } else {
                comparison.parts.push(Part {
                    name: name.clone(),
                    demangled: names::short(name),
                    kind,
                    status,
                    old,
                    new,
                    changes: changes.unwrap_or_default(),
                });
            }
        }
        let is_one_source = old.entry.summary.source == new.entry.summary.source;
        let differs_twice =
            (&old.arch, &comparison.old.compiler) != (&new.arch, &comparison.new.compiler) && is_one_source && {
                let (olds, news) = (earlier.load(&old.entry)?.sources, self.load(&new.entry)?.sources);
                olds.iter().any(|old| news.iter().any(|new| new.name == old.name && new.blob != old.blob))
            };
        let edited = differs_twice
            .then(|| format!("the source of `{}` was edited between the two builds too", comparison.new.unit));
        Ok((comparison, edited.or(warning).or(old_warning)))
    }

    fn prepare(&self, version: &Version, stage: Stage) -> Result<(Vec<Prepared>, Option<String>)> {
        let mut branch = self.branch(&version.entry, &version.arch)?;
        let all = version.entry.summary.kernels.iter().filter(|kernel| kernel.archs.contains(&version.arch));
        let kernels: Vec<_> = all
            .map(|kernel| &kernel.name)
            .filter(|name| version.kernels.as_ref().is_none_or(|chosen| chosen.contains(name)))
            .map(String::as_str)
            .collect();
        let text = branch.text(stage)?;
        let Some(listing) = Listing::read(&text, stage) else { bail!("the `{stage}` stage cannot be compared") };
        let (normalizer, mut parts) = (Normalizer::new(&text, stage), Vec::new());
        for &name in &kernels {
            let lines = listing.kernel_lines(name);
            if lines.iter().all(|line| line.instruction().is_none()) {
                bail!(
                    "kdump does not recognize the kernel {name} in the `{stage}` stage of `{}`, and so cannot compare it",
                    branch.unit.name
                );
            }
            parts.push(Prepared {
                name: name.to_owned(),
                kind: "kernel",
                code: normalizer.function(&lines, name)?,
                figures: None,
            });
        }
        let (measured, warning) = branch.measure_anyhow(&kernels)?;
        parts.iter_mut().zip(measured).for_each(|(part, measured)| part.figures = Some(measured.figures));

        // SASS leaves its variables to the linker, so those of the PTX stand for them.
        let ptx = if stage == Stage::Sass { branch.text(Stage::Ptx)? } else { String::new() };
        let mut data = match Listing::read(&ptx, Stage::Ptx).filter(|_| stage == Stage::Sass) {
            Some(listing) => Normalizer::new(&ptx, Stage::Ptx)
                .data(&ptx, &listing)
                .into_iter()
                .filter(|line| line.text.contains(" = "))
                .collect(),
            None => normalizer.data(&text, &listing),
        };
        let is_kernel = |name: &str| {
            version.entry.summary.kernels.iter().any(|kernel| kernel.name == name.trim_start_matches(OPENCL_BODY))
        };
        let mut others = Vec::new();
        for other in listing.functions.iter().filter(|function| !is_kernel(function.name)) {
            let code = normalizer.function(&listing.lines(other), other.name)?;
            others.push(Prepared { name: other.name.to_owned(), kind: "function", code, figures: None });
        }
        if version.kernels.is_some() {
            let used = used_names(&parts, &others, &data);
            others.retain(|other| used.contains(&other.name));
            data.retain(|line| {
                matches!(stage, Stage::Sass | Stage::Asm) || defined_by(line).is_some_and(|name| used.contains(name))
            });
        }
        parts.extend(others);
        if stage == Stage::Sass {
            data.extend(constant_banks(&branch.bytes(Stage::Cubin)?, &kernels));
        }
        parts.push(Prepared { name: DATA.to_owned(), kind: "data", code: data, figures: None });
        Ok((parts, warning))
    }
}

/// The variable that a line of PTX or IR defines.
fn defined_by(line: &Normal) -> Option<&str> {
    let name = line.text.split(['=', '[']).next()?.split([' ', '@', ';']).rfind(|word| !word.is_empty())?;
    Some(name)
        .filter(|name| name.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c)) || line.text.starts_with('@'))
}

/// The words in the kernels, and in all the functions and variables that they lead to.
fn used_names(kernels: &[Prepared], functions: &[Prepared], data: &[Normal]) -> HashSet<String> {
    let mut bodies: HashMap<_, _> =
        functions.iter().map(|function| (function.name.as_str(), function.code.as_slice())).collect();
    bodies.extend(
        data.iter()
            .filter(|line| line.text.contains(" = "))
            .filter_map(|line| Some((defined_by(line)?, std::slice::from_ref(line)))),
    );
    let (mut used, mut pending) = (HashSet::new(), kernels.iter().flat_map(|kernel| &kernel.code).collect::<Vec<_>>());
    while let Some(line) = pending.pop() {
        for word in line.text.split(|c: char| !c.is_alphanumeric() && !"_$.".contains(c)) {
            pending.extend(bodies.remove(word).unwrap_or_default());
            used.insert(word.to_owned());
        }
    }
    used
}

/// The data that SASS refers to and its listing lacks: the constants that no instruction has room for.
fn constant_banks(cubin: &[u8], kernels: &[&str]) -> Vec<Normal> {
    let is_wanted = |name: &str| match name.strip_prefix(".nv.constant").and_then(|rest| rest.split_once('.')) {
        Some((bank, kernel)) => bank != "0" && kernels.contains(&kernel),
        _ => false,
    };
    let mut lines = Vec::new();
    for (name, content) in
        machine_code::sections(cubin).unwrap_or_default().into_iter().filter(|(name, _)| is_wanted(name))
    {
        for (row, bytes) in content.chunks(16).enumerate() {
            let words: String = bytes
                .chunks(4)
                .map(|word| word.iter().rev().fold(" ".to_owned(), |hex, byte| hex + &format!("{byte:02x}")))
                .collect();
            let text = format!("{name}+{:#x}:{words}", row * 16);
            lines.push(Normal { shape: text.clone(), text, ..Normal::default() });
        }
    }
    lines
}
