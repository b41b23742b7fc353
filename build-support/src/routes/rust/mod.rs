//! A `no_std` Rust file with its modules, through rustc's front end.
//!
//! This may import what `routes` may.

mod rustc;
mod translate;

use std::path::Path;

use self::rustc::Rustc;
use self::translate::TRANSLATE;
use super::llvm_ir::foreign::{self, ForeignTarget};
use super::{Finding, Route, Search, Toolchain, Trial, standards};
use crate::Result;
use crate::error::bail;
use crate::model::environment::Environment;
use crate::model::environment::variables::FOR_OTHER_LANGUAGES;
use crate::model::language::{InFolders, Language, Placement};
use crate::model::options::Options;
use crate::model::roots::{self, Roots, work_file};
use crate::model::scan::READ_LIST;
use crate::model::stage::Stage;
use crate::model::step::Output;
use crate::model::target::Side;
use crate::tools::advice::Failure;
use crate::tools::draft::Draft;
use crate::tools::flags::Form::{Family, Glued};
use crate::tools::flags::Property::Unaccountable;
use crate::tools::flags::scan::Dialect;
use crate::tools::flags::{Flag, Given, Table};
use crate::tools::llvm::find::{self, Llvm};
use crate::tools::probe::Prober;
use crate::tools::{llvm, words};
use crate::vendors::Vendors;

static RUST: Language = Language {
    in_folders: InFolders::Never,
    placement,
    only_vendor: |_| Some(crate::vendors::nvidia::NAME),
    has_standard: standards::is_rust_edition,
    ..Language::new("Rust", &["rs"])
};

pub static ROUTE: Route = Route {
    dialect: DIALECT,
    trial: Trial {
        text: "#![no_std]\n#[unsafe(no_mangle)]\npub extern \"C\" fn probe(x: &mut f32) { *x += 1.0; }\n",
        stages: &[Stage::Asm, Stage::Ptx],
        later_stages: &[],
    },
    ..Route::new("rustc", &[&RUST], find)
};

const DIALECT: Dialect = Dialect::of(&[FLAGS, llvm::flags::FLAGS]);
pub const FLAGS: Table = &[
    // rustc does not list the crates that it reads through these.
    Flag::new(Family, &["-L", "--extern"]).with(&[Unaccountable]),
    Flag::new(Glued, &["-C", "--codegen"]).taken(
        "is passed on, but `opt-level` counts as `opt_level`, and the options for rustc's own optimizer are refused",
        take_codegen_option,
    ),
];

/// The starts of the options that would do nothing, since opt optimizes in rustc's place.
const FOR_OWN_OPTIMIZER: [&str; 3] = ["llvm-args", "no-vectorize-", "passes"];

fn take_codegen_option(options: &mut Options, given: &Given<'_>) -> Result<()> {
    // rustc takes either character in an option's name.
    let option = given.operand.replace('_', "-");
    if let Some(level) = option.strip_prefix("opt-level=") {
        return options.set_opt_level(level);
    }
    if FOR_OWN_OPTIMIZER.iter().any(|start| option.starts_with(start)) {
        bail!("the flag `{}` cannot be used: kdump runs opt in place of rustc's own optimizer", given.words.join(" "));
    }
    given.pass_on(options);
    Ok(())
}

fn find(prober: &mut Prober<'_>, _: &Search<'_>) -> Result<Finding> {
    prober.variables.extend(FOR_OTHER_LANGUAGES);
    let rustc = rustc::find(prober)?;
    let llvm = find::find_preferring(prober, |llvm| llvm.major() >= rustc.llvm_major)?;
    Finding::of(RustTools { rustc, llvm })
}

struct RustTools {
    rustc: Rustc,
    llvm: Llvm,
}

impl Toolchain for RustTools {
    fn version(&self) -> &str {
        &self.rustc.version
    }

    fn plan(&self, draft: &mut Draft<'_, '_>, vendors: Vendors) -> Result<()> {
        draft.graph.roots.add(roots::RUST, &self.rustc.sysroot);
        draft.check_cacheability(&draft.spec.options.flags, DIALECT);
        draft.advise(advise_on_source);
        self.advise_on_versions(draft);
        for target in foreign::targets(draft, &self.llvm, vendors)? {
            let ir = self.plan_translation(draft, &target)?;
            foreign::plan(draft, &self.llvm, target, &ir)?;
        }
        foreign::plan_images(draft, vendors)
    }

    fn add_roots(&self, roots: &mut Roots) {
        self.llvm.add_root(roots);
    }

    fn is_named_in(&self, environment: &Environment) -> bool {
        find::is_named_in(environment)
    }
}

