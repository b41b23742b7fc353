//! Compiling units once more with other flags, to see what those would change. The cache and the outputs stay as they are.

use anyhow::{Result, bail};
use kdump_build::internal::building::{Caller, Prepared, Setting, SettingKey, try_out};
use kdump_build::internal::settings::Mode;
use kdump_build::internal::text::shell;

use super::select::Entry;
use crate::context::Context;
use crate::portable::Archive;

/// A trial is for the architectures of the build, so these would change nothing.
const ARCH_FLAGS: [&str; 6] =
    ["-arch", "--gpu-architecture", "-gencode", "--generate-code", "--offload-arch", "--cuda-gpu-arch"];

pub struct Trial {
    /// It reads a temporary cache, which holds the results.
    pub context: Context,
    /// What each of the units became.
    pub entries: Vec<Entry>,
}

impl Trial {
    /// `flags` are in a shell's notation, and come after each unit's own.
    pub fn run(units: &[&Entry], flags: &str, context: &Context) -> Result<Self> {
        let Some(words) = shell::split(flags) else { bail!("the flags `{flags}` have a quote that is not closed") };
        if let Some(flag) = words.iter().find(|word| ARCH_FLAGS.iter().any(|start| word.starts_with(start))) {
            bail!("--flags cannot change the architecture (`{flag}`); build for both, and compare them with --archs");
        }
        let mut context = context.reading(Archive::empty()?.into());
        context.environment.overrides.cache_mode = Some(Mode::On);
        let mut entries = Vec::new();
        for unit in units {
            context.terminal.status("Compiling", &format!("{} with `{flags}`", unit.summary.name));
            entries.push(compile(unit, &words, &context)?);
        }
        Ok(Self { context, entries })
    }
}

fn compile(entry: &Entry, flags: &[String], context: &Context) -> Result<Entry> {
    let name = &entry.summary.name;
    let Some(build) = entry.build_record() else {
        bail!("`{name}` is not of this workspace's latest builds, and so cannot be compiled with other flags");
    };
    let mut request = build.request.clone();
    let key = if request.caller == Caller::StandIn { SettingKey::NvccFlag } else { SettingKey::Flag };
    request.settings.extend(flags.iter().map(|flag| Setting::new(key, flag)));
    let mut environment = context.environment.as_recorded(&build.variables);
    environment.overrides = context.environment.overrides.clone();

    let mut prepared = Prepared::unchanged(request, &environment)?;
    // A device link needs all its units. The name of a unit for the host may have a variant after its source's.
    if entry.links.is_empty() {
        prepared.sources.retain(|source| *name == source.name || name.starts_with(&format!("{}.", source.name)));
    }
    let units = try_out(&prepared, &environment)?;
    if let Some(failed) = units.iter().find(|built| built.unit.failure.is_some()) {
        bail!("`{}` does not compile with `{}`\n{}", failed.unit.name, shell::join(flags), failed.messages);
    }
    let mut made = units.iter().map(|built| Entry::of(&built.unit));
    made.find(|made| made.summary.source == entry.summary.source && (made.summary.name == *name || units.len() == 1))
        .ok_or_else(|| anyhow::anyhow!("the source of `{name}` is gone"))
}
