//! Finding what each chosen unit is to be compared with.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail};
use kdump_build::internal::records::Outcome;

use super::differences::{Differences, Unpaired};
use super::versions::Version;
use super::{Inspector, counterparts, history};
use crate::context::Context;
use crate::query::select::{Choice, Entry, Scope, by_unit, parse_branch, tags_no_kernel, without_failed};
use crate::query::trial::Trial;

/// An old version and a new one, in that order.
pub type Pair = [Version; 2];

/// Pairs, with the contexts in which their two sides are read.
pub struct Paired {
    pub pairs: Vec<Pair>,
    pub old: Context,
    pub new: Context,
}

/// The options of `diff` that decide what is compared.
pub struct Pairing<'a> {
    pub scope: &'a Scope,
    pub selector: Option<&'a str>,
    /// The old and the new architecture, if two are compared.
    pub archs: Option<&'a [String; 2]>,
    /// The old and the new compiler, if two are compared.
    pub compilers: Option<&'a [String; 2]>,
    /// Whether a unit that did not compile is an error. Otherwise it is left out with a warning.
    pub needs_all: bool,
}

impl Pairing<'_> {
    /// Pairs the two things that two selectors name.
    pub fn named_pairs(
        &self,
        [old_selector, new_selector]: [&String; 2],
        inspector: &Inspector<'_>,
        context: &Context,
    ) -> Result<Vec<Pair>> {
        let mut old = self.select_one(old_selector, inspector, context)?;
        let mut new = self.select_one(new_selector, inspector, context)?;
        // If only one selector names kernels, the same kernels are taken from the other unit.
        if old.kernels.is_none() {
            old.kernels = new.kernels.clone();
        } else if new.kernels.is_none() {
            new.kernels = old.kernels.clone();
        }
        self.pair_archs(&old, &new)
    }

    fn select_one(&self, selector: &str, inspector: &Inspector<'_>, context: &Context) -> Result<Selection> {
        let entries = self.scope.entries(context, &inspector.store, Some(selector))?;
        let choice = self.scope.require_one(&entries, selector, &context.folder)?;
        Ok(Selection::of(&[choice]))
    }

    /// Pairs the chosen units with those of a baseline, and adds to `differences` what only one side has.
    pub fn baseline_pairs(
        &self,
        [baseline, current]: [&Context; 2],
        differences: &mut Differences,
    ) -> Result<Vec<Pair>> {
        let old_store = baseline.store()?;
        let mut olds = self.scope.entries(baseline, &old_store, self.selector)?;
        olds.retain(|old| !old.summary.is_device_link() && old.summary.failure.is_none());
        let new_store = current.store()?;
        let news = self.scope.entries(current, &new_store, self.selector)?;
        let counterparts = counterparts::find(&olds, &old_store, &news, &new_store)?;

        let mut pairs = Vec::new();
        for choices in by_unit(&self.comparable_choices(&news, current)?) {
            let new = Selection::of(choices);
            let Some(&old_index) = counterparts.get(new.entry.summary.id.as_str()) else {
                self.add_unpaired(&mut differences.added, &new.entry, &[]);
                continue;
            };
            let old = new.in_unit(&olds[old_index]);
            // If no architectures can be paired, they all count as removed or added.
            let unit_pairs = self.pair_archs(&old, &new).unwrap_or_default();
            let old_archs: Vec<_> = unit_pairs.iter().map(|[old, _]| &old.arch).collect();
            let new_archs: Vec<_> = unit_pairs.iter().map(|[_, new]| &new.arch).collect();
            self.add_unpaired(&mut differences.removed, &old.entry, &old_archs);
            self.add_unpaired(&mut differences.added, &new.entry, &new_archs);
            pairs.extend(unit_pairs);
        }

        if self.selector.is_none() {
            let taken: HashSet<_> = counterparts.values().collect();
            for (index, old) in olds.iter().enumerate() {
                if !taken.contains(&index) {
                    self.add_unpaired(&mut differences.removed, old, &[]);
                }
            }
        }
        Ok(pairs)
    }

    /// Adds a unit to `list` if it has architectures in scope other than the `paired` ones.
    fn add_unpaired(&self, list: &mut Vec<Unpaired>, entry: &Entry, paired: &[&String]) {
        let in_scope = self.scope.admitted_archs(&entry.summary.archs);
        let archs: Vec<String> = in_scope.into_iter().filter(|arch| !paired.contains(arch)).cloned().collect();
        if !archs.is_empty() {
            list.push(Unpaired::of(&entry.summary, archs));
        }
    }

    /// Compiles the chosen units with other flags, and pairs the results. With no `old_flags`, the units themselves count.
    pub fn trial_pairs(&self, old_flags: Option<&str>, new_flags: &str, context: &Context) -> Result<Paired> {
        let entries = self.scope.entries(context, &context.store()?, self.selector)?;
        let selections: Vec<_> = by_unit(&self.comparable_choices(&entries, context)?).map(Selection::of).collect();
        let units: Vec<_> = selections.iter().map(|selection| &selection.entry).collect();
        let old = match old_flags {
            Some(flags) => Trial::run(&units, flags, context)?,
            None => Trial { context: context.clone(), entries: units.iter().copied().cloned().collect() },
        };
        let new = Trial::run(&units, new_flags, context)?;
        let mut pairs = Vec::new();
        for (chosen, (old, new)) in selections.iter().zip(old.entries.iter().zip(&new.entries)) {
            pairs.extend(self.pair_archs(&chosen.in_unit(old), &chosen.in_unit(new))?);
        }
        Ok(Paired { pairs, old: old.context, new: new.context })
    }

    /// Pairs each chosen unit with another build of its source: by architecture, by compiler, or else by age.
    pub fn found_pairs(&self, inspector: &Inspector<'_>, context: &Context) -> Result<Vec<Pair>> {
        let entries = self.scope.entries(context, &inspector.store, self.selector)?;
        if context.archive.is_some() && self.archs.is_none() && self.compilers.is_none() {
            bail!("a file holds no earlier builds; name another with --baseline, or two of its units");
        }

        let mut pairs = Vec::new();
        let mut failures = Vec::new();
        let mut new_units = Vec::new();
        for choices in by_unit(&self.comparable_choices(&entries, context)?) {
            let chosen = Selection::of(choices);
            let earlier = history::earlier_builds(&chosen.entry, inspector)?;
            let builds = OtherBuilds { current: &entries, earlier: &earlier };
            match self.pair_with_other_build(&chosen, &builds) {
                Ok(unit_pairs) => pairs.extend(unit_pairs),
                Err(cause) => {
                    // Most units have no earlier build because they have not changed, but a new one must be named.
                    if chosen.entry.listed().is_some_and(|listed| listed.outcome == Outcome::Compiled) {
                        new_units.push(chosen.entry.summary.name.clone());
                    }
                    failures.push(cause);
                }
            }
        }

        if pairs.is_empty() {
            return Err(failures.into_iter().next().unwrap_or_else(|| anyhow!("there is nothing to compare")));
        }
        if self.selector.is_some() || context.terminal.verbose {
            for cause in failures {
                context.terminal.note(&cause.to_string());
            }
        } else if !new_units.is_empty() {
            context.terminal.note(&format!("there is no other build to compare with for: {}", new_units.join(", ")));
        }
        Ok(without_repeats(pairs))
    }

    fn pair_with_other_build(&self, chosen: &Selection, builds: &OtherBuilds<'_>) -> Result<Vec<Pair>> {
        if let Some([old_arch, new_arch]) = self.archs {
            let old = builds.for_arch(chosen, old_arch)?;
            let new = builds.for_arch(chosen, new_arch)?;
            Ok(vec![[old, new]])
        } else if let Some([old_compiler, new_compiler]) = self.compilers {
            let old = builds.by_compiler(chosen, old_compiler, self.scope)?;
            let new = builds.by_compiler(chosen, new_compiler, self.scope)?;
            self.pair_archs(&old, &new)
        } else {
            self.pair_archs(&builds.previous(chosen)?, chosen)
        }
    }

    /// What the selector names, without the units that have no code to compare.
    fn comparable_choices<'a>(&self, entries: &'a [Entry], context: &Context) -> Result<Vec<Choice<'a>>> {
        let mut choices = self.scope.require(entries, self.selector, &context.folder)?;
        if self.needs_all
            && let Some(failed) = choices.iter().find(|choice| choice.entry.summary.failure.is_some())
        {
            bail!("`{}` did not compile, and so cannot be compared", failed.entry.summary.name);
        }
        choices.retain(|choice| !choice.entry.summary.is_device_link());
        Ok(without_failed(choices, context))
    }

    /// Makes a pair for each architecture that both units have. If they share none but have one each, it pairs those.
    fn pair_archs(&self, old: &Selection, new: &Selection) -> Result<Vec<Pair>> {
        let old_archs = self.scope.admitted_archs(&old.entry.summary.archs);
        let new_archs = self.scope.admitted_archs(&new.entry.summary.archs);
        if let ([old_arch], [new_arch]) = (&old_archs[..], &new_archs[..]) {
            return Ok(vec![[old.version(old_arch), new.version(new_arch)]]);
        }
        let shared = old_archs.iter().filter(|arch| new_archs.contains(arch));
        let pairs: Vec<Pair> = shared.map(|arch| [old.version(arch), new.version(arch)]).collect();
        if pairs.is_empty() {
            bail!("the two builds of `{}` have no architecture in common", new.entry.summary.name);
        }
        Ok(pairs)
    }
}

