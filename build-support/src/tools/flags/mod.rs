//! Tables of compilers' flags, and the one reader of command lines that goes by them.
//!
//! Each compiler has one table, which says how a flag is spelled, what kdump does when a user gives it, and what else
//! it implies. Parsing, translation, refusal, the check for flags that no key can cover, and the table in
//! `docs/flags.md` all come from these. A flag that is in no table is passed on as it is.
//!
//! | table | holds the flags of |
//! |---|---|
//! | [`shared::FLAGS`] | all compilers alike |
//! | `tools::gnu::flags::FLAGS` | gcc and clang |
//! | `vendors::nvidia::flags::FLAGS` | nvcc, with what each becomes for clang |
//! | `TOOLS_FLAGS` in the same file | cicc, ptxas and the other tools that nvcc runs |
//! | `tools::llvm::flags::FLAGS` | the languages that leave all optimizing to opt |
//! | `FLAGS` in a route's folder | that route's own compiler |
//!
//! It may import `tools::probe`, and the layers below `tools`.

pub mod cacheability;
pub mod scan;
pub mod shared;

use crate::Result;
use crate::error::bail;
use crate::model::language::Language;
use crate::model::options::Options;

/// One row of a table.
pub struct Flag {
    /// As the compiler's manual spells them. A whole name matches with one dash or with two.
    pub names: &'static [&'static str],
    pub form: Form,
    pub treatment: Treatment,
    /// What becomes of it when another compiler stands in for this one. With `None`, that compiler's own table decides.
    pub translation: Option<Treatment>,
    pub properties: &'static [Property],
}

pub type Table = &'static [Flag];

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// It has no operand.
    Switch,
    /// Its operand follows a `=`, or is the next word.
    Operand,
    /// The same, or its operand follows its name directly, as in `-Iinclude`.
    Glued,
    /// The same as `Glued`, where the operand is a number.
    Numbered,
    /// It is this row's flag only if it has this operand.
    WithOperand(&'static str),
    /// The name is the start of a whole family of flags.
    Family,
    /// The same for a family whose members take an operand.
    FamilyWithOperand,
}

/// What kdump does when a user gives a flag.
#[derive(Clone, Copy)]
pub enum Treatment {
    Passed,
    /// The text says why.
    Refused(&'static str),
    /// It does nothing that kdump does not do anyway.
    Dropped,
    /// `apply` changes the unit's options, and `effect` tells the manual's reader how.
    Taken {
        effect: &'static str,
        apply: Apply,
    },
}

pub type Apply = fn(&mut Options, &Given<'_>) -> Result<()>;

/// What a flag implies in the command lines that its table is for. Those of gcc and clang count after expansion too.
#[derive(Clone, Copy, PartialEq)]
pub enum Property {
    /// Its effect depends on more than the command line and the files that a compiler lists, so it cannot be cached.
    Unaccountable,
    /// Its operand may name a file, but one that is not read, or that a fact covers.
    AccountedOperand,
    /// Its operand is a macro, which may hold any text.
    Macro,
    /// Only a preprocessor has a use for it.
    ForPreprocessor,
    /// A driver hands its operand on without looking at the disk.
    HandedOn,
    /// Its operand is a header that is looked for in the current folder first.
    ForcesHeader,
    /// It sends a driver to other folders for its programs or headers.
    RedirectsDriver,
    /// Its operand is a list of files that hold more options.
    OptionsFiles,
    /// Its operand is a file of settings, which only the driver itself can apply.
    ConfigFile,
    /// It chooses the compiler for host code.
    HostCompiler,
    /// It names the output.
    Output,
    /// It names the input's language.
    InputLanguage,
    /// It names a file that only a later pass over host code needs.
    ForHostPass,
    /// It names a file that each architecture's link would write alike.
    SameInEveryLink,
}

/// A flag as a user gave it.
pub struct Given<'a> {
    /// The first name of its row, without dashes.
    pub name: &'static str,
    /// One word, or two if its operand stands apart.
    pub words: &'a [&'a str],
    /// Empty for a flag that takes none.
    pub operand: &'a str,
    pub language: &'a Language,
}

impl Given<'_> {
    pub fn is_true(&self) -> Result<bool> {
        match self.operand {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => bail!("the flag `{}` must be true or false", self.words.join(" ")),
        }
    }

    /// The items of an operand that is a list. nvcc hands them to a shell, which takes off the quotes that are not escaped.
    pub fn items(&self) -> Vec<String> {
        let pieces: Vec<_> = self.operand.split("\\\"").map(|piece| piece.replace('"', "")).collect();
        pieces.join("\"").split([',', ' ']).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// Lets the compiler have it too.
    pub fn pass_on(&self, options: &mut Options) {
        options.flags.extend(self.words.iter().map(|&word| word.to_owned()));
    }
}

impl Flag {
    /// A flag that is passed on. The methods below say more about it.
    pub const fn new(form: Form, names: &'static [&'static str]) -> Self {
        Self { names, form, treatment: Treatment::Passed, translation: None, properties: &[] }
    }

    pub const fn refused(self, reason: &'static str) -> Self {
        Self { treatment: Treatment::Refused(reason), ..self }
    }

    pub const fn dropped(self) -> Self {
        Self { treatment: Treatment::Dropped, ..self }
    }

    pub const fn taken(self, effect: &'static str, apply: Apply) -> Self {
        Self { treatment: Treatment::Taken { effect, apply }, ..self }
    }

    pub const fn translated(self, effect: &'static str, apply: Apply) -> Self {
        Self { translation: Some(Treatment::Taken { effect, apply }), ..self }
    }

    pub const fn dropped_in_translation(self) -> Self {
        Self { translation: Some(Treatment::Dropped), ..self }
    }

    /// It keeps the treatment that it has so far when another compiler stands in, so call this after the others.
    pub const fn for_any_compiler(self) -> Self {
        Self { translation: Some(self.treatment), ..self }
    }

    pub const fn with(self, properties: &'static [Property]) -> Self {
        Self { properties, ..self }
    }

    pub fn has(&self, wanted: Property) -> bool {
        self.properties.contains(&wanted)
    }
}

/// The names of a table's flags that have a property.
pub fn names_with(table: Table, wanted: Property) -> impl Iterator<Item = &'static str> {
    table.iter().filter(move |flag| flag.has(wanted)).flat_map(|flag| flag.names).copied()
}
