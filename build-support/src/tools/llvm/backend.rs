//! How clang would have optimized and generated code, as options for opt and llc.

use super::find::Llvm;
use crate::tools::gnu::driver::Expansion;
use crate::tools::probe::Prober;

/// The switches of clang's front end that leave no trace in the IR, each with llc's own.
const SWITCHES_OF_LLC: [(&str, &str); 6] = [
    ("-ffunction-sections", "-function-sections"),
    ("-femulated-tls", "-emulated-tls"),
    ("-fdata-sections", "-data-sections"),
    ("-fno-unique-section-names", "-unique-section-names=false"),
    ("-fno-zero-initialized-in-bss", "-nozero-initialized-in-bss"),
    ("-fstack-size-section", "-stack-size-section"),
];

pub struct Backend {
    pub triple: String,
    pub cpu: String,
    /// Such as `+ptx80`.
    pub features: Vec<String>,
    /// Such as `-O3` or `-Os`.
    pub level: String,
    pub for_opt: Vec<String>,
    pub for_llc: Vec<String>,
    pub for_both: Vec<String>,
}

impl Backend {
    /// What clang would have done if it had not stopped after its front end.
    pub fn of_clang(expansion: &Expansion, llvm: &Llvm, prober: &mut Prober<'_>) -> Self {
        let level = match expansion.last_after("-O") {
            Some(level @ ("0" | "1" | "2" | "s" | "z")) => level,
            Some("g" | "") => "1",
            // This includes `-Ofast`.
            _ => "3",
        };
        let mut for_both: Vec<_> = expansion.operands("-mllvm").map(str::to_owned).collect();
        if let Some(name) = expansion.last_after("-fveclib=") {
            for_both.push(format!("-vector-library={}", vector_library(name, llvm, prober)));
        }
        Self {
            triple: first_operand(expansion, "-triple"),
            cpu: first_operand(expansion, "-target-cpu"),
            features: expansion.operands("-target-feature").map(str::to_owned).collect(),
            level: format!("-O{level}"),
            for_opt: flags_for_opt(expansion, level),
            for_llc: flags_for_llc(expansion),
            for_both,
        }
    }

    /// The level for the tools that have none for size.
    pub fn numeric_level(&self) -> String {
        self.level.replace(['s', 'z'], "2")
    }
}

fn first_operand(expansion: &Expansion, flag: &str) -> String {
    expansion.operands(flag).next().unwrap_or_default().to_owned()
}

fn flags_for_opt(expansion: &Expansion, level: &str) -> Vec<String> {
    let mut flags = Vec::new();
    // clang unrolls from -O2 on, and opt at every level.
    if expansion.has("-fno-unroll-loops") || (level == "1" && !expansion.has("-funroll-loops")) {
        flags.push("-disable-loop-unrolling".into());
    }
    if !expansion.has("-vectorize-loops") && matches!(level, "2" | "3" | "s") {
        flags.push("-force-vector-width=1".into());
    }
    if !expansion.has("-vectorize-slp") {
        flags.push("-vectorize-slp=false".into());
    }
    flags
}

fn flags_for_llc(expansion: &Expansion) -> Vec<String> {
    let mut flags = Vec::new();
    // Without this flag, results change. For the host, the IR itself says what may be fused.
    let triple = first_operand(expansion, "-triple");
    let fuses_freely = match expansion.last_after("-ffp-contract=") {
        Some(mode) => mode == "fast" && (triple.starts_with("nvptx") || triple.starts_with("amdgcn")),
        None => triple.starts_with("nvptx"),
    };
    if fuses_freely {
        flags.push("-fp-contract=fast".into());
    }
    if first_operand(expansion, "-mrelocation-model") == "pic" {
        flags.push("-relocation-model=pic".into());
    }
    for (of_clang, of_llc) in SWITCHES_OF_LLC {
        if expansion.has(of_clang) {
            flags.push(of_llc.to_owned());
        }
    }
    for name in ["align-loops", "basic-block-sections"] {
        if let Some(value) = expansion.last_after(&format!("-f{name}=")) {
            flags.push(format!("-{name}={value}"));
        }
    }
    flags
}

/// opt's name for the library of vector math that clang has this name for.
fn vector_library<'a>(name: &'a str, llvm: &Llvm, prober: &mut Prober<'_>) -> &'a str {
    const OLDER_NAME: &str = "LIBMVEC-X86";
    if name != "libmvec" {
        return name;
    }
    let has_older_name = prober.ask(&llvm.opt, &["--help-hidden"]).is_ok_and(|help| help.text.contains(OLDER_NAME));
    if has_older_name { OLDER_NAME } else { "LIBMVEC" }
}
