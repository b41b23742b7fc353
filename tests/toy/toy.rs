//! A whole route, for a toy language whose compiler is sed. Each line of a source is like `answer = 42`.
//!
//! The test `toy_compiler` puts this file into a copy of `routes/`.

use std::path::PathBuf;

use crate::Result;
use crate::model::action::{Action, Reads};
use crate::model::language::{Language, Placement};
use crate::model::scan::Scanner;
use crate::model::stage::Stage;
use crate::model::step::Output;
use crate::model::target::Side;
use crate::routes::{Finding, Route, Search, Toolchain};
use crate::tools::draft::Draft;
use crate::tools::probe::Prober;
use crate::tools::words;
use crate::vendors::Vendors;
use crate::vendors::cpu::code::note_functions;

static TOY: Language = Language { placement: |_| Placement::Only(Side::Host), ..Language::new("Toy", &["toy"]) };

pub static ROUTE: Route = Route::new("toy", &[&TOY], find);

/// It reads the user's source, so the scanner's facts about that are in its key.
static STRIP_COMMENTS: Action = Action { reads: Reads::Discovers(Scanner::SOURCE_ONLY), ..Action::tool("toy-strip") };
/// It sees only its input.
static COMPILE: Action = Action { finish: note_functions, ..Action::tool("toy-compile") };

const TO_ASSEMBLY: &str =
    r"s/(\w+) = (\w+)/\t.globl\t\1\n\t.type\t\1,@function\n\1:\n\tmovl\t$\2, %eax\n\tretq\n\t.size\t\1, .-\1/";

fn find(prober: &mut Prober<'_>, _: &Search<'_>) -> Result<Finding> {
    match prober.on_path("sed") {
        Some(sed) => Finding::of(Toy { sed }),
        None => Ok(Finding::Missing("the toy language needs sed on PATH".into())),
    }
}

struct Toy {
    sed: PathBuf,
}

impl Toolchain for Toy {
    fn version(&self) -> &str {
        "1"
    }

    fn plan(&self, draft: &mut Draft<'_, '_>, _: Vendors) -> Result<()> {
        for target in &draft.spec.targets {
            let branch = target.branch();
            let stripped = format!("{branch}.stripped");
            let mut strip =
                draft.tool_step(&STRIP_COMMENTS, &branch, &self.sed, words!["/^#/d", draft.graph.source])?;
            strip.command.in_package = true;
            strip.command.stdout = Some(stripped.clone());
            draft.add(strip.with_output(Output::of_stage(Stage::Preprocessed, &stripped)));

            let asm = format!("{branch}.s");
            let mut compile = draft.tool_step(&COMPILE, &branch, &self.sed, words!["-E", TO_ASSEMBLY, stripped])?;
            compile.command.stdout = Some(asm.clone());
            draft.add(compile.with_input(&stripped).with_output(Output::of_stage(Stage::Asm, &asm)));
        }
        Ok(())
    }
}
