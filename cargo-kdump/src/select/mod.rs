//! Choosing units and kernels: by scope here, and then by selector.

mod entry;
mod selector;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::{Arch, HOST, Unit, is_cpu};
use kdump_cache::Store;

use self::entry::entries_by_id;
pub use self::entry::{Described, Entry, latest_entries};
pub use self::selector::Choice;
use crate::catalog;
use crate::context::Context;
use crate::summary::Summary;
use crate::workspace::Workspace;

/// Shorter texts are not taken for the start of an id.
const SHORTEST_ID: usize = 4;

pub const SELECTOR_HELP: &str = "A unit's name or path, a kernel's name or a part of it, a tag, or the start of an id";
pub const BUILD_FIRST: &str = "Run `cargo kdump build`, or `cargo kdump compile FILE.cu --out DIR`";

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Narrowing")]
pub struct Scope {
    /// Only this package's units
    #[arg(short, long, value_name = "NAME[@VERSION]")]
    pub package: Vec<String>,
    /// Only this architecture, CPU, or `host`
    #[arg(long, value_parser = parse_branch)]
    pub arch: Option<String>,
    /// Only units from this compiler, such as `clang` or `nvcc 13`
    #[arg(long, value_name = "NAME")]
    pub toolchain: Option<String>,
    /// Take the whole cache, and not only this workspace's latest builds
    #[arg(long)]
    pub all: bool,
    /// Whether units that are chosen without a selector may come without their kernels' names.
    #[arg(skip)]
    pub needs_no_kernels: bool,
}

/// Where the units are read from.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Narrowing")]
pub struct Origin {
    /// Read this archive in place of the cache. It needs no toolchain and no workspace
    #[arg(long, value_name = "FILE.tar.zst")]
    from: Option<PathBuf>,
}

impl Origin {
    pub fn open(&self, context: &Context) -> Result<Context> {
        self.from.as_ref().map_or_else(|| Ok(context.clone()), |archive| context.reading_file(archive))
    }
}

/// Whether a name such as `nvcc 13.1` or `clang-22` stands for this toolchain.
pub fn is_toolchain(toolchain: &str, name: &str) -> bool {
    let [toolchain, name] = [toolchain, name].map(|text| text.replace(['@', '-', '.'], " ") + " ");
    toolchain.starts_with(&name)
}

/// Leaves out the units that did not compile, with a warning, unless there are no others.
pub fn without_failed<'a>(choices: Vec<Choice<'a>>, context: &Context) -> Vec<Choice<'a>> {
    let (failed, sound): (Vec<_>, Vec<_>) =
        choices.into_iter().partition(|choice| choice.entry.summary.failure.is_some());
    if sound.is_empty() {
        return failed;
    }
    failed.iter().for_each(|choice| {
        context.terminal.warning(&format!("`{}` is left out: it did not compile", choice.entry.summary.name))
    });
    sound
}

pub fn parse_branch(text: &str) -> kdump_build::Result<String> {
    if is_cpu(text) { Ok(text.to_lowercase()) } else { Arch::parse(text).map(|arch| arch.to_string()) }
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
                .is_none_or(|name| *name == summary.compiler || is_toolchain(&summary.toolchain(), name))
    }

    /// Whether a branch such as `sm_80` or `sm_80+sm_90` is in scope.
    pub fn admits_branch(&self, branch: &str) -> bool {
        self.arch.as_ref().is_none_or(|arch| branch.split('+').any(|part| part == arch))
    }

    /// The units in scope, in the order in which they are listed. An id reaches beyond the workspace.
    pub fn entries(&self, context: &Context, store: &Store, selector: Option<&str>) -> Result<Vec<Entry>> {
        let mut entries = if let Some(archive) = &context.archive {
            archive.units.iter().filter_map(|&id| Unit::load(store, id)).map(|unit| Entry::of(&unit)).collect()
        } else if self.all {
            catalog::search(store, context.may_write_cache()?, |summary| {
                let mut entry = self.admits(&summary).then_some(Entry { summary, build: None })?;
                // In a large cache, the kernels' names are most of the memory.
                let is_chosen =
                    |selector| !self.choose(std::slice::from_ref(&entry), selector, &context.folder).is_empty();
                if !selector.map_or(!self.needs_no_kernels, is_chosen) {
                    entry.summary.kernels = Vec::new();
                }
                Some(entry)
            })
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
}

#[cfg(test)]
#[test]
fn a_toolchain_is_named_by_whole_numbers() {
    let fitting =
        ["nvcc", "nvcc 13", "nvcc@13.10", "nvcc-13.1", "nvcc 1", "nv"].map(|name| is_toolchain("nvcc 13.10.2", name));
    assert_eq!(fitting, [true, true, true, false, false, false]);
}
