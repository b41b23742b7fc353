//! Checking stages, and writing them where they were asked for.

use std::path::{Path, PathBuf};

use kdump_cache::{Hash, Store};

use super::cache::{Blob, Cache};
use super::unit::Built;
use crate::files::{replace, write_if_changed};
use crate::language::Language;
use crate::parse::asm;
use crate::parse::ptx::{self, version_text};
use crate::parse::search::as_text;
use crate::request::{LineTables, Request};
use crate::route::Plan;
use crate::toolchain::GET_TOOLKIT;
use crate::{Result, Stage};

/// A stage that was written to a file.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub stage: Stage,
    pub arch: String,
    pub path: PathBuf,
    pub blob: Hash,
}

/// Why this PTX must not be delivered, if it must not.
pub fn objection(text: &Blob, arch: &str, plan: &Plan) -> Option<String> {
    let Some(header) = ptx::header(&String::from_utf8_lossy(&text.bytes[..text.bytes.len().min(1 << 14)])) else {
        return Some("the compiler's output is not PTX".into());
    };
    if header.debug && !plan.options.device_debug {
        return Some(
            "its PTX is marked `debug`, which stops ptxas from optimizing. A wrapper, a variable or an options file \
             must have turned on device debugging; remove that, or ask for it with .device_debug(true) or the flag -G"
                .into(),
        );
    }
    if header.arch != arch {
        return Some(format!(
            "its PTX is for {} and not for {arch}; choose architectures with .arch() or KDUMP_ARCH alone",
            header.arch
        ));
    }
    if plan.language != Language::Cuda && !plan.options.relocatable {
        let text = String::from_utf8_lossy(&text.bytes);
        let undefined = ptx::undefined_functions(&text);
        if let Some(name) =
            undefined.iter().find(|name| name.starts_with("__nv_") && plan.toolchain.toolkit().is_none())
        {
            return Some(format!("it calls {name}, which is in the toolkit's libdevice. {GET_TOOLKIT}"));
        }
        if !undefined.is_empty() {
            return Some(format!(
                "it calls what nothing defines, so no driver would load it: {}. If another module does, say so with .relocatable(true)",
                undefined.join(", ")
            ));
        }
    }
    let cap = plan.options.max_ptx.filter(|&cap| header.version > cap)?;
    Some(format!(
        "the compiler writes PTX {}, but the PTX version is capped at {}; use an older toolkit, or clang, which can write any version",
        version_text(header.version),
        version_text(cap),
    ))
}

/// A stored file with the line tables that were asked for.
pub fn as_delivered(stored: &Blob, stage: Option<Stage>, plan: &Plan) -> Blob {
    let text = || as_text(&stored.bytes);
    let absolute = |name: &str| plan.roots.package.join(plan.roots.reveal(name)).display().to_string();
    let changed = match (stage, plan.options.line_tables) {
        (Some(Stage::Ptx), LineTables::Absolute) => ptx::rename_files(&text(), absolute),
        (Some(Stage::Ptx), LineTables::Stripped) => ptx::without_line_tables(&text()),
        (Some(Stage::Asm), LineTables::Stripped) => asm::without_line_tables(&text()),
        _ => return stored.clone(),
    };
    Blob::new(changed.into_bytes())
}

pub fn deliver(built: &Built, plan: &Plan, request: &Request, cache: &Cache) -> Result<Vec<Delivery>> {
    let mut deliveries = Vec::new();
    for artifact in &built.unit.artifacts {
        let wanted = artifact.stage.filter(|&stage| request.emits(stage));
        let Some((stage, blob)) = wanted.zip(built.files.get(&artifact.file.name)) else { continue };
        let path = request.delivery_folder().join(stage.file_name(&plan.name, &artifact.arch));
        let delivered = as_delivered(blob, Some(stage), plan);
        write_if_changed(&path, &delivered.bytes)?;
        if delivered.hash != blob.hash {
            cache.put_blob(&delivered);
        }
        deliveries.push(Delivery { stage, arch: artifact.arch.clone(), path, blob: delivered.hash });
    }
    Ok(deliveries)
}

/// Writes a blob to a file, unless that holds it already.
pub fn copy_if_changed(store: &Store, blob: Hash, path: &Path) -> Result<()> {
    if path.is_file() && Hash::of_file(path).is_ok_and(|old| old == blob) {
        return Ok(());
    }
    replace(path, |file| store.copy_blob(blob, file))
}
