//! `cargo kdump compile`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::building::{Built, Prepared, Request, Setting, SettingKey, build};
use kdump_build::internal::code::LineName;
use kdump_build::internal::compilers::choose_compiler;
use kdump_build::internal::records::Stage;
use kdump_build::internal::targets::{AmdArch, Arch, DEFAULT_ARCH, is_amd, is_cpu, words_of};
use serde_json::{Value, json};

use super::{Verdict, stage_parser};
use crate::broker::Broker;
use crate::context::Context;
use crate::packing;
use crate::render::progress::Progress;
use crate::workspace::Workspace;

/// Compile kernels without a build script
///
/// The current folder stands for the package, so `list`, `show` and the other commands find the units from here.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump compile kernels --out ptx
  cargo kdump compile gemm.cu --out build --arch 80,90 --emit cubin,sass -D TILE=32
  cargo kdump compile gemm.cu --out ir --compiler clang --emit opt-ir -- -std=c++20
  cargo kdump compile dot.c --out build --arch x86-64-v3 --compiler cc --emit asm,analysis")]
pub struct Compile {
    /// Source files (.cu .hip .cl .c .cpp .rs .ll .bc .mlir .ptx), or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// The folder for the results, which are named UNIT[.VARIANT].ARCH.ENDING
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Architectures, such as sm_80, 8.6, "80,90a", gfx942 or native; or host, or a CPU's name [default: as for a build script]
    #[arg(long, value_parser = parse_archs)]
    arch: Vec<String>,
    /// nvcc, clang or nvrtc for CUDA; clang or cc for C and C++ [default: nvcc for CUDA and clang for C and C++, if installed]
    #[arg(long, value_parser = |name: &str| choose_compiler("the compiler", name))]
    compiler: Option<&'static str>,
    /// The stages to write [default: ptx, or for AMD's GPUs and the host asm]
    #[arg(long, value_name = "STAGE", value_delimiter = ',')]
    #[arg(value_parser = stage_parser(|stage| !matches!(stage, Stage::Source | Stage::Log)))]
    emit: Vec<Stage>,
    /// Search this folder for headers
    #[arg(short = 'I', long = "include", value_name = "DIR")]
    includes: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Leave out the sources that match this pattern
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// How many compilers may run at once [default: one for each CPU]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Compile large CUDA files in groups of kernels, and after an edit only the changed groups
    #[arg(long)]
    incremental: bool,
    /// Strip the line tables from the results; the cache keeps them
    #[arg(long)]
    no_line_tables: bool,
    /// Name files by absolute paths in the results' line tables, for profilers
    #[arg(long, conflicts_with = "no_line_tables")]
    absolute_paths: bool,
    /// The newest PTX version allowed, for older drivers
    #[arg(long, value_name = "VERSION")]
    max_ptx_version: Option<String>,
    /// Give a function a tag
    #[arg(long, value_name = "FUNCTION=NAME")]
    tag: Vec<String>,
    /// Use the values of this IR attribute as tags. Those of attributes that end in _name always are
    #[arg(long, value_name = "KEY")]
    tag_attribute: Vec<String>,
    /// Lower MLIR with these passes, in place of the default ones
    #[arg(long, value_name = "PASSES")]
    mlir_pipeline: Option<String>,
    /// For marked-asm and analysis, take the loop at this source line
    #[arg(long, value_name = "[FILE:]N", value_parser = LineName::parse)]
    line: Option<LineName>,
    /// Flags for the compiler; nvcc's common ones are translated for clang
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

fn parse_archs(list: &str) -> kdump_build::Result<String> {
    // Whether there is a GPU for `native` is not a matter of usage.
    for word in words_of(list).filter(|word| is_amd(word)) {
        AmdArch::parse(word)?;
    }
    let gpus = words_of(list).map(|word| if is_cpu(word) || is_amd(word) { "native" } else { word });
    Arch::parse_list(&gpus.collect::<Vec<_>>(), |_| Ok(vec![DEFAULT_ARCH])).map(|_| list.to_owned())
}

impl Compile {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let mut environment = context.environment.clone();
        environment.overrides.jobs = self.jobs.map(usize::from);
        let prepared = Prepared::new(self.request(context), &environment)?;
        let progress = Arc::new(Progress::new(context.terminal));
        let broker = Broker::start(context, None, &progress);
        if let Some((name, value)) = broker.as_ref().map(Broker::variable) {
            environment.set(name, value);
        }
        let report = build(&prepared, &environment, &|event| progress.show(event))?;
        progress.finish();
        if let Some(broker) = broker {
            broker.finish();
        }
        let units = report.results.units;
        packing::pack_after(&report.record, &units, &environment);

