use std::path::Path;

use anyhow::{Context as _, Result};
use clap::Args;
use kdump_build::internal::{
    Arch, Caller, Compiler, Environment, GET_TOOLKIT, Key, Prober, Request, Setting, Stage, build, printable,
};
use serde::Serialize;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::view::table::Table;

const KERNEL: &str = "extern \"C\" __global__ void probe(float *x) { x[threadIdx.x] += 1; }\n";

/// Show which tools were found, where and why, and try each route on a small kernel
///
/// It exits with 1 if the compiler that a build would choose cannot make PTX.
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump doctor")]
pub struct Doctor {}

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

#[derive(Serialize)]
struct Route {
    compiler: &'static str,
    stage: &'static str,
    works: bool,
    problem: Option<String>,
}

impl Doctor {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let mut prober = Prober::new(&context.environment, &context.folder);
        let parts = parts(&mut prober, context);
        let gpus: Vec<_> = prober.gpus().iter().map(Arch::to_string).collect();

        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let source = folder.path().join("probe.cu");
        std::fs::write(&source, KERNEL).context("cannot write in a temporary folder")?;
        let request = Request {
            caller: Caller::Command,
            package: "doctor".into(),
            version: String::new(),
            root: context.folder.clone(),
            out_dir: folder.path().to_owned(),
            name: String::new(),
            settings: vec![Setting::new(Key::File, source.display())],
            emit: Vec::new(),
        };
        let chosen = request
            .compiler(&context.environment)
            .and_then(|asked| prober.toolchain(asked))
            .ok()
            .map(|toolchain| toolchain.compiler());
        let routes: Vec<_> =
            Compiler::ALL.iter().flat_map(|&compiler| try_routes(compiler, &request, &context.environment)).collect();
        let works =
            routes.iter().any(|route| route.works && chosen.is_some_and(|chosen| chosen.name() == route.compiler));

        if context.global.json {
            context.terminal.json(&json!({ "tools": parts, "gpus": gpus, "default_compiler": chosen.map(Compiler::name), "routes": routes }))?;
        } else {
            context.terminal.report(&render(&parts, &gpus, chosen, &routes))?;
        }
        Ok(Verdict::good_if(works))
    }
}

fn parts(prober: &mut Prober<'_>, context: &Context) -> Vec<Part> {
    let found = |name, path: &Path, version: Option<&str>, reason: &str| Part {
        name,
        path: Some(path.display().to_string()),
        version: version.map(str::to_owned),
        reason: Some(reason.to_owned()),
        problem: None,
    };
    let lacking = |name, problem: String| Part { name, problem: Some(problem), ..Part::default() };
    let mut parts = Vec::new();
    match prober.toolkit() {
        Ok(Some(toolkit)) => {
            parts.push(found("CUDA toolkit", &toolkit.root, Some(&toolkit.version), &toolkit.reason));
            for name in ["nvcc", "ptxas", "fatbinary", "nvdisasm"] {
                let path =
                    if name == "nvcc" { toolkit.nvcc.clone() } else { prober.toolkit_program(Some(&toolkit), name) };
                let reason = |path: &Path| {
                    if path.starts_with(&toolkit.root) { "in the toolkit" } else { "outside the toolkit" }
                };
                parts.push(
                    path.map_or_else(
                        || lacking(name, "not found".into()),
                        |path| found(name, &path, None, reason(&path)),
                    ),
                );
            }
        }
        Ok(None) => parts.push(lacking("CUDA toolkit", format!("not found. {GET_TOOLKIT}"))),
        Err(cause) => parts.push(lacking("CUDA toolkit", cause.to_string())),
    }
    match prober.llvm() {
        Ok(llvm) => parts.extend([
            found("clang", &llvm.clang.path, Some(&llvm.version), &llvm.clang.reason),
            found("opt", &llvm.opt, None, "of clang's LLVM"),
            found("llc", &llvm.llc, None, "of clang's LLVM"),
        ]),
        Err(cause) => parts.push(lacking("clang", cause.to_string())),
    }
    let reason =
        if context.environment.path("KDUMP_CACHE_DIR").is_some() { "named by KDUMP_CACHE_DIR" } else { "the default" };
    let settings = context.environment.cache_mode().and_then(|_| context.environment.max_size());
    parts.push(match settings.map_err(anyhow::Error::from).and_then(|_| context.store()) {
        Ok(store) => found("cache", store.root(), None, reason),
        Err(cause) => lacking("cache", cause.to_string()),
    });
    parts
}

/// Compiles for real, without the cache. If PTX cannot be made, nothing after it is tried.
fn try_routes(compiler: Compiler, request: &Request, environment: &Environment) -> Vec<Route> {
    let mut environment = environment.clone();
    environment.set("KDUMP_CACHE", "off");
    environment.set("KDUMP_COMPILER", compiler.name());
    let mut routes: Vec<Route> = Vec::new();
    for stage in [Stage::Ptx, Stage::Sass, Stage::Object] {
        let problem = match build(&Request { emit: vec![stage], ..request.clone() }, &environment, &|_| {}) {
            Ok(report) => report
                .units
                .iter()
                .find_map(|built| Some(format!("{}{}", built.messages, built.unit.failure.as_ref()?))),
            Err(cause) => Some(cause.to_string()),
        };
        routes.push(Route { compiler: compiler.name(), stage: stage.name(), works: problem.is_none(), problem });
        if !routes[0].works {
            break;
        }
    }
    routes
}

fn render(parts: &[Part], gpus: &[String], chosen: Option<Compiler>, routes: &[Route]) -> String {
    let mut table = Table::new(&["FOUND", "VERSION", "WHERE", "WHY"]);
    for part in parts {
        let cells = [&part.version, &part.path, &part.reason].map(|cell| cell.as_deref().unwrap_or("-"));
        table.row([part.name].into_iter().chain(cells));
    }
    let mut text = format!(
        "\nGPUs: {}\n",
        if gpus.is_empty() { "none, and none is needed to build".to_owned() } else { gpus.join(", ") }
    );
    text += &format!("Builds use: {}\n\n", chosen.map_or("no compiler", Compiler::name));
    text.extend(parts.iter().filter_map(|part| Some(format!("{}: {}\n\n", part.name, part.problem.as_ref()?))));
    for route in routes {
        let verdict = route
            .problem
            .as_ref()
            .map_or("works".to_owned(), |problem| format!("fails\n  {}", problem.replace('\n', "\n  ")));
        text += &format!("{} to {}: {verdict}\n", route.compiler, route.stage);
    }
    table.render() + &printable(&text)
}
