//! OpenCL C for NVIDIA's GPUs, through clang and libclc.

use super::ir::GPU_TRIPLE;
use super::{Planner, words};
use crate::Result;
use crate::roots::{self, work_file};
use crate::step::{Action, Output};
use crate::toolchain::Llvm;

/// The built-in functions that libclc lacks for this target.
const SUPPLEMENT: &str = include_str!("opencl_supplement.cl");
const SUPPLEMENT_SOURCE: &str = "supplement.cl";
const SUPPLEMENT_FILE: &str = "supplement.bc";
/// Those that the hardware has, though clang does not say so.
const EXTENSIONS: &str = "-cl-ext=+cl_khr_fp16,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics";

impl Planner<'_, '_> {
    pub(super) fn plan_opencl(&mut self, llvm: &Llvm) -> Result<()> {
        let libclc = self.prober.libclc(llvm)?;
        self.plan.roots.add(roots::LIBCLC, libclc.parent().unwrap_or(&libclc));
        let language = words!["-x", "cl", format!("--target={GPU_TRIPLE}"), "-Xclang", EXTENSIONS];
        self.plan_supplement(llvm, &language)?;
        // Each calls into the next.
        let mut libraries = vec![work_file(SUPPLEMENT_FILE), self.portable(&libclc)?];
        let libdevice = self.toolchain.toolkit().and_then(|toolkit| toolkit.libdevice());
        libraries.extend(libdevice.map(|file| self.portable(&file)).transpose()?);

        for arch in self.plan.targets.gpus.clone() {
            let options = &self.plan.options;
            let standard = format!("-cl-std={}", options.standard.as_deref().unwrap_or("CL1.2"));
            // Each library names the target in its own way.
            let mut args =
                [language.clone(), words![standard, format!("-march={arch}"), "-Wno-linker-warnings"]].concat();
            args.extend(
                libraries.iter().flat_map(|library| words!["-Xclang", "-mlink-builtin-bitcode", "-Xclang", library]),
            );
            args.extend(options.fast_math.then(|| "-cl-fast-relaxed-math".into()));
            let args = [args, self.toolkit_flags()?, self.clang_flags(), self.gpu_flags(arch)].concat();
            let (ir, backend) = self.plan_clang_front_end(llvm, &arch.to_string(), args)?;
            self.plan.steps.last_mut().into_iter().for_each(|front_end| front_end.inputs.push(SUPPLEMENT_FILE.into()));
            self.plan_gpu_backend(llvm, arch, &ir, &backend)?;
        }
        self.plan_images()
    }

    /// The step is the same for all units, and so runs once for each clang.
    fn plan_supplement(&mut self, llvm: &Llvm, language: &[String]) -> Result<()> {
        self.plan.supplied.push((SUPPLEMENT_SOURCE.into(), SUPPLEMENT.into()));
        let rest = words!["--cuda-path=/nonexistent", "-O3", "-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes"];
        let mut args = [language.to_vec(), rest, words!["-o", SUPPLEMENT_FILE]].concat();
        let expansion =
            self.prober.expand(&llvm.clang.path, &[args.clone(), words!["-"]].concat(), &self.plan.roots)?;
        args.push(SUPPLEMENT_SOURCE.into());
        let mut step = self.isolated_step(Action::Supplement, "all", &llvm.clang.path, args)?;
        step.tool.merge(expansion.tool);
        self.add(step, &[SUPPLEMENT_SOURCE], [Output::new(SUPPLEMENT_FILE, None)]);
        Ok(())
    }
}
