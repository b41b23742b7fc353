//! Findings as text for a terminal, and as annotations for GitHub Actions.

use std::collections::HashMap;
use std::path::Path;

use anstyle::Style;
use clap_cargo::style;

use super::code::{HEADING, paint};
use crate::query::advice::{Finding, Level};
use kdump_build::internal::os::RealPath;

/// How many of a finding's kernels are named.
const MOST_NAMED: usize = 3;
/// How many findings that differ only in their line are each given in full.
const MOST_ALIKE: usize = 5;
/// How many characters of a source line are quoted.
const MOST_QUOTED: usize = 120;

fn severity(finding: &Finding) -> (&'static str, Style) {
    if finding.level == Level::Deny { ("error", style::ERROR) } else { ("warning", style::WARN) }
}

/// Where one rule says the same at many lines of a file, as it does of a macro's uses, only the first is given in full.
pub fn text(findings: &[Finding]) -> String {
    let mut alike: HashMap<_, Vec<&Finding>> = HashMap::new();
    let kind =
        |finding: &Finding| (finding.rule, finding.package.clone(), finding.file.clone(), finding.message.clone());
    for finding in findings.iter().filter(|finding| finding.line.is_some()) {
        alike.entry(kind(finding)).or_default().push(finding);
    }
    let mut sections = Vec::new();
    for finding in findings {
        match alike.get(&kind(finding)).filter(|alike| alike.len() > MOST_ALIKE).map(Vec::as_slice) {
            Some([first, others @ ..]) if first.line == finding.line => {
                let lines: Vec<_> = others.iter().filter_map(|other| other.line).collect();
                sections.push(format!("{}  also at  lines {}\n", one(finding), as_ranges(&lines)));
            }
            Some(_) => {}
            None => sections.push(one(finding)),
        }
    }
    sections.join("\n")
}

/// It begins with `FILE:LINE:`, which editors turn into a link.
fn one(finding: &Finding) -> String {
    let place = match (&finding.file, finding.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        _ => finding.kernels[0].unit.clone(),
    };
    let (word, colour) = severity(finding);
    let title = paint(colour, &format!("{word}[{}]", finding.rule.name()));
    let mut text = format!("{}: {title}: {}\n", paint(HEADING, &place), paint(Style::new(), &finding.message));
    let mut add = |label: &str, value: &str| text += &format!("  {label:<8} {}\n", paint(Style::new(), value));
    if let Some(source) = &finding.source {
        add("source", &format!("{source:.MOST_QUOTED$}"));
    }
    for (index, instruction) in finding.evidence.iter().enumerate() {
        add(if index == 0 { "evidence" } else { "" }, instruction);
    }
    add("in", &kernels(finding));
    add("cure", finding.cure);
    text
}

/// Such as `a, b, c and 4 more (sm_80)`.
fn kernels(finding: &Finding) -> String {
    let mut names: Vec<_> = finding.kernels.iter().map(|kernel| kernel.short.as_str()).collect();
    let mut archs: Vec<_> = finding.kernels.iter().map(|kernel| kernel.arch.as_str()).collect();
    let first = names.remove(0);
    names.retain(|&name| name != first);
    for list in [&mut names, &mut archs] {
        list.sort_unstable();
        list.dedup();
    }
    names.insert(0, first);
    let more = if names.len() > MOST_NAMED { format!(" and {} more", names.len() - MOST_NAMED) } else { String::new() };
    format!("{}{more} ({})", names[..names.len().min(MOST_NAMED)].join(", "), archs.join(", "))
}

/// A workflow command. GitHub wants the file's path from the repository's root.
pub fn annotation(finding: &Finding, root: &Path) -> String {
    let mut properties = Vec::new();
    if let (Some(path), Some(line)) = (&finding.path, finding.line) {
        let real = path.real_path().unwrap_or_else(|_| path.clone());
        let file = real.strip_prefix(root).unwrap_or(&real).to_string_lossy();
        properties.push(format!("file={},line={line}", escape_property(&file)));
    }
    properties.push(format!("title={}", escape_property(&format!("kdump: {}", finding.rule.name()))));
    let evidence = finding.evidence.join("\n");
    let message = format!("{}\n{evidence}\nIn {}\nCure: {}", finding.message, kernels(finding), finding.cure);
    format!("::{} {}::{}\n", severity(finding).0, properties.join(","), escape(&message))
}

fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape(text).replace(':', "%3A").replace(',', "%2C")
}

/// Such as `3, 6-16`.
fn as_ranges(lines: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    lines.chunk_by(|line, next| next.checked_sub(*line) == Some(1)).map(range).collect::<Vec<_>>().join(", ")
}
