//! The interface for build scripts.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::compiled::Compiled;
use crate::driver::{options, registry, targets};
use crate::error::{bail, error, utf8};
use crate::front::build_script;
use crate::front::generated::Generated;
use crate::front::program::{self, Order};
use crate::model::environment::Environment;
use crate::model::file_name::file_safe;
use crate::model::request::{Setting, SettingKey};
use crate::model::stage::Stage;
use crate::os::threads::locked;
use crate::routes::nvcc;
use crate::tools::probe::Prober;
use crate::vendors::nvidia::Nvidia;
use crate::vendors::nvidia::arch::Arch;
use crate::{Error, Result};

/// Describes a set of kernels, and compiles them from a build script or in a running program.
///
/// A source's ending tells its language: `cu`, `hip`, `cl`, `c`, `cc`, `cpp`, `cxx`, `rs`, `ll`, `bc`, `mlir` or `ptx`.
///
/// Relative paths start at the package's root. Mistakes are reported by [`compile`](Self::compile) and
/// [`compile_lib`](Self::compile_lib).
///
/// ```no_run
/// let mut build = kdump_build::Build::new();
/// build.include("include").define("TILE", "16").std("c++20").arch("8.0;8.6");
/// build.clone().dir("kernels").exclude("old/**").cubin(true).compile("kernels")?;
/// build.file("launch.cu").cudart("shared").compile_lib("launch")?;
/// # Ok::<(), kdump_build::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Build {
    settings: Vec<Setting>,
    generated: Generated,
    assumes_unchanged: bool,
    images: Vec<Stage>,
    mistake: Option<Error>,
}

/// Sources.
impl Build {
    /// A build with no sources and the default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the sources in and below a folder, except hidden ones, those in build folders, and Rust and PTX files.
    ///
    /// C and C++ are added only where host code is asked for.
    pub fn dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.set_path(SettingKey::Dir, "", folder.as_ref())
    }

    /// Adds one source. Its unit is named after the file's stem.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.set_path(SettingKey::File, "", path.as_ref())
    }

    /// Adds several sources.
    pub fn files(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        for path in paths {
            self.file(path);
        }
        self
    }

    /// Adds a source under another name than its stem, or renames one that [`dir`](Self::dir) finds.
    pub fn file_as(&mut self, name: &str, path: impl AsRef<Path>) -> &mut Self {
        self.set_path(SettingKey::NamedFile, &format!("{}/", file_safe(name)), path.as_ref())
    }

    /// Adds generated text under a name such as `fused.cu` or `fused.mlir`. With no known ending, it is CUDA.
    pub fn source(&mut self, name: &str, text: impl Into<String>) -> &mut Self {
        let (stem, ending) = match name.rsplit_once('.') {
            Some(parts) if registry::language_of(name).is_some() => parts,
            _ => (name, "cu"),
        };
        self.generated.sources.push((format!("{}.{ending}", file_safe(stem)), text.into()));
        self
    }

    /// Adds text that sources can `#include` under a name such as `ops/add.h`. It comes before the [`include`](Self::include)
    /// folders.
    pub fn header(&mut self, name: &str, text: impl Into<String>) -> &mut Self {
        self.generated.headers.push((name.to_owned(), text.into()));
        self
    }

    /// Adds a module that was built with [inkwell]. It is copied now, and compiled in another process.
    #[cfg(feature = "llvm22")]
    pub fn module(&mut self, name: &str, module: &inkwell::module::Module<'_>) -> &mut Self {
        self.source(&format!("{name}.ll"), module.print_to_string().to_string_lossy())
    }

    /// Takes the sources that match a pattern for another language than their ending says: `cu`, `cl`, `c` or `cpp`.
    pub fn language_for(&mut self, pattern: &str, language: &str) -> &mut Self {
        self.set_for(pattern, SettingKey::Language, language)
    }

    /// Leaves out the sources that match a pattern such as `moe_*.cu` or `experimental/**`.
    ///
    /// A pattern matches a file's name, or its path from any folder on.
    pub fn exclude(&mut self, pattern: &str) -> &mut Self {
        self.set(SettingKey::Exclude, pattern)
    }
}

