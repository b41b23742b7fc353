//! Imports point down, and the engine knows no compiler. These tests only read the source.

use std::path::Path;

use kdump_tests::{files_in, tools};

/// The folders of `kdump-build`. Each may import only those after it.
const BUILD_LAYERS: &[&str] = &[
    "internal", "api", "front", "driver", "routes", "vendors", "tools", "engine", "format", "model", "text", "os",
    "error",
];

/// Those that only plan steps. They need neither the engine nor the stored format.
const PLANNING_LAYERS: &[&str] = &["routes", "vendors", "tools"];

const COMMAND_LAYERS: &[&str] = &[
    "cli",
    "commands",
    "cargo_build",
    "stand_in",
    "broker",
    "execute",
    "share",
    "remote_api",
    "render",
    "query",
    "workspace",
    "context",
    "portable",
    "foreign",
    "binary",
    "cargo_config",
    "cargo_lock",
    "cargo_manifest",
    "options",
    "packing",
    "network",
    "os",
    "text",
];

/// A Rust file's path below its crate's `src`, and its text.
type Source = (String, String);

fn sources(folder: &str) -> Vec<Source> {
    let files = files_in(&tools::repository().join(folder)).into_iter().filter(|(name, _)| name.ends_with(".rs"));
    files.map(|(name, bytes)| (name, String::from_utf8(bytes).unwrap())).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The top-level modules that a file's code names, through `crate::` or through enough `super::`.
fn imported_layers<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    let depth = Path::new(name).components().count() - usize::from(name.ends_with("/mod.rs"));
    let through_parents = format!(" {}", "super::".repeat(depth));
    let mut layers = Vec::new();
    for start in ["crate::", &through_parents] {
        for (position, _) in text.match_indices(start) {
            let line = &text[text[..position].rfind('\n').map_or(0, |end| end + 1)..];
            let is_word_s_end =
                start == "crate::" && text[..position].ends_with(|c: char| c.is_alphanumeric() || c == '_');
            if !line.trim_start().starts_with("//") && !is_word_s_end {
                layers.extend(first_parts(&text[position + start.len()..]));
            }
        }
    }
    layers
}

/// The first word of a path, or of each path in a list such as `{a::b, c}`.
fn first_parts(path: &str) -> Vec<&str> {
    match path.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').filter_map(|path| words(path).next()).collect(),
        None => words(path).take(1).collect(),
    }
}

/// Each import that points up the list, as `FILE imports LAYER`.
fn upward_imports(sources: &[Source], layers: &[&str]) -> Vec<String> {
    let height = |layer: &str| layers.iter().position(|&known| known == layer);
    let mut found = Vec::new();
    for (name, text) in sources.iter().filter(|(name, _)| name != "lib.rs" && name != "main.rs") {
        let own = words(name).next().unwrap();
        let own_height = height(own).unwrap_or_else(|| panic!("`{own}` has no place in the list of layers"));
        for layer in imported_layers(name, text) {
            let is_needless = PLANNING_LAYERS.contains(&own) && ["engine", "format"].contains(&layer);
            if is_needless || height(layer).is_some_and(|other| other < own_height) {
                found.push(format!("{name} imports {layer}"));
            }
        }
    }
    found
}

#[test]
fn imports_point_down() {
    assert_eq!(upward_imports(&sources("build-support/src"), BUILD_LAYERS), [""; 0]);
    assert_eq!(upward_imports(&sources("cargo-kdump/src"), COMMAND_LAYERS), [""; 0]);
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    for (name, text) in [
        ("engine/a.rs", "use crate::routes::Route;"),
        ("engine/a.rs", "use crate::{Result, routes};"),
        ("engine/a.rs", "let route = crate::routes::find();"),
        ("engine/a.rs", "use super::super::routes;"),
        ("engine/mod.rs", "use super::routes;"),
    ] {
        assert_eq!(upward_imports(&[(name.into(), text.into())], BUILD_LAYERS), [format!("{name} imports routes")]);
    }
}

#[test]
fn the_engine_names_no_compiler_vendor_stage_or_file_ending() {
    const NAMES: [&str; 16] = [
        "nvcc", "cicc", "ptxas", "clang", "gcc", "rustc", "llvm", "llc", "mlir", "cuda", "nvidia", "ptx", "cubin",
        "sass", "fatbin", "asm",
    ];
    for (name, text) in sources("build-support/src/engine").iter().filter(|(name, _)| !name.ends_with("tests.rs")) {
        let lowercase = text.to_lowercase();
        let named = words(&lowercase).flat_map(|word| word.split('_')).find(|word| NAMES.contains(word));
        assert_eq!(named, None, "in engine/{name}");
        let names_stage = text.split("Stage::").skip(1).any(|rest| rest.starts_with(char::is_uppercase));
        let is_ending =
            |literal: &str| literal.strip_prefix('.').is_some_and(|ending| ending.chars().all(char::is_alphanumeric));
        let names_ending = text.split('"').any(is_ending);
        assert!(!names_stage && !names_ending, "in engine/{name}");
    }
}

#[test]
fn each_layer_says_what_it_may_import() {
    for folder in ["build-support/src", "cargo-kdump/src"] {
        for (name, text) in sources(folder).iter().filter(|(name, _)| name.split('/').nth(1) == Some("mod.rs")) {
            let says_so = text.lines().any(|line| line.starts_with("//!") && line.contains("import"));
            assert!(says_so, "{folder}/{name}");
        }
    }
}

#[test]
fn what_differs_between_systems_is_in_os() {
    const SIGNS: [&str; 9] = [
        "cfg(unix",
        "cfg(windows",
        "cfg!(unix",
        "cfg!(windows",
        "target_os",
        "target_arch",
        "std::os::",
        "libc::",
        ".canonicalize()",
    ];
    for folder in ["build-support/src", "cargo-kdump/src"] {
        for (name, text) in sources(folder).iter().filter(|(name, _)| !name.starts_with("os/")) {
            assert_eq!(SIGNS.iter().find(|sign| text.contains(*sign)), None, "in {folder}/{name}");
        }
    }
}
