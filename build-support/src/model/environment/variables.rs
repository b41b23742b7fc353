//! The variables that matter to a build, by the way in which they do.

/// Variables that change what a compiler's driver or preprocessor does. They are passed on, and keyed in this order.
pub const KEYED: &[&str] = &[
    "CCC_OVERRIDE_OPTIONS",
    "CL",
    "CLANG_NO_DEFAULT_CONFIG",
    "COMPILER_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "CUDAFE_FLAGS",
    "C_INCLUDE_PATH",
    "EXTERNAL_INCLUDE",
    "GCC_EXEC_PREFIX",
    "INCLUDE",
    "INCLUDES",
    "LIBRARIES",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVLINK_FLAGS",
    "NVVM_FLAGS",
    "NV_NVVM_VERSION",
    "OCG_FLAGS",
    "PTXAS_FLAGS",
    "SOURCE_DATE_EPOCH",
    "SYSTEM_INCLUDES",
    "_CL_",
];

/// Variables by which kdump chooses tools and architectures.
pub const CHOOSING: &[&str] = &[
    "CUDA_COMPUTE_CAP",
    "CUDA_HOME",
    "CUDA_PATH",
    "KDUMP_ARCH",
    "KDUMP_CLANG",
    "KDUMP_COMPILER",
    "KDUMP_INCREMENTAL",
    "KDUMP_PASS_ENV",
    "NVCC",
];

/// Variables that choose the tools of the languages other than CUDA, whose builds alone depend on them.
pub const FOR_OTHER_LANGUAGES: &[&str] =
    &["CC", "CFLAGS", "CXX", "CXXFLAGS", "KDUMP_LIBCLC", "RUSTC", "RUSTC_BOOTSTRAP"];

/// Variables that say where ROCm is. Only builds for AMD's GPUs depend on them.
pub const FOR_ROCM: &[&str] = &["HIP_DEVICE_LIB_PATH", "HIP_PATH", "ROCM_PATH"];

/// Variables that change what `native` means for AMD's GPUs. kdump applies them itself, since Linux's list ignores them.
pub const FOR_AMD_GPUS: &[&str] =
    &["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION", "ROCR_VISIBLE_DEVICES"];

/// Variables that change what NVRTC does. It runs within the process, so they cannot be kept from it.
pub const FOR_NVRTC: &[&str] = &["EDG_BASE", "NVRTCWIZ", "NVRTC_APPEND_FLAGS", "NV_NVVM_VERSION"];

/// Variables that leave the output alone, but whose change must run a build script again.
pub const STEERING: &[&str] =
    &["DOCS_RS", "KDUMP_CACHE", "KDUMP_CACHE_DIR", "KDUMP_SKIP", "KDUMP_TRACE", "KDUMP_TRACE_STAGES"];

/// Variables that say where to search for a tool that none names.
pub const SEARCHING: &[&str] = &["CONDA_PREFIX", "PATH", "VIRTUAL_ENV"];

/// Variables that are passed on without being keyed.
///
/// Cargo puts the checkout into some, and Windows runs nothing without the others.
pub const UNKEYED: &[&str] =
    &["PATH", "LD_LIBRARY_PATH", "HOME", "TMPDIR", "SYSTEMROOT", "TEMP", "TMP", "COMSPEC", "PATHEXT"];

/// Variables that are in no step's key, but decide which tools are found.
pub const FINDING: &[&str] = &["CONDA_PREFIX", "HOME", "LD_LIBRARY_PATH", "PATH", "VIRTUAL_ENV"];
