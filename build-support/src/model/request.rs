//! What a build was asked to do, before any tool is consulted.

use std::path::{Path, PathBuf};

use super::cargo_layout;
use super::environment::Environment;
use super::language::Language;
use super::named::named_enum;
use super::stage::Stage;
use crate::os::paths::RealPath;

/// The folder in `OUT_DIR` that holds one folder for each build.
pub const DELIVERIES: &str = "kdump";

named_enum! {
    /// What a setting sets.
    pub enum SettingKey {
        Dir = "dir",
        File = "file",
        // The value is `NAME/PATH`. A unit's name holds no slash.
        NamedFile = "named-file",
        Exclude = "exclude",
        Include = "include",
        Define = "define",
        Flag = "flag",
        NvccFlag = "nvcc-flag",
        ClangFlag = "clang-flag",
        Arch = "arch",
        LeastArch = "least-arch",
        // The value is a usual ending of that language.
        Language = "language",
        Lto = "lto",
        Compiler = "compiler",
        Standard = "std",
        OptLevel = "opt-level",
        FastMath = "fast-math",
        MaxRegisters = "max-registers",
        WarningsAsErrors = "warnings-as-errors",
        DeviceDebug = "device-debug",
        Relocatable = "relocatable",
        Incremental = "incremental",
        MaxPtx = "max-ptx",
        LineTables = "line-tables",
        AbsolutePaths = "absolute-paths",
        Runtime = "cudart",
        HostCompiler = "host-compiler",
        HostTarget = "host-target",
        // The value is `FUNCTION=NAME`. A tag's name holds no `=`.
        Tag = "tag",
        TagAttribute = "tag-attribute",
        MlirPipeline = "mlir-pipeline",
        MarkLine = "mark-line",
        // Each of these two holds one word of the `cc` crate's command, for C or for C++. The program is first.
        Cc = "cc",
        Cxx = "cxx",
        Namespace = "namespace",
        NameExpression = "name-expression",
        // The digest of the texts that a running program has given as sources and headers.
        Generated = "generated",
        // The rest describe a call that kdump stands in for. This is the real compiler.
        Program = "program",
        WorkingFolder = "working-folder",
        Output = "output",
        // The library or the link that the output goes into, if that output is only temporary.
        FinalOutput = "final-output",
        // An object or a library whose device code is to be linked.
        LinkInput = "link-input",
        DependencyFile = "dependency-file",
        DependencyTarget = "dependency-target",
        DependencyFlag = "dependency-flag",
    } else Unknown
}

/// One call of the builder, or one option of the command. It is plain text, so it can be recorded and asked for again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: SettingKey,
    pub value: String,
    /// The pattern of the sources that it is for. Empty for all.
    pub only: String,
}

impl Setting {
    pub fn new(key: SettingKey, value: impl ToString) -> Self {
        Self { key, value: value.to_string(), only: String::new() }
    }
}

named_enum! {
    /// Who asked for a build.
    pub enum Caller {
        BuildScript = "build-script",
        Command = "command",
        Program = "program",
        // Somebody called nvcc, and reached kdump.
        StandIn = "stand-in",
    } else Unknown
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub caller: Caller,
    pub package: String,
    pub version: String,
    /// The package's folder, absolute.
    pub package_dir: PathBuf,
    /// `OUT_DIR`, the command's output folder, or a running program's temporary folder.
    pub out_dir: PathBuf,
    /// It tells this build from the others that write to the same folder.
    pub name: String,
    pub settings: Vec<Setting>,
    /// The stages to deliver. If none is named, each unit's final text is delivered.
    pub emit: Vec<Stage>,
}

/// One of a request's source files.
#[derive(Clone)]
pub struct Source {
    /// The name of its unit.
    pub name: String,
    /// As it was given, or found under a folder that was given.
    pub path: PathBuf,
    pub language: &'static Language,
    pub size: u64,
}

impl Request {
    /// A request of the command in a folder, with no names and no settings yet.
    pub fn of_command(folder: &Path) -> Self {
        Self {
            caller: Caller::Command,
            package: String::new(),
            version: String::new(),
            package_dir: folder.to_owned(),
            out_dir: folder.to_owned(),
            name: String::new(),
            settings: Vec::new(),
            emit: Vec::new(),
        }
    }

    /// The values of a key, in order.
    pub fn values(&self, key: SettingKey) -> impl Iterator<Item = &str> {
        self.settings.iter().filter(move |setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    /// Whether a setting beats the variable for the same thing. An option of the command does. A build script's
    /// setting does not, so that people can steer a crate that they cannot edit.
    pub fn overrides_variable(&self, key: SettingKey) -> bool {
        self.caller == Caller::Command && self.values(key).next().is_some()
    }

    pub fn cargo_out_dir(&self) -> Option<&Path> {
        let is_from_cargo = match self.caller {
            Caller::BuildScript => true,
            Caller::StandIn => cargo_layout::profile_folder(&self.out_dir).is_some(),
            _ => false,
        };
        if is_from_cargo { Some(&self.out_dir) } else { None }
    }

    /// Where tools run, and where relative paths in settings start.
    pub fn working_folder(&self) -> &Path {
        self.values(SettingKey::WorkingFolder).next().map_or(&self.package_dir, Path::new)
    }

    /// The folder that may hold generated sources, and that is another in each checkout or run.
    pub fn generated_folder(&self) -> Option<&Path> {
        if self.caller == Caller::Command { None } else { Some(&self.out_dir) }
    }

    /// The folder that receives the stages.
    pub fn delivery_folder(&self) -> PathBuf {
        match self.caller {
            // A library and bindings may share a name.
            Caller::BuildScript if self.wants_objects() => {
                self.out_dir.join(DELIVERIES).join(format!("{}+lib", self.name))
            }
            Caller::BuildScript => self.out_dir.join(DELIVERIES).join(&self.name),
            _ => self.out_dir.clone(),
        }
    }

    /// Where a relative folder in a variable starts. Cargo moves a build script to its package, but leaves `PWD` alone.
    pub fn starting_folder<'a>(&'a self, environment: &'a Environment) -> Option<&'a Path> {
        if self.caller != Caller::BuildScript {
            return Some(&self.package_dir);
        }
        let start = environment.path("PWD")?;
        let real = start.real_path().ok()?;
        let is_related = self.package_dir.starts_with(&real) || self.out_dir.starts_with(&real);
        is_related.then_some(start)
    }

    pub fn emits(&self, stage: Stage) -> bool {
        self.wanted_stages().contains(&stage) || (self.emit.is_empty() && stage.is_final_text())
    }

    /// Those that it names, and for bindings AMD's images, since no driver loads their assembly.
    pub fn wanted_stages(&self) -> Vec<Stage> {
        let for_bindings = if self.has_bindings() { &[Stage::CodeObject, Stage::Bundle][..] } else { &[] };
        [&self.emit, for_bindings].concat()
    }

    pub fn wants_objects(&self) -> bool {
        self.emit.contains(&Stage::Object)
    }

    /// Whether each unit gets a Rust constant, named after its file.
    pub fn has_bindings(&self) -> bool {
        self.caller == Caller::BuildScript && !self.wants_objects()
    }
}
