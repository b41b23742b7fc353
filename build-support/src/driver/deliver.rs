//! Writing stages where they were asked for.

use std::path::{Path, PathBuf};

use kdump_cache::Hash;

use super::built::Built;
use super::plan::Plan;
use super::registry::VENDORS;
use crate::Result;
use crate::engine::cache::Cache;
use crate::error::error;
use crate::model::action::Input;
use crate::model::blob::Blob;
use crate::model::graph::Handover;
use crate::model::request::Request;
use crate::model::roots::Roots;
use crate::model::stage::Stage;
use crate::os::files::{replace, write_if_changed};

/// A file that was written for whoever asked.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// `None` for a file of a call that kdump stood in for.
    pub stage: Option<Stage>,
    /// The name of its branch.
    pub arch: String,
    pub path: PathBuf,
    pub blob: Hash,
}

pub(super) fn deliver(built: &Built, plan: &Plan, request: &Request, cache: &Cache) -> Result<Vec<Delivery>> {
    if !plan.graph.handovers.is_empty() {
        return plan.graph.handovers.iter().map(|handover| hand_over(handover, built, cache)).collect();
    }
    let mut deliveries = Vec::new();
    for artifact in &built.unit.artifacts {
        let Some(stage) = artifact.stage.filter(|&stage| request.emits(stage)) else { continue };
        let Some(stored) = built.files.get(&artifact.file.name) else { continue };
        stored.checked()?;
        let code = Input { file: artifact.file.name.clone(), stage: Some(stage), blob: stored.clone() };
        let changed = VENDORS.of(&artifact.arch).as_delivered(&code, &plan.graph.surroundings()).map(Blob::new);
        let delivered = changed.as_ref().unwrap_or(stored);

        let path = request.delivery_folder().join(stage.file_name(&built.unit.name, &artifact.arch));
        write_if_changed(&path, delivered.bytes())?;
        // A repeated build copies the delivered form from the cache.
        if let Some(changed) = &changed {
            cache.put_blob(changed);
        }
        cache.unpack_blob(delivered.hash);
        deliveries.push(Delivery { stage: Some(stage), arch: artifact.arch.clone(), path, blob: delivered.hash });
    }
    Ok(deliveries)
}

fn hand_over(handover: &Handover, built: &Built, cache: &Cache) -> Result<Delivery> {
    let mut blob = built.files.get(&handover.file).ok_or_else(|| error!("{} was not made", handover.file))?.clone();
    if handover.names_roots {
        blob = Blob::new(with_real_paths(&String::from_utf8_lossy(blob.checked()?), &built.unit.roots).into_bytes());
        cache.put_blob(&blob);
    }
    write_if_changed(&handover.path, blob.checked()?)?;
    cache.unpack_blob(blob.hash);
    Ok(Delivery { stage: None, arch: String::new(), path: handover.path.clone(), blob: blob.hash })
}

/// Spaces are escaped in what a rule depends on, but not in its target.
fn with_real_paths(makefile: &str, roots: &Roots) -> String {
    let (target, rest) = makefile.split_once(" : ").unwrap_or((makefile, ""));
    let mut escaped = roots.clone();
    for (_, folder) in &mut escaped.named {
        *folder = folder.replace(' ', "\\ ");
    }
    format!("{} : {}", roots.reveal(target), escaped.reveal(rest))
}

/// Writes a blob to a file, unless that holds it already.
pub(super) fn copy_if_changed(cache: &Cache, blob: Hash, path: &Path) -> Result<()> {
    if path.is_file() && Hash::of_file(path).is_ok_and(|old| old == blob) {
        return Ok(());
    }
    cache.unpack_blob(blob);
    let store = cache.store().ok_or_else(|| error!("there is no cache"))?;
    replace(path, |file| store.copy_blob(blob, file))
}