/// A unit and its chosen kernels. With an architecture, it becomes a [`Version`].
struct Selection {
    entry: Entry,
    /// `None` if the whole unit is chosen.
    kernels: Option<Vec<String>>,
}

impl Selection {
    /// `choices` must all belong to one unit, and there must be at least one.
    fn of(choices: &[Choice<'_>]) -> Self {
        let entry = choices[0].entry.clone();
        // A function that is no kernel may have been inlined into any of them.
        if choices[0].part().is_none() || tags_no_kernel(choices) {
            return Self { entry, kernels: None };
        }
        let kernels = choices.iter().flat_map(Choice::kernels).map(|kernel| kernel.name.clone()).collect();
        Self { entry, kernels: Some(kernels) }
    }

    /// The same kernels in another unit.
    fn in_unit(&self, entry: &Entry) -> Self {
        Self { entry: entry.clone(), kernels: self.kernels.clone() }
    }

    fn version(&self, arch: &str) -> Version {
        Version { entry: self.entry.clone(), arch: arch.to_owned(), kernels: self.kernels.clone() }
    }
}

/// The units among which a chosen unit's partner is looked for.
struct OtherBuilds<'a> {
    /// All units in scope, of any source.
    current: &'a [Entry],
    /// The earlier builds of the chosen unit's source, the latest first.
    earlier: &'a [Entry],
}

