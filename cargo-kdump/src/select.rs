//! Choosing units and kernels: by scope, then by selector.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use kdump_build::internal::{Arch, BuildRecord, HOST, Listed, Mode, Unit, shell};
use kdump_cache::{Hash, Kind, Store};

use crate::catalog;
use crate::context::Context;
use crate::summary::{Kernel, Summary};
use crate::view::table::Table;
use crate::workspace::Workspace;

/// Shorter texts are not taken for the start of an id.
const SHORTEST_ID: usize = 4;
/// How many candidates an error lists.
const MOST_LISTED: usize = 20;

pub const SELECTOR_HELP: &str = "A unit's name or path, a kernel's name or a part of it, or the start of an id";
pub const BUILD_FIRST: &str = "Run `cargo kdump build`, or `cargo kdump compile FILE.cu --out DIR`";

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Narrowing")]
pub struct Scope {
    /// Only this package's units
    #[arg(short, long, value_name = "NAME[@VERSION]")]
    pub package: Vec<String>,
    /// Only this architecture, or `host`
    #[arg(long, value_parser = parse_branch)]
    pub arch: Option<String>,
    /// Only units from this compiler, such as `clang` or `nvcc 13`
    #[arg(long, value_name = "NAME")]
    pub toolchain: Option<String>,
    /// Take the whole cache, and not only this workspace's latest builds
    #[arg(long)]
    pub all: bool,
}

fn parse_branch(text: &str) -> kdump_build::Result<String> {
    if text.eq_ignore_ascii_case(HOST) { Ok(HOST.to_owned()) } else { Arch::parse(text).map(|arch| arch.to_string()) }
}

/// A unit, and the build of this workspace that asked for it.
#[derive(Clone)]
pub struct Entry {
    pub summary: Summary,
    pub build: Option<(Arc<BuildRecord>, Listed)>,
}

impl Entry {
    pub fn id(&self) -> Hash {
        Hash::parse(&self.summary.id).unwrap_or_else(|| Hash::of(b"no unit"))
    }

    /// Its record, with the paths of this workspace's build.
    pub fn load(&self, store: &Store) -> Result<Unit> {
        let unit = Unit::load(store, self.id());
        let mut unit =
            unit.ok_or_else(|| anyhow!("`{}` was purged or is damaged. {BUILD_FIRST}", self.summary.name))?;
        if let Some((_, listed)) = &self.build {
            unit.roots = listed.roots.clone();
        }
        Ok(unit)
    }

    fn is_at(&self, selector: &str, folder: &Path) -> bool {
        let source = Path::new(&self.summary.source);
        let place = || {
            Some(self.build.as_ref()?.1.roots.package.join(self.build.as_ref()?.1.roots.reveal(&self.summary.source)))
        };
        let is_same_file = || {
            folder
                .join(selector)
                .canonicalize()
                .is_ok_and(|file| place().and_then(|place| place.canonicalize().ok()) == Some(file))
        };
        selector.contains('.') && (source.ends_with(selector) || (self.build.is_some() && is_same_file()))
    }
}

/// What a selector names: a unit, or one kernel of it.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub entry: &'a Entry,
    pub kernel: Option<&'a Kernel>,
}

impl Scope {
    pub fn is_narrowed(&self) -> bool {
        !self.package.is_empty() || self.arch.is_some() || self.toolchain.is_some()
    }

    pub fn admits_package(&self, package: &str, version: &str) -> bool {
        let fits = |spec: &String| match spec.split_once('@') {
            Some((name, start)) => name == package && format!("{version}.").starts_with(&format!("{start}.")),
            None => spec == package,
        };
        self.package.is_empty() || self.package.iter().any(fits)
    }

    pub fn admits(&self, summary: &Summary) -> bool {
        self.admits_package(&summary.package, &summary.version)
            && self.arch.as_ref().is_none_or(|arch| {
                summary.archs.contains(arch) || (arch == HOST && summary.stages.iter().any(|stage| stage == "object"))
            })
            && self
                .toolchain
                .as_ref()
                .is_none_or(|name| summary.toolchain().starts_with(&name.replace(['@', '-'], " ")))
    }

    /// Whether a branch such as `sm_80` or `sm_80+sm_90` is in scope.
    pub fn admits_branch(&self, branch: &str) -> bool {
        self.arch.as_ref().is_none_or(|arch| branch.split('+').any(|part| part == arch))
    }

