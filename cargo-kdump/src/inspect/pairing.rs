//! Finding what each chosen unit is to be compared with.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, anyhow, bail};
use kdump_cache::Store;

use super::Inspector;
use super::differences::{Differences, Lone};
use super::versions::Version;
use crate::context::Context;
use crate::select::{Choice, Entry, Scope, parse_branch, without_failed};

pub struct Pairing<'a> {
    pub scope: &'a Scope,
    pub selector: Option<&'a str>,
    /// The old and the new, where two architectures or two compilers are compared.
    pub archs: Option<&'a [String; 2]>,
    pub compilers: Option<&'a [String; 2]>,
    /// A unit that did not compile is an error, and not merely left out.
    pub needs_all: bool,
}

impl Pairing<'_> {
    fn chosen<'a>(&self, entries: &'a [Entry], context: &Context) -> Result<Vec<Choice<'a>>> {
        let mut choices = self.scope.require(entries, self.selector, &context.folder)?;
        if let Some(failed) = choices.iter().find(|choice| self.needs_all && choice.entry.summary.failure.is_some()) {
            bail!("`{}` did not compile, and so cannot be compared", failed.entry.summary.name);
        }
        choices.retain(|choice| !choice.entry.summary.is_device_link());
        Ok(without_failed(choices, context))
    }

    /// Notes the units and architectures that only one side has.
    pub fn baseline_pairs(
        &self,
        [then, now]: [&Context; 2],
        differences: &mut Differences,
    ) -> Result<Vec<[Version; 2]>> {
        let entries = |side: &Context| self.scope.entries(side, &side.store()?, self.selector);
        let (mut olds, news, mut pairs) = (entries(then)?, entries(now)?, Vec::new());
        olds.retain(|old| !old.summary.is_device_link() && old.summary.failure.is_none());
        let counterparts = counterparts(&olds, &news, [&then.store()?, &now.store()?])?;
        let lone = |entry: &Entry, compared: &[&String]| {
            let archs =
                entry.summary.archs.iter().filter(|arch| self.scope.admits_branch(arch) && !compared.contains(arch));
            Some(Lone::of(&entry.summary, archs.cloned().collect())).filter(|lone| !lone.archs.is_empty())
        };
        for choices in self.chosen(&news, now)?.chunk_by(|a, b| a.entry.summary.id == b.entry.summary.id) {
            let (new, kernels) = (choices[0].entry, kernels_of(choices));
            let old = counterparts.get(new.summary.id.as_str()).map(|&position| &olds[position]);
            let found = old
                .and_then(|old| self.by_arch([old.clone(), new.clone()], [kernels.clone(), kernels]).ok())
                .unwrap_or_default();
            let compared = |side: usize| found.iter().map(|pair| &pair[side].arch).collect::<Vec<_>>();
            differences.removed.extend(old.and_then(|old| lone(old, &compared(0))));
            differences.added.extend(lone(new, &compared(1)));
            pairs.extend(found);
        }
        let is_gone =
            |position: &usize| self.selector.is_none() && !counterparts.values().any(|taken| taken == position);
        differences.removed.extend((0..olds.len()).filter(is_gone).filter_map(|position| lone(&olds[position], &[])));
        Ok(pairs)
    }

    pub fn named_pairs(
        &self,
        selectors: [&String; 2],
        inspector: &Inspector<'_>,
        context: &Context,
    ) -> Result<Vec<[Version; 2]>> {
        let find = |selector: &String| -> Result<_> {
            let entries = self.scope.entries(context, &inspector.store, Some(selector))?;
            let choice = self.scope.require_one(&entries, selector, &context.folder)?;
            Ok((choice.entry.clone(), kernels_of(&[choice])))
        };
        let [(old, old_kernels), (new, new_kernels)] = [find(selectors[0])?, find(selectors[1])?];
        let kernels = [old_kernels.clone().or(new_kernels.clone()), new_kernels.or(old_kernels)];
        self.by_arch([old, new], kernels)
    }

    /// The architectures that both have, or else each one's only.
    fn by_arch(&self, entries: [Entry; 2], kernels: [Option<Vec<String>>; 2]) -> Result<Vec<[Version; 2]>> {
        let [olds, news] = entries
            .each_ref()
            .map(|entry| entry.summary.archs.iter().filter(|arch| self.scope.admits_branch(arch)).collect::<Vec<_>>());
        let mut archs: Vec<_> = olds.iter().filter(|arch| news.contains(arch)).map(|&arch| [arch, arch]).collect();
        match (archs.is_empty(), &olds[..], &news[..]) {
            (false, ..) => {}
            (_, &[old], &[new]) => archs.push([old, new]),
            _ => bail!("the two builds of `{}` have no architecture in common", entries[1].summary.name),
        }
        let version = |side: usize, arch: &String| Version {
            entry: entries[side].clone(),
            arch: arch.clone(),
            kernels: kernels[side].clone(),
        };
        Ok(archs.into_iter().map(|[old, new]| [version(0, old), version(1, new)]).collect())
    }

    pub fn found_pairs(&self, inspector: &Inspector<'_>, context: &Context) -> Result<Vec<[Version; 2]>> {
        let entries = self.scope.entries(context, &inspector.store, self.selector)?;
        if context.archive.is_some() && self.archs.is_none() && self.compilers.is_none() {
            bail!("an archive holds no earlier builds; name another with --baseline, or two of its units");
        }
        let choices = self.chosen(&entries, context)?;
        let (mut pairs, mut lacking, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for choices in choices.chunk_by(|a, b| a.entry.summary.id == b.entry.summary.id) {
            let (entry, kernels) = (choices[0].entry, kernels_of(choices));
            let (summary, history) = (&entry.summary, inspector.history(entry)?);
            let found = if let Some(archs) = self.archs {
                let with = |arch: &String| {
                    let arch = parse_branch(arch)?;
                    let entry = [entry].into_iter().chain(&history).find(|entry| entry.summary.archs.contains(&arch));
                    let entry = entry.ok_or_else(|| anyhow!("`{}` has not been built for {arch}", summary.name))?;
                    anyhow::Ok(Version { entry: entry.clone(), arch, kernels: kernels.clone() })
                };
                with(&archs[0]).and_then(|old| Ok(vec![[old, with(&archs[1])?]]))
            } else if let Some(compilers) = self.compilers {
                let by = |name: &String| {
                    let scope = Scope { toolchain: Some(name.clone()), ..self.scope.clone() };
                    let namesakes = entries.iter().filter(|other| {
                        (&other.summary.package, &other.summary.source) == (&summary.package, &summary.source)
                    });
                    let found =
                        [entry].into_iter().chain(namesakes).chain(&history).find(|entry| scope.admits(&entry.summary));
                    found.cloned().ok_or_else(|| {
                        anyhow!("`{}` has not been built by {name}; build it with KDUMP_COMPILER={name}", summary.name)
                    })
                };
                by(&compilers[0]).and_then(|old| self.by_arch([old, by(&compilers[1])?], [kernels.clone(), kernels]))
            } else {
                let is_current = |old: &Entry| {
                    entries.iter().any(|other| other.build.is_some() && other.summary.id == old.summary.id)
                };
                let earlier = || history.iter().filter(|old| old.summary.name == summary.name && !is_current(old));
                let alike = earlier()
                    .find(|old| (&old.summary.compiler, &old.summary.archs) == (&summary.compiler, &summary.archs));
                let old = alike
                    .or(earlier().next())
                    .ok_or_else(|| anyhow!("the cache holds no earlier build of `{}`", summary.name));
                old.and_then(|old| self.by_arch([old.clone(), entry.clone()], [kernels.clone(), kernels]))
            };
            match found {
                Ok(found) => pairs.extend(found),
                Err(cause) => lacking.push(cause),
            }
        }
        // The units of two compilers or architectures each find the other.
        pairs
            .retain(|pair| seen.insert(pair.each_ref().map(|side| (side.entry.summary.id.clone(), side.arch.clone()))));
        if pairs.is_empty() {
            return Err(lacking.into_iter().next().unwrap_or_else(|| anyhow!("there is nothing to compare")));
        }
        lacking
            .iter()
            .filter(|_| self.selector.is_some() || context.terminal.verbose)
            .for_each(|cause| context.terminal.note(&cause.to_string()));
        Ok(pairs)
    }
}

