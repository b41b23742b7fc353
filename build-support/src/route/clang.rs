//! CUDA through clang: its preprocessor and front end, and for libraries its host pass.

use super::images::FATBIN_FILE;
use super::llvm::Backend;
use super::{Planner, reporting_flags, words};
use crate::arch::{Arch, HOST};
use crate::error::{bail, error};
use crate::request::LineTables;
use crate::roots::{label, work_file};
use crate::step::{Action, Command, Output, Step};
use crate::toolchain::{Expansion, GET_TOOLKIT, Llvm};
use crate::{Result, Stage};

/// What stands in for the toolkit's headers when there is no toolkit.
const BARE_HEADER: &str = include_str!("bare_cuda.h");
const BARE_HEADER_FILE: &str = "include/cuda_runtime.h";
const BARE_HEADER_ALIASES: [&str; 5] =
    ["cuda.h", "cuda_runtime_api.h", "device_launch_parameters.h", "vector_functions.h", "vector_types.h"];
/// The PTX version that the header's warp functions need, times ten.
const BARE_HEADER_PTX: u32 = 70;

/// What nvcc's `--use_fast_math` does. clang's `-ffast-math` would also assume that there are no NaNs.
const FAST_MATH: [&str; 6] = [
    "-fgpu-flush-denormals-to-zero",
    "-fgpu-approx-transcendentals",
    "-mllvm",
    "-nvptx-prec-divf32=0",
    "-mllvm",
    "-nvptx-prec-sqrtf32=0",
];

impl Planner<'_, '_> {
    pub(super) fn plan_clang(&mut self, llvm: &Llvm, with_host: bool) -> Result<()> {
        if self.toolchain.toolkit().is_none() {
            if with_host {
                bail!("objects and libraries need the CUDA toolkit, with clang too. {GET_TOOLKIT}");
            }
            self.plan.supplied.push((BARE_HEADER_FILE.into(), BARE_HEADER.into()));
            let alias = |name| (format!("include/{name}"), b"#include \"cuda_runtime.h\"\n".to_vec());
            self.plan.supplied.extend(BARE_HEADER_ALIASES.map(alias));
        }
        for arch in self.plan.archs.clone() {
            self.plan_clang_device(llvm, arch)?;
        }
        self.plan_sass()?;
        self.plan_fatbin()?;
        if with_host { self.plan_clang_host(llvm) } else { Ok(()) }
    }

    fn plan_clang_device(&mut self, llvm: &Llvm, arch: Arch) -> Result<()> {
        let options = &self.plan.options;
        let mut args = [words!["--cuda-device-only", format!("--cuda-gpu-arch={arch}")], self.clang_flags()?].concat();
        if self.toolchain.toolkit().is_none() {
            args.push(format!("--cuda-feature=+ptx{}", arch.first_ptx().max(BARE_HEADER_PTX)));
        }
        args.extend(FAST_MATH.iter().filter(|_| options.fast_math).map(|&flag| flag.to_owned()));
        // `-gline-tables-only` can mark the PTX `debug`, which stops ptxas from optimizing.
        args.extend(if options.device_debug { words!["-O0", "-g"] } else { words!["-gline-directives-only"] });

        let (branch, ir) = (arch.to_string(), format!("{arch}.ll"));
        let with_cure = |cause: crate::Error| match &cause.0 {
            said if said.contains("gpu architecture") => {
                error!("clang {} does not know the architecture {arch}; check it, or use a newer clang", llvm.version)
            }
            said if said.contains("unknown argument") => {
                error!("{said}\nA flag that only nvcc knows belongs in .nvcc_flag().")
            }
            _ => cause,
        };
        let (preprocessed, _) = self.plan_clang_preprocessor(llvm, &branch, &args).map_err(with_cure)?;
        // The order of a value's uses steers the optimizer, and text loses it unless told.
        args.extend(words!["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-Xclang", "-emit-llvm-uselists"]);
        let (step, expansion) = self.clang_step(llvm, Action::FrontEnd, &branch, args, &ir)?;
        self.add_with_supplied(step, &[&preprocessed], Output::new(&ir, Stage::Ir));
        self.plan_backend(llvm, arch, &ir, &Backend::of_clang(&expansion))
    }

