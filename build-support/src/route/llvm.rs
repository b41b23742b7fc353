//! The steps that all LLVM routes share: from IR to optimized IR, and on to PTX or assembly.

use super::images::ptx_file;
use super::{Planner, words};
use crate::arch::Arch;
use crate::error::bail;
use crate::parse::ptx::version_text;
use crate::rewrite::PARTS;
use crate::step::{Action, Command, Output, Step};
use crate::toolchain::{Expansion, Llvm};
use crate::{Result, Stage};

/// How to optimize and generate code.
pub struct Backend {
    pub triple: String,
    pub cpu: String,
    /// Such as `-O3`.
    level: String,
    /// The PTX version, times ten.
    ptx: u32,
    /// LLVM's own options, for opt, for llc, and for both.
    for_opt: Vec<String>,
    for_llc: Vec<String>,
    pub for_both: Vec<String>,
}

impl Backend {
    /// What clang would have done if it had not stopped after its front end.
    pub fn of_clang(expansion: &Expansion) -> Self {
        let last = |prefix: &str| expansion.words.iter().rev().find_map(|word| word.strip_prefix(prefix));
        let operand = |flag| expansion.operands(flag).next().unwrap_or_default().to_owned();
        let versions =
            expansion.operands("-target-feature").filter_map(|feature| feature.strip_prefix("+ptx")?.parse().ok());
        let level = last("-O").filter(|level| ["0", "1", "2", "s", "z"].contains(level)).unwrap_or("3");
        let if_so = |condition: bool, flag: &str| condition.then(|| flag.to_owned());

        let for_opt = [
            // clang unrolls from -O2 on, and opt at every level.
            if_so(expansion.has("-fno-unroll-loops") || level == "1", "-disable-loop-unrolling"),
            if_so(!expansion.has("-vectorize-loops") && "23s".contains(level), "-force-vector-width=1"),
            if_so(!expansion.has("-vectorize-slp"), "-vectorize-slp=false"),
        ];
        let is_gpu = operand("-triple").starts_with("nvptx");
        let for_llc = [
            // Without it, results change. For the host, the IR itself says what may be fused.
            if_so(is_gpu && last("-ffp-contract=").is_none_or(|mode| mode == "fast"), "-fp-contract=fast"),
            if_so(operand("-mrelocation-model") == "pic", "-relocation-model=pic"),
            if_so(expansion.has("-ffunction-sections"), "-function-sections"),
            if_so(expansion.has("-femulated-tls"), "-emulated-tls"),
            if_so(expansion.has("-fdata-sections"), "-data-sections"),
        ];
        let library = last("-fveclib=").map(|name| format!("-vector-library={}", name.replace("libmvec", "LIBMVEC")));
        Self {
            triple: operand("-triple"),
            cpu: operand("-target-cpu"),
            level: format!("-O{level}"),
            ptx: versions.max().unwrap_or(0),
            for_opt: for_opt.into_iter().flatten().collect(),
            for_llc: for_llc.into_iter().flatten().collect(),
            for_both: expansion.operands("-mllvm").map(str::to_owned).chain(library).collect(),
        }
    }

    fn code_level(&self) -> String {
        self.level.replace(['s', 'z'], "2")
    }
}

/// What the steps of one branch share.
struct Branch<'a> {
    name: &'a str,
    llvm: &'a Llvm,
    backend: &'a Backend,
    /// The flags that both opt and llc get.
    target: Vec<String>,
}

impl<'a> Branch<'a> {
    fn new(name: &'a str, llvm: &'a Llvm, backend: &'a Backend, target: Vec<String>) -> Self {
        Self { name, llvm, backend, target: [target, backend.for_both.clone()].concat() }
    }
}

