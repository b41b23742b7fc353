//! Finding a function in the stages that have no instructions: source, preprocessed source and MLIR.

use std::ops::RangeInclusive;

use kdump_build::internal::code::preprocessed::LineMarker;
use kdump_build::internal::code::{Line, ir, preprocessed};
use kdump_build::internal::records::{Tag, without_leading_dots};

/// Lines that begin like this may be the start of the function heading that follows them.
const HEADING_PREFIXES: [&str; 6] = ["template", "extern", "static", "__", "KDUMP_TAG", "#["];

/// The lines of a file in which a function was written.
pub struct Span {
    pub file: String,
    /// They are numbered from 1.
    pub lines: RangeInclusive<u32>,
}

impl Span {
    pub fn of_tag(tag: &Tag) -> Self {
        Self { file: tag.file.clone(), lines: tag.first..=tag.last }
    }

    /// The span of a compiled function, as far as its line tables show it.
    pub fn of_code(code: &[Line<'_>]) -> Option<Self> {
        // The last position of an origin is in the function itself, and not in one that was inlined into it.
        let positions: Vec<_> = code.iter().filter_map(|line| line.origin.last()).collect();
        let first = positions.first()?;
        let in_same_file = positions.iter().filter(|position| position.file == first.file);
        let last_line = in_same_file.map(|position| position.line).max()?;
        Some(Self { file: first.file.to_string(), lines: first.line..=last_line })
    }
}

/// The given lines of a file, widened to the start of the function's heading and to its closing brace.
pub fn of_source(file: &[String], lines: &RangeInclusive<u32>) -> String {
    let mut start = (*lines.start() as usize).saturating_sub(1).min(file.len());
    while start > 0 && starts_heading(&file[start - 1]) {
        start -= 1;
    }

    let end = *lines.end() as usize;
    let mut text = String::new();
    let mut open_brackets = 0;
    for (index, line) in file.iter().enumerate().skip(start) {
        if index >= end && open_brackets <= 0 {
            break;
        }
        open_brackets += bracket_balance(line);
        text += line;
        text.push('\n');
    }
    text
}

fn starts_heading(line: &str) -> bool {
    let line = line.trim();
    HEADING_PREFIXES.iter().any(|prefix| line.starts_with(prefix)) && !line.ends_with([';', '}', '\\'])
}

/// How many more braces and parentheses a line opens than it closes.
fn bracket_balance(line: &str) -> isize {
    let code = line.split("//").next().unwrap_or_default();
    let opened = code.matches(['{', '(']).count() as isize;
    let closed = code.matches(['}', ')']).count() as isize;
    opened - closed
}

/// What the preprocessor made of a span.
pub fn of_preprocessed(text: &str, span: &Span) -> String {
    let mut part = String::new();
    for stretch in preprocessed::stretches(text.as_bytes()) {
        let Some(LineMarker { line: first_line, file, .. }) = LineMarker::parse(stretch.marker) else { continue };
        if without_leading_dots(&String::from_utf8_lossy(&file)) != span.file {
            continue;
        }
        let body = String::from_utf8_lossy(stretch.body);
        for (number, line) in (first_line..=u32::MAX).zip(body.lines()) {
            if span.lines.contains(&number) {
                part += line;
                part.push('\n');
            }
        }
    }
    part
}

/// The definitions of a function in MLIR, as mlir-opt prints it.
pub fn of_mlir(text: &str, name: &str) -> String {
    let mut part = String::new();
    let mut lines = text.split_inclusive('\n');
    while let Some(heading) = lines.next() {
        let code = heading.trim_start();
        if !opens_mlir_function(code, name) {
            continue;
        }
        // The function ends at the first closing brace that is indented like its heading.
        let indentation = &heading[..heading.len() - code.len()];
        let closing = format!("{indentation}}}");
        part += heading;
        for line in lines.by_ref() {
            part += line;
            if line.starts_with(&closing) {
                break;
            }
        }
    }
    part
}

fn opens_mlir_function(code: &str, name: &str) -> bool {
    let operation = code.split(' ').next().unwrap_or_default();
    operation.ends_with(".func")
        && code.trim_end().ends_with('{')
        && ir::global_name(code).is_some_and(|(symbol, _)| symbol == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_reaches_from_its_template_to_its_closing_brace() {
        let file = ["static int n;", "template <class T>", "void f(T x) {", "  g(x); // {", "}", "void h() {}"];
        let excerpt = of_source(&file.map(String::from), &(3..=4));
        assert_eq!(excerpt, "template <class T>\nvoid f(T x) {\n  g(x); // {\n}\n");
    }

    #[test]
    fn an_mlir_function_ends_at_its_own_indentation() {
        let wanted = "  llvm.func @f() {\n    scf.if %c {\n    }\n  }\n";
        let module = format!("module {{\n  llvm.func @ff() {{\n  }}\n{wanted}}}\n");
        assert_eq!(of_mlir(&module, "f"), wanted);
    }
}
