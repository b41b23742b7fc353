//! How paths are spelled. Windows has drive letters and two slashes, and ignores letter case.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

pub trait RealPath {
    /// The absolute path with no links in it, in a form that compilers take and that other paths can be compared with.
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        let real = self.canonicalize()?;
        match real.to_str() {
            Some(text) if cfg!(windows) => Ok(without_verbatim_prefix(text).into()),
            _ => Ok(real),
        }
    }
}

/// Rust puts the prefix back whenever a path is long enough to need it.
fn without_verbatim_prefix(path: &str) -> String {
    if let Some(share) = path.strip_prefix(r"\\?\UNC\") {
        return format!(r"\\{share}");
    }
    path.strip_prefix(r"\\?\").filter(|rest| has_drive_letter(rest)).unwrap_or(path).to_owned()
}

/// A path of this system's with forward slashes alone, which is how paths are stored.
pub fn with_slashes(path: &str) -> Cow<'_, str> {
    if cfg!(windows) && path.contains('\\') { path.replace('\\', "/").into() } else { path.into() }
}

/// The ways in which tools spell a stored folder with a slash after it.
pub fn spellings_of(folder: &str) -> Vec<String> {
    let mut spellings = vec![format!("{folder}/")];
    if cfg!(windows) {
        let backwards = folder.replace('/', "\\");
        spellings.extend([format!("{folder}\\"), format!("{backwards}\\"), format!("{backwards}/")]);
    }
    spellings
}

/// A quick test before a search for each of [`spellings_of`].
pub fn may_name_folder(text: &str, folder: &str) -> bool {
    cfg!(windows) || super::search::find(text.as_bytes(), folder.as_bytes()).is_some()
}

/// Whether a stored path is absolute. It may come from any system.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || has_drive_letter(path)
}

fn has_drive_letter(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// What follows a folder in a path: nothing, or a slash and more. Both must have forward slashes.
pub fn after_folder<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let (start, rest) = path.split_at_checked(folder.len())?;
    let is_inside = is_same_name(start, folder) && (rest.is_empty() || rest.starts_with('/'));
    is_inside.then_some(rest)
}

/// The rest of a path that lies below a folder. The path must have forward slashes.
pub fn below<'a>(path: &'a str, folder: &Path) -> Option<&'a str> {
    after_folder(path, with_slashes(folder.to_str()?).trim_end_matches('/'))?.strip_prefix('/')
}

/// Whether this system takes two names for the same.
pub fn is_same_name(one: &str, other: &str) -> bool {
    one == other || (cfg!(windows) && one.to_lowercase() == other.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verbatim_prefix_goes_where_a_plain_spelling_exists() {
        let given = [r"\\?\C:\a", r"\\?\UNC\server\share\a", r"\\?\Volume{1}\a"];
        assert_eq!(given.map(without_verbatim_prefix), [r"C:\a", r"\\server\share\a", r"\\?\Volume{1}\a"]);
    }

    #[test]
    fn a_path_from_either_system_is_absolute_on_both() {
        assert_eq!(
            ["/a", "C:/a", r"c:\a", "//server/a", "a/b", "c:a"].map(is_absolute),
            [true, true, true, true, false, false]
        );
    }

    #[test]
    fn a_folder_ends_at_a_slash_and_only_windows_ignores_its_case() {
        let inside = |path| after_folder(path, "c:/é");
        assert_eq!(["c:/é", "c:/é/a", "c:/éa", "c:/xé"].map(inside), [Some(""), Some("/a"), None, None]);
        assert_eq!(inside("C:/É/a"), cfg!(windows).then_some("/a"));
    }
}
