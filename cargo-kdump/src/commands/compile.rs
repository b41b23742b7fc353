use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::{Arch, Caller, Compiler, Key, LineName, Request, Setting, Stage, build, is_cpu, words_of};
use serde_json::json;

use super::{Verdict, stage_parser};
use crate::context::Context;
use crate::progress::Progress;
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
    /// Source files (.cu .cl .c .cpp .rs .ll .bc .mlir), or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// The folder for the results, which are named UNIT[.VARIANT].ARCH.ENDING
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Architectures, such as sm_80, 8.6, "80,90a" or native; or host, or a CPU's name [default: as for a build script]
    #[arg(long, value_parser = parse_archs)]
    arch: Vec<String>,
    /// nvcc or clang for CUDA; clang or cc for C and C++ [default: the first, if there is one]
    #[arg(long, value_parser = |name: &str| Compiler::chosen("the compiler", name))]
    compiler: Option<Compiler>,
    /// The stages to write [default: ptx, or for the host asm]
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
    /// With clang, compile large CUDA files in groups of kernels, and after an edit only the changed groups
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
    /// Take this string attribute's values as tags, as those of any that ends in _name are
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
    let gpus = words_of(list).map(|word| if is_cpu(word) { "native" } else { word });
    Arch::parse_list(&gpus.collect::<Vec<_>>(), || Arch::parse("80").map(|arch| vec![arch])).map(|_| list.to_owned())
}

impl Compile {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        // Options beat variables, which beat a build script's settings.
        let mut environment = context.environment.clone();
        if !self.arch.is_empty() {
            environment.unset("KDUMP_ARCH");
        }
        let chosen = [
            ("KDUMP_COMPILER", self.compiler.map(|name| name.to_string())),
            ("KDUMP_INCREMENTAL", self.incremental.then(|| "1".to_owned())),
            ("KDUMP_JOBS", self.jobs.map(|jobs| jobs.to_string())),
        ];
        chosen
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .for_each(|(name, value)| environment.set(name, value));

        let mut request = self.request(context);
        request.add_cc_commands(&environment)?;
        let progress = Progress::new(context.terminal);
        let report = build(&request, &environment, &|event| progress.show(event))?;
        progress.finish();
        let failed = report.units.iter().find(|built| built.unit.failure.is_some());
        if let Some(built) = failed {
            context
                .terminal
                .note(&format!("the commands and the stages that were reached: {}", built.unit.log_command()));
        }
        if context.global.json {
            let unit = |built: &kdump_build::internal::Built| {
                let files = built.deliveries.iter().map(|file| json!({ "stage": file.stage.name(), "arch": file.arch, "path": file.path.to_string_lossy() }));
                json!({
                    "id": built.unit.id.to_string(),
                    "name": built.unit.name,
                    "outcome": built.listed.outcome.name(),
                    "millis": built.listed.millis,
                    "messages": built.messages,
                    "failure": built.unit.failure,
                    "uncacheable": built.unit.uncacheable,
                    "files": files.collect::<Vec<_>>(),
                })
            };
            context.terminal.json(
                &json!({ "success": failed.is_none(), "units": report.units.iter().map(unit).collect::<Vec<_>>() }),
            )?;
        }
        Ok(Verdict::good_if(failed.is_none()))
    }

    fn request(&self, context: &Context) -> Request {
        let root = context.folder.clone();
        let source = |path: &String| Setting::new(if root.join(path).is_dir() { Key::Dir } else { Key::File }, path);
        let mut settings: Vec<_> = self.paths.iter().map(source).collect();
        let lists = [
            (Key::Exclude, &self.exclude),
            (Key::Include, &self.includes),
            (Key::Define, &self.defines),
            (Key::Flag, &self.flags),
            (Key::Arch, &self.arch),
            (Key::Tag, &self.tag),
            (Key::TagAttribute, &self.tag_attribute),
        ];
        settings.extend(
            lists.into_iter().flat_map(|(key, values)| values.iter().map(move |value| Setting::new(key, value))),
        );
        settings.extend([
            Setting::new(Key::LineTables, !self.no_line_tables),
            Setting::new(Key::AbsolutePaths, self.absolute_paths),
        ]);
        settings.extend(self.mlir_pipeline.iter().map(|passes| Setting::new(Key::MlirPipeline, passes)));
        settings.extend(self.line.iter().map(|line| Setting::new(Key::MarkLine, line)));
        settings.extend(self.max_ptx_version.iter().map(|version| Setting::new(Key::MaxPtx, version)));

        let workspace = root.join("Cargo.toml").is_file().then(|| Workspace::read(context).ok()).flatten();
        let member = workspace.and_then(|workspace| workspace.members.into_iter().find(|member| member.root == root));
        let folder_name =
            || (root.file_name().unwrap_or(root.as_os_str()).to_string_lossy().into_owned(), String::new());
        let (package, version) = member.map_or_else(folder_name, |member| (member.name, member.version));
        let out_dir = root.join(&self.out).components().collect();
        Request {
            caller: Caller::Command,
            package,
            version,
            root,
            out_dir,
            name: self.paths.join(" "),
            settings,
            emit: self.emit.clone(),
        }
    }
}
