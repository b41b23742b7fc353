//! A seeded random walk of edits, builds, purges and damage. After each, the output is the same as cold.

use std::collections::HashMap;
use std::fs;

use fastrand::Rng;
use kdump_tests::{Project, Route, files_in, kernel, on_both_routes, toolkits};

on_both_routes!(bare: every_step_is_the_same_as_cold);

#[derive(Clone, Copy, Debug)]
enum Change {
    Source,
    Header,
    BackdatedHeader,
    Lines,
    ShadowingHeader,
    OptionalHeader,
    HeaderAbove,
    Twin,
    IncludeLink,
    ToolkitLink,
    OptionsFile,
    SecondSource,
    Macro,
    Purge,
    Damage,
}

const CHANGES: [Change; 18] = {
    use Change::*;
    [
        Source,
        Header,
        BackdatedHeader,
        Lines,
        Lines,
        Lines,
        ShadowingHeader,
        OptionalHeader,
        HeaderAbove,
        Twin,
        IncludeLink,
        ToolkitLink,
        OptionsFile,
        SecondSource,
        Macro,
        Purge,
        Damage,
        Damage,
    ]
};

const TERMS: &str = r#"#include "v.h"
constexpr int EXTRA = MORE + FROM_FILE
#if __has_include(<optional.h>)
+ 100
#endif
#if __has_include("../above.h")
+ 200
#endif
#include "one.h"
#include "two.h"
#include <linked.h>
#ifdef RELEASE
+ RELEASE
#endif
;
"#;

fn source(name: &str, lines: usize, comment: usize) -> String {
    format!("// {}{}\n{TERMS}{}", "x".repeat(comment), "\n".repeat(lines), kernel(name, "value(*out) + EXTRA"))
}

fn header(number: u32) -> String {
    format!("__device__ inline int value(int x) {{ return x * 700{number}; }}\n")
}

fn project(route: Route) -> Project {
    let mut project = Project::new(route);
    project.write("k/a.cu", source("a", 0, 0)).write("second/v.h", header(1)).write("options", "-DFROM_FILE=0");
    project.write("k/one.h", "#pragma once\n+ 400\n").symlink("k/two.h", "one.h");
    project.write("1/linked.h", "+ 10000\n").write("2/linked.h", "+ 20000\n").symlink("linked", "1");
    project.shell("touch -d 2020-01-01 k/one.h").succeeds();
    if route == Route::Nvcc {
        for release in ["1", "2"] {
            let profile = project.outside(release).join("bin/nvcc.profile");
            toolkits::mirror_toolkit(&project.outside(release));
            project.write(
                &profile,
                project.read(&profile) + &format!("\nINCLUDES += -DRELEASE={release}000 $(_SPACE_)\n"),
            );
        }
        project.set("CUDA_HOME", project.outside("cuda"));
    }
    project.symlink("../cuda", "1");
    project
}

/// `KDUMP_TEST_SEED` and `KDUMP_TEST_STEPS` take it elsewhere and further.
fn every_step_is_the_same_as_cold(route: Route) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = Rng::with_seed(setting("KDUMP_TEST_SEED", 1) * 2 + route as u64);
    let steps = setting("KDUMP_TEST_STEPS", 54);
    let first = project(route);
    let checkouts = [first.checkout("other"), first];
    let options = if route == Route::Nvcc { "-optf options" } else { "@options" };
    let mut more = 0;
    let mut colds = HashMap::new();
    let mut history = Vec::new();
    let mut coming = Vec::new();

    for step in 0..steps {
        let project = &checkouts[random.usize(..2)];
        // At first all files are too new for their times to be trusted. Later none is.
        let has_settled = step >= steps / 3;
        if has_settled {
            project.let_files_settle();
        }
        if coming.is_empty() {
            coming = CHANGES.to_vec();
            random.shuffle(&mut coming);
        }
        let change = coming.pop().unwrap();
        history.push(change);
        make(change, project, &mut more, &mut random);

        let arguments = format!("k -I first -I second -I linked -D MORE={more} -- {options}");
        let links = project.shell("readlink linked ../cuda; stat -c '%Y %h %F' k/two.h").succeeds().stdout;
        let state = (files_in(&project.root), links, more);
        let cold = colds.entry(state).or_insert_with(|| project.compile_cold(&arguments));
        assert!(project.compile(&arguments) == *cold, "after {history:?}");
        assert_eq!(project.kdump("show k/a.cu").succeeds().stdout.as_bytes(), cold["a.sm_80.ptx"], "after {history:?}");

        project.take_processes();
        assert!(project.compile(&arguments) == *cold, "repeated after {history:?}");
        assert!(!has_settled || project.take_processes().is_empty(), "no shortcut after {history:?}");
    }
}