impl RustTools {
    /// Gives the file of rustc's IR.
    fn plan_translation(&self, draft: &mut Draft<'_, '_>, target: &ForeignTarget<'_>) -> Result<String> {
        let options = &draft.spec.options;
        let triple =
            if target.target.side == Side::Gpu { Some(&target.backend.triple) } else { options.host.triple.as_ref() };
        let mut args: Vec<_> = triple.iter().map(|triple| format!("--target={triple}")).collect();
        let libraries = self.rustc.libraries(draft.prober, &[args.as_slice(), &options.flags].concat())?;
        if libraries.is_empty() {
            let triple = &target.backend.triple;
            bail!(
                "rustc {} has no `core` library for {triple}. Install it with `rustup target add {triple}`",
                self.rustc.version
            );
        }

        let ir = format!("{}.rustc.ll", target.branch);
        args.extend(self.flags(draft, &target.backend.cpu));
        args.push(format!("--emit=llvm-ir={},dep-info={}", work_file(&ir), work_file(READ_LIST)));
        args.push(draft.graph.source.clone());
        let mut step = draft.tool_step(&TRANSLATE, &target.branch, &self.rustc.program.path, args)?;
        for library in libraries {
            step.add_tool_file(library);
        }
        let environment = draft.prober.environment;
        step.command.in_package = true;
        step.command.variables = environment.keyed()?;
        if let Some(value) = environment.text("RUSTC_BOOTSTRAP") {
            step.command.variables.push(("RUSTC_BOOTSTRAP".to_owned(), value));
        }
        draft.add(step.with_output(Output::new(&ir)));
        Ok(ir)
    }

    fn flags(&self, draft: &Draft<'_, '_>, cpu: &str) -> Vec<String> {
        let options = &draft.spec.options;
        let source = roots::label(&draft.graph.source);
        let stem = Path::new(&source).file_stem().unwrap_or_default().to_string_lossy();
        let level = if options.gpu.debug { 0 } else { options.code.opt_level.unwrap_or(3) };
        let mut args = words![
            "--crate-type=lib",
            format!("--crate-name={}", stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_")),
            format!("--out-dir={}", roots::root(roots::WORK)),
            format!("-Cmetadata={}", draft.seed()),
            format!("-Ctarget-cpu={cpu}"),
            format!("-Copt-level={level}"),
            "-Cpanic=abort",
        ];
        if !options.flags.iter().any(|flag| flag.starts_with("--edition")) {
            args.push(format!("--edition={}", options.code.standard.as_deref().unwrap_or("2024")));
        }
        args.extend(self.path_remappings(&draft.graph.roots));
        for define in &options.defines {
            match define.split_once('=') {
                Some((name, value)) => args.push(format!("--cfg={name}={value:?}")),
                None => args.push(format!("--cfg={define}")),
            }
        }
        if options.code.warnings_as_errors {
            args.push("-Dwarnings".into());
        }
        args.extend_from_slice(&options.flags);
        let debug = if options.gpu.debug { "full" } else { "line-tables-only" };
        args.extend(words![format!("-Cdebuginfo={debug}"), "-Ccodegen-units=1", "-Cno-prepopulate-passes"]);
        args
    }

    fn path_remappings(&self, roots: &Roots) -> Vec<String> {
        let mut args = Vec::new();
        for (name, _) in &roots.named {
            args.push(format!("--remap-path-prefix={}=${name}", roots::root(name)));
        }
        // With the library's sources installed, rustc would name those, and so differ between machines.
        let sysroot = roots.portable(&self.rustc.sysroot.to_string_lossy());
        args.push(format!("--remap-path-prefix={sysroot}/lib/rustlib/src/rust=/rustc/{}", self.rustc.commit));
        args
    }

    fn advise_on_versions(&self, draft: &mut Draft<'_, '_>) {
        if self.rustc.llvm_major <= self.llvm.major() {
            return;
        }
        let advice = format!(
            "rustc {} writes the IR of LLVM {}, which LLVM {} may not read. Install that version of clang and LLVM.",
            self.rustc.version, self.rustc.llvm_major, self.llvm.version
        );
        draft.advise(move |failure| if failure.is_of(&TRANSLATE) { None } else { Some(advice.clone()) });
    }
}

fn advise_on_source(failure: &Failure<'_>) -> Option<String> {
    if !failure.is_of(&TRANSLATE) {
        None
    } else if failure.says("E0554") || failure.says("E0658") {
        let need = "Kernels for a GPU need features of nightly Rust, such as #![feature(abi_ptx)].";
        Some(format!("{need} On stable Rust, set RUSTC_BOOTSTRAP=1."))
    } else if failure.says("not defined at compile time") {
        Some("rustc sees only a few variables; name others in KDUMP_PASS_ENV.".into())
    } else {
        None
    }
}

fn placement(source: &Path) -> Placement {
    let bytes = std::fs::read(source).unwrap_or_default();
    let has_kernel = String::from_utf8_lossy(&bytes).contains("-kernel\" fn");
    Placement::EitherButFirst(if has_kernel { Side::Gpu } else { Side::Host })
}
