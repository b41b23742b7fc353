//! A folder of sources on a machine of its own, and the commands that run there.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kdump_build::internal::text::shell;
use tempfile::TempDir;

use crate::{Ran, toolkits, tools};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Nvcc,
    Clang,
    /// clang with no CUDA toolkit.
    Bare,
}

/// File contents by relative path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// A source whose one kernel stores this value, on its second line.
pub fn kernel(name: &str, value: &str) -> String {
    format!("extern \"C\" __global__ void {name}(int *out) {{\n  out[threadIdx.x] = {value};\n}}\n")
}

pub fn files_in(folder: &Path) -> Files {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let named = |path: &Path| Some((path.strip_prefix(folder).ok()?.display().to_string(), fs::read(path).ok()?));
    files.filter_map(|file| named(file.path())).collect()
}

/// Waits for another process. The limit only keeps a broken test from hanging.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let since = Instant::now();
    while !condition() {
        assert!(since.elapsed() < Duration::from_secs(300), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A folder of sources, on a machine of its own.
#[derive(Clone)]
pub struct Project {
    machine: Arc<TempDir>,
    pub root: PathBuf,
    pub route: Route,
    variables: BTreeMap<String, OsString>,
    has_wrappers: bool,
}

impl Project {
    pub fn new(route: Route) -> Self {
        let machine = tempfile::Builder::new()
            .prefix("kdump-test-")
            .tempdir_in(std::env::temp_dir().canonicalize().unwrap())
            .unwrap();
        let root = machine.path().join("project");
        let home = machine.path().join("home");
        let mut project =
            Self { root, machine: machine.into(), route, variables: BTreeMap::new(), has_wrappers: false };
        for folder in ["project", "home", "tmp"] {
            fs::create_dir(project.outside(folder)).unwrap();
        }

        let real_home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
        for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            project.set(name, std::env::var_os(name).unwrap_or(real_home.join(default).into()));
        }
        let rust = Path::new(env!("CARGO")).parent().unwrap();
        let path = [&project.outside("bin"), tools::built(), rust, Path::new("/usr/bin"), Path::new("/bin")];
        project.set("PATH", std::env::join_paths(path).unwrap()).set("CARGO_NET_OFFLINE", "true");
        project.set("AWS_EC2_METADATA_DISABLED", "true").set("ROCM_PATH", "none");
        for (name, folder) in [("HOME", "home"), ("TMPDIR", "tmp"), ("KDUMP_CACHE_DIR", "cache")] {
            project.set(name, project.outside(folder));
        }
        project
            .set("KDUMP_COMPILER", if route == Route::Nvcc { "nvcc" } else { "clang" })
            .set("CUDA_COMPUTE_CAP", "80");
        project.set("LD_PRELOAD", tools::built().join("libkdump_faults.so")).set("TEST_HOME", home);
        project.use_tools(&tools::cuda(), &tools::llvm_tool("clang"));
        project
    }

    fn use_tools(&mut self, toolkit: &Path, clang: &Path) {
        self.set("KDUMP_CLANG", clang);
        self.set("CUDA_HOME", if self.route == Route::Bare { Path::new("none") } else { toolkit });
    }

    fn use_tools_in(&mut self, folder: &Path) {
        self.use_tools(&folder.join("cuda"), &folder.join("llvm/clang"));
    }

    /// A project whose compiler is NVRTC, beside the toolkit.
    pub fn with_nvrtc() -> Self {
        let mut project = Self::new(Route::Nvcc);
        project.set("KDUMP_COMPILER", "nvrtc").set("LD_LIBRARY_PATH", tools::nvrtc().parent().unwrap());
        project
    }

    /// A project on a machine that has NVRTC's wheel, and no other compiler or tool. No variable names it.
    pub fn with_only_nvrtc() -> Self {
        let mut project = Self::new(Route::Nvcc);
        fs::create_dir_all(project.outside("venv/lib/python3.13")).unwrap();
        project.symlink("../venv/lib/python3.13/site-packages", tools::nvrtc_wheel().to_str().unwrap());
        project.set("VIRTUAL_ENV", project.outside("venv")).set("PATH", tools::built());
        project.unset("KDUMP_COMPILER").unset("KDUMP_CLANG").unset("CUDA_HOME");
        project
    }

    /// Has the program `orders` carry out these orders in one process, and gives its answers.
    pub fn orders(&self, orders: &[serde_json::Value]) -> Vec<serde_json::Value> {
        let mut command = self.command(tools::built().join("orders"));
        let ran = Ran::from(command.args(orders.iter().map(ToString::to_string)).output().unwrap()).succeeds();
        assert_eq!(ran.stderr, "");
        ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Puts wrappers before its tools, for [`Project::hook`]. Its builds then never take the shortcut.
    pub fn wrap_tools(&mut self) {
        self.use_tools_in(toolkits::wrapped());
        self.has_wrappers = true;
    }

    /// The same with wrappers that it may change. Gives their folder.
    pub fn own_wrapped_tools(&mut self) -> PathBuf {
        let folder = self.outside("tools");
        toolkits::make_wrapped(&folder);
        self.use_tools_in(&folder);
        self.has_wrappers = true;
        folder
    }

    /// Gives it the real tools at another path, where it may change them. Gives their folder.
    pub fn own_tools(&mut self) -> PathBuf {
        let folder = self.outside("tools");
        toolkits::make_plain(&folder);
        self.use_tools_in(&folder);
        folder
    }

    /// Takes the preloaded library away, so that nothing is counted or slowed.
    pub fn unobserved(mut self) -> Self {
        self.unset("LD_PRELOAD");
        self
    }

    /// Sets the clock of its machine this many seconds ahead of the one that dates files.
    pub fn set_clock_ahead(&self, seconds: u32) {
        fs::write(self.outside("home/clock"), seconds.to_string()).unwrap();
    }

    /// From now on, each command finds the files old enough to be known by their times, as after a pause.
    pub fn let_files_settle(&self) {
        if !self.outside("home/clock").exists() {
            self.set_clock_ahead(3);
        }
    }

    /// Another checkout of its files, on the same machine.
    pub fn checkout(&self, name: &str) -> Self {
        tools::copy(&self.root, &self.outside(name));
        Self { root: self.outside(name), ..self.clone() }
    }

    /// Its files on a machine with an empty cache.
    pub fn on_another_machine(&self) -> Self {
        let mut other = Self::new(self.route);
        other.root = other.outside("elsewhere/project");
        fs::create_dir(other.outside("elsewhere")).unwrap();
        tools::copy(&self.root, &other.root);
        for name in ["KDUMP_CLANG", "CUDA_HOME"] {
            other.set(name, &self.variables[name]);
        }
        other
    }

    /// A place on its machine, outside the project.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.machine.path().join(name)
    }

    pub fn cache(&self) -> PathBuf {
        self.outside("cache")
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.variables.remove(name);
        self
    }

    /// The same project with one more variable.
    pub fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.clone().set(name, value).clone()
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
        self
    }

    /// Writes a file and gives it back its modification time.
    pub fn write_backdated(&self, path: &str, content: &str) {
        let time = self.root.join(path).metadata().unwrap().modified().unwrap();
        self.write(path, content);
        fs::File::options().write(true).open(self.root.join(path)).unwrap().set_modified(time).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(
            &fs::read(self.root.join(&path)).unwrap_or_else(|_| panic!("no file {:?}", path.as_ref())),
        )
        .into_owned()
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.root.join(path)).unwrap();
    }

    pub fn symlink(&self, path: &str, target: &str) {
        let _ = fs::remove_file(self.root.join(path));
        std::os::unix::fs::symlink(target, self.root.join(path)).unwrap();
    }

    /// Shell code for the wrappers to run before the real tool. It sees `$tool`, `$real`, `$probing` and the arguments.
    pub fn hook(&self, code: &str) {
        assert!(self.has_wrappers, "no wrapper would run the hook");
        fs::write(self.outside("home/hook"), code).unwrap();
    }

    /// The tool that makes PTX.
    pub fn code_generator(&self) -> &'static str {
        if self.route == Route::Nvcc { "cicc" } else { "llc" }
    }

    fn take_log(&self) -> String {
        let log = fs::read(self.outside("home/runs")).unwrap_or_default();
        let _ = fs::remove_file(self.outside("home/runs"));
        String::from_utf8_lossy(&log).into_owned()
    }

    /// The runs of cicc, ptxas, clang, opt and llc since the last call, each with its arguments. Probes are left out.
    pub fn take_runs(&self) -> Vec<String> {
        self.take_log().lines().filter_map(compiler_run).collect()
    }

    /// All the programs that were started since the last call, each with its arguments.
    pub fn take_processes(&self) -> Vec<String> {
        self.take_log().lines().map(|line| line.replace('\0', " ")).collect()
    }

    /// How often PTX was generated since the last call.
    pub fn take_compiles(&self) -> usize {
        let runs = self.take_runs();
        let count = |tool: &str| runs.iter().filter(|run| run.split(' ').next() == Some(tool)).count();
        count(self.code_generator())
            .max(count("opt").saturating_sub(runs.iter().filter(|run| run.starts_with("opt -S")).count()))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
        const CAP_DAC_READ_SEARCH: libc::c_ulong = 2;
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(&self.root).stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: the closure makes system calls that take no pointers. They bind root by file permissions as other
        // users are bound, and undo a shell's ignoring of Ctrl-C in background jobs.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
                libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH);
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
        command
    }

    /// `cargo kdump` with these arguments, in a shell's notation.
    pub fn kdump_command(&self, line: &str) -> Command {
        let mut command = self.command(tools::built().join("cargo-kdump"));
        command.arg("kdump").args(shell::split(line).unwrap());
        command
    }

    pub fn kdump(&self, line: &str) -> Ran {
        self.kdump_command(line).output().unwrap().into()
    }

    pub fn shell(&self, script: &str) -> Ran {
        self.command("bash").args(["-o", "pipefail", "-ec", script]).output().unwrap().into()
    }

    /// Compiles into an empty folder outside the project, and gives what was delivered.
    pub fn compile(&self, arguments: &str) -> Files {
        let out = tempfile::tempdir_in(self.machine.path()).unwrap();
        self.kdump(&format!("compile --out {} {arguments}", out.path().display())).succeeds();
        files_in(out.path())
    }

    /// The same with the cache off. Its runs are not counted.
    pub fn compile_cold(&self, arguments: &str) -> Files {
        let files = self.with("KDUMP_CACHE", "off").compile(arguments);
        self.take_runs();
        files
    }

    /// One field of each listed unit.
    pub fn listed(&self, options: &str, field: &str) -> Vec<String> {
        let listing = self.kdump(&format!("list --json {options}")).succeeds().json();
        listing["units"].as_array().unwrap().iter().map(|unit| unit[field].as_str().unwrap().to_owned()).collect()
    }
}

/// The line of [`Project::take_runs`] for a line of the preloaded library's, if that is the run of a compiler.
fn compiler_run(logged: &str) -> Option<String> {
    let mut words: Vec<_> = logged.split('\0').collect();
    words[0] = words[0].rsplit('/').next()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    let is_compiler = ["cicc", "clang", "llc", "opt", "ptxas"].contains(&words[0]);
    let is_probe = words.iter().any(|word| ["--version", "-###", "--help-hidden"].contains(word));
    if is_compiler && !is_probe { Some(words.join(" ")) } else { None }
}
