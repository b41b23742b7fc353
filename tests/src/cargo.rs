use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::{Project, Ran, Route, tools};

/// A project that is a Cargo package named `demo`, with kdump-build compiled already.
pub struct Crate(pub Project);

fn manifest(name: &str, more: &str) -> String {
    let helper = tools::repository().join("build-support");
    format!(
        "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n{more}\n[build-dependencies]\nkdump-build = {{ path = {helper:?} }}\n"
    )
}

const WORKSPACE: &str = "[workspace]\n[profile.dev]\ndebug = false\nincremental = false\n";

/// A built package, whose `target` saves each test from compiling kdump-build again.
fn template() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = tools::built().join("template");
        fs::create_dir_all(folder.join("src")).unwrap();
        fs::write(folder.join("Cargo.toml"), manifest("template", WORKSPACE)).unwrap();
        fs::copy(tools::repository().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        for file in ["build.rs", "src/main.rs"] {
            fs::write(folder.join(file), "fn main() {}").unwrap();
        }
        let project = Project::new(Route::Bare);
        tools::output_of(project.command(env!("CARGO")).arg("build").current_dir(&folder));
        folder
    })
}

impl Crate {
    /// `script` is the body of the build script's `main`, where `build` is a new builder and `out_dir` a path.
    /// The program prints `expression`, which sees the bindings of `compile("kernels")`.
    pub fn new(route: Route, script: &str, expression: &str) -> Self {
        let this = Self(Project::new(route));
        for name in ["target", "Cargo.lock"] {
            tools::copy(&template().join(name), &this.root.join(name));
        }
        this.write("Cargo.toml", manifest("demo", WORKSPACE));
        this.set_script(".", script);
        let bindings = if script.contains("compile(\"kernels\")") {
            "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));"
        } else {
            ""
        };
        this.write("src/main.rs", format!("{bindings}\nfn main() {{ print!(\"{{}}\", {expression}); }}\n"));
        this
    }

    pub fn set_script(&self, package: &str, script: &str) {
        let source = format!(
            "#![allow(unused)]\nuse std::io::Write;\nfn main() -> kdump_build::Result<()> {{\n\
             let log = std::env::var(\"HOME\").unwrap() + \"/script-runs\";\n\
             std::fs::File::options().append(true).create(true).open(log)?.write_all(b\".\")?;\n\
             let out_dir = std::path::PathBuf::from(std::env::var(\"OUT_DIR\").unwrap());\n\
             let mut build = kdump_build::Build::new();\n{script}\n}}\n"
        );
        self.write(Path::new(package).join("build.rs"), source);
    }

    /// Adds a library in `folder` that `demo` depends on. `more` continues its `[package]` table.
    pub fn add_dependency(&self, name: &str, folder: &str, more: &str, script: &str) {
        self.write(format!("{folder}/Cargo.toml"), manifest(name, more)).write(format!("{folder}/src/lib.rs"), "");
        self.set_script(folder, script);
        self.write("Cargo.toml", format!("{}[dependencies.{name}]\npath = \"{folder}\"\n", self.read("Cargo.toml")));
    }

    pub fn cargo_command(&self, line: &str) -> Command {
        let mut command = self.command(env!("CARGO"));
        command.args(line.split(' '));
        command
    }

    pub fn cargo(&self, line: &str) -> Ran {
        self.cargo_command(line).output().unwrap().into()
    }

    /// Builds with plain Cargo, and gives what the program prints.
    #[track_caller]
    pub fn run(&self) -> String {
        self.cargo("run").succeeds().stdout
    }

    /// How often build scripts ran since the last call.
    pub fn take_script_runs(&self) -> usize {
        let log = self.outside("home/script-runs");
        let runs = fs::read(&log).map_or(0, |marks| marks.len());
        let _ = fs::remove_file(log);
        runs
    }

    /// One more build does not run the script.
    #[track_caller]
    pub fn is_fresh(&self) {
        self.take_script_runs();
        let ran = self.cargo("build --verbose").succeeds();
        assert_eq!(self.take_script_runs(), 0, "{}", ran.stderr);
    }

    /// The one file in `target` with this name.
    #[track_caller]
    pub fn output(&self, name: &str) -> PathBuf {
        let files = walkdir::WalkDir::new(self.root.join("target")).into_iter().flatten();
        let found: Vec<_> = files.filter(|file| file.file_name() == name).map(|file| file.into_path()).collect();
        assert_eq!(found.len(), 1, "{name}: {found:?}");
        found[0].clone()
    }
}

impl Deref for Crate {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl DerefMut for Crate {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.0
    }
}
