//! A function's part of the stages that have no instructions.

use std::ops::RangeInclusive;

use kdump_build::internal::{Line, ir, preprocessed, without_leading_dots};

/// The file and the lines in which a kernel was written, as far as its line tables show them.
pub fn span(lines: &[Line<'_>]) -> Option<(String, RangeInclusive<u32>)> {
    let outermost = || lines.iter().filter_map(|line| line.origin.last());
    let first = outermost().next()?;
    let numbers = || outermost().filter(|at| at.file == first.file && at.line >= first.line).map(|at| at.line);
    Some((first.file.to_string(), first.line..=numbers().max()?))
}

/// Those lines, from the start of the function's heading to its closing brace.
pub fn of_source(file: &[String], span: &RangeInclusive<u32>) -> String {
    let (mut start, last) = ((*span.start() as usize).saturating_sub(1).min(file.len()), *span.end() as usize);
    let leads_in = |line: &str| {
        ["template", "extern", "static", "__", "KDUMP_TAG", "#["].iter().any(|start| line.starts_with(start))
    };
    while start > 0 && leads_in(file[start - 1].trim_start()) && !file[start - 1].trim_end().ends_with([';', '}', '\\'])
    {
        start -= 1;
    }
    let (mut text, mut depth) = (String::new(), 0isize);
    for (index, line) in file.iter().enumerate().skip(start) {
        if index >= last && depth <= 0 {
            break;
        }
        let code = line.split("//").next().unwrap_or_default();
        depth += code.matches(['{', '(']).count() as isize - code.matches(['}', ')']).count() as isize;
        text.extend([line, "\n"]);
    }
    text
}

/// What the preprocessor made of those lines.
pub fn of_preprocessed(text: &str, file: &str, span: &RangeInclusive<u32>) -> String {
    let mut part = String::new();
    for stretch in preprocessed::stretches(text.as_bytes()) {
        let place = stretch.place().filter(|(_, name, _)| without_leading_dots(&String::from_utf8_lossy(name)) == file);
        let Some((first, ..)) = place else { continue };
        let body = String::from_utf8_lossy(stretch.body);
        let lines = (first..=u32::MAX).zip(body.lines()).filter(|(number, _)| span.contains(number));
        part.extend(lines.flat_map(|(_, line)| [line, "\n"]));
    }
    part
}

/// The definitions of a function in MLIR, as mlir-opt prints it.
pub fn of_mlir(text: &str, name: &str) -> String {
    let (mut part, mut closing) = (String::new(), None);
    for line in text.split_inclusive('\n') {
        let code = line.trim_start();
        let is_heading = code.split(' ').next().is_some_and(|operation| operation.ends_with(".func"))
            && code.trim_end().ends_with('{');
        if closing.is_none() && is_heading && ir::global_name(code).is_some_and(|(own, _)| own == name) {
            closing = Some(format!("{}}}", &line[..line.len() - code.len()]));
        }
        part.extend(closing.is_some().then_some(line));
        closing.take_if(|closing| line.starts_with(closing.as_str()));
    }
    part
}