    /// The units in scope, in the order in which they are listed. An id reaches beyond the workspace.
    pub fn entries(&self, context: &Context, store: &Store, selector: Option<&str>) -> Result<Vec<Entry>> {
        let mut entries = if self.all {
            let may_write = matches!(context.environment.cache_mode()?, Mode::On | Mode::Verify);
            let found = catalog::search(store, may_write, |summary| self.admits(summary));
            found.into_iter().map(|summary| Entry { summary, build: None }).collect()
        } else {
            latest_entries(Workspace::find(context)?.latest_builds(store), store)
        };
        if let Some(selector) =
            selector.filter(|selector| !self.all && self.choose(&entries, selector, &context.folder).is_empty())
        {
            entries.extend(entries_by_id(selector.split(':').next().unwrap_or_default(), store));
        }
        entries.retain(|entry| self.admits(&entry.summary));
        entries.sort_by(|Entry { summary: a, .. }, Entry { summary: b, .. }| {
            (&a.package, &a.name, b.created, &a.id).cmp(&(&b.package, &b.name, a.created, &b.id))
        });
        Ok(entries)
    }

    /// What to say when there are no units in scope.
    pub fn emptiness(&self) -> String {
        match (self.is_narrowed(), self.all) {
            (true, _) => {
                format!("no unit fits the options given; `cargo kdump list{}` shows what there is", self.all_flag())
            }
            (_, true) => format!("the cache holds no units. {BUILD_FIRST}"),
            _ => format!("no kernels of this workspace are in the cache. {BUILD_FIRST}"),
        }
    }

