//! What to do about a failed step, where the tool's own words would not say.

use super::Plan;
use crate::language::Language;
use crate::record::Run;
use crate::step::{Action, Step};
use crate::toolchain::{GET_TOOLKIT, Toolchain};

/// What clang or llc says when a kernel uses something that only the toolkit has.
const LACKING: [&str; 9] = [
    "Cannot select",
    "file not found",
    "is unavailable",
    "no libcall",
    "no matching function",
    "no template named",
    "reference to __host__",
    "undeclared identifier",
    "unknown type name",
];

pub fn missing_tool(step: &Step) -> String {
    let (program, stage) = (&step.command.program, step.outputs.iter().find_map(|output| output.stage));
    let cure = match program.split('-').next() {
        Some("mlir") => "Install the MLIR tools of clang's LLVM (on Debian: apt install mlir-22-tools).",
        Some("llvm") => "Install clang and the tools of its LLVM (on Debian: apt install clang-22 llvm-22).",
        _ => GET_TOOLKIT,
    };
    let needing = stage.map_or("this build".to_owned(), |stage| format!("the `{stage}` stage"));
    format!("{needing} needs {program}, which was not found. {cure}")
}

pub fn advise(run: &Run, plan: &Plan) -> Option<String> {
    if run.was_killed() {
        return Some(
            "The system may have run out of memory. Run fewer compilers at once, for example with KDUMP_JOBS=1.".into(),
        );
    }
    if plan.language == Language::Cuda || run.action == Action::Assemble {
        return for_cuda(run, plan);
    }
    let (said, version) = (|text: &str| run.messages.contains(text), &plan.toolchain.llvm()?.version);
    match (&plan.toolchain, run.action) {
        (_, Action::Import) if ["Producer: 'LLVM", "Invalid record", "Unknown attribute kind"].into_iter().any(said) => Some(format!(
            "The bitcode is damaged, or comes from a newer LLVM than {version}; if so, set KDUMP_CLANG to a newer clang."
        )),
        (_, Action::Translate) if said("E0554") || said("E0658") => Some(
            "Kernels for a GPU need features of nightly Rust, such as #![feature(abi_ptx)]. On stable Rust, set RUSTC_BOOTSTRAP=1."
                .into(),
        ),
        (Toolchain::Rustc { rustc, llvm, .. }, action) if action != Action::Translate && rustc.llvm_major > llvm.major() => {
            Some(format!(
                "rustc {} writes the IR of LLVM {}, which LLVM {version} may not read. Install that version of clang and LLVM.",
                rustc.version, rustc.llvm_major
            ))
        }
        (_, Action::Translate) if said("not defined at compile time") => {
            Some("rustc sees only a few variables; name others in KDUMP_PASS_ENV.".into())
        }
        (_, Action::Generate) if said("no libcall") => {
            Some("A GPU has no C library for LLVM's math intrinsics; call libdevice's functions, such as __nv_expf.".into())
        }
        (_, Action::Scope | Action::Export) => Some("The lowering left something that LLVM lacks; give a pass pipeline that lowers it.".into()),
        _ => None,
    }
}

fn for_cuda(run: &Run, plan: &Plan) -> Option<String> {
    let (said, toolchain) = (|text: &str| run.messages.contains(text), &plan.toolchain);
    let Some(toolkit) = toolchain.toolkit() else {
        let advice = "No CUDA toolkit was found, so only kdump's small built-in header was available.";
        return LACKING.into_iter().any(said).then(|| format!("{advice} If this kernel needs more: {GET_TOOLKIT}"));
    };
    let cuda = &toolkit.version;
    let is_in_wrapper = |line: &str| line.starts_with("$CLANG/include/") && line.contains("error: ");
    if said("unsupported GNU version") || said("unsupported clang version") {
        let host = plan.host_compiler.as_deref().unwrap_or("this host compiler");
        Some(format!(
            "CUDA {cuda} does not support {host}. Set NVCC_CCBIN to an older host compiler, or CUDA_HOME to a newer toolkit."
        ))
    } else if said("'curand_mtgp32_kernel.h' file not found") {
        Some(format!(
            "clang needs cuRAND's headers in CUDA {cuda}. Install them: `pip install nvidia-curand` or `conda install libcurand-dev`."
        ))
    } else if run.messages.lines().any(is_in_wrapper) {
        let clang = toolchain.version();
        Some(format!(
            "clang {clang} seems too old for CUDA {cuda}. Set KDUMP_CLANG to a newer clang, or CUDA_HOME to an older toolkit."
        ))
    } else if said("is not defined for option 'gpu-name'") {
        Some(format!(
            "CUDA {cuda} does not support {}. Choose another architecture, or set CUDA_HOME to a toolkit that has it.",
            run.arch
        ))
    } else {
        None
    }
}