    fn plan_clang_host(&mut self, llvm: &Llvm) -> Result<()> {
        let (options, archs) = (&self.plan.options, &self.plan.archs);
        // The newer driver leaves the registration of kernels to its own linker.
        let mut args = words!["--cuda-host-only", "--no-offload-new-driver"];
        args.extend(archs.iter().map(|arch| format!("--cuda-gpu-arch={arch}")));
        args.extend((!cfg!(windows)).then(|| "-fPIC".into()));
        args.extend((options.line_tables != LineTables::Stripped).then(|| "-gline-tables-only".into()));
        args.extend(self.clang_flags()?);
        args.extend(options.host_flags.iter().cloned());

        let branch = Arch::join(archs);
        let (preprocessed, _) = self.plan_clang_preprocessor(llvm, HOST, &args)?;
        args.extend(words!["-c", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", work_file(FATBIN_FILE)]);
        let (mut step, _) = self.clang_step(llvm, Action::CompileHost, &branch, args, "unit.o")?;
        if self.plan.options.relocatable {
            // The symbol that registers relocatable code is made from the module's name, and must differ between
            // libraries. clang lets only a module that is read from standard input be named.
            let module = format!("{}/{}", self.plan.options.namespace, label(&self.plan.source));
            step.command.args.pop();
            step.command.args.extend(words![
                "-include",
                self.plan.source,
                "-Xclang",
                "-main-file-name",
                "-Xclang",
                module,
                "-"
            ]);
        }
        self.add(step, &[&preprocessed, FATBIN_FILE], [Output::new("unit.o", Stage::Object)]);
        Ok(())
    }

    fn plan_clang_preprocessor(&mut self, llvm: &Llvm, branch: &str, args: &[String]) -> Result<(String, Expansion)> {
        let (args, file) = ([args.to_vec(), words!["-E"]].concat(), format!("{branch}.ii"));
        let (step, expansion) = self.clang_step(llvm, Action::Preprocess, branch, args, &file)?;
        self.add_with_supplied(step, &[], Output::new(&file, Stage::Preprocessed));
        Ok((file, expansion))
    }

    fn add_with_supplied(&mut self, step: Step, inputs: &[&str], output: Output) {
        let supplied: Vec<_> = self.plan.supplied.iter().map(|(file, _)| file.clone()).collect();
        self.add(
            step,
            &inputs.iter().copied().chain(supplied.iter().map(String::as_str)).collect::<Vec<_>>(),
            [output],
        );
    }

    /// The flags for both sides.
    fn clang_flags(&self) -> Result<Vec<String>> {
        let options = &self.plan.options;
        let mut args = words!["-x", "cuda", format!("-O{}", options.opt_level.unwrap_or(3))];
        // nvcc's default; clang's changes between versions.
        args.push(format!("-std={}", options.standard.as_deref().unwrap_or("gnu++17")));
        args.extend(words!["-Wno-unknown-cuda-version", "-Qunused-arguments", "-ffile-compilation-dir=."]);
        args.extend(self.plan.roots.prefix_maps());
        args.extend(options.host_target.iter().map(|target| format!("--target={target}")));
        args.extend(options.relocatable.then(|| "-fgpu-rdc".into()));
        args.extend(options.warnings_as_errors.then(|| "-Werror".into()));
        match self.toolchain.toolkit().map(|toolkit| toolkit.clang_root()) {
            Some(root) => args.push(format!("--cuda-path={}", self.portable(&root)?)),
            None => args.extend(words![
                "-nocudainc",
                "-nocudalib",
                "--cuda-path=/nonexistent",
                "-include",
                work_file(BARE_HEADER_FILE)
            ]),
        }
        args.extend(self.preprocessor_flags.iter().flat_map(|(flag, operand)| words![flag, operand]));
        args.extend(options.flags.iter().cloned());
        match self.toolchain.toolkit().map(|toolkit| toolkit.clang_root().join("include/cccl")) {
            // CUDA 13 moved these headers, and only nvcc knows.
            Some(cccl) if cccl.is_dir() => args.extend(words!["-isystem", self.portable(&cccl)?]),
            Some(_) => {}
            None => args.extend(words!["-isystem", work_file("include")]),
        }
        Ok(args)
    }

    fn clang_step(
        &mut self,
        llvm: &Llvm,
        action: Action,
        branch: &str,
        mut args: Vec<String>,
        output: &str,
    ) -> Result<(Step, Expansion)> {
        args.extend(reporting_flags(action));
        args.extend(words!["-o", work_file(output)]);
        // Left alone, the unit's id would be made from the path.
        let with_source = |cuid: &str, source: &str| [args.clone(), words![format!("-cuid={cuid}"), source]].concat();
        let mut expansion = self.prober.expand(&llvm.clang.path, &with_source("0", "-"), &self.plan.roots)?;
        self.audit(&expansion.words);
        let linked =
            ["-mlink-builtin-bitcode", "-mlink-bitcode-file"].into_iter().flat_map(|flag| expansion.operands(flag));
        let linked: Vec<_> = linked.map(|file| self.prober.folder.join(file)).collect();
        linked.into_iter().for_each(|file| expansion.tool.add_file(file));

        let command = Command {
            program: self.portable(&llvm.clang.path)?,
            args: with_source(&self.seed(), &self.plan.source),
            variables: self.prober.environment.keyed()?,
            in_package: true,
            stdout: None,
        };
        let (tool, portable) = (expansion.tool.clone(), expansion.portable(&self.plan.roots));
        let step = Step {
            action,
            arch: branch.to_owned(),
            command,
            tool,
            expansion: portable,
            inputs: Vec::new(),
            outputs: Vec::new(),
        };
        Ok((step, expansion))
    }
}
