//! What a selector names.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use kdump_build::internal::shell;

use super::{Entry, SHORTEST_ID, Scope};
use crate::summary::Kernel;
use crate::view::table::Table;

/// How many candidates an error lists.
const MOST_LISTED: usize = 20;

/// What a selector names: a unit, or one kernel or tag of it.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub entry: &'a Entry,
    pub kernel: Option<&'a Kernel>,
    pub tag: Option<&'a str>,
}

impl<'a> Choice<'a> {
    pub fn unit(entry: &'a Entry) -> Self {
        Self { entry, kernel: None, tag: None }
    }

    /// The chosen kernel, those that bear the chosen tag, or all of the unit's.
    pub fn kernels(&self) -> impl Iterator<Item = &'a Kernel> + use<'a> {
        let (all, tag) = (self.kernel.map_or(self.entry.summary.kernels.as_slice(), std::slice::from_ref), self.tag);
        all.iter().filter(move |kernel| tag.is_none_or(|tag| kernel.tags.iter().any(|own| own == tag)))
    }

    /// The name of the kernel or tag.
    pub fn part(&self) -> Option<&'a str> {
        self.kernel.map(|kernel| kernel.name.as_str()).or(self.tag)
    }
}

impl Scope {
    /// All that a selector names under the first of its readings that names anything.
    pub fn choose<'a>(&self, entries: &'a [Entry], selector: &str, folder: &Path) -> Vec<Choice<'a>> {
        let lower = selector.to_lowercase();
        let units =
            |test: &dyn Fn(&Entry) -> bool| entries.iter().filter(|entry| test(entry)).map(Choice::unit).collect();
        let kernels = |entries: &mut dyn Iterator<Item = &'a Entry>, test: &dyn Fn(&Kernel) -> bool| -> Vec<_> {
            let all = entries.flat_map(|entry| entry.summary.kernels.iter().map(move |kernel| (entry, kernel)));
            let all =
                all.filter(|(_, kernel)| kernel.archs.iter().any(|arch| self.admits_branch(arch)) && test(kernel));
            all.map(|(entry, kernel)| Choice { entry, kernel: Some(kernel), tag: None }).collect()
        };
        let tagged = |entries: &mut dyn Iterator<Item = &'a Entry>, name: &str| -> Vec<_> {
            let tag = |entry: &'a Entry| Some((entry, entry.summary.tags.iter().find(|tag| tag.name == name)?));
            entries.filter_map(tag).map(|(entry, tag)| Choice { entry, kernel: None, tag: Some(&tag.name) }).collect()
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

        let readings: [&dyn Fn() -> Vec<Choice<'a>>; 9] = [
            &|| units(&|entry| entry.summary.name == selector || entry.is_at(selector, folder)),
            &|| kernels(&mut entries.iter(), &|kernel| is_named(kernel, selector)),
            &|| tagged(&mut entries.iter(), selector),
            &|| units(&|entry| has_id(entry, &lower)),
            &|| kernels(&mut owners(), &|kernel| is_named(kernel, member)),
            &|| tagged(&mut owners(), member),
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
            return Ok(entries.iter().map(Choice::unit).collect());
        };
        let choices = self.choose(entries, selector, folder);
        if choices.is_empty() {
            let names = entries.iter().flat_map(|entry| {
                entry
                    .summary
                    .kernels
                    .iter()
                    .map(|kernel| &kernel.name)
                    .chain(entry.summary.tags.iter().map(|tag| &tag.name))
                    .chain([&entry.summary.name])
            });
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

    /// The one choice that a selector names.
    pub fn require_one<'a>(&self, entries: &'a [Entry], selector: &str, folder: &Path) -> Result<Choice<'a>> {
        match self.require(entries, Some(selector), folder)?[..] {
            [only] => Ok(only),
            ref many => Err(self.ambiguous(selector, many, entries)),
        }
    }

    /// The chosen kernel, or the unit's if it has just one.
    pub fn only_kernel<'a>(&self, choice: Choice<'a>, entries: &[Entry]) -> Result<&'a Kernel> {
        let name = choice.part().unwrap_or(&choice.entry.summary.name);
        match choice.kernels().collect::<Vec<_>>()[..] {
            [] => bail!("`{name}` is no kernel and has none; `cargo kdump list --kernels` shows them all"),
            [only] => Ok(only),
            ref many => {
                let candidates: Vec<_> = many.iter().map(|&kernel| Choice { kernel: Some(kernel), ..choice }).collect();
                Err(self.ambiguous(name, &candidates, entries))
            }
        }
    }

    /// The one architecture in scope that a choice has.
    pub fn only_arch<'a>(&self, choice: Choice<'a>, entries: &[Entry]) -> Result<&'a str> {
        let all = choice.kernel.map_or(&choice.entry.summary.archs, |kernel| &kernel.archs);
        match all.iter().filter(|arch| self.admits_branch(arch)).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            ref many => {
                let candidates: Vec<_> = many.iter().map(|arch| (choice, Some(arch.as_str()))).collect();
                Err(self.ambiguity(choice.part().unwrap_or(&choice.entry.summary.name), &candidates, entries))
            }
        }
    }

    /// The error for a selector that names several things.
    pub fn ambiguous(&self, selector: &str, choices: &[Choice<'_>], entries: &[Entry]) -> anyhow::Error {
        self.ambiguity(selector, &choices.iter().map(|&choice| (choice, None)).collect::<Vec<_>>(), entries)
    }

    /// The same, where a branch may be what tells them apart.
    pub fn ambiguity(
        &self,
        selector: &str,
        candidates: &[(Choice<'_>, Option<&str>)],
        entries: &[Entry],
    ) -> anyhow::Error {
        let mut table = Table::new(&[]);
        for (choice @ Choice { entry: Entry { summary, .. }, kernel, .. }, branch) in
            candidates.iter().take(MOST_LISTED)
        {
            let is_unique = entries.iter().filter(|other| other.summary.name == summary.name).count() == 1
                && !summary.name.contains(':');
            let unit = if is_unique && !self.is_narrowed() { &summary.name } else { summary.short_id() };
            let pasted = shell::quote(&choice.part().map_or_else(|| unit.to_owned(), |part| format!("{unit}:{part}")));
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
