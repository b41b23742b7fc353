use crate::named::named_enum;

named_enum! {
    /// A named intermediate of a unit, in the order in which they are made.
    pub enum Stage {
        Source = "source",
        Preprocessed = "preprocessed",
        Ir = "ir",
        OptIr = "opt-ir",
        Ptx = "ptx",
        Cubin = "cubin",
        Sass = "sass",
        Fatbin = "fatbin",
        Object = "object",
        Log = "log",
    }
}

impl Stage {
    /// The ending of a file that holds this stage.
    pub fn ending(self) -> &'static str {
        match self {
            Stage::Source => "cu",
            Stage::Preprocessed => "ii",
            Stage::Ir => "ll",
            Stage::OptIr => "opt.ll",
            Stage::Object => "o",
            Stage::Ptx | Stage::Cubin | Stage::Sass | Stage::Fatbin | Stage::Log => self.name(),
        }
    }

    pub fn is_text(self) -> bool {
        !matches!(self, Stage::Cubin | Stage::Fatbin | Stage::Object)
    }

    /// The name of the file that holds this stage of a unit.
    pub fn file_name(self, unit: &str, arch: &str) -> String {
        format!("{unit}.{arch}.{}", self.ending())
    }
}
