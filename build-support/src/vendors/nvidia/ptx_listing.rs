//! Reading PTX, as nvcc and llc write it, as a listing.

use std::collections::HashMap;

use super::ptx::{Signature, file, signature};
use crate::model::listing::{
    Files, Function, Instruction, Kind, Line, Listing, MAX_CALLS, OpenFunction, Origin, Position, origin,
};
use crate::model::offsets::lines_with_offsets;
use crate::tools::directives::operands;

pub fn read(text: &str) -> Listing<'_> {
    let (functions, files) = functions_and_files(text);
    Listing::new(functions, move |function| lines(function, &files))
}

/// A function's end is found by counting braces, since calls and inline assembly put their own at the start of a line.
fn functions_and_files(text: &str) -> (Vec<Function<'_>>, Files<'_>) {
    let mut functions = Vec::new();
    let mut files = Files::new();
    let mut open = None;
    let mut depth = 0usize;
    for (offset, line) in lines_with_offsets(text) {
        if depth == 0 {
            if let Some((number, name)) = file(line) {
                files.insert(number, name.into());
            } else if let Some(Signature { name, is_kernel }) = signature(line) {
                open = Some(OpenFunction { name, is_kernel, start: offset });
            }
        } else if !line.as_bytes().iter().any(|byte| matches!(byte, b'{' | b'}')) {
            // Most lines are inside a body and have no brace. They need no closer look.
            continue;
        }
        let Some(function) = open else { continue };
        let code = without_comments(line);
        if depth == 0 && ends_declaration(code) {
            open = None;
        }
        depth = (depth + code.matches('{').count()).saturating_sub(code.matches('}').count());
        if depth == 0 && code.contains('}') {
            functions.push(function.close(text, offset + line.len()));
            open = None;
        }
    }
    (functions, files)
}

/// Whether a line of a signature shows that no body follows. A function that is used before its definition is
/// declared first.
fn ends_declaration(code: &str) -> bool {
    code.ends_with(';') && !code.contains('{') && !code.starts_with(".pragma")
}

/// A line without its indentation, and without the comments at its start and end.
fn without_comments(line: &str) -> &str {
    let mut code = line.split("//").next().unwrap_or_default().trim_ascii();
    while let Some((_, rest)) = code.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
        code = rest.trim_ascii();
    }
    while let Some((rest, _)) = code.strip_suffix("*/").and_then(|rest| rest.rsplit_once("/*")) {
        code = rest.trim_ascii();
    }
    code
}

/// What the next line of code in a function is part of.
#[derive(Clone, Copy)]
enum Expect {
    Signature,
    NewStatement,
    RestOfInstruction,
    RestOfDirective,
}

fn lines<'a>(function: &'a str, files: &Files<'a>) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    let mut locator = Locator { files, known: HashMap::new() };
    let mut current = Origin::default();
    let mut expect = Expect::Signature;
    for text in function.lines() {
        let code = without_comments(text);
        let kind = if let Some(operands) = operands(text, ".loc") {
            current = locator.locate(operands);
            Kind::Position
        } else if code.is_empty() {
            Kind::Blank
        } else {
            let kind = match expect {
                Expect::Signature | Expect::RestOfDirective => Kind::Directive,
                Expect::RestOfInstruction => Kind::Continuation,
                Expect::NewStatement => classify(code, function),
            };
            expect = expect.after(code, &kind);
            kind
        };
        lines.push(Line { text, kind, origin: current.clone() });
    }
    lines
}

impl Expect {
    /// What follows a line of this code and kind.
    fn after(self, code: &str, kind: &Kind<'_>) -> Self {
        if let Self::Signature = self {
            return if code.contains('{') { Self::NewStatement } else { Self::Signature };
        }
        if code.trim_end_matches(['}', ' ', '\t']).ends_with(';') {
            return Self::NewStatement;
        }
        match kind {
            Kind::Instruction(_) | Kind::Continuation => Self::RestOfInstruction,
            // A line of braces alone needs no semicolon.
            Kind::Directive if code.contains(|c| !"{} \t".contains(c)) => Self::RestOfDirective,
            _ => Self::NewStatement,
        }
    }
}

/// The three numbers by which a `.loc` names a place in a source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place<'a> {
    file: &'a str,
    line: &'a str,
    column: &'a str,
}

