//! `cargo kdump doctor`.

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use kdump_build::internal::building::{Prepared, Request, Setting, SettingKey, build};
use kdump_build::internal::compilers::rocm::GET_ROCM;
use kdump_build::internal::compilers::toolkit::{self, GET_TOOLKIT, Toolkit};
use kdump_build::internal::compilers::{
    Nvrtc, Prober, ROUTES, Route, TOOLKIT_PROGRAMS, VENDORS, cuda_compiler, find_llvm, is_choice, rocm,
};
use kdump_build::internal::os::write_if_changed;
use kdump_build::internal::records::Stage;
use kdump_build::internal::settings::Mode;
use kdump_build::internal::text::printable;
use serde::Serialize;

use super::Verdict;
use crate::context::Context;
use crate::text::table::Table;

const TOOLKIT: &str = "CUDA toolkit";
const ROCM: &str = "ROCm";
const DEVICE_LIBRARIES: &str = "device libraries";

/// Show which tools were found, where and why, and try each compiler on a small kernel
///
/// It exits with 1 if the compiler that a CUDA build would choose cannot make PTX.
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump doctor")]
pub struct Doctor {}

#[derive(Serialize)]
struct Findings {
    tools: Vec<Part>,
    gpus: Vec<String>,
    default_compiler: Option<&'static str>,
    routes: Vec<Attempt>,
}

/// A program or a folder that builds need.
#[derive(Default, Serialize)]
struct Part {
    name: &'static str,
    path: Option<String>,
    version: Option<String>,
    /// Why this one was chosen.
    reason: Option<String>,
    /// What is wrong, and the cure.
    problem: Option<String>,
}

impl Part {
    fn found(name: &'static str, path: &Path, reason: &str) -> Self {
        Self { name, path: Some(path.display().to_string()), reason: Some(reason.to_owned()), ..Self::default() }
    }

    fn lacking(name: &'static str, problem: impl ToString) -> Self {
        Self { name, problem: Some(problem.to_string()), ..Self::default() }
    }

    fn in_version(self, version: &str) -> Self {
        Self { version: Some(version.to_owned()), ..self }
    }
}

/// One try at making a stage by one route.
#[derive(Serialize)]
struct Attempt {
    language: &'static str,
    compiler: &'static str,
    stage: &'static str,
    works: bool,
    problem: Option<String>,
}

impl Doctor {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let mut prober = Prober::new(&context.environment, &context.folder);
        let mut tools = toolkit_parts(&mut prober);
        tools.extend(nvrtc_part(&mut prober));
        tools.extend(llvm_parts(&mut prober));
        tools.extend(rocm_parts(&mut prober));
        tools.push(cache_part(context));
        let findings = Findings {
            tools,
            gpus: VENDORS.0.iter().flat_map(|vendor| vendor.present_archs(&mut prober)).collect(),
            default_compiler: cuda_compiler(&mut prober).ok(),
            routes: try_routes(context)?,
        };
        if context.global.json {
            context.terminal.json(&findings)?;
        } else {
            context.terminal.report(&render(&findings))?;
        }
        // The routes for CUDA come first.
        let by_default = findings.routes.iter().find(|attempt| Some(attempt.compiler) == findings.default_compiler);
        Ok(Verdict::good_if(by_default.is_some_and(|attempt| attempt.works)))
    }
}

fn toolkit_parts(prober: &mut Prober<'_>) -> Vec<Part> {
    let toolkit = match toolkit::find(prober) {
        Ok(Some(toolkit)) => toolkit,
        Ok(None) => return vec![Part::lacking(TOOLKIT, format!("not found. {GET_TOOLKIT}"))],
        Err(cause) => return vec![Part::lacking(TOOLKIT, cause)],
    };
    let mut parts = vec![Part::found(TOOLKIT, &toolkit.root, &toolkit.reason).in_version(&toolkit.version)];
    parts.extend(TOOLKIT_PROGRAMS.map(|name| toolkit_program(name, &toolkit, prober)));
    parts
}

fn toolkit_program(name: &'static str, toolkit: &Toolkit, prober: &Prober<'_>) -> Part {
    let path = if name == "nvcc" { toolkit.nvcc.clone() } else { toolkit::find_program(prober, Some(toolkit), name) };
    match path {
        Some(path) if path.starts_with(&toolkit.root) => Part::found(name, &path, "in the toolkit"),
        Some(path) => Part::found(name, &path, "outside the toolkit"),
        None => Part::lacking(name, "not found"),
    }
}

/// Where there is none, its route's trial gives the cure.
fn nvrtc_part(prober: &mut Prober<'_>) -> Option<Part> {
    let found = Nvrtc::find(prober)?;
    Some(Part::found("NVRTC", &found.library, "the first that was found").in_version(&found.version))
}