impl Planner<'_, '_> {
    /// Plans all that follows the IR in the file `ir`, up to the cubin.
    pub(super) fn plan_gpu_backend(&mut self, llvm: &Llvm, arch: Arch, ir: &str, backend: &Backend) -> Result<()> {
        let ptx = self.plan.options.max_ptx.map_or(backend.ptx, |cap| cap.min(backend.ptx));
        if ptx < arch.first_ptx() && ptx < backend.ptx {
            bail!(
                "{arch} needs PTX {}, but the PTX version is capped at {}; raise the cap, or drop {arch}",
                version_text(arch.first_ptx()),
                version_text(ptx)
            );
        }
        let target = words![format!("-mcpu={arch}"), format!("-mattr=+ptx{ptx}")];
        self.plan_code(
            &Branch::new(&arch.to_string(), llvm, backend, target),
            ir,
            Output::new(&ptx_file(arch), Stage::Ptx),
        )?;
        self.plan_cubin(arch, &backend.code_level())
    }

    /// The same for a CPU, up to the object.
    pub(super) fn plan_host_backend(&mut self, llvm: &Llvm, cpu: &str, ir: &str, backend: &Backend) -> Result<()> {
        let target = words![format!("-mcpu={}", backend.cpu)];
        self.plan_code(&Branch::new(cpu, llvm, backend, target), ir, Output::new(&format!("{cpu}.s"), Stage::Asm))?;
        self.plan_object(cpu, &llvm.clang.path, words![format!("--target={}", backend.triple)])?;
        self.plan_analysis(cpu, &backend.cpu, Some(llvm))
    }

    fn plan_code(&mut self, branch: &Branch<'_>, ir: &str, code: Output) -> Result<()> {
        let optimized = self.plan_optimize(branch, ir)?;
        // For people it is printed again, without the order of uses.
        let text = format!("{}.opt.ll", branch.name);
        let step =
            self.isolated_step(Action::PrintIr, branch.name, &branch.llvm.opt, words!["-S", optimized, "-o", text])?;
        self.add(step, &[&optimized], [Output::new(&text, Stage::OptIr)]);
        if self.plan.options.incremental {
            self.plan_parts(branch, ir, code)
        } else {
            self.plan_generate(branch, &optimized, code)
        }
    }

    fn plan_parts(&mut self, branch: &Branch<'_>, ir: &str, code: Output) -> Result<()> {
        let (notes, mut parts) = (format!("{}.parts.txt", branch.name), Vec::new());
        let names: Vec<_> = (0..PARTS).map(|index| format!("{}.part{index}.ll", branch.name)).collect();
        let outputs = names.iter().chain([&notes]).map(|file| Output::new(file, None));
        self.add(Step::new(Action::Split, branch.name, Command::default()), &[ir], outputs);
        for name in &names {
            let (optimized, ptx) = (self.plan_optimize(branch, name)?, name.replace(".ll", ".ptx"));
            self.plan_generate(branch, &optimized, Output::new(&ptx, None))?;
            parts.push(ptx);
        }
        let inputs: Vec<_> = [&notes].into_iter().chain(&parts).map(String::as_str).collect();
        self.add(Step::new(Action::Join, branch.name, Command::default()), &inputs, [code]);
        Ok(())
    }

    /// Gives the file of the result. It is kept as text, whose lines can be moved.
    fn plan_optimize(&mut self, Branch { name, llvm, backend, target }: &Branch<'_>, ir: &str) -> Result<String> {
        let optimized = format!("{}.optimized.ll", ir.trim_end_matches(".ll"));
        let rest = words!["-S", "-preserve-ll-uselistorder", ir, "-o", optimized];
        let args = [words![backend.level], backend.for_opt.clone(), target.clone(), rest].concat();
        let step = self.isolated_step(Action::Optimize, name, &llvm.opt, args)?;
        self.add(step, &[ir], [Output::new(&optimized, None)]);
        Ok(optimized)
    }

    fn plan_generate(
        &mut self,
        Branch { name, llvm, backend, target }: &Branch<'_>,
        ir: &str,
        code: Output,
    ) -> Result<()> {
        let mut args = [words![backend.code_level()], backend.for_llc.clone(), target.clone()].concat();
        // ptxas rejects a `.file` line that gives the folder apart.
        args.extend(code.file.ends_with(".ptx").then(|| "-dwarf-directory=0".into()));
        args.extend(words![ir, "-o", code.file]);
        let step = self.isolated_step(Action::Generate, name, &llvm.llc, args)?;
        self.add(step, &[ir], [code]);
        Ok(())
    }
}