/// `more` is the value of the macro on the command line.
fn make(change: Change, project: &Project, more: &mut u32, random: &mut Rng) {
    let toggle = |path: &str, content: String| {
        if project.root.join(path).exists() {
            project.remove(path);
        } else {
            project.write(path, content);
        }
    };
    let repoint = |link: &str| {
        let leads_to_first = fs::read_link(project.root.join(link)).unwrap().ends_with("1");
        project.symlink(link, if leads_to_first { "2" } else { "1" });
    };
    match change {
        Change::Source => {
            project.write("k/a.cu", source("a", random.usize(..2), random.usize(..3)));
        }
        Change::Header => {
            project.write("second/v.h", header(random.u32(1..4)));
        }
        Change::BackdatedHeader => project.write_backdated("second/v.h", &header(random.u32(1..4))),
        Change::Lines => {
            let file = random.choice(["k/a.cu", "second/v.h"]).unwrap();
            project.write(file, edited(&project.read(file), random));
        }
        Change::ShadowingHeader => toggle(random.choice(["first/v.h", "k/v.h"]).unwrap(), header(random.u32(1..4))),
        Change::OptionalHeader => toggle("first/optional.h", String::new()),
        Change::HeaderAbove => toggle("above.h", String::new()),
        Change::Twin => {
            let making = random.choice(["ln -s", "ln", "cp -p", "cp"]).unwrap();
            project.shell(&format!("cd k; rm two.h; {making} one.h two.h")).succeeds();
        }
        Change::IncludeLink => repoint("linked"),
        Change::ToolkitLink => repoint("../cuda"),
        Change::OptionsFile => project.write_backdated("options", &format!("-DFROM_FILE={}", random.u32(..3))),
        Change::SecondSource => toggle("k/b.cu", source("b", 0, 0)),
        Change::Macro => *more = 1 - *more,
        Change::Purge => {
            project.kdump(random.choice(["clean", "clean a", "clean --max-size 4MB", "verify --repair"]).unwrap());
        }
        Change::Damage => damage_cache(project, random),
    }
}

fn damage_cache(project: &Project, random: &mut Rng) {
    let files: Vec<_> = files_in(&project.cache()).into_iter().collect();
    for (file, mut bytes) in random.choose_multiple(files.iter().cloned(), 4) {
        match random.u32(..4) {
            0 => bytes.truncate(random.usize(..=bytes.len())),
            1 if !bytes.is_empty() => *random.choice(&mut bytes).unwrap() ^= 1,
            2 => bytes.clone_from(&random.choice(&files).unwrap().1),
            _ => {
                fs::remove_file(project.cache().join(file)).unwrap();
                continue;
            }
        }
        fs::write(project.cache().join(file), bytes).unwrap();
    }
}

/// The text with a blank line or a comment added or removed, or with one more term in its code.
fn edited(text: &str, random: &mut Rng) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    let spare = (0..lines.len()).filter(|&line| lines[line].is_empty() || lines[line].starts_with("//"));
    match (random.choice(spare.collect::<Vec<_>>()), random.u32(..4)) {
        (Some(line), 0) => drop(lines.remove(line)),
        (_, 1) => return text.replacen(';', &format!(" + {};", random.choice(["3", "__LINE__"]).unwrap()), 1),
        _ => lines.insert(random.usize(..=lines.len()), random.choice(["", "// Words."]).unwrap()),
    }
    lines.join("\n") + "\n"
}
