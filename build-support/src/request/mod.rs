//! What a build was asked to do, before any tool is consulted.

mod cc;
mod flags;
mod names;
mod options;
mod places;
mod sources;
mod targets;

use std::path::{Path, PathBuf};

use kdump_cache::Record;

pub use self::cc::forms_of;
pub use self::names::{file_safe, variant};
pub use self::options::{Compiler, LineTables, Options, PathFlag, Runtime};
pub use self::places::Destination;
pub use self::sources::Source;
pub use self::targets::Targets;
use crate::Stage;
use crate::named::named_enum;

/// The folder in `OUT_DIR` that holds one for each build.
pub const DELIVERIES: &str = "kdump";

named_enum! {
    /// What a setting sets.
    pub enum Key {
        Dir = "dir",
        File = "file",
        // `NAME/PATH`; a unit's name holds no slash.
        NamedFile = "named-file",
        Exclude = "exclude",
        Include = "include",
        Define = "define",
        Flag = "flag",
        NvccFlag = "nvcc-flag",
        ClangFlag = "clang-flag",
        Arch = "arch",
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
        // `FUNCTION=NAME`; a tag's name holds no `=`.
        Tag = "tag",
        TagAttribute = "tag-attribute",
        MlirPipeline = "mlir-pipeline",
        MarkLine = "mark-line",
        // One word each of the `cc` crate's commands for C and C++, the program first.
        Cc = "cc",
        Cxx = "cxx",
        // What makes a library's private symbols differ from those of another with the same file names.
        Namespace = "namespace",
    }
}

/// One call of the builder or one option of the command. As plain text, it can be recorded and asked for again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: Key,
    pub value: String,
    /// The pattern of the sources that it is for. Empty for all.
    pub only: String,
}

impl Setting {
    pub fn new(key: Key, value: impl ToString) -> Self {
        Self { key, value: value.to_string(), only: String::new() }
    }
}

named_enum! {
    /// Who asked.
    pub enum Caller {
        BuildScript = "build-script",
        Command = "command",
        Program = "program",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub caller: Caller,
    pub package: String,
    pub version: String,
    /// The package's folder, absolute. Relative paths in settings start here.
    pub root: PathBuf,
    /// `OUT_DIR`, the command's output folder, or a running program's temporary one.
    pub out_dir: PathBuf,
    /// Tells this build from the others that write to the same folder.
    pub name: String,
    pub settings: Vec<Setting>,
    /// The stages to deliver. If none is named, each unit's PTX or assembly.
    pub emit: Vec<Stage>,
}

impl Request {
    /// The values of a key, in order.
    pub fn values(&self, key: Key) -> impl Iterator<Item = &str> {
        self.settings.iter().filter(move |setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    pub fn cargo_out_dir(&self) -> Option<&Path> {
        (self.caller == Caller::BuildScript).then_some(&self.out_dir)
    }

    /// The folder that may hold generated sources, and is another in each checkout or run.
    pub fn generated_folder(&self) -> Option<&Path> {
        (self.caller != Caller::Command).then_some(&self.out_dir)
    }

    pub fn emits(&self, stage: Stage) -> bool {
        self.emit.contains(&stage) || (self.emit.is_empty() && stage.is_final_text())
    }

    /// The folder that receives the stages.
    pub fn delivery_folder(&self) -> PathBuf {
        match self.caller {
            // A library and bindings may share a name.
            Caller::BuildScript if self.wants_objects() => {
                self.out_dir.join(DELIVERIES).join(format!("{}+lib", self.name))
            }
            Caller::BuildScript => self.out_dir.join(DELIVERIES).join(&self.name),
            Caller::Command | Caller::Program => self.out_dir.clone(),
        }
    }

    pub fn wants_objects(&self) -> bool {
        self.emit.contains(&Stage::Object)
    }

    /// Whether each unit gets a Rust constant, named after its file.
    pub fn has_bindings(&self) -> bool {
        self.caller == Caller::BuildScript && !self.wants_objects()
    }

    pub(crate) fn write(&self, record: &mut Record) {
        record.set("caller", self.caller);
        record.push("package", [&self.package, &self.version]);
        record.set("package-root", self.root.display());
        record.set("out-dir", self.out_dir.display());
        record.set("name", &self.name);
        record.push("emit", self.emit.iter().map(|stage| stage.name()));
        for setting in &self.settings {
            record.push("setting", [setting.key.name(), &setting.value, &setting.only]);
        }
    }

    pub(crate) fn read(record: &Record) -> Option<Self> {
        let setting = |row: &[String]| match row {
            [key, value, only] => Some(Setting { key: Key::from_name(key)?, value: value.clone(), only: only.clone() }),
            _ => None,
        };
        let [package, version] = record.row("package")? else { return None };
        Some(Self {
            caller: Caller::from_name(record.get("caller")?)?,
            package: package.clone(),
            version: version.clone(),
            root: record.get("package-root")?.into(),
            out_dir: record.get("out-dir")?.into(),
            name: record.get("name")?.to_owned(),
            settings: record.rows("setting").map(setting).collect::<Option<_>>()?,
            emit: record.row("emit")?.iter().map(|name| Stage::from_name(name)).collect::<Option<_>>()?,
        })
    }
}