/// Options that mean the same for every compiler that has them.
impl Build {
    /// Adds a folder to search for headers. It need not exist.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.set_path(SettingKey::Include, "", folder.as_ref())
    }

    /// Defines a macro, with a value or with `None`. The value reaches the preprocessor exactly as it is.
    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.set(SettingKey::Define, value.into().map_or_else(|| name.to_owned(), |value| format!("{name}={value}")))
    }

    /// Adds architectures: `sm_80`, `8.6`, `sm_90a`, `native`, or a list such as `8.0;8.6+PTX`.
    ///
    /// As in CMake, `80-real` embeds only machine code, and `80-virtual` only PTX.
    ///
    /// `KDUMP_ARCH` overrides them, except in a running program. Without either, `CUDA_COMPUTE_CAP` decides, then the GPUs present, then `sm_75`.
    ///
    /// Code for the host takes `host`, which is the default, or a CPU's name such as `x86-64-v3`.
    pub fn arch(&mut self, archs: &str) -> &mut Self {
        self.set(SettingKey::Arch, archs)
    }

    /// Gives the sources that match a pattern their own architectures, in place of those of [`arch`](Self::arch).
    pub fn arch_for(&mut self, pattern: &str, archs: &str) -> &mut Self {
        self.set_for(pattern, SettingKey::Arch, archs)
    }

    /// Compiles the sources that match a pattern for this architecture in place of any older one, even if `KDUMP_ARCH`
    /// names that.
    pub fn min_arch_for(&mut self, pattern: &str, arch: &str) -> &mut Self {
        self.set_for(pattern, SettingKey::LeastArch, arch)
    }

    /// Sets the standard for the language that has it: `c++20`, `c11`, `CL3.0`, or Rust's edition `2021`.
    pub fn std(&mut self, standard: &str) -> &mut Self {
        self.set(SettingKey::Standard, standard)
    }

    /// Sets the optimization level, from 0 to 3. The default is 3 in every Cargo profile.
    pub fn opt_level(&mut self, level: u32) -> &mut Self {
        self.set(SettingKey::OptLevel, level)
    }

    /// Trades accuracy for speed as nvcc's `--use_fast_math` does.
    pub fn fast_math(&mut self, on: bool) -> &mut Self {
        self.set(SettingKey::FastMath, on)
    }

    /// Limits the registers of each thread, wherever kdump assembles machine code.
    pub fn max_registers(&mut self, count: u32) -> &mut Self {
        self.set(SettingKey::MaxRegisters, count)
    }

    /// Makes the compiler's warnings fail the build.
    pub fn warnings_as_errors(&mut self, on: bool) -> &mut Self {
        self.set(SettingKey::WarningsAsErrors, on)
    }

    /// Compiles device code for cuda-gdb: unoptimized, and with full debug data.
    pub fn device_debug(&mut self, on: bool) -> &mut Self {
        self.set(SettingKey::DeviceDebug, on)
    }

    /// Caps the PTX version, such as `8.4`, for older drivers. The build fails if the toolchain cannot meet it.
    pub fn max_ptx_version(&mut self, version: &str) -> &mut Self {
        self.set(SettingKey::MaxPtx, version)
    }

    /// With `false`, strips the line tables from what is delivered. The cache keeps them.
    pub fn line_tables(&mut self, on: bool) -> &mut Self {
        self.set(SettingKey::LineTables, on)
    }

    /// Makes the line tables of delivered device code name files by absolute paths, for profilers.
    pub fn absolute_paths(&mut self, on: bool) -> &mut Self {
        self.set(SettingKey::AbsolutePaths, on)
    }

    /// Lets device code call into other units. [`compile_lib`](Self::compile_lib) then adds the device link.
    pub fn relocatable(&mut self, on: bool) -> &mut Self {
        self.set(SettingKey::Relocatable, on)
    }

    /// With nvcc, optimizes a library's device code across its units when they are linked. It implies
    /// [`relocatable`](Self::relocatable).
    pub fn lto(&mut self, on: bool) -> &mut Self {
        self.set(SettingKey::Lto, on)
    }

    /// Compiles a large CUDA file in groups of kernels, so that an edit compiles only its own group again.
    ///
    /// The code may differ a little from that of the whole file. `KDUMP_INCREMENTAL` overrides it.
    pub fn incremental(&mut self, on: bool) -> &mut Self {
        self.set(SettingKey::Incremental, on)
    }

    /// Chooses the CUDA runtime that a library links: `static` (the default), `shared` or `none`.
    pub fn cudart(&mut self, linkage: &str) -> &mut Self {
        self.set(SettingKey::Runtime, linkage)
    }

    /// Makes [`compile`](Self::compile) deliver a cubin for each architecture too.
    pub fn cubin(&mut self, on: bool) -> &mut Self {
        self.set_image(Stage::Cubin, on)
    }

    /// Makes [`compile`](Self::compile) deliver a fatbin too: every cubin, and PTX for newer GPUs.
    pub fn fatbin(&mut self, on: bool) -> &mut Self {
        self.set_image(Stage::Fatbin, on)
    }
}

