//! Code without what may differ between two compiles of the same thing.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use kdump_build::internal::metadata::Metadata;
use kdump_build::internal::{Kind, Line, Listing, Stage, asm, ir, own_position, ptx};

/// Stands in a shape for a register or label.
const HOLE: char = '\u{1}';

#[derive(Clone, Debug, Default)]
pub struct Normal {
    /// As people are shown it.
    pub text: String,
    /// The same with holes for the names whose numbers mean nothing.
    pub shape: String,
    pub names: Vec<String>,
    /// `FILE:LINE`.
    pub source: Option<String>,
}

pub struct Normalizer<'a> {
    stage: Stage,
    /// IR refers to attributes and metadata by numbers, so their content takes the numbers' place.
    groups: HashMap<&'a str, &'a str>,
    metadata: Metadata<'a>,
    /// The same for the constants that the compiler numbers.
    constants: HashMap<&'a str, String>,
}

impl<'a> Normalizer<'a> {
    pub fn new(module: &'a str, stage: Stage) -> Self {
        let tables = if matches!(stage, Stage::Ir | Stage::OptIr) { module } else { "" };
        Self {
            stage,
            groups: ir::attribute_groups(tables),
            metadata: Metadata::read(tables),
            constants: constants(module, stage),
        }
    }

    fn is_ir(&self) -> bool {
        matches!(self.stage, Stage::Ir | Stage::OptIr)
    }

