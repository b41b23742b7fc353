//! All that a whole build depended on, in a form that can be checked with one `stat` for each file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::cache::Cache;
use super::observer::{Aspect, Observer, UNKNOWN, identity, settled_identity};
use super::proof::aspect_of;
use super::{Built, Session, in_parallel};
use crate::record::Subject;
use crate::route::Plan;
use crate::toolchain::Prober;

/// Where compilers' drivers look for libraries, for other compilers and for settings.
const SYSTEM_PLACES: [&str; 5] = ["/etc/clang", "/etc/ld.so.cache", "/opt/rh", "/usr/lib/gcc", "/usr/lib/gcc-cross"];
/// Stands for an aspect where only the identity was taken.
const IDENTITY: &str = "identity";

/// One line for each thing that was looked at: its aspect, its value, its path, and if that was settled, the digest
/// of the files that vouch for the value, and those files.
pub struct Evidence(pub String);

impl Evidence {
    /// `None` if something is too new, or cannot be named in a line. The build began at `started`.
    pub fn gather(
        session: &Session<'_>,
        prober: &Prober<'_>,
        plans: &[Plan],
        units: &[Built],
        started: SystemTime,
    ) -> Option<Self> {
        let (mut facts, mut tools) = (BTreeMap::new(), prober.consulted.clone());
        for (plan, built) in plans.iter().zip(units) {
            for fact in built.runs.iter().flat_map(|run| &run.facts).filter(|fact| fact.subject.is_discovered()) {
                let known =
                    facts.entry((aspect_of(fact.subject), plan.roots.resolve(&fact.name))).or_insert(&fact.value);
                (**known == fact.value && fact.value != UNKNOWN).then_some(())?;
            }
            tools.extend(plan.steps.iter().chain(&plan.deferred).flat_map(|step| step.tool.files.iter().cloned()));
            // clang takes the toolkit's version from it.
            tools.extend(plan.toolchain.toolkit().map(|toolkit| toolkit.clang_root().join("include/cuda.h")));
            built
                .runs
                .iter()
                .any(|run| run.facts_about(Subject::File).next().is_some() || plan.source.is_empty())
                .then_some(())?;
        }

        let mut text = String::new();
        for path in around(tools, prober) {
            text += &format!("{IDENTITY}\t\t\t{}\t{}\n", settled_identity(&path, started)?, field(&path)?);
        }
        for ((aspect, name), value) in facts {
            text += &line(
                aspect,
                value,
                &prober.folder.join(name).components().collect::<PathBuf>(),
                &session.observer,
                &session.cache,
            )?;
        }
        Some(Self(text))
    }

    /// `None` if it no longer holds. Otherwise, a newer form if that would be quicker to check.
    pub fn check(&self, cache: &Cache) -> Option<Option<Self>> {
        let observer = Observer::default();
        let check_line = |old: &&str| -> Option<Option<String>> {
            let mut fields = old.trim_end_matches('\n').split('\t');
            let (aspect, value, path) = (fields.next()?, fields.next()?, fields.next()?);
            if fields.next().is_some_and(|digest| digest.parse() == Ok(identity(fields))) {
                return Some(None);
            }
            line(Aspect::from_name(aspect)?, value, Path::new(path), &observer, cache).map(Some)
        };
        let lines: Vec<_> = self.0.split_inclusive('\n').collect();
        let news = in_parallel(&lines, 2, |line| check_line(line).ok_or(())).ok()?;
        let is_newer = lines.iter().zip(&news).any(|(old, new)| new.as_ref().is_some_and(|new| new != old));
        Some(is_newer.then(|| Self(lines.iter().zip(&news).map(|(old, new)| new.as_deref().unwrap_or(old)).collect())))
    }
}

fn field(path: &Path) -> Option<&str> {
    path.to_str().filter(|path| !path.contains(['\t', '\n']))
}

fn line(aspect: Aspect, value: &str, path: &Path, observer: &Observer, cache: &Cache) -> Option<String> {
    let sighting = Some(observer.look(aspect, path, cache)).filter(|sighting| sighting.value == value)?;
    let mut line = format!("{aspect}\t{value}\t{}", field(path)?);
    if let Some((digest, paths)) = sighting.witnesses() {
        line += &format!("\t{digest}\t{}", paths.map(field).collect::<Option<Vec<_>>>()?.join("\t"));
    }
    Some(line + "\n")
}

/// The tools, and every place where a change could make kdump find others, or make them answer otherwise.
fn around(tools: BTreeSet<PathBuf>, prober: &Prober<'_>) -> BTreeSet<PathBuf> {
    let mut places: BTreeSet<_> =
        SYSTEM_PLACES.into_iter().map(PathBuf::from).chain(prober.environment.search_path()).collect();
    places.extend(Path::new("/usr/lib/gcc").read_dir().into_iter().flatten().flatten().map(|target| target.path()));
    let library_folders: Vec<_> =
        prober.environment.path("LD_LIBRARY_PATH").into_iter().flat_map(std::env::split_paths).collect();
    for tool in tools {
        let real = tool.canonicalize().unwrap_or_else(|_| tool.clone());
        places.extend(
            real.parent()
                .into_iter()
                .flat_map(|folder| [folder.to_owned(), folder.join("nvcc.profile"), folder.join("specs")]),
        );
        // Cargo's folders there change all the time, so only a namesake of a library counts.
        let name = tool.file_name().filter(|name| name.to_string_lossy().contains(".so"));
        places.extend(
            name.iter()
                .flat_map(|name| library_folders.iter().map(move |folder| prober.folder.join(folder).join(name))),
        );
        places.insert(tool);
    }
    places
}
