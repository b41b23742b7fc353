use crate::named::named_enum;

named_enum! {
    /// A named intermediate of a unit, in the order in which they are made.
    pub enum Stage {
        Source = "source",
        Preprocessed = "preprocessed",
        Lowered = "lowered",
        Ir = "ir",
        OptIr = "opt-ir",
        Ptx = "ptx",
        Cubin = "cubin",
        Sass = "sass",
        Fatbin = "fatbin",
        Asm = "asm",
        MarkedAsm = "marked-asm",
        Analysis = "analysis",
        Object = "object",
        Log = "log",
    }
}

impl Stage {
    /// The ending of a file that holds this stage. A unit's source keeps its own.
    pub fn ending(self) -> &'static str {
        match self {
            Stage::Preprocessed => "ii",
            Stage::Lowered => "lowered.mlir",
            Stage::Ir => "ll",
            Stage::OptIr => "opt.ll",
            Stage::Asm => "s",
            Stage::MarkedAsm => "marked.s",
            Stage::Analysis => "analysis.txt",
            Stage::Object => "o",
            Stage::Source | Stage::Ptx | Stage::Cubin | Stage::Sass | Stage::Fatbin | Stage::Log => self.name(),
        }
    }

    pub fn is_text(self) -> bool {
        !matches!(self, Stage::Cubin | Stage::Fatbin | Stage::Object)
    }

    /// Whether it is the code that every build makes, and that is delivered and shown unless another is named.
    pub fn is_final_text(self) -> bool {
        matches!(self, Stage::Ptx | Stage::Asm)
    }

    /// Whether only code for the host has it.
    pub fn is_for_host(self) -> bool {
        matches!(self, Stage::Asm | Stage::MarkedAsm | Stage::Analysis | Stage::Object)
    }

    /// Whether only code for a GPU has it.
    pub fn is_for_gpu(self) -> bool {
        matches!(self, Stage::Ptx | Stage::Cubin | Stage::Sass | Stage::Fatbin)
    }

    /// The name of the file that holds this stage of a unit.
    pub fn file_name(self, unit: &str, arch: &str) -> String {
        format!("{unit}.{arch}.{}", self.ending())
    }
}
