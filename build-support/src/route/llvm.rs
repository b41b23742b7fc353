//! The steps that all LLVM routes share: from IR to optimized IR to PTX.

use super::images::ptx_file;
use super::{Planner, words};
use crate::arch::Arch;
use crate::error::bail;
use crate::parse::ptx::version_text;
use crate::step::{Action, Output};
use crate::toolchain::{Expansion, Llvm};
use crate::{Result, Stage};

/// How to optimize and generate code.
pub struct Backend {
    /// Such as `-O3`.
    level: String,
    /// The PTX version, times ten.
    ptx: u32,
    fuses_floats: bool,
    unrolls: bool,
    /// LLVM's own options.
    options: Vec<String>,
}

impl Backend {
    /// What clang would have done if it had not stopped after its front end.
    pub fn of_clang(expansion: &Expansion) -> Self {
        let last = |prefix: &str| expansion.words.iter().rev().find_map(|word| word.strip_prefix(prefix));
        let versions =
            expansion.operands("-target-feature").filter_map(|feature| feature.strip_prefix("+ptx")?.parse().ok());
        Self {
            level: match last("-O") {
                Some(level @ ("0" | "1" | "2" | "s" | "z")) => format!("-O{level}"),
                _ => "-O3".to_owned(),
            },
            ptx: versions.max().unwrap_or(0),
            fuses_floats: last("-ffp-contract=").is_none_or(|mode| mode == "fast"),
            unrolls: !expansion.has("-fno-unroll-loops"),
            options: expansion.operands("-mllvm").map(str::to_owned).collect(),
        }
    }
}

impl Planner<'_, '_> {
    /// Plans all that follows the IR in the file `ir`.
    pub(super) fn plan_backend(&mut self, llvm: &Llvm, arch: Arch, ir: &str, backend: &Backend) -> Result<()> {
        let ptx = self.plan.options.max_ptx.map_or(backend.ptx, |cap| cap.min(backend.ptx));
        if ptx < arch.first_ptx() && ptx < backend.ptx {
            bail!(
                "{arch} needs PTX {}, but the PTX version is capped at {}; raise the cap, or drop {arch}",
                version_text(arch.first_ptx()),
                version_text(ptx)
            );
        }
        let target = [words![format!("-mcpu={arch}"), format!("-mattr=+ptx{ptx}")], backend.options.clone()].concat();
        let (branch, bitcode, text) = (arch.to_string(), format!("{arch}.opt.bc"), format!("{arch}.opt.ll"));

        let mut args = [words![backend.level], target.clone()].concat();
        // clang unrolls from -O2 on, and opt at every level.
        args.extend((!backend.unrolls || backend.level == "-O1").then(|| "-disable-loop-unrolling".into()));
        let step =
            self.isolated_step(Action::Optimize, &branch, &llvm.opt, [args, words![ir, "-o", bitcode]].concat())?;
        self.add(step, &[ir], [Output::new(&bitcode, None)]);

        let step = self.isolated_step(Action::PrintIr, &branch, &llvm.opt, words!["-S", bitcode, "-o", text])?;
        self.add(step, &[&bitcode], [Output::new(&text, Stage::OptIr)]);

        // Without `-fp-contract`, results change; without `-dwarf-directory=0`, ptxas rejects the `.file` lines.
        let level = backend.level.replace(['s', 'z'], "2");
        let mut args = [words![level, "-dwarf-directory=0"], target].concat();
        args.extend(backend.fuses_floats.then(|| "-fp-contract=fast".into()));
        let step = self.isolated_step(
            Action::Generate,
            &branch,
            &llvm.llc,
            [args, words![bitcode, "-o", ptx_file(arch)]].concat(),
        )?;
        self.add(step, &[&bitcode], [Output::new(&ptx_file(arch), Stage::Ptx)]);
        self.plan_cubin(arch, &level)
    }
}