    fn all_flag(&self) -> &'static str {
        if self.all { " --all" } else { "" }
    }

    /// All that a selector names under the first of its readings that names anything.
    pub fn choose<'a>(&self, entries: &'a [Entry], selector: &str, folder: &Path) -> Vec<Choice<'a>> {
        let lower = selector.to_lowercase();
        let units = |test: &dyn Fn(&Entry) -> bool| {
            entries.iter().filter(|entry| test(entry)).map(|entry| Choice { entry, kernel: None }).collect()
        };
        let kernels = |entries: &mut dyn Iterator<Item = &'a Entry>, test: &dyn Fn(&Kernel) -> bool| -> Vec<_> {
            let all = entries.flat_map(|entry| entry.summary.kernels.iter().map(move |kernel| (entry, kernel)));
            let all =
                all.filter(|(_, kernel)| kernel.archs.iter().any(|arch| self.admits_branch(arch)) && test(kernel));
            all.map(|(entry, kernel)| Choice { entry, kernel: Some(kernel) }).collect()
        };
        let has_id = |entry: &Entry, start: &str| start.len() >= SHORTEST_ID && entry.summary.id.starts_with(start);
        let is_named = |kernel: &Kernel, name: &str| {
            let is_short_name = || {
                let short = kernel.short_name();
                short == name || short.split('<').next().and_then(|path| path.rsplit("::").next()) == Some(name)
            };
            kernel.name == name || kernel.demangled == name || (kernel.demangled.contains(name) && is_short_name())
        };
        let (owner, member) = selector.split_once(':').unwrap_or_default();
        let owners = || entries.iter().filter(|entry| entry.summary.name == owner || has_id(entry, owner));
        let contains = |kernel: &Kernel, part: &str| kernel.name.contains(part) || kernel.demangled.contains(part);

        let readings: [&dyn Fn() -> Vec<Choice<'a>>; 7] = [
            &|| units(&|entry| entry.summary.name == selector || entry.is_at(selector, folder)),
            &|| kernels(&mut entries.iter(), &|kernel| is_named(kernel, selector)),
            &|| units(&|entry| has_id(entry, &lower)),
            &|| kernels(&mut owners(), &|kernel| is_named(kernel, member)),
            &|| kernels(&mut owners(), &|kernel| contains(kernel, member)),
            &|| kernels(&mut entries.iter(), &|kernel| contains(kernel, selector)),
            &|| units(&|entry| entry.summary.name.to_lowercase().contains(&lower)),
        ];
        readings
            .iter()
            .map(|reading| reading())
            .find(|choices| !choices.is_empty() && !selector.is_empty())
            .unwrap_or_default()
    }

    /// Like [`Scope::choose`], but naming nothing is an error, and no selector names every unit.
    pub fn require<'a>(&self, entries: &'a [Entry], selector: Option<&str>, folder: &Path) -> Result<Vec<Choice<'a>>> {
        if entries.is_empty() {
            bail!("{}", self.emptiness());
        }
        let Some(selector) = selector else {
            return Ok(entries.iter().map(|entry| Choice { entry, kernel: None }).collect());
        };
        let choices = self.choose(entries, selector, folder);
        if choices.is_empty() {
            let names = entries
                .iter()
                .flat_map(|entry| entry.summary.kernels.iter().map(|kernel| &kernel.name).chain([&entry.summary.name]));
            let names: Vec<_> = names.map(String::as_str).take(100_000).collect();
            let guess = similar::get_close_matches(selector, &names, 1, 0.7)
                .first()
                .map(|name| format!(" (did you mean `{name}`?)"));
            bail!(
                "no unit or kernel matches `{selector}`{}; `cargo kdump list --kernels{}` shows them all",
                guess.unwrap_or_default(),
                self.all_flag()
            );
        }
        Ok(choices)
    }

    /// The error for a selector that names several things. `branch` is given where it is what tells them apart.
    pub fn ambiguity(
        &self,
        selector: &str,
        candidates: &[(Choice<'_>, Option<&str>)],
        entries: &[Entry],
    ) -> anyhow::Error {
        let mut table = Table::new(&[]);
        for (Choice { entry: Entry { summary, .. }, kernel }, branch) in candidates.iter().take(MOST_LISTED) {
            let is_unique = entries.iter().filter(|other| other.summary.name == summary.name).count() == 1
                && !summary.name.contains(':');
            let unit = if is_unique && !self.is_narrowed() { &summary.name } else { summary.short_id() };
            let pasted =
                shell::quote(&kernel.map_or_else(|| unit.to_owned(), |kernel| format!("{unit}:{}", kernel.name)));
            let branch = branch.map(|branch| format!(" --arch {branch}")).unwrap_or_default();
            let demangled = kernel
                .filter(|kernel| kernel.demangled != kernel.name)
                .map(|kernel| format!("{} in ", kernel.demangled));
            let place = format!(
                "{}, {}, {}, {}",
                summary.source,
                summary.package,
                summary.archs.join("+"),
                summary.toolchain()
            );
            table.row([format!("  {pasted}{branch}"), format!("# {}{place}", demangled.unwrap_or_default())]);
        }
        let more =
            candidates.len().checked_sub(MOST_LISTED).filter(|&more| more > 0).map(|more| format!("  and {more} more"));
        anyhow!(
            "`{selector}` could mean any of these; use one in its place:\n{}{}",
            table.render(),
            more.unwrap_or_default()
        )
    }
}

/// The units of these builds, the newest build first. Where two runs compiled a source alike, the newer one counts.
pub fn latest_entries(builds: Vec<BuildRecord>, store: &Store) -> Vec<Entry> {
    let (mut entries, mut first_runs) = (Vec::<Entry>::new(), HashMap::new());
    let mut newest = HashMap::new();
    for build in builds.into_iter().map(Arc::new) {
        // A source that a later compile of the same paths did not find is gone.
        let current = newest
            .entry((build.request.root.clone(), build.request.name.clone(), build.request.has_bindings()))
            .or_insert_with(|| build.clone());
        let current: HashSet<_> = current.units.iter().map(|listed| &listed.name).collect();
        for listed in build.units.iter().filter(|listed| current.contains(&listed.name)) {
            let Some(unit) = Unit::load(store, listed.id) else { continue };
            let place = (listed.roots.locate(&unit.source), unit.compiler, unit.archs.clone());
            let (process, ids) = first_runs.entry(place).or_insert_with(|| (build.process.clone(), Vec::new()));
            if *process == build.process && !ids.contains(&unit.id) {
                ids.push(unit.id);
                entries.push(Entry { summary: Summary::of(&unit), build: Some((build.clone(), listed.clone())) });
            }
        }
    }
    entries
}

fn entries_by_id(start: &str, store: &Store) -> Vec<Entry> {
    let start = start.to_lowercase();
    let shard =
        start.get(..2).filter(|_| start.len() >= SHORTEST_ID).and_then(|digits| u8::from_str_radix(digits, 16).ok());
    let ids = shard.into_iter().flat_map(|shard| store.shard(Kind::Unit, shard)).map(|entry| entry.link.hash);
    let units = ids.filter(|id| id.to_string().starts_with(&start)).filter_map(|id| Unit::load(store, id));
    units.map(|unit| Entry { summary: Summary::of(&unit), build: None }).collect()
}
