//! Finding a build's sources.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::names::{FoundFile, unit_names};
use super::registry::{self, VENDORS};
use super::trace::Destination;
use crate::Result;
use crate::error::{At, bail, error, utf8};
use crate::model::environment::Environment;
use crate::model::language::{InFolders, Language};
use crate::model::request::{Caller, Request, Setting, SettingKey, Source};
use crate::model::stage::Stage;
use crate::model::target::{HOST, Side, words_of};
use crate::os::paths::RealPath;
use crate::os::tree::{MAX_NAMES, Tree};
use crate::routes::nvcc::{self, CUDA};
use crate::tools::flags::Property;
use crate::vendors::amd::arch::is_amd;

/// The largest source. Real ones are a hundred times smaller.
const MAX_SOURCE: u64 = 256 << 20;

/// The sources in the order given, with those of a folder sorted.
pub fn find(request: &Request, environment: &Environment) -> Result<Vec<Source>> {
    if request.values(SettingKey::LinkInput).next().is_some() {
        return Ok(Vec::new());
    }
    let excluded = request.values(SettingKey::Exclude).map(pattern).collect::<Result<Vec<_>>>()?;
    let mut files = named_files(request, environment)?;
    if files.is_empty() {
        bail!("no sources were given; add some with .dir(\"kernels\") or .file(\"kernel.cu\")");
    }
    files.retain(|file| !excluded.iter().any(|pattern| matches(pattern, &file.path, request)));
    if files.is_empty() {
        bail!("every source is excluded by: {}", request.values(SettingKey::Exclude).collect::<Vec<_>>().join(", "));
    }
    remove_repeats(&mut files, request);

    let names = unit_names(&files, request)?;
    let mut sources = Vec::new();
    for (file, name) in files.into_iter().zip(names) {
        sources.push(checked_source(name, file.path, request)?);
    }
    for setting in request.settings.iter().filter(|setting| !setting.only.is_empty()) {
        let only = pattern(&setting.only)?;
        if !sources.iter().any(|source| matches(&only, &source.path, request)) {
            bail!("the pattern `{}` (for the {} `{}`) matches no source", setting.only, setting.key, setting.value);
        }
    }
    Ok(sources)
}

/// The settings that hold for one source.
pub fn settings_for<'a>(source: &Source, request: &'a Request) -> Vec<&'a Setting> {
    settings_for_path(&source.path, request)
}

fn settings_for_path<'a>(path: &Path, request: &'a Request) -> Vec<&'a Setting> {
    let holds = |only: &str| only.is_empty() || pattern(only).is_ok_and(|only| matches(&only, path, request));
    request.settings.iter().filter(|setting| holds(&setting.only)).collect()
}

/// The language that a setting gives a file, whatever its ending is.
fn given_language(path: &Path, request: &Request) -> Result<Option<&'static Language>> {
    let settings = settings_for_path(path, request);
    let Some(Setting { value, .. }) = settings.iter().rfind(|setting| setting.key == SettingKey::Language) else {
        return Ok(None);
    };
    match registry::language_of(format!("source.{value}")) {
        Some(language) if language.has_preprocessor => Ok(Some(language)),
        _ => bail!("a source cannot be given the language `{value}`; write cu, cl, c or cpp"),
    }
}

/// Whether nvcc's `-x cu` is among a file's flags.
fn is_flagged_as_cuda(path: &Path, request: &Request) -> bool {
    let settings = settings_for_path(path, request);
    let flags = settings.iter().filter(|setting| setting.key == SettingKey::Flag);
    let words: Vec<_> = flags.map(|setting| setting.value.as_str()).collect();
    let arguments = nvcc::ROUTE.dialect.scan(&words);
    arguments.iter().any(|argument| argument.has(Property::InputLanguage) && argument.operand == Some("cu"))
}

fn named_files<'a>(request: &'a Request, environment: &Environment) -> Result<Vec<FoundFile<'a>>> {
    let mut files = Vec::new();
    for setting in &request.settings {
        match (setting.key, setting.value.split_once('/')) {
            (SettingKey::Dir, _) => {
                let paths = sources_in(&setting.value, request, environment)?;
                files.extend(paths.into_iter().map(|path| FoundFile { path, given_name: None }));
            }
            (SettingKey::File, _) => files.push(FoundFile { path: setting.value.clone().into(), given_name: None }),
            (SettingKey::NamedFile, Some((name, path))) => {
                files.push(FoundFile { path: path.into(), given_name: Some(name) })
            }
            _ => {}
        }
    }
    Ok(files)
}

/// A file counts once under each name that it was given, or else once.
fn remove_repeats(files: &mut Vec<FoundFile<'_>>, request: &Request) {
    let place_of = |file: &FoundFile<'_>| request.package_dir.join(&file.path).components().collect::<PathBuf>();
    let named: HashSet<_> = files.iter().filter(|file| file.given_name.is_some()).map(place_of).collect();
    files.retain(|file| file.given_name.is_some() || !named.contains(&place_of(file)));
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert((place_of(file), file.given_name)));
}

