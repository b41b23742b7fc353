//! docs/tutorial.md, followed from its first command to its last.

use std::fs;

use kdump_tests::{Crate, Project, Route, tools};

/// It stands for any text within one line.
const LEFT_OUT: char = '…';

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

fn fits(pattern: &str, line: &str) -> bool {
    let line = without_spaces(line);
    let mut rest = line.as_str();
    for part in without_spaces(pattern).split(LEFT_OUT) {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// Runs each command of a block. The lines under one must be among those that it prints, in their order.
fn follow_console(project: &mut Project, block: &str) {
    let commands: Vec<_> = block.strip_prefix("$ ").unwrap().split("\n$ ").collect();
    for (position, shown) in commands.iter().enumerate() {
        let mut expected = shown.lines();
        let command = expected.next().unwrap();
        if let Some(folder) = command.strip_prefix("cd ") {
            project.root.push(folder);
            continue;
        }
        if command == "echo $?" {
            continue;
        }
        let status = commands.get(position + 1).and_then(|next| next.strip_prefix("echo $?\n"));
        let said = project
            .shell(&format!("{command} 2>&1"))
            .exits(status.map_or(0, |code| code.trim().parse().unwrap()))
            .stdout;
        let mut printed = said.lines();
        for pattern in expected {
            assert!(printed.any(|line| fits(pattern, line)), "`{command}` does not print `{pattern}`:\n{said}");
        }
    }
}

#[test]
fn its_commands_print_what_it_shows() {
    let mut project = Crate::new(Route::Nvcc, "Ok(())", "1").0;
    // The new crate shares the build folder in which kdump-build is compiled already.
    project.set("CARGO_TARGET_DIR", project.root.join("target")).set("CARGO_PROFILE_DEV_DEBUG", "false");
    project.set("CARGO_INCREMENTAL", "0").unset("CUDA_COMPUTE_CAP").unset("KDUMP_COMPILER");
    project.root = project.outside("home");

    let page = fs::read_to_string(tools::repository().join("docs/tutorial.md")).unwrap();
    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
    assert!(blocks.len() > 10);
    for (language, block) in blocks {
        // A file's block names it in its first line.
        let (first_line, rest) = block.split_once('\n').unwrap();
        let file = first_line.rsplit(' ').next().unwrap();
        match language {
            "sh" => {}
            "console" => follow_console(&mut project, block),
            "toml" => drop(project.write(file, project.read(file) + rest)),
            "diff" => {
                let (old, new) = rest.strip_prefix('-').unwrap().trim_end().split_once("\n+").unwrap();
                assert!(project.read(file).contains(old));
                project.write(file, project.read(file).replace(old, new));
            }
            _ => drop(project.write(file, block)),
        }
    }
}