/// By the id of a new unit, the position of the old one that is most like it. No old one serves twice.
fn counterparts<'a>(olds: &[Entry], news: &'a [Entry], stores: [&Store; 2]) -> Result<HashMap<&'a str, usize>> {
    let mut candidates = Vec::new();
    for new in news {
        for (position, old) in olds.iter().enumerate().filter(|(_, old)| old.summary.name == new.summary.name) {
            let (a, b) = (&old.summary, &new.summary);
            // A folder that is no package goes by its name, which differs between checkouts.
            if a.package == b.package || (a.version.is_empty() && b.version.is_empty()) {
                let is_alike = old.load(stores[0])?.variant(stores[0]) == new.load(stores[1])?.variant(stores[1]);
                let distance =
                    (a.id != b.id, a.source != b.source, a.compiler != b.compiler, !is_alike, a.archs != b.archs);
                candidates.push((distance, b.id.as_str(), position));
            }
        }
    }
    candidates.sort();
    let (mut found, mut taken) = (HashMap::new(), HashSet::new());
    for (_, new, old) in candidates {
        if !found.contains_key(new) && taken.insert(old) {
            found.insert(new, old);
        }
    }
    Ok(found)
}

/// `None` for all of a unit.
fn kernels_of(choices: &[Choice<'_>]) -> Option<Vec<String>> {
    choices[0].part().map(|_| choices.iter().flat_map(Choice::kernels).map(|kernel| kernel.name.clone()).collect())
}