/// Tags, by which `cargo kdump show` finds a function even where it has been inlined.
impl Build {
    /// Names a function, as `KDUMP_TAG("name")` does in C, C++ and CUDA. No instruction changes.
    pub fn tag(&mut self, function: &str, name: &str) -> &mut Self {
        if name.contains('=') {
            self.mistake = Some(error!("the tag `{name}` holds a `=`; choose another name"));
        }
        self.set(SettingKey::Tag, format!("{function}={name}"))
    }

    /// Takes the values of a string attribute in LLVM IR or MLIR as tags. One that ends in `_name` counts anyway.
    pub fn tag_attribute(&mut self, key: &str) -> &mut Self {
        self.set(SettingKey::TagAttribute, key)
    }
}

/// Compilers and their own flags. Each call adds one word of a command line.
impl Build {
    /// Chooses `nvcc`, `clang` or `nvrtc` for CUDA, and `clang` or `cc` for C and C++. `KDUMP_COMPILER` overrides it.
    ///
    /// The default is the first that is installed. `nvrtc` needs this crate's feature of that name.
    pub fn compiler(&mut self, name: &str) -> &mut Self {
        self.set(SettingKey::Compiler, name)
    }

    /// Has NVRTC make an instance of a template, such as `sum<float>`. [`Compiled::lowered_name`] gives its symbol.
    pub fn name_expression(&mut self, expression: &str) -> &mut Self {
        self.set(SettingKey::NameExpression, expression)
    }

    /// Replaces the default lowering of MLIR with these passes, as mlir-opt's `--pass-pipeline` takes them.
    pub fn mlir_pipeline(&mut self, passes: &str) -> &mut Self {
        self.set(SettingKey::MlirPipeline, passes)
    }

    /// Adds a flag for every source's compiler. nvcc's common flags are translated for clang.
    pub fn flag(&mut self, flag: &str) -> &mut Self {
        self.set(SettingKey::Flag, flag)
    }

    /// Adds a flag for the sources that match a pattern.
    pub fn flag_for(&mut self, pattern: &str, flag: &str) -> &mut Self {
        self.set_for(pattern, SettingKey::Flag, flag)
    }

    /// Adds a flag that only nvcc gets.
    pub fn nvcc_flag(&mut self, flag: &str) -> &mut Self {
        self.set(SettingKey::NvccFlag, flag)
    }

    /// Adds a flag that only clang gets.
    pub fn clang_flag(&mut self, flag: &str) -> &mut Self {
        self.set(SettingKey::ClangFlag, flag)
    }
}

/// Compiling.
impl Build {
    /// Compiles each source to PTX, and writes `$OUT_DIR/<name>.rs`.
    ///
    /// For `saxpy.cu` that file holds:
    ///
    /// | item | what it is |
    /// |---|---|
    /// | `SAXPY: &str` | the PTX of the lowest architecture |
    /// | `SAXPY_KERNELS: &[&str]` | the kernels' names |
    /// | `SAXPY_SM_80_PTX: &str` | the PTX of one architecture |
    /// | `SAXPY_SM_80_CUBIN: &[u8]` | with [`cubin`](Self::cubin), its machine code |
    /// | `SAXPY_FATBIN: &[u8]` | with [`fatbin`](Self::fatbin), all of it in one |
    /// | `saxpy_image(major, minor) -> Option<&[u8]>` | the best cubin or NUL-terminated PTX for a GPU |
    ///
    /// For AMD's architectures it holds the kernels' names, and:
    ///
    /// | item | what it is |
    /// |---|---|
    /// | `SAXPY_GFX942_CODE_OBJECT: &[u8]` | the machine code of one architecture |
    /// | `SAXPY_BUNDLE: &[u8]` | all of it in one |
    /// | `saxpy_code_object(device) -> Option<&[u8]>` | the code object for a GPU's name, such as `gfx90a:sramecc+:xnack-` |
    pub fn compile(&self, name: &str) -> Result<()> {
        self.run(name, [&[Stage::Ptx], self.images.as_slice()].concat())
    }

