//! CUDA through clang: the device pass for each architecture, and for libraries the host pass.

use super::images::FATBIN_FILE;
use super::{Planner, words};
use crate::arch::{Arch, HOST};
use crate::error::{bail, error};
use crate::request::{LineTables, Options};
use crate::roots::{label, work_file};
use crate::step::{Action, Output};
use crate::toolchain::{GET_TOOLKIT, Llvm};
use crate::{Result, Stage};

/// What stands in for the toolkit's headers when there is no toolkit.
const BARE_HEADER: &str = include_str!("bare_cuda.h");
const BARE_HEADER_FILE: &str = "include/cuda_runtime.h";
const BARE_HEADER_ALIASES: [&str; 5] =
    ["cuda.h", "cuda_runtime_api.h", "device_launch_parameters.h", "vector_functions.h", "vector_types.h"];

/// What nvcc's flags for numerics do. clang's `-ffast-math` would also assume that there are no NaNs.
fn numeric_flags(options: &Options) -> Vec<String> {
    let (is_fast, given) = (options.fast_math, |name: &str| options.numerics.get(name).copied());
    let flags: [(bool, &[&str]); 5] = [
        (given("fmad") == Some(false), &["-ffp-contract=off"]),
        (given("ftz").unwrap_or(is_fast), &["-fgpu-flush-denormals-to-zero"]),
        (is_fast, &["-fgpu-approx-transcendentals"]),
        (
            !given("prec-div").unwrap_or(!is_fast),
            &["-mllvm", if is_fast { "-nvptx-prec-divf32=0" } else { "-nvptx-prec-divf32=1" }],
        ),
        (!given("prec-sqrt").unwrap_or(!is_fast), &["-mllvm", "-nvptx-prec-sqrtf32=0"]),
    ];
    flags.iter().filter(|(is_on, _)| *is_on).flat_map(|(_, words)| words.iter().map(|&word| word.to_owned())).collect()
}

impl Planner<'_, '_> {
    pub(super) fn plan_cuda(&mut self, llvm: &Llvm, with_host: bool) -> Result<()> {
        if self.toolchain.toolkit().is_none() {
            if with_host {
                bail!("objects and libraries need the CUDA toolkit, with clang too. {GET_TOOLKIT}");
            }
            self.plan.supplied.push((BARE_HEADER_FILE.into(), BARE_HEADER.into()));
            let alias = |name| (format!("include/{name}"), b"#include \"cuda_runtime.h\"\n".to_vec());
            self.plan.supplied.extend(BARE_HEADER_ALIASES.map(alias));
        }
        for arch in self.plan.targets.gpus.clone() {
            self.plan_clang_device(llvm, arch)?;
        }
        self.plan_images()?;
        if with_host { self.plan_clang_host(llvm) } else { Ok(()) }
    }

    fn plan_clang_device(&mut self, llvm: &Llvm, arch: Arch) -> Result<()> {
        let mut args = [words!["--cuda-device-only", format!("--cuda-gpu-arch={arch}")], self.cuda_flags()?].concat();
        args.extend(numeric_flags(&self.plan.options));
        args.extend(self.gpu_flags(arch));
        let with_cure = |cause: crate::Error| match &cause.0 {
            said if said.contains("gpu architecture") => {
                error!("clang {} does not know the architecture {arch}; check it, or use a newer clang", llvm.version)
            }
            said if said.contains("unknown argument") => {
                error!("{said}\nA flag that only nvcc knows belongs in .nvcc_flag().")
            }
            _ => cause,
        };
        let (ir, backend) = self.plan_clang_front_end(llvm, &arch.to_string(), args).map_err(with_cure)?;
        self.plan_gpu_backend(llvm, arch, &ir, &backend)
    }

    fn plan_clang_host(&mut self, llvm: &Llvm) -> Result<()> {
        let (options, archs) = (&self.plan.options, &self.plan.targets.gpus);
        // The newer driver leaves the registration of kernels to its own linker.
        let mut args = words!["--cuda-host-only", "--no-offload-new-driver"];
        args.extend(archs.iter().map(|arch| format!("--cuda-gpu-arch={arch}")));
        args.extend((!cfg!(windows)).then(|| "-fPIC".into()));
        args.extend((options.line_tables != LineTables::Stripped).then(|| "-gline-tables-only".into()));
        args.extend(self.cuda_flags()?);
        args.extend(options.host_flags.iter().cloned());

        let branch = Arch::join(archs);
        let preprocessed = self.plan_clang_preprocessor(llvm, HOST, &args)?;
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

    /// The flags for both sides.
    fn cuda_flags(&self) -> Result<Vec<String>> {
        let options = &self.plan.options;
        // nvcc's default standard; clang's changes between versions.
        let mut args = words!["-x", "cuda", format!("-std={}", options.standard.as_deref().unwrap_or("gnu++17"))];
        args.extend(options.host_target.iter().map(|target| format!("--target={target}")));
        args.extend(options.relocatable.then(|| "-fgpu-rdc".into()));
        args.extend(self.toolkit_flags()?);
        if self.toolchain.toolkit().is_none() {
            args.extend(words!["-nocudainc", "-nocudalib", "-include", work_file(BARE_HEADER_FILE)]);
        }
        args.extend(self.clang_flags());
        match self.toolchain.toolkit().map(|toolkit| toolkit.clang_root().join("include/cccl")) {
            // CUDA 13 moved these headers, and only nvcc knows.
            Some(cccl) if cccl.is_dir() => args.extend(words!["-isystem", self.portable(&cccl)?]),
            Some(_) => {}
            None => args.extend(words!["-isystem", work_file("include")]),
        }
        Ok(args)
    }
}
