//! A seeded random walk of edits, builds, purges and damage. After each, the output is the same as cold.

use std::collections::HashMap;
use std::fs;

use kdump_tests::{Project, Route, files_in, kernel, on_both_routes};

on_both_routes!(bare: every_step_is_the_same_as_cold);

/// `KDUMP_TEST_SEED` and `KDUMP_TEST_STEPS` take it elsewhere and further.
fn every_step_is_the_same_as_cold(route: Route) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("KDUMP_TEST_SEED", 1) * 2 + route as u64);
    let first = Project::new(route).with_plain_tools();
    let source = |name: &str, lines: usize, comment: usize| {
        let optional = "#if __has_include(<optional.h>)\n#define EXTRA 100\n#else\n#define EXTRA 0\n#endif\n";
        format!(
            "// {}{}\n#include \"v.h\"\n{optional}{}",
            "x".repeat(comment),
            "\n".repeat(lines),
            kernel(name, "value(*out) + EXTRA + MORE")
        )
    };
    let header = |number: u32| format!("__device__ inline int value(int x) {{ return x * 700{number}; }}\n");
    first.write("k/a.cu", source("a", 0, 0)).write("second/v.h", header(1));
    let checkouts = [first.checkout("other"), first];
    let (mut more, mut colds, mut history) = (0, HashMap::new(), Vec::new());

    for _ in 0..setting("KDUMP_TEST_STEPS", 30) {
        let project = &checkouts[random.usize(..2)];
        let toggle = |path: &str, content: String| {
            if project.root.join(path).exists() {
                project.remove(path);
            } else {
                project.write(path, content);
            }
        };
        let action = random.u32(..14);
        history.push(action);
        match action {
            0 => {
                project.write("k/a.cu", source("a", random.usize(..2), random.usize(..3)));
            }
            1 => {
                project.write("second/v.h", header(random.u32(1..4)));
            }
            2 => project.write_backdated("second/v.h", &header(random.u32(1..4))),
            3 => toggle(random.choice(["first/v.h", "k/v.h"]).unwrap(), header(random.u32(1..4))),
            4 => toggle("first/optional.h", String::new()),
            5 => toggle("k/b.cu", source("b", 0, 0)),
            6 => more = 1 - more,
            7 => drop(
                project.kdump(random.choice(["clean", "clean a", "clean --max-size 4MB", "verify --repair"]).unwrap()),
            ),
            8..=10 => {
                let file = random.choice(["k/a.cu", "second/v.h"]).unwrap();
                project.write(file, edited(&project.read(file), &mut random));
            }
            _ => {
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
        }
        let arguments = format!("k -I first -I second -D MORE={more}");
        let cold = colds.entry((files_in(&project.root), more)).or_insert_with(|| project.compile_cold(&arguments));
        assert!(project.compile(&arguments) == *cold, "after the actions {history:?}");
        assert_eq!(
            project.kdump("show k/a.cu").succeeds().stdout.as_bytes(),
            cold["a.sm_80.ptx"],
            "after the actions {history:?}"
        );
    }
}

/// The text with a blank line or a comment added or removed, or with one more term in its code.
fn edited(text: &str, random: &mut fastrand::Rng) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    let spare = (0..lines.len()).filter(|&line| lines[line].is_empty() || lines[line].starts_with("//"));
    match (random.choice(spare.collect::<Vec<_>>()), random.u32(..4)) {
        (Some(line), 0) => drop(lines.remove(line)),
        (_, 1) => return text.replacen(';', &format!(" + {};", random.choice(["3", "__LINE__"]).unwrap()), 1),
        _ => lines.insert(random.usize(..=lines.len()), random.choice(["", "// Words."]).unwrap()),
    }
    lines.join("\n") + "\n"
}
