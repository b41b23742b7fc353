//! Code in any text stage, read as functions whose instructions know where they came from. Nothing here does I/O.

mod asm;
pub mod flow;
mod ir;
mod ptx;
mod sass;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use crate::Stage;
use crate::parse::metadata::Metadata;
pub use crate::parse::position::{MAX_CALLS, Origin, Position};

/// What clang puts before an OpenCL kernel's name for the function that the kernel only calls.
pub const OPENCL_BODY: &str = "__clang_ocl_kern_imp_";

/// The line of the user's that code belongs to most directly, or else any that it has.
pub fn own_position(origin: &Origin) -> Option<&Position> {
    origin.iter().find(|position| position.is_own()).or(origin.first())
}

/// Line 0 stands for none.
fn origin(positions: impl IntoIterator<Item = Position>) -> Origin {
    positions.into_iter().filter(|position| position.line > 0).collect()
}

/// A source line as people name it: `12`, or `FILE:12` with the end of the file's path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineName {
    pub file: Option<String>,
    pub line: u32,
}

impl LineName {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (file, number) = text.rsplit_once(':').map_or((None, text), |(file, number)| (Some(file), number));
        let line = number.trim().parse().ok().filter(|&line| line > 0);
        let line = line.ok_or_else(|| format!("`{text}` is not a source line; write one like saxpy.cu:12"))?;
        Ok(Self { file: file.map(|file| crate::roots::without_leading_dots(file).to_owned()), line })
    }

    pub fn names(&self, position: &Position) -> bool {
        let is_file = |file: &String| std::path::Path::new(&*position.file).ends_with(file);
        position.line == self.line && self.file.as_ref().map_or_else(|| position.is_own(), is_file)
    }
}

impl fmt::Display for LineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.iter().try_for_each(|file| write!(f, "{file}:"))?;
        write!(f, "{}", self.line)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    /// It can be launched, or on the host, called from outside.
    pub is_kernel: bool,
    pub text: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction<'a> {
    /// Inline assembly may put one on the same line.
    pub label: Option<&'a str>,
    pub opcode: &'a str,
    /// The labels that it may jump to.
    pub targets: Vec<&'a str>,
    pub falls_through: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind<'a> {
    Instruction(Instruction<'a>),
    /// A further line of the instruction before it.
    Continuation,
    Label(&'a str),
    /// A part of the line table.
    Position,
    /// A signature, a declaration or a brace.
    Directive,
    /// Nothing, or a comment.
    Blank,
    /// None of what the stage's tools are known to write.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Line<'a> {
    pub text: &'a str,
    pub kind: Kind<'a>,
    pub origin: Origin,
}

impl<'a> Line<'a> {
    pub fn instruction(&self) -> Option<&Instruction<'a>> {
        if let Kind::Instruction(instruction) = &self.kind { Some(instruction) } else { None }
    }

    pub fn is_code(&self) -> bool {
        matches!(self.kind, Kind::Instruction(_) | Kind::Continuation)
    }
}

/// The names of files, by their numbers in a line table.
type Files<'a> = HashMap<&'a str, Rc<str>>;

enum Tables<'a> {
    Ir(Metadata<'a>),
    Ptx(Files<'a>),
    Sass,
    Asm(Files<'a>, asm::JumpTables<'a>),
}

/// A stage's functions. Their lines are read only when they are asked for.
pub struct Listing<'a> {
    pub functions: Vec<Function<'a>>,
    tables: Tables<'a>,
}

impl<'a> Listing<'a> {
    pub fn can_read(stage: Stage) -> bool {
        matches!(stage, Stage::Ir | Stage::OptIr | Stage::Ptx | Stage::Sass | Stage::Asm | Stage::MarkedAsm)
    }

    pub fn read(text: &'a str, stage: Stage) -> Option<Self> {
        let (functions, tables) = match stage {
            Stage::Ir | Stage::OptIr => (ir::functions(text), Tables::Ir(Metadata::read(text))),
            Stage::Ptx => {
                let (functions, files) = ptx::outline(text);
                (functions, Tables::Ptx(files))
            }
            Stage::Sass => (sass::functions(text), Tables::Sass),
            Stage::Asm | Stage::MarkedAsm => {
                (asm::functions(text), Tables::Asm(asm::files(text), asm::jump_tables(text)))
            }
            _ => return None,
        };
        Some(Self { functions, tables })
    }

    /// The function of this name. For an OpenCL kernel, clang's function with its body follows it.
    pub fn parts_of(&self, name: &str) -> Vec<&Function<'a>> {
        let named = |name: &str| self.functions.iter().find(|function| function.name == name);
        named(name).into_iter().chain(named(&format!("{OPENCL_BODY}{name}"))).collect()
    }

    /// `text` is what was read. Each function in it and each stretch between two is put through its own closure.
    pub fn with_functions(
        &self,
        text: &str,
        between: impl Fn(&str) -> String,
        function: impl Fn(&Function<'a>) -> String,
    ) -> String {
        let (mut result, mut start) = (String::new(), 0);
        for own in &self.functions {
            let offset = own.text.as_ptr() as usize - text.as_ptr() as usize;
            result += &between(&text[std::mem::replace(&mut start, offset + own.text.len())..offset]);
            result += &function(own);
        }
        result + &between(&text[start..])
    }

    /// The lines of all those parts.
    pub fn kernel_lines(&self, name: &str) -> Vec<Line<'a>> {
        self.parts_of(name).into_iter().flat_map(|part| self.lines(part)).collect()
    }

    pub fn lines(&self, function: &Function<'a>) -> Vec<Line<'a>> {
        match &self.tables {
            Tables::Ir(metadata) => ir::lines(function.text, metadata),
            Tables::Ptx(files) => ptx::lines(function.text, files),
            Tables::Sass => sass::lines(function.text),
            Tables::Asm(files, tables) => asm::lines(function.text, files, tables),
        }
    }
}

/// Each line with its offset.
fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |offset, line| Some((std::mem::replace(offset, *offset + line.len()), line)))
}