impl OtherBuilds<'_> {
    /// The latest build of the chosen source for an architecture.
    fn for_arch(&self, chosen: &Selection, arch: &str) -> Result<Version> {
        let arch = parse_branch(arch)?;
        let mut candidates = std::iter::once(&chosen.entry).chain(self.earlier);
        let Some(entry) = candidates.find(|entry| entry.summary.archs.contains(&arch)) else {
            bail!("`{}` has not been built for {arch}", chosen.entry.summary.name);
        };
        Ok(chosen.in_unit(entry).version(&arch))
    }

    /// The latest build of the chosen source by a compiler.
    fn by_compiler(&self, chosen: &Selection, compiler: &str, scope: &Scope) -> Result<Selection> {
        let summary = &chosen.entry.summary;
        let scope = Scope { toolchain: Some(compiler.to_owned()), ..scope.clone() };
        let of_same_source = self
            .current
            .iter()
            .filter(|other| other.summary.package == summary.package && other.summary.source == summary.source);
        let mut candidates = std::iter::once(&chosen.entry).chain(of_same_source).chain(self.earlier);
        let Some(entry) = candidates.find(|entry| scope.admits(&entry.summary)) else {
            bail!("`{}` has not been built by {compiler}; build it with KDUMP_COMPILER={compiler}", summary.name);
        };
        Ok(chosen.in_unit(entry))
    }

    /// The build that the chosen one replaced. One with the same compiler and architectures is preferred.
    fn previous(&self, chosen: &Selection) -> Result<Selection> {
        let summary = &chosen.entry.summary;
        let replaced: Vec<&Entry> =
            self.earlier.iter().filter(|old| old.summary.name == summary.name && !self.is_still_built(old)).collect();
        let built_alike =
            replaced.iter().find(|old| old.summary.compiler == summary.compiler && old.summary.archs == summary.archs);
        let Some(entry) = built_alike.or(replaced.first()) else {
            bail!("the cache holds no earlier build of `{}`", summary.name);
        };
        Ok(chosen.in_unit(entry))
    }

    /// Whether a unit is itself part of the latest builds, as another variant of the same source may be.
    fn is_still_built(&self, entry: &Entry) -> bool {
        self.current.iter().any(|other| other.build.is_some() && other.summary.id == entry.summary.id)
    }
}

/// If the units of two compilers or architectures are both chosen, each finds the other, and the pair appears twice.
fn without_repeats(pairs: Vec<Pair>) -> Vec<Pair> {
    let mut seen = HashSet::new();
    let mut unique = Vec::new();
    for pair in pairs {
        let key = pair.each_ref().map(|version| (version.entry.summary.id.clone(), version.arch.clone()));
        if seen.insert(key) {
            unique.push(pair);
        }
    }
    unique
}
