//! Measures the commands on caches of 10,000 and 100,000 units, or of the sizes given as arguments.
//!
//! The filler units are copies of a real one's records under other names, each with blobs, steps and index entries
//! of its own. Their blobs are small and their lists of headers short, so that 100,000 fit under the default cap.

use std::time::Duration;

use kdump_build::internal::records::{BuildRecord, Run, Subject, Unit, builds_in, lineage, units_of};
use kdump_cache::{Hash, Kind, Store};
use kdump_tests::{Project, Route, kernel};

use crate::measure::{Cost, measure, median};

const HIT: &str = "compile k --out o";
const PAIRS: usize = 41;
const UNITS_PER_PACKAGE: usize = 10;

/// A Cargo package whose four units are in its cache.
fn built_project() -> Project {
    let project = Project::new(Route::Nvcc).unobserved();
    project.write("Cargo.toml", "[package]\nname = \"demo\"\nedition = \"2024\"\n").write("src/lib.rs", "");
    for name in ["a", "b", "c", "d"] {
        project.write(format!("k/{name}.cu"), kernel(name, "1"));
    }
    project.kdump(HIT).succeeds();
    project
}

fn fill(project: &Project, count: usize) {
    let store = Store::at(&project.cache());
    let first = |kind| store.entries(kind).next().unwrap().link.hash;
    let model = Unit::load(&store, first(Kind::Unit)).unwrap();
    let mut build = BuildRecord::load(&store, first(Kind::Build)).unwrap();
    let mut runs: Vec<Run> = model.runs(&store);
    for run in runs.iter_mut() {
        run.facts.truncate(24);
    }

    for number in 0..count {
        let mut unit = model.clone();
        (unit.package, unit.name) = (format!("package{}", number / UNITS_PER_PACKAGE), format!("unit{number}"));
        (unit.id, unit.source) = (Hash::of(unit.name.as_bytes()), format!("k/{}.cu", unit.name));
        unit.roots.package = project.outside(&unit.package);
        unit.kernels = (0..4).map(|index| ("sm_80".into(), format!("_Z12kernel{number:06}ILi{index}EEvPfi"))).collect();
        for file in unit.sources.iter_mut().chain(unit.artifacts.iter_mut().map(|artifact| &mut artifact.file)) {
            let content = format!("{} of {number}\n", file.name).repeat(40);
            (file.blob, file.size) = (Hash::of(content.as_bytes()), content.len() as u64);
            store.put_blob(file.blob, content.as_bytes()).unwrap();
        }
        unit.steps.clear();
        for run in &mut runs {
            run.facts
                .iter_mut()
                .filter(|fact| fact.subject == Subject::Arguments)
                .for_each(|fact| fact.name = unit.name.clone());
            store.put_record(Kind::Step.link(run.key()), run.to_record()).unwrap();
            unit.steps.push(run.key());
        }
        store.index(runs[0].command_key()).add(Kind::Step.link(unit.steps[0])).unwrap();
        store.put_record(Kind::Unit.link(unit.id), unit.to_record()).unwrap();
        for index in [units_of(&unit.roots.package), lineage(&unit.package, &unit.source)] {
            store.index(index).add(Kind::Unit.link(unit.id)).unwrap();
        }
        if number % UNITS_PER_PACKAGE == 0 {
            build.request.package_dir = unit.roots.package;
            store.put_record(Kind::Build.link(build.id()), build.to_record()).unwrap();
            store.index(builds_in(&build.request.package_dir)).add(Kind::Build.link(build.id())).unwrap();
        }
    }
    store.update_usage(|_| {}).unwrap();
}

pub fn run(arguments: &[String]) {
    let given: Vec<usize> = arguments.iter().map(|count| count.parse().expect("a number of units")).collect();
    let empty = built_project();
    for count in if given.is_empty() { vec![10_000, 100_000] } else { given } {
        let full = built_project();
        fill(&full, count);
        full.shell("sync").succeeds();
        // Lets the catalog trust the folders' times.
        std::thread::sleep(Duration::from_secs(3));
        println!("{count} units");

        for line in [HIT, "list"] {
            let (alone, among): (Vec<_>, Vec<_>) = (0..PAIRS)
                .map(|_| (measure(empty.kdump_command(line)).seconds, measure(full.kdump_command(line)).seconds))
                .unzip();
            let alone = median(alone) * 1e3;
            let among = median(among) * 1e3;
            println!(
                "  {line:28}{among:8.1} ms, {:.2} times the {alone:.1} ms with an otherwise empty cache",
                among / alone
            );
        }
        for line in [
            "list --all",
            "list --all",
            "list --all --json",
            "list --all kernel000007",
            "verify",
            "clean",
            "clean --all",
        ] {
            let Cost { seconds, own_seconds, peak_megabytes, .. } = measure(full.kdump_command(line));
            println!("  {line:28}{seconds:8.2} s, {own_seconds:6.2} s of user CPU, {peak_megabytes:6.0} MB");
        }
    }
}