fn llvm_parts(prober: &mut Prober<'_>) -> Vec<Part> {
    match find_llvm(prober) {
        Ok(llvm) => vec![
            Part::found("clang", &llvm.clang.path, &llvm.clang.reason).in_version(&llvm.version),
            Part::found("opt", &llvm.opt, "of clang's LLVM"),
            Part::found("llc", &llvm.llc, "of clang's LLVM"),
        ],
        Err(cause) => vec![Part::lacking("clang", cause)],
    }
}

fn rocm_parts(prober: &mut Prober<'_>) -> Vec<Part> {
    let found = match rocm::find(prober) {
        Ok(Some(found)) => found,
        Ok(None) => return vec![Part::lacking(ROCM, format!("not found, and needed only for AMD's GPUs. {GET_ROCM}"))],
        Err(cause) => return vec![Part::lacking(ROCM, cause)],
    };
    let root = Part::found(ROCM, &found.root, &found.reason);
    let mut parts = vec![match &found.hip_version {
        Some(version) => root.in_version(version),
        None => Part { problem: Some(format!("it lacks HIP's headers. {GET_ROCM}")), ..root },
    }];
    parts.push(match &found.device_libraries {
        Some(folder) => Part::found(DEVICE_LIBRARIES, folder, "for ROCm"),
        None => Part::lacking(DEVICE_LIBRARIES, "not found; set HIP_DEVICE_LIB_PATH to the folder of ocml.bc"),
    });
    if let Ok(llvm) = rocm::find_llvm(prober) {
        parts.push(Part::found("clang for HIP", &llvm.clang.path, &llvm.clang.reason).in_version(&llvm.version));
    }
    parts
}

fn cache_part(context: &Context) -> Part {
    let environment = &context.environment;
    if let Err(cause) = environment.cache_mode().and_then(|_| environment.max_size()) {
        return Part::lacking("cache", cause);
    }
    let reason = if environment.path("KDUMP_CACHE_DIR").is_some() { "named by KDUMP_CACHE_DIR" } else { "the default" };
    match context.store() {
        Ok(store) => Part::found("cache", store.root(), reason),
        Err(cause) => Part::lacking("cache", cause),
    }
}

fn try_routes(context: &Context) -> Result<Vec<Attempt>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut attempts = Vec::new();
    for route in ROUTES {
        let attempt = |&stage: &Stage| try_route(route, stage, folder.path(), context);
        let first: Vec<_> = route.trial.stages.iter().map(attempt).collect();
        let has_worked = first.iter().all(|attempt| attempt.works);
        attempts.extend(first);
        if has_worked {
            attempts.extend(route.trial.later_stages.iter().map(attempt));
        }
    }
    Ok(attempts)
}

fn try_route(route: &Route, stage: Stage, folder: &Path, context: &Context) -> Attempt {
    let problem = compile_trial(route, stage, folder, context).err().map(|cause| cause.to_string());
    Attempt {
        language: route.languages[0].name,
        compiler: route.compiler,
        stage: stage.name(),
        works: problem.is_none(),
        problem,
    }
}

/// Compiles for real, without the cache.
fn compile_trial(route: &Route, stage: Stage, folder: &Path, context: &Context) -> Result<()> {
    let mut environment = context.environment.clone();
    environment.overrides.cache_mode = Some(Mode::Off);
    environment.overrides.skips_trace = true;

    let source = folder.join(format!("probe.{}", route.languages[0].endings[0]));
    write_if_changed(&source, route.trial.text.as_bytes())?;
    let mut request = Request {
        package: "doctor".into(),
        out_dir: folder.to_owned(),
        settings: vec![Setting::new(SettingKey::File, source.display())],
        emit: vec![stage],
        ..Request::of_command(&context.folder)
    };
    if is_choice(route.compiler) {
        request.settings.push(Setting::new(SettingKey::Compiler, route.compiler));
    }
    for built in build(&Prepared::new(request, &environment)?, &environment, &|_| {})?.results.units {
        if let Some(failure) = built.unit.failure {
            bail!("{}{failure}", built.messages);
        }
    }
    Ok(())
}

fn render(findings: &Findings) -> String {
    let mut table = Table::new(&["FOUND", "VERSION", "WHERE", "WHY"]);
    for part in &findings.tools {
        let cells = [&part.version, &part.path, &part.reason].map(|cell| cell.as_deref().unwrap_or("-"));
        table.row([part.name].into_iter().chain(cells));
    }
    let gpus = if findings.gpus.is_empty() {
        "none, and none is needed to build".to_owned()
    } else {
        findings.gpus.join(", ")
    };
    let mut text = format!("\nGPUs: {gpus}\nBuilds use: {}\n\n", findings.default_compiler.unwrap_or("no compiler"));
    for part in &findings.tools {
        if let Some(problem) = &part.problem {
            text += &format!("{}: {problem}\n\n", part.name);
        }
    }
    for attempt in &findings.routes {
        let verdict = match &attempt.problem {
            Some(problem) => format!("fails\n  {}", problem.replace('\n', "\n  ")),
            None => "works".to_owned(),
        };
        text += &format!("{}, {} to {}: {verdict}\n", attempt.language, attempt.compiler, attempt.stage);
    }
    table.render() + &printable(&text)
}
