//! What a released kdump stored opens whole. The files in `tests/formats` are never written again.

use std::fs::File;
use std::path::PathBuf;

use kdump_build::internal::building::{Caller, SettingKey};
use kdump_build::internal::records::{BuildRecord, Run, Unit};
use kdump_cache::{Hash, Kind, Store};
use kdump_tests::{Project, Route, files_in, kernel, tools};

/// What was added to the first format: compressed blobs, units of AMD's and of NVRTC, the stand-in's calls, and more figures.
const EXTENDED: &str = "../v1-extended";

fn stored(name: &str) -> PathBuf {
    tools::repository().join("tests/formats/v1").join(name)
}

/// A machine with no tools, on which this tar file is unpacked.
fn machine_with(name: &str) -> Project {
    let project = Project::new(Route::Bare).with("PATH", "").with("KDUMP_CLANG", "");
    tar::Archive::new(zstd::Decoder::new(File::open(stored(name)).unwrap()).unwrap())
        .unpack(project.outside(""))
        .unwrap();
    project
}

/// `place` says where the units are. Every stage must be as the manifest of that release had it.
fn has_every_stage(project: &Project, place: &str) {
    let released = machine_with("archive.tar.zst");
    let manifest: serde_json::Value = serde_json::from_str(&released.read("../kdump-manifest.json")).unwrap();
    project.kdump(&format!("extract --out files {place}")).succeeds();
    let files = files_in(&project.root.join("files"));
    let listed = manifest["units"].as_array().unwrap().iter().flat_map(|unit| unit["files"].as_array().unwrap());
    let stages: Vec<_> = listed.filter(|file| file["stage"] != "log").collect();
    assert_eq!(stages.len(), 16);
    for file in stages {
        assert_eq!(Hash::of(&files[file["path"].as_str().unwrap()]).to_string(), file["blake3"], "{file}");
    }
    project.kdump(&format!("show scale --stage sass --source {place}")).succeeds().prints("out[0] = twice(*out);");
    project.kdump(&format!("show doubling {place}")).succeeds().prints("is inlined into the kernel scale");
    project.kdump(&format!("show scale --stage log {place}")).succeeds().prints("-mcpu=sm_80");
    project
        .kdump(&format!("check scale --baseline {} {place}", stored("baseline.json").display()))
        .reports("all within");
}

#[test]
fn the_first_cache() {
    let project = machine_with("cache.tar.zst");
    project.kdump("verify").succeeds();
    has_every_stage(&project, "--all");
    let store = Store::at(&project.cache());
    let builds: Vec<_> =
        store.entries(Kind::Build).map(|entry| BuildRecord::load(&store, entry.link.hash).unwrap()).collect();
    assert_eq!((builds[0].units.len(), store.entries(Kind::List).count()), (2, 1));
    assert_eq!(project.kdump("stats --cache --json").json()["misses"], 2);
}

#[test]
fn the_first_archive() {
    let project = machine_with("remote.tar.zst");
    let archive = stored("archive.tar.zst").display().to_string();
    has_every_stage(&project, &format!("--from {archive}"));
    project.kdump(&format!("import {archive}")).succeeds();
    has_every_stage(&project, "--all");
}

#[test]
fn the_first_remote() {
    let project = machine_with("remote.tar.zst");
    let project = project.with("KDUMP_REMOTE", format!("file://{}", project.outside("remote").display()));
    project.kdump("pull -p sample --toolchain clang").succeeds().reports("2 units");
    project.kdump("show scale --all --source").succeeds().prints("out[0] = twice(*out);");
}

fn has_the_later_units(project: &Project, place: &str) {
    project.kdump(&format!("show amd:scale --source {place}")).succeeds().prints("out[0] *= 7001;").prints("s_endpgm");
    project.kdump(&format!("show jit {place}")).succeeds().prints(".entry shift");
}

#[test]
fn a_cache_with_compressed_blobs_and_the_later_compilers() {
    let project = machine_with(&format!("{EXTENDED}/cache.tar.zst"));
    project.kdump("verify").succeeds();
    assert!(!files_in(&project.cache().join("v1/packs")).is_empty());
    has_the_later_units(&project, "--all");
    project.kdump("show amd --all --stage ir").succeeds().prints("amdgpu_kernel");
    let baseline = stored(&format!("{EXTENDED}/baseline.json"));
    project.kdump(&format!("check amd --all --baseline {}", baseline.display())).succeeds().reports("all within");
}

#[test]
fn an_archive_and_a_remote_with_the_later_compilers() {
    let project = machine_with(&format!("{EXTENDED}/remote.tar.zst"));
    has_the_later_units(&project, &format!("--from {}", stored(&format!("{EXTENDED}/archive.tar.zst")).display()));
    let project = project.with("KDUMP_REMOTE", format!("file://{}", project.outside("remote").display()));
    // Units from outside Cargo are pulled only for the same sources.
    for (file, name) in [("amd.hip", "scale"), ("jit.cu", "shift")] {
        project.write(file, format!("extern \"C\" __global__ void {name}(float *out) {{\n  out[0] *= 7001;\n}}\n"));
    }
    project.kdump("pull --toolchain clang").succeeds();
    project.kdump("pull --toolchain nvrtc").succeeds();
    has_the_later_units(&project, "--all");
}

/// Only its records are kept, since its preprocessed text is NVIDIA's headers.
#[test]
fn the_records_of_a_call() {
    let project = machine_with(&format!("{EXTENDED}/call-records.tar.zst"));
    let store = Store::at(&project.outside("calls"));
    let build = BuildRecord::load(&store, store.entries(Kind::Build).next().unwrap().link.hash).unwrap();
    assert_eq!(build.request.caller, Caller::StandIn);
    assert_eq!(build.request.values(SettingKey::DependencyFlag).collect::<Vec<_>>(), ["-MD"]);
    let unit = Unit::load(&store, build.units[0].id).unwrap();
    assert_eq!(unit.id_from(&unit.runs(&store)), unit.id);
    assert_eq!(unit.kernels, [("sm_80".to_owned(), "called".to_owned())]);
}

#[test]
fn steps_from_a_release_with_other_keys_are_shown_but_never_hit() {
    let project = Project::new(Route::Bare);
    project.write("a.cu", kernel("a", "1")).compile("a.cu");
    let store = Store::at(&project.cache());
    let id = store.entries(Kind::Unit).next().unwrap().link.hash;
    let mut unit = Unit::load(&store, id).unwrap();
    let mut steps = Vec::new();
    for run in unit.runs(&store) {
        let run = Run { key_version: "another".into(), ..run };
        store.put_record(Kind::Step.link(run.key()), run.to_record()).unwrap();
        steps.push(run.key());
    }
    unit.steps = steps;
    store.put_record(Kind::Unit.link(id), unit.to_record()).unwrap();
    project.kdump("export --out a.tar.zst").succeeds();

    let other = project.on_another_machine();
    other.kdump("import a.tar.zst").succeeds();
    other.kdump("show a --all --stage log").prints("-mcpu=sm_80");
    other.compile("a.cu");
    assert_eq!(other.take_compiles(), 1);
}