        let failed = units.iter().find(|built| built.unit.failure.is_some());
        if let Some(built) = failed {
            context
                .terminal
                .note(&format!("the commands and the stages that were reached: {}", built.unit.log_command()));
        }
        if context.global.json {
            let units: Vec<_> = units.iter().map(unit_json).collect();
            context.terminal.json(&json!({ "success": failed.is_none(), "units": units }))?;
        }
        Ok(Verdict::good_if(failed.is_none()))
    }

    fn request(&self, context: &Context) -> Request {
        let (package, version) = package_here(context);
        Request {
            package,
            version,
            out_dir: context.folder.join(&self.out).components().collect(),
            name: self.name(),
            settings: self.settings(context),
            emit: self.emit.clone(),
            ..Request::of_command(&context.folder)
        }
    }

    /// A later compile of the same name takes this one's place, and one that excludes other files must not.
    fn name(&self) -> String {
        let excluded = self.exclude.iter().map(|pattern| format!(" --exclude {pattern}"));
        self.paths.join(" ") + &excluded.collect::<String>()
    }

    fn settings(&self, context: &Context) -> Vec<Setting> {
        let mut settings = Vec::new();
        for path in &self.paths {
            settings.push(Setting::new(
                if context.folder.join(path).is_dir() { SettingKey::Dir } else { SettingKey::File },
                path,
            ));
        }
        let lists = [
            (SettingKey::Exclude, self.exclude.as_slice()),
            (SettingKey::Include, &self.includes),
            (SettingKey::Define, &self.defines),
            (SettingKey::Flag, &self.flags),
            (SettingKey::Arch, &self.arch),
            (SettingKey::Tag, &self.tag),
            (SettingKey::TagAttribute, &self.tag_attribute),
            (SettingKey::MlirPipeline, self.mlir_pipeline.as_slice()),
            (SettingKey::MaxPtx, self.max_ptx_version.as_slice()),
        ];
        for (key, values) in lists {
            settings.extend(values.iter().map(|value| Setting::new(key, value)));
        }
        settings.push(Setting::new(SettingKey::LineTables, !self.no_line_tables));
        settings.push(Setting::new(SettingKey::AbsolutePaths, self.absolute_paths));
        if let Some(line) = &self.line {
            settings.push(Setting::new(SettingKey::MarkLine, line));
        }
        if let Some(compiler) = self.compiler {
            settings.push(Setting::new(SettingKey::Compiler, compiler));
        }
        // Without the option, the variable decides.
        if self.incremental {
            settings.push(Setting::new(SettingKey::Incremental, true));
        }
        settings
    }
}

/// The name and version of the package in the current folder. If there is none, the folder's name stands for it.
fn package_here(context: &Context) -> (String, String) {
    let folder = &context.folder;
    if folder.join("Cargo.toml").is_file()
        && let Ok(workspace) = Workspace::read(context)
        && let Some(member) = workspace.members.into_iter().find(|member| member.root == *folder)
    {
        return (member.name, member.version);
    }
    (folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned(), String::new())
}

fn unit_json(built: &Built) -> Value {
    let mut files = Vec::new();
    for file in &built.deliveries {
        files.push(
            json!({ "stage": file.stage.map(Stage::name), "arch": file.arch, "path": file.path.to_string_lossy() }),
        );
    }
    json!({
        "id": built.unit.id.to_string(),
        "name": built.unit.name,
        "outcome": built.listed.outcome.name(),
        "millis": built.listed.millis,
        "messages": built.messages,
        "failure": built.unit.failure,
        "uncacheable": built.unit.uncacheable,
        "files": files,
    })
}