fn sources_in(given: &str, request: &Request, environment: &Environment) -> Result<Vec<PathBuf>> {
    let folder = request.package_dir.join(given);
    let tree = Tree::read(&folder).at("read the source folder", &folder)?;
    if !tree.is_complete() {
        bail!("the source folder {} holds over {MAX_NAMES} files; name the one with the kernels", folder.display());
    }
    let written = WrittenFolders::of(request, environment);
    let mut found = Vec::new();
    for name in tree.names.iter().filter(|name| !name.ends_with('/')) {
        if let Some(language) = registry::language_of(name)
            && language.in_folders != InFolders::Never
            && !written.hold_as_stage(&folder.join(name))
        {
            let path = Path::new(given).join(name);
            let language = given_language(&path, request)?.unwrap_or(language);
            found.push((path, language.in_folders));
        }
    }
    if found.is_empty() {
        bail!(
            "the source folder {} holds no .cu files, nor any of .hip, .cl, .c, .cpp, .ll, .bc or .mlir; Rust files must be \
             named one by one",
            folder.display()
        );
    }
    let has_kernels = found.iter().any(|(_, counts)| *counts == InFolders::Always);
    if has_kernels && !wants_host_code(request) {
        found.retain(|(_, counts)| *counts == InFolders::Always);
    }
    Ok(found.into_iter().map(|(path, _)| path).collect())
}

/// The real paths of the folders that a build writes stages to.
struct WrittenFolders {
    delivery: Option<PathBuf>,
    trace: Option<PathBuf>,
}

impl WrittenFolders {
    fn of(request: &Request, environment: &Environment) -> Self {
        let trace = match Destination::of(request, environment) {
            Ok(Some(Destination::Folder(folder))) => folder.real_path().ok(),
            _ => None,
        };
        Self { delivery: request.delivery_folder().real_path().ok(), trace }
    }

    /// Whether a file is a stage from an earlier build, such as `k.sm_80.ll`.
    fn hold_as_stage(&self, file: &Path) -> bool {
        let Some(last_of_stem) = file.file_stem().and_then(|stem| Path::new(stem).extension()) else { return false };
        let Ok(folder) = file.with_file_name("").real_path() else { return false };
        let is_traced = self.trace.as_ref() == Some(&folder);
        if file.extension().is_some_and(|ending| ending == "ll" || ending == "mlir") {
            return is_traced || self.delivery.as_ref() == Some(&folder);
        }
        // Only a trace copies sources. Nearly any word could name a CPU, so only the usual architectures count.
        let arch = last_of_stem.to_string_lossy();
        is_traced && [HOST, "sm_", "gfx", "x86-64"].iter().any(|start| arch.starts_with(start))
    }
}

fn wants_host_code(request: &Request) -> bool {
    let names_cpu =
        request.values(SettingKey::Arch).flat_map(words_of).any(|word| VENDORS.of(word).side() == Side::Host);
    // AMD's GPUs have assembly too.
    let names_amd = request.values(SettingKey::Arch).flat_map(words_of).any(is_amd);
    let is_for_host = |stage: &Stage| stage.is_for_host() && !(names_amd && *stage == Stage::Asm);
    request.emit.iter().any(is_for_host) || (names_cpu && request.caller != Caller::BuildScript)
}

fn checked_source(name: String, path: PathBuf, request: &Request) -> Result<Source> {
    let full = request.working_folder().join(&path);
    let metadata = full.metadata().at("read the source", &full)?;
    if !metadata.is_file() {
        bail!("the source {} is not a file; give a folder with .dir()", full.display());
    }
    // A call has come this far only if nvcc takes its source for CUDA.
    let is_cuda = request.caller == Caller::StandIn || is_flagged_as_cuda(&path, request);
    let given = if is_cuda { Some(&CUDA) } else { given_language(&path, request)? };
    let Some(language) = given.or(registry::language_of(utf8(&path)?)) else {
        let endings = usual_endings(&registry::languages()).join(", .");
        bail!("cannot tell the language of {}: its name must end in .{endings}", path.display());
    };
    if metadata.len() > MAX_SOURCE {
        bail!("the source {} is larger than the limit of {} MiB", path.display(), MAX_SOURCE >> 20);
    }
    Ok(Source { name, path, language, size: metadata.len() })
}

fn usual_endings(languages: &[&Language]) -> Vec<&'static str> {
    let endings = languages.iter().flat_map(|language| language.endings).copied();
    endings.filter(|ending| !ending.contains(char::is_uppercase)).collect()
}

fn pattern(text: &str) -> Result<Pattern> {
    Pattern::new(text.strip_prefix("./").unwrap_or(text))
        .map_err(|cause| error!("`{text}` is not a file pattern: {}", cause.msg))
}

/// A pattern may match a path's end from any folder on: its file name, `sub/name`, and so on.
fn matches(pattern: &Pattern, path: &Path, request: &Request) -> bool {
    let parts: Vec<_> = path.strip_prefix(&request.package_dir).unwrap_or(path).components().collect();
    let tail = |start: usize| parts[start..].iter().collect::<PathBuf>();
    pattern.matches_path(path) || (0..parts.len()).any(|start| pattern.matches_path(&tail(start)))
}
