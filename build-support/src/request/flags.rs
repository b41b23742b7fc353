//! Raw flags. Those that kdump must understand become options, and for clang, nvcc's spellings are translated.

use std::slice::Iter;

use super::{Compiler, Options, PathFlag, Runtime};
use crate::Result;
use crate::arch::Arch;
use crate::error::{bail, error};
use crate::language::Language;

/// Flags that choose what is produced or where it goes, which is kdump's part.
const MANAGED: &[&str] = &[
    "E",
    "M",
    "MD",
    "MF",
    "MM",
    "MMD",
    "MT",
    "S",
    "c",
    "compile",
    "cubin",
    "cuda",
    "dependency-output",
    "device-link",
    "dlink",
    "dryrun",
    "emit",
    "emit-llvm",
    "fatbin",
    "fdevice-syntax-only",
    "generate-dependencies",
    "generate-dependencies-with-compile",
    "generate-nonsystem-dependencies",
    "generate-nonsystem-dependencies-with-compile",
    "keep",
    "keep-dir",
    "lib",
    "ltoir",
    "o",
    "odir",
    "optix-ir",
    "output-directory",
    "output-file",
    "preprocess",
    "ptx",
    "run",
    "save-temps",
];

/// Flags whose next word is meant for another tool, and so is no flag of ours.
const FORWARDING: &[&str] = &[
    "Xarch_device",
    "Xarch_host",
    "Xcicc",
    "Xclang",
    "Xcompiler",
    "Xcudafe",
    "Xfatbin",
    "Xlinker",
    "Xnvlink",
    "Xpreprocessor",
    "Xptxas",
    "compiler-options",
    "mllvm",
    "ptxas-options",
];

/// nvcc's flags for what clang does anyway or has no use for.
const NEEDLESS: &[&str] = &[
    "Wno-deprecated-gpu-targets",
    "allow-unsupported-compiler",
    "expt-extended-lambda",
    "expt-relaxed-constexpr",
    "extended-lambda",
    "forward-unknown-to-host-compiler",
    "extra-device-vectorization",
    "no-compress",
    "restrict",
];
const NEEDLESS_WITH_OPERAND: &[&str] =
    &["Xcicc", "Xcudafe", "Xfatbin", "Xnvlink", "ccbin", "compiler-bindir", "diag-suppress", "split-compile"];

/// One flag, in any of the forms `-name`, `--name`, `-name=operand` and `-name operand`.
struct Flag<'a, 'list> {
    word: &'a str,
    name: &'a str,
    joined: Option<&'a str>,
    rest: &'list mut Iter<'a, &'a str>,
}

impl<'a> Flag<'a, '_> {
    fn operand(&mut self) -> Result<&'a str> {
        self.joined
            .or_else(|| self.rest.next().copied())
            .ok_or_else(|| error!("the flag `{}` needs a value", self.word))
    }

    fn is_true(&mut self) -> Result<bool> {
        Ok(matches!(self.operand()?, "true" | "1"))
    }

    /// nvcc parts lists at commas.
    fn list(&mut self) -> Result<impl Iterator<Item = String> + use<'a>> {
        Ok(self.operand()?.split([',', ' ']).filter(|item| !item.is_empty()).map(str::to_owned))
    }
}

impl Options {
    pub(super) fn take_flags(&mut self, words: &[&str], language: Language, compiler: Compiler) -> Result<()> {
        let mut rest = words.iter();
        while let Some(&word) = rest.next() {
            let body = word.strip_prefix('-').map_or("", |body| body.strip_prefix('-').unwrap_or(body));
            let (name, joined) = body.split_once('=').map_or((body, None), |(name, operand)| (name, Some(operand)));
            let mut flag = Flag { word, name, joined, rest: &mut rest };
            if MANAGED.contains(&name) {
                bail!(
                    "the flag `{word}` cannot be used: kdump chooses the outputs, and keeps every stage for `cargo kdump show`"
                );
            }
            let level = word.strip_prefix("-O").and_then(|level| level.parse().ok()).filter(|&level: &u32| level <= 3);
            // Their front ends are not the tools that optimize.
            if level.is_some() && !language.has_preprocessor() {
                self.opt_level = level;
                continue;
            }
            let is_cuda = language == Language::Cuda;
            if word.is_empty()
                || (language.has_preprocessor() && self.take_preprocessor_option(&mut flag, language, compiler)?)
                || (is_cuda && self.take_cuda_option(&mut flag)?)
                || (is_cuda && compiler == Compiler::Clang && self.translate(&mut flag)?)
            {
                continue;
            }
            self.flags.push(word.to_owned());
            let operand = FORWARDING.contains(&name).then(|| flag.operand()).transpose()?;
            self.flags.extend(operand.filter(|_| joined.is_none()).map(str::to_owned));
            let host_flags = operand.filter(|_| matches!(name, "Xcompiler" | "compiler-options")).unwrap_or(word);
            let is_level =
                |flag: &str| flag.starts_with("-O") && !flag.starts_with("-Ofc") && !flag.starts_with("-Ofast-");
            self.has_host_level |= name == "optimize" || host_flags.split([',', ' ']).any(is_level);
        }
        Ok(())
    }