    /// The function's own `name` is discounted too.
    pub fn function(&self, lines: &[Line<'_>], name: &str) -> Result<Vec<Normal>> {
        if let Some(unknown) = lines.iter().find(|line| line.kind == Kind::Unknown) {
            bail!(
                "kdump does not recognize this line of the `{}` stage, and so cannot compare it: {}",
                self.stage,
                unknown.text.trim()
            );
        }
        let code = |line: &Line<'_>| match line
            .instruction()
            .filter(|_| self.stage == Stage::Asm && line.text.contains('*'))
        {
            Some(jump) if !jump.targets.is_empty() => format!("{} to {}", self.code(line.text), jump.targets.join(" ")),
            _ => self.code(line.text),
        };
        let codes: Vec<_> = lines.iter().map(code).collect();
        let is_bookkeeping =
            |code: &str| BOOKKEEPING.iter().any(|start| code.starts_with(start)) || is_jump_table(code);
        let mentioning = lines
            .iter()
            .zip(&codes)
            .filter(|(line, code)| !matches!(line.kind, Kind::Label(_)) && !is_bookkeeping(code));
        let used: HashSet<_> =
            mentioning.flat_map(|(_, code)| words(code)).map(|word| word.trim_start_matches('%')).collect();
        let is_kept = |(line, code): &(&Line<'_>, &String)| match line.kind {
            Kind::Label(label) => self.is_ir() || used.contains(label),
            Kind::Directive => !is_bookkeeping(code),
            Kind::Position | Kind::Blank => false,
            _ => true,
        };
        let normal = |(line, code): (&Line<'_>, &String)| {
            let is_label = matches!(line.kind, Kind::Label(_));
            let text = if self.is_ir() && is_label { format!("%{code}") } else { code.clone() };
            let source = own_position(&line.origin).filter(|_| line.is_code()).map(ToString::to_string);
            Normal { source, ..self.shaped(if line.is_code() { format!("  {text}") } else { text }, name) }
        };
        Ok(lines.iter().zip(&codes).filter(is_kept).map(normal).collect())
    }

    /// What lies outside the functions: variables, constants and declarations.
    pub fn data(&self, module: &str, listing: &Listing<'_>) -> Vec<Normal> {
        let outside = listing.with_functions(module, str::to_owned, |_| String::new());
        let outside = if self.stage == Stage::Ptx {
            ptx::without_line_tables(&outside)
        } else {
            asm::without_line_tables(&outside)
        };
        let is_data = |code: &String| match self.stage {
            Stage::Ir | Stage::OptIr => code.starts_with(['@', '%']) || code.starts_with("module asm"),
            _ => {
                !code.is_empty()
                    && !is_jump_table(code)
                    && !BOOKKEEPING.iter().chain(&HEADINGS).any(|start| code.starts_with(start))
            }
        };
        outside
            .lines()
            .map(|line| self.code(line))
            .filter(is_data)
            .map(|text| Normal { shape: self.shaped(text.clone(), "").shape, text, ..Normal::default() })
            .collect()
    }

    /// A line without its comment, its address and its padding.
    pub fn code(&self, line: &str) -> String {
        let mark = if self.is_ir() {
            ";"
        } else if self.stage == Stage::Asm {
            "# "
        } else {
            "//"
        };
        let line =
            line.trim_start().strip_prefix("/*").and_then(|rest| rest.split_once("*/")).map_or(line, |(_, rest)| rest);
        let mut code = String::new();
        for (index, piece) in line.split('"').enumerate() {
            code.extend((index > 0).then_some('"'));
            if index % 2 == 1 {
                code += piece;
                continue;
            }
            let plain = piece.split(mark).next().unwrap_or_default();
            for c in plain.chars().map(|c| if c == '\t' { ' ' } else { c }) {
                code.extend(Some(c).filter(|&c| c != ' ' || !(code.is_empty() || code.ends_with(' '))));
            }
            if plain.len() < piece.len() {
                break;
            }
        }
        if self.is_ir() { self.without_numbers(code.trim_end()) } else { code.trim_end().to_owned() }
    }

    fn without_numbers(&self, code: &str) -> String {
        let (mut kept, mut words) = (Vec::new(), code.split(' ').peekable());
        while let Some(word) = words.next() {
            let node = word.strip_prefix('!').and_then(|rest| rest.trim_end_matches(',').parse().ok());
            match (word, node) {
                ("!dbg" | "!srcloc" | "!tbaa" | "!noalias" | "!alias.scope", _) => drop(words.next()),
                ("!llvm.loop", _) => {
                    let content = |reference: &str| {
                        Some(self.metadata.get(reference.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()?))
                    };
                    let parts = words.next().and_then(content).unwrap_or_default().split(' ').filter_map(content);
                    kept.extend(parts.filter(|hint| hint.starts_with("!{!\"") && hint.matches('!').count() == 2));
                }
                (_, Some(node)) => kept.push(
                    Some(self.metadata.get(node)).filter(|text| text.matches('!').count() == 1).unwrap_or("!{…}"),
                ),
                _ if word.starts_with('#') => {
                    kept.extend(self.groups.get(word.trim_end_matches(',')).filter(|_| code.starts_with("define")))
                }
                _ => kept.push(word),
            }
        }
        kept.join(" ").trim_end_matches(',').to_owned()
    }

    fn shaped(&self, text: String, function: &str) -> Normal {
        let (mut shape, mut names, mut end) = (String::new(), Vec::new(), 0);
        for word in words(&text) {
            let start = word.as_ptr() as usize - text.as_ptr() as usize;
            shape += &text[std::mem::replace(&mut end, start + word.len())..start];
            // A register may have a part after a dot, and a label begins with one.
            let (name, rest) = word.split_at(
                word.get(1..)
                    .and_then(|rest| rest.find('.'))
                    .filter(|_| !self.is_ir())
                    .map_or(word.len(), |dot| dot + 1),
            );
            if let Some(content) = self.constants.get(word) {
                shape += content;
            } else if self.is_numbered(name) {
                shape.extend(
                    name.chars()
                        .filter(|_| name.starts_with('%') && !self.is_ir())
                        .take_while(|c| !c.is_ascii_digit())
                        .chain([HOLE])
                        .chain(rest.chars()),
                );
                names.push(name.to_owned());
            } else if let Some(rest) = word
                .strip_prefix(function)
                .filter(|rest| !function.is_empty() && (rest.is_empty() || rest.starts_with("_param_")))
            {
                shape += &format!("(own){rest}");
            } else {
                shape += word;
            }
        }
        shape += &text[end..];
        Normal { text, shape, names, source: None }
    }

    fn is_numbered(&self, word: &str) -> bool {
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        let stems: &[&str] = match self.stage {
            Stage::Ir | Stage::OptIr => return word.starts_with('%') && (stem == "%" || !word.contains("struct.")),
            Stage::Ptx => &[
                "%r",
                "%rd",
                "%rs",
                "%rq",
                "%f",
                "%fd",
                "%p",
                "%h",
                "%hh",
                "$L__BB",
                "$L_brx",
                "__local_depot",
                "prototype",
            ],
            _ => &[".L_x", ".L", ".LBB", ".LJTI", ".Ltmp"],
        };
        stem.len() < word.len() && stems.contains(&stem)
    }
}

/// Directives that only follow from the instructions.
const BOOKKEEPING: [&str; 14] = [
    ".file",
    ".reg ",
    ".cfi_",
    ".p2align",
    ".align ",
    ".size ",
    ".type ",
    ".section ",
    ".sectioninfo",
    ".sectionflags",
    ".other ",
    ".globl",
    "uselistorder",
    "#dbg_",
];
/// Outside functions: what names the tools and the target, and the labels of debug data.
const HEADINGS: [&str; 14] = [
    ".version",
    ".target",
    ".address_size",
    ".ident",
    ".text",
    ".Ltext",
    ".Letext",
    ".Lfunc_",
    ".LFE",
    ".LCOLD",
    ".LHOT",
    ".LJTI",
    ".Lsec_",
    ".addrsig",
];

/// Its entries are compared with the jump that uses them.
fn is_jump_table(code: &str) -> bool {
    code.starts_with(".long .L") && code.contains("-.L")
}

/// For each name such as `$str$2` or `.LCPI3_0`, a word that changes with its content alone.
fn constants(module: &str, stage: Stage) -> HashMap<&str, String> {
    let is_numbered = |name: &&str| {
        ["$str", "_$_str", "__unnamed_", ".str", ".LCPI", ".LC", ".L.str"].iter().any(|start| name.starts_with(start))
    };
    let (mut found, mut lines) = (HashMap::new(), module.lines());
    while let Some(line) = lines.next().filter(|_| stage != Stage::Sass) {
        let (name, content) = match (stage, line.split_once(" = ")) {
            (Stage::Asm, _) if line.starts_with(".L") => {
                let is_data = |line: &&str| {
                    line.starts_with("\t.") && !BOOKKEEPING.iter().any(|start| line[1..].starts_with(start.trim_end()))
                };
                (line.split(':').next(), lines.clone().take_while(is_data).collect())
            }
            (_, Some((head, content))) if line.starts_with(['.', '@']) => {
                (words(head).find(is_numbered), content.split(", !dbg").take(1).collect())
            }
            _ => (None, String::new()),
        };
        found.extend(name.filter(is_numbered).map(|name| (name, kdump_cache::Hash::of(content.as_bytes()).short())));
    }
    found
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && !"_$%.".contains(c)).filter(|word| !word.is_empty())
}
