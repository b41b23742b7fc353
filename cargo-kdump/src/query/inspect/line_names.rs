//! A source line as somebody typed it, under the name that a unit's line tables have for its file.

use std::path::Path;

use kdump_build::internal::code::LineName;
use kdump_build::internal::os::RealPath;
use kdump_build::internal::records::{Unit, label, without_leading_dots};

/// A path that leads from `folder` to a file is replaced. Any other is left to match the end of a name.
pub fn in_unit(line: &LineName, unit: &Unit, folder: &Path) -> LineName {
    let Some(given) = &line.file else { return line.clone() };
    let Ok(real) = folder.join(given).real_path() else { return line.clone() };
    let is_it = |name: &&String| unit.roots.locate(name).real_path().is_ok_and(|path| path == real);
    let file = match unit.sources.iter().map(|source| &source.name).find(is_it) {
        Some(name) => label(name),
        // A toolchain's header is named after its root, and a file of code from elsewhere mostly by its whole path.
        None if Path::new(given).is_absolute() || given.starts_with("..") => {
            label(&unit.roots.portable(&real.to_string_lossy()))
        }
        None => given.clone(),
    };
    LineName { file: Some(without_leading_dots(&file).to_owned()), line: line.line }
}