    /// Takes a flag that stands for one of our options, and says whether it was one.
    fn take_preprocessor_option(
        &mut self,
        flag: &mut Flag<'_, '_>,
        language: Language,
        compiler: Compiler,
    ) -> Result<bool> {
        let mut add_paths = |kind, operand: &str| {
            let paths = operand.split(|c| c == ',' && compiler == Compiler::Nvcc);
            self.paths.extend(paths.map(|path| (kind, path.to_owned())));
        };
        match flag.name {
            "I" | "include-path" | "include-directory" => add_paths(PathFlag::Include, flag.operand()?),
            "isystem" | "system-include" => add_paths(PathFlag::SystemInclude, flag.operand()?),
            "include" | "pre-include" => add_paths(PathFlag::ForcedInclude, flag.operand()?),
            _ if flag.word.starts_with("-I") => add_paths(PathFlag::Include, &flag.word[2..]),
            _ if flag.word.starts_with("-isystem/") => add_paths(PathFlag::SystemInclude, &flag.word[8..]),
            "std" | "cl-std" => self.set_standard(flag.operand()?, language),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_cuda_option(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool> {
        match flag.name {
            "cuda-gpu-arch" | "offload-arch" => self.arch_lists.push(flag.operand()?.to_owned()),
            // Without `-code`, nvcc embeds the PTX too.
            "arch" | "gpu-architecture" => {
                let operand = flag.operand()?;
                self.arch_lists
                    .push(Arch::parse(operand).map_or_else(|_| operand.to_owned(), |arch| format!("{arch}+PTX")))
            }
            "gencode" | "generate-code" => {
                let operand = flag.operand()?;
                let (arch, codes) = operand
                    .split_once("code=")
                    .ok_or_else(|| error!("the flag `{} {operand}` has no `code=`", flag.word))?;
                self.add_codes(arch.trim_start_matches("arch=").trim_end_matches(','), codes)?;
            }
            "code" | "gpu-code" => {
                let arch = self.arch_lists.pop().unwrap_or_default();
                self.add_codes(arch.trim_end_matches("+PTX"), flag.operand()?)?
            }
            // kdump runs the sub-commands side by side itself, within Cargo's limit.
            "t" | "threads" => drop(flag.operand()?),
            name if name.strip_prefix('t').is_some_and(|count| count.parse::<u32>().is_ok()) => {}
            "use_fast_math" => self.fast_math = true,
            "maxrregcount" => self.set_max_registers(flag.operand()?)?,
            "G" | "device-debug" | "cuda-noopt-device-debug" => self.device_debug = true,
            "dc" | "device-c" | "fgpu-rdc" => self.relocatable = true,
            "rdc" | "relocatable-device-code" => self.relocatable = flag.is_true()?,
            "cudart" => self.runtime = Some(Runtime::choose("cudart", flag.operand()?)?),
            "lineinfo" | "generate-line-info" | "gline-tables-only" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Gives clang the equivalent of a flag of nvcc's, and says whether it was one.
    fn translate(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool> {
        let name = flag.name;
        let equivalent: &[&str] = match name {
            _ if NEEDLESS.contains(&name) => &[],
            _ if NEEDLESS_WITH_OPERAND.contains(&name) => flag.operand().map(|_| &[])?,
            "default-stream" if flag.operand()? == "per-thread" => &["-fgpu-default-stream=per-thread"],
            "default-stream" => &[],
            "fmad" | "ftz" | "prec-div" | "prec-sqrt" => {
                self.numerics.insert(name.to_owned(), flag.is_true()?);
                &[]
            }
            // With a list of kinds after it, this is nvcc's flag; alone, or as `-Werror=name`, it is clang's.
            "Werror" if flag.joined.or(flag.rest.as_slice().first().copied()) == Some("all-warnings") => {
                flag.operand().map(|_| &["-Werror"])?
            }
            "disable-warnings" => &["-w"],
            "resource-usage" | "res-usage" => {
                self.ptxas_flags.push("-v".into());
                &[]
            }
            "Xptxas" | "ptxas-options" | "Xcuda-ptxas" => {
                self.ptxas_flags.extend(flag.list()?);
                &[]
            }
            "Xcompiler" | "compiler-options" => {
                for item in flag.list()? {
                    // nvcc preprocesses device code with the host compiler too.
                    let for_both = ["-D", "-U", "-I"].iter().any(|prefix| item.starts_with(prefix));
                    if for_both { self.flags.push(item) } else { self.host_flags.push(item) }
                }
                &[]
            }
            _ => return Ok(false),
        };
        self.flags.extend(equivalent.iter().map(|&word| word.to_owned()));
        Ok(true)
    }

    /// Takes a list like `[sm_80,compute_80]` of what is to be made from the PTX for `arch`.
    fn add_codes(&mut self, arch: &str, codes: &str) -> Result<()> {
        for code in codes.split(|c| ",[]\"\\".contains(c)).filter(|code| !code.is_empty()) {
            let made = Arch::parse(code)?;
            // NVIDIA writes a family's machine code without its suffix too.
            let family = Arch { suffix: made.suffix.or(Some('f')), ..made };
            let made = Arch::parse(arch).ok().filter(|&arch| arch == family).unwrap_or(made);
            if Arch::parse(arch).is_ok_and(|arch| arch != made) {
                bail!(
                    "kdump compiles each architecture from its own PTX, and cannot make {code} from {arch}; name the same one twice"
                );
            }
            self.arch_lists.push(format!("{made}{}", if code.starts_with("compute_") { "+PTX" } else { "" }));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(flags: &str, compiler: Compiler) -> Result<Options> {
        let mut options = Options::default();
        options.take_flags(&flags.split(' ').collect::<Vec<_>>(), Language::Cuda, compiler)?;
        Ok(options)
    }

    #[test]
    fn paths_and_known_options_are_taken_out() {
        let flags = "-Ia=b,c -isystem d --pre-include=e.h -Xcompiler -Ikept -std c++20 -gencode arch=compute_80,code=[sm_80,compute_80] -t0 --threads 2 -DX";
        let options = options(flags, Compiler::Nvcc).unwrap();
        let paths: Vec<_> = options.paths.iter().map(|(flag, path)| format!("{flag} {path}")).collect();
        assert_eq!(paths, ["-I a=b", "-I c", "-isystem d", "-include e.h"]);
        assert_eq!(options.flags, ["-Xcompiler", "-Ikept", "-DX"]);
        assert_eq!(
            (options.standard.unwrap(), options.arch_lists),
            ("c++20".into(), vec!["sm_80".into(), "sm_80+PTX".into()])
        );
    }

    #[test]
    fn nvcc_s_flags_are_translated_for_clang() {
        let flags = "--expt-relaxed-constexpr --fmad=false -ftz false -Xptxas -v,-O2 -Xcompiler=-fPIC,-DH -t 2 -Werror all-warnings -Werror=vla -O2";
        let options = options(flags, Compiler::Clang).unwrap();
        assert_eq!(options.flags, ["-DH", "-Werror", "-Werror=vla", "-O2"]);
        assert_eq!((options.ptxas_flags, options.host_flags), (vec!["-v".into(), "-O2".into()], vec!["-fPIC".into()]));
    }

    #[test]
    fn architectures_mean_what_they_do_to_nvcc() {
        for (flags, archs) in [
            ("-arch=compute_75", "sm_75+PTX"),
            ("-arch=compute_80 -code=sm_80", "sm_80"),
            ("-gencode arch=compute_100f,code=sm_100", "sm_100f"),
            ("-arch=native", "native"),
        ] {
            assert_eq!(options(flags, Compiler::Nvcc).unwrap().arch_lists, [archs]);
        }
    }

    #[test]
    fn only_a_level_for_host_code_replaces_the_default() {
        let has_level = |flags| options(flags, Compiler::Nvcc).unwrap().has_host_level;
        assert_eq!(["-O2", "--optimize 2", "-Xcompiler=-O0", "-Xcompiler -g,-Os"].map(has_level), [true; 4]);
        assert_eq!(["-Xptxas -O3", "-Xptxas=-O3", "-Ofc=min", "-Xcompiler -fPIC"].map(has_level), [false; 4]);
    }

    #[test]
    fn flags_that_fight_kdump_or_lack_a_value_are_refused() {
        for flags in [
            "-o x",
            "--ptx",
            "--optix-ir",
            "-I",
            "-Xptxas",
            "-maxrregcount=many",
            "-gencode arch=compute_80,code=sm_86",
            "-arch=compute_80 -code=sm_86",
        ] {
            assert!(options(flags, Compiler::Nvcc).is_err(), "{flags}");
        }
    }
}