impl<'a> Place<'a> {
    /// Reads the first three words.
    fn read(text: &'a str) -> Option<Self> {
        let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        Some(Self { file: words.next()?, line: words.next()?, column: words.next()? })
    }
}

/// Turns the `.loc` directives of one function into origins.
struct Locator<'f, 'a> {
    files: &'f Files<'a>,
    /// The origin that each place had in its latest `.loc`.
    known: HashMap<Place<'a>, Origin>,
}

impl<'a> Locator<'_, 'a> {
    fn locate(&mut self, operands: &'a str) -> Origin {
        let Some(place) = Place::read(operands) else { return Origin::default() };
        let mut positions = Vec::from_iter(self.position(place));
        positions.extend(self.calls(operands));
        positions.truncate(MAX_CALLS);
        let origin = origin(positions);
        self.known.insert(place, origin.clone());
        origin
    }

    /// The calls that a `.loc`'s code was inlined into, the innermost first.
    fn calls(&self, operands: &'a str) -> Vec<Position> {
        let Some((before, calls)) = operands.split_once("inlined_at") else { return Vec::new() };
        if before.contains("//") {
            // In LLVM's PTX, kdump's comment lists all the calls.
            return calls.split(',').filter_map(Place::read).filter_map(|call| self.position(call)).collect();
        }
        // nvcc names only the innermost call. An earlier `.loc` has said where that one was inlined.
        let Some(call) = Place::read(calls) else { return Vec::new() };
        match self.known.get(&call) {
            Some(origin) => origin.to_vec(),
            None => Vec::from_iter(self.position(call)),
        }
    }

    fn position(&self, place: Place<'_>) -> Option<Position> {
        Some(Position { file: self.files.get(place.file)?.clone(), line: place.line.parse().ok()? })
    }
}

/// Inline assembly may put several statements on a line. A jump stands for them, or else the first instruction.
fn classify<'a>(code: &'a str, function: &'a str) -> Kind<'a> {
    let mut label = None;
    let mut chosen = None;
    for piece in code.split(';') {
        let (own_label, statement) = split_label(piece.trim_start_matches(['{', '}', ' ', '\t']));
        // The label of a directive names a table or a prototype, and no place in the code.
        if statement.starts_with('.') {
            continue;
        }
        label = label.or(own_label);
        if !statement.is_empty() && (chosen.is_none() || statement.contains("bra")) {
            chosen = Some(statement);
        }
    }
    match (chosen, label) {
        (Some(statement), _) => instruction(statement, label, function).map_or(Kind::Unknown, Kind::Instruction),
        (None, Some(label)) => Kind::Label(label),
        (None, None) => Kind::Directive,
    }
}

/// A statement's label, if it has one, and the rest of it. An opcode may hold `::`, as `ld.shared::cta` does.
fn split_label(statement: &str) -> (Option<&str>, &str) {
    match statement.split_once(':') {
        Some((label, rest)) if is_name(label.trim_end()) && !rest.starts_with(':') => {
            (Some(label.trim_end()), rest.trim_start())
        }
        _ => (None, statement),
    }
}

fn is_name(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$%".contains(&byte))
}

fn is_opcode(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:".contains(&byte))
}

fn instruction<'a>(statement: &'a str, label: Option<&'a str>, function: &'a str) -> Option<Instruction<'a>> {
    let mut words = statement.split([' ', '\t', ',', '(']).filter(|word| !word.is_empty());
    // A guard such as `@!%p1` comes before the opcode.
    let is_guarded = statement.starts_with('@');
    if is_guarded {
        words.next();
    }
    let opcode = words.next().filter(|word| is_opcode(word))?;
    let operation = opcode.split('.').next()?;
    let targets = match operation {
        "bra" => words.take(1).collect(),
        "brx" => words.next_back().and_then(|table| jump_table(table, function)).unwrap_or_default(),
        _ => Vec::new(),
    };
    let leaves = matches!(operation, "bra" | "brx" | "ret" | "exit" | "trap");
    Some(Instruction { label, opcode, targets, falls_through: is_guarded || !leaves })
}

/// The labels in a table like `NAME: .branchtargets A, B;`.
fn jump_table<'a>(name: &str, function: &'a str) -> Option<Vec<&'a str>> {
    let (_, definition) = function.split_once(&format!("{name}:"))?;
    let (_, rest) = definition.split_once(".branchtargets")?;
    let labels = rest.split(';').next()?;
    Some(labels.split(',').map(str::trim).collect())
}
