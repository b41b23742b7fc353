use std::path::Path;

use anyhow::{Context as _, Result};
use clap::Args;
use kdump_build::internal::{
    Arch, Caller, Compiler, Environment, GET_TOOLKIT, Key, Language, Prober, Request, Setting, Stage, build, printable,
    write_if_changed,
};
use serde::Serialize;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::view::table::Table;

const CUDA: &str = "extern \"C\" __global__ void probe(float *x) { x[threadIdx.x] += 1; }\n";
const C: &str = "void probe(float *x) { *x += 1; }\n";
const RUST: &str = "#![no_std]\n#[unsafe(no_mangle)]\npub extern \"C\" fn probe(x: &mut f32) { *x += 1.0; }\n";

/// The routes of the other languages: a source's ending and text, its compiler, and the stage to try for.
const OTHERS: [(&str, &str, Compiler, Stage); 7] = [
    ("c", C, Compiler::Clang, Stage::Asm),
    ("c", C, Compiler::Cc, Stage::Asm),
    ("cl", "kernel void probe(global float *x) { x[get_global_id(0)] += 1; }\n", Compiler::Clang, Stage::Ptx),
    ("ll", "define ptx_kernel void @probe() {\n  ret void\n}\n", Compiler::Llvm, Stage::Ptx),
    ("mlir", "gpu.module @m {\n  gpu.func @probe() kernel {\n    gpu.return\n  }\n}\n", Compiler::Mlir, Stage::Ptx),
    ("rs", RUST, Compiler::Rustc, Stage::Asm),
    ("rs", RUST, Compiler::Rustc, Stage::Ptx),
];

/// Show which tools were found, where and why, and try each route on a small kernel
///
/// It exits with 1 if the compiler that a CUDA build would choose cannot make PTX.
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
    language: &'static str,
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
        let request = Request {
            caller: Caller::Command,
            package: "doctor".into(),
            version: String::new(),
            root: context.folder.clone(),
            out_dir: folder.path().to_owned(),
            name: String::new(),
            settings: Vec::new(),
            emit: Vec::new(),
        };
        let chosen = request
            .compiler(&context.environment)
            .and_then(|asked| prober.toolchain(Language::Cuda, asked, &[]))
            .ok()
            .map(|toolchain| toolchain.compiler());
        let attempt = |route| try_route(route, &request, &context.environment);
        let mut routes = Vec::new();
        for compiler in [Compiler::Nvcc, Compiler::Clang] {
            routes.push(attempt(("cu", CUDA, compiler, Stage::Ptx)));
            if routes.last().is_some_and(|route| route.works) {
                routes.extend([Stage::Sass, Stage::Object].map(|stage| attempt(("cu", CUDA, compiler, stage))));
            }
        }
        let works =
            routes.iter().any(|route| route.works && chosen.is_some_and(|chosen| chosen.name() == route.compiler));
        routes.extend(OTHERS.map(attempt));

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

/// Compiles for real, without the cache.
fn try_route(route: (&str, &str, Compiler, Stage), request: &Request, environment: &Environment) -> Route {
    let (ending, text, compiler, stage) = route;
    let mut environment = environment.clone();
    environment.set("KDUMP_CACHE", "off");
    environment.set("KDUMP_COMPILER", if compiler <= Compiler::Cc { compiler.name() } else { "" });
    environment.unset("KDUMP_TRACE");
    let source = request.out_dir.join(format!("probe.{ending}"));
    let mut request =
        Request { emit: vec![stage], settings: vec![Setting::new(Key::File, source.display())], ..request.clone() };
    let report = write_if_changed(&source, text.as_bytes())
        .and_then(|()| request.add_cc_commands(&environment))
        .and_then(|_| build(&request, &environment, &|_| {}));
    let problem = match report {
        Ok(report) => {
            report.units.iter().find_map(|built| Some(format!("{}{}", built.messages, built.unit.failure.as_ref()?)))
        }
        Err(cause) => Some(cause.to_string()),
    };
    let language = Language::of(&source).map_or("", Language::name);
    Route { language, compiler: compiler.name(), stage: stage.name(), works: problem.is_none(), problem }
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
        text += &format!("{}, {} to {}: {verdict}\n", route.language, route.compiler, route.stage);
    }
    table.render() + &printable(&text)
}