    /// Compiles host and device code to the static library `$OUT_DIR/lib<name>.a`, and tells Cargo to link it, with
    /// the CUDA or HIP runtime and the C++ library where its sources need them.
    pub fn compile_lib(&self, name: &str) -> Result<()> {
        self.run(name, vec![Stage::Object])
    }

    /// Compiles in a running program, and gives these stages of each source. With none named, its PTX or assembly.
    ///
    /// This needs no Cargo, prints nothing, and may be called from many threads. Results are cached across runs.
    /// Relative paths start at the current folder.
    ///
    /// ```no_run
    /// let text = r#"extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }"#;
    /// let units = kdump_build::Build::new().source("twice.cu", text).arch("sm_80").compile_in_memory(&["ptx"])?;
    /// assert_eq!(units[0].kernels(), ["twice"]);
    /// let ptx = units[0].text("ptx");
    /// # Ok::<(), kdump_build::Error>(())
    /// ```
    pub fn compile_in_memory(&self, stages: &[&str]) -> Result<Vec<Compiled>> {
        self.report_mistake()?;
        let Self { settings, generated, assumes_unchanged, .. } = self;
        let units = program::compile(&Order { settings, generated, stages, assumes_unchanged: *assumes_unchanged })?;
        Ok(units.into_iter().map(Compiled).collect())
    }

    /// Lets [`compile_in_memory`](Self::compile_in_memory) repeat what this process has got before, without looking
    /// whether a file or a compiler has changed since.
    pub fn assume_unchanged(&mut self, on: bool) -> &mut Self {
        self.assumes_unchanged = on;
        self
    }

    /// The lowest architecture that a compile would be for, as a number: 86 for `sm_86`.
    ///
    /// This lets a build script choose sources or macros by it. Those of [`arch_for`](Self::arch_for) do not count.
    pub fn lowest_arch(&self) -> Result<u32> {
        let environment = Environment::capture();
        let options = options::of_all_sources(&self.settings, &nvcc::ROUTE)?;
        let gpus = targets::gpus(&Nvidia, &options, &mut Prober::new(&environment, Path::new(".")))?;
        let lowest = Arch::among(&gpus).into_iter().min();
        Ok(lowest.ok_or_else(|| error!("none of the architectures is NVIDIA's"))?.number)
    }

    fn run(&self, name: &str, emit: Vec<Stage>) -> Result<()> {
        /// The folders that this script's builds have delivered to.
        static DELIVERED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

        self.report_mistake()?;
        let environment = Environment::capture();
        let mut request = build_script::request::new(name, emit, &environment)?;
        if locked(&DELIVERED).contains(&request.delivery_folder()) {
            bail!(
                "this build script has compiled `{name}` already, and doing so again would replace it; choose another name"
            );
        }
        request.settings.extend(self.settings.iter().cloned());
        self.generated.write_for(&mut request)?;
        build_script::build(&request, &environment)?;
        locked(&DELIVERED).push(request.delivery_folder());
        Ok(())
    }

    /// The methods that add settings cannot fail, so their mistakes wait until here.
    fn report_mistake(&self) -> Result<()> {
        match &self.mistake {
            Some(mistake) => Err(mistake.clone()),
            None => Ok(()),
        }
    }

    fn set(&mut self, key: SettingKey, value: impl ToString) -> &mut Self {
        self.set_for("", key, value)
    }

    fn set_for(&mut self, pattern: &str, key: SettingKey, value: impl ToString) -> &mut Self {
        self.settings.push(Setting { only: pattern.to_owned(), ..Setting::new(key, value) });
        self
    }

    fn set_path(&mut self, key: SettingKey, prefix: &str, path: &Path) -> &mut Self {
        match utf8(path) {
            Ok(path) => return self.set(key, format!("{prefix}{path}")),
            Err(mistake) => self.mistake = Some(mistake),
        }
        self
    }

    fn set_image(&mut self, stage: Stage, on: bool) -> &mut Self {
        self.images.retain(|&image| image != stage);
        if on {
            self.images.push(stage);
        }
        self
    }
}
