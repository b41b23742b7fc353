//! C and C++ through the compiler that the `cc` crate would take, which goes from source to assembly in one run.

use std::path::{Path, PathBuf};

use super::cc_crate::{self, Names};
use super::{C, CPP, TRIAL, language_flags, meaning_flags};
use crate::Result;
use crate::model::action::{Action, Reads, Role};
use crate::model::environment::Environment;
use crate::model::roots::{Roots, work_file};
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::tag;
use crate::model::target::{Branch, Target};
use crate::routes::{Finding, Route, Search, Toolchain};
use crate::tools::draft::Draft;
use crate::tools::gnu::driver::{self, Expansion};
use crate::tools::gnu::flags::DIALECT;
use crate::tools::gnu::preprocessor::PREPROCESS_FOR_ASM;
use crate::tools::gnu::scanner;
use crate::tools::gnu::steps::{DriverCommand, GCC_READING_SOURCES, driver_step, reporting_flags};
use crate::tools::llvm::find::{self, Llvm};
use crate::tools::messages::compiler_tool;
use crate::tools::probe::Prober;
use crate::tools::words;
use crate::vendors::Vendors;
use crate::vendors::cpu::{analysis, code};

pub static ROUTE: Route = Route {
    dialect: DIALECT,
    complete_request: cc_crate::add_command,
    trial: TRIAL,
    ..Route::new("cc", &[&C, &CPP], find)
};

/// The compiler reads the source itself, since its warnings depend on comments and on macros.
static COMPILE: Action = Action {
    reads: Reads::SourcesAgain(scanner::files_read),
    finish: code::note_functions,
    ..compiler_tool("compile")
};

/// It is included before all else. gcc takes only the first header from a precompiled file, which it would not list.
const EMPTY_HEADER: &str = "empty.h";

fn find(prober: &mut Prober<'_>, search: &Search<'_>) -> Result<Finding> {
    let llvm = find::find(prober).ok();
    let names = Names::of(search.language);
    let mut command = search.request.values(names.key);
    let word = command.next();
    let Some(program) = word.and_then(|word| prober.locate(Path::new(word), &[])) else {
        let cure =
            format!("`{}` is not a program. Install gcc or clang, or set {}", word.unwrap_or("cc"), names.program);
        let whole = format!("no {} compiler was found: {cure}", search.language);
        return Ok(Finding::Missing(if search.is_only_choice { whole } else { cure }));
    };
    let version = driver::expand_plainly(prober, &program)?.version;
    Finding::of(Cc { program, own_flags: command.map(str::to_owned).collect(), names, version, llvm })
}

struct Cc {
    program: PathBuf,
    /// The flags that the crate and the usual variables give it.
    own_flags: Vec<String>,
    names: Names,
    /// Such as `gcc 12.2.0`.
    version: String,
    /// It only serves the analysis.
    llvm: Option<Llvm>,
}

impl Toolchain for Cc {
    fn version(&self) -> &str {
        &self.version
    }

    fn plan(&self, draft: &mut Draft<'_, '_>, _: Vendors) -> Result<()> {
        draft.graph.supply(EMPTY_HEADER, "");
        for cpu in &draft.spec.targets {
            self.plan_cpu(draft, cpu)?;
        }
        Ok(())
    }

    fn add_roots(&self, roots: &mut Roots) {
        if let Some(llvm) = &self.llvm {
            llvm.add_root(roots);
        }
    }

    /// The compiler's name, and the flags that variables give it. It must not read like clang's own route.
    fn variant_words(&self, environment: &Environment) -> Vec<String> {
        let name = match environment.text(self.names.program) {
            Some(program) => program.rsplit('/').next().unwrap_or_default().replace("clang", "cc-clang"),
            None => self.version.split(' ').next().unwrap_or_default().replace("clang", "cc"),
        };
        let mut words = vec![name];
        for flag in environment.text(self.names.flags).unwrap_or_default().split_whitespace() {
            words.push(flag.trim_start_matches('-').to_owned());
        }
        words
    }
}

impl Cc {
    fn plan_cpu(&self, draft: &mut Draft<'_, '_>, cpu: &Target) -> Result<()> {
        let options = &draft.spec.options;
        let branch = cpu.branch();
        let mut flags = meaning_flags(draft.spec);
        // A level in CFLAGS overrides kdump's default, but not the build's own choice.
        flags.push(options.level_flag());
        flags.extend_from_slice(&self.own_flags);
        flags.extend(code::cpu_flags(options, cpu));
        if options.code.opt_level.is_some() {
            flags.push(options.level_flag());
        }
        if options.code.warnings_as_errors {
            flags.push("-Werror".into());
        }
        flags.extend_from_slice(&options.flags);

        let text = format!("{branch}.ii");
        let mode = words!["-E", "-o", work_file(&text)];
        let (step, _) = self.reading_step(draft, &PREPROCESS_FOR_ASM, &branch, &flags, mode)?;
        draft.add(step.with_input(EMPTY_HEADER).with_output(Output::of_stage(Stage::Preprocessed, &text)));

        let asm = code::asm_file(&branch);
        let mode = words!["-g1", format!("-frandom-seed={}", draft.seed()), "-S", "-o", work_file(&asm)];
        let (step, expansion) = self.reading_step(draft, &COMPILE, &branch, &flags, mode)?;
        draft.add(step.with_input(&text).with_input(EMPTY_HEADER).with_output(Output::of_stage(Stage::Asm, &asm)));

        code::plan_object(draft, &branch, &self.program, flags)?;
        analysis::plan(draft, &branch, cpu_model(&expansion), self.llvm.as_ref())
    }

    /// A step that reads the source. `mode` says what it makes.
    fn reading_step(
        &self,
        draft: &mut Draft<'_, '_>,
        action: &'static Action,
        branch: &Branch,
        flags: &[String],
        mode: Vec<String>,
    ) -> Result<(Step, Expansion)> {
        let mut args = words!["-include", work_file(EMPTY_HEADER)];
        args.extend_from_slice(flags);
        args.extend(reporting_flags(action));
        args.extend(draft.graph.roots.prefix_maps());
        let sees_tags = action.role() == Role::Preprocessor;
        for given in &draft.preprocessor_flags {
            args.extend(words![given.flag, if sees_tags { &given.operand } else { tag::silenced(&given.operand) }]);
        }
        args.extend(language_flags(draft.spec));
        args.extend(mode);
        let input = &draft.graph.source.clone();
        driver_step(
            draft,
            DriverCommand { action, branch, driver: &self.program, args, gcc_flags: GCC_READING_SOURCES, input },
        )
    }
}

/// The CPU that gcc or clang says that it compiles for.
fn cpu_model(expansion: &Expansion) -> &str {
    let by_gcc =
        expansion.words.iter().rev().find_map(|word| word.strip_prefix("-march=").or(word.strip_prefix("-mcpu=")));
    by_gcc.or(expansion.operands("-target-cpu").next()).unwrap_or("generic")
}
