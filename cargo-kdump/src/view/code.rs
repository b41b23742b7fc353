//! Code for people: with colour, demangled names, and the source lines that it came from.

use anstyle::{AnsiColor, Style};
use kdump_build::internal::sources::Sources;
use kdump_build::internal::{Kind, Line, Position, Stage, printable};

use crate::compare::Change;
use crate::names;

const COMMENT: Style = Style::new().dimmed();
const SOURCE: Style = AnsiColor::Green.on_default();
const OPCODE: Style = AnsiColor::Blue.on_default().bold();
const LABEL: Style = AnsiColor::Magenta.on_default();
const NUMBER: Style = AnsiColor::Yellow.on_default();
const NAME: Style = AnsiColor::Cyan.on_default();
pub const HEADING: Style = Style::new().bold();
/// The most of a source line that is quoted, in characters.
const WIDEST: usize = 160;

/// What starts a comment in a stage.
pub fn comment_mark(stage: Stage) -> &'static str {
    match stage {
        Stage::Ir | Stage::OptIr => ";",
        Stage::Asm | Stage::MarkedAsm => "#",
        _ => "//",
    }
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

pub fn line(line: &Line<'_>, stage: Stage) -> String {
    if matches!(line.kind, Kind::Position | Kind::Blank) {
        return paint(COMMENT, &names::within(line.text)) + "\n";
    }
    let (address, rest) =
        line.text.split_at(line.text.find("*/").filter(|_| stage == Stage::Sass).map_or(0, |end| end + 2));
    let (code, comment) = rest.split_at(rest.find(&format!(" {} ", comment_mark(stage))).unwrap_or(rest.len()));
    let (mut painted, mut opcode) = (paint(COMMENT, address), line.instruction().map(|found| found.opcode));
    let is_word = |c: char| c.is_alphanumeric() || "_$%.".contains(c);
    for piece in code.split_inclusive(|c| !is_word(c)) {
        let word = piece.trim_end_matches(|c| !is_word(c));
        let demangled = names::within(word);
        painted += &match word {
            "" => String::new(),
            _ if opcode
                .take_if(|opcode| {
                    opcode.starts_with(word) && opcode[word.len()..].chars().next().is_none_or(|c| c == ':')
                })
                .is_some() =>
            {
                paint(OPCODE, word)
            }
            _ if demangled != word => paint(NAME, &demangled),
            _ if matches!(line.kind, Kind::Label(_)) || word.starts_with("$L") || word.starts_with(".L") => {
                paint(LABEL, word)
            }
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => paint(NUMBER, word),
            _ => word.to_owned(),
        };
        painted += &printable(&piece[word.len()..]);
    }
    painted + &paint(COMMENT, &names::within(comment)) + "\n"
}

/// The calls that lead to a line, the outermost first. Of a toolchain's headers, only the last is of interest.
pub fn way_to(origin: &[Position]) -> Vec<&Position> {
    origin.iter().enumerate().rev().filter(|(depth, at)| *depth == 0 || at.is_own()).map(|(_, at)| at).collect()
}

/// The instructions and labels, with each source line above what it became, and inlined calls indented.
pub fn with_source(lines: &[Line<'_>], stage: Stage, sources: &Sources<'_>) -> String {
    let (mut text, mut shown) = (String::new(), Vec::new());
    for code in lines.iter().filter(|line| !matches!(line.kind, Kind::Position | Kind::Blank)) {
        let way = way_to(&code.origin);
        if code.instruction().is_some() && way != shown {
            let same =
                way.iter().zip(&shown).take_while(|(new, old)| new == old).count().min(way.len().saturating_sub(1));
            for (depth, position) in way.iter().enumerate().skip(same) {
                let place = format!("{} {}{position}", comment_mark(stage), "  ".repeat(depth));
                let quoted: String = sources.quote(position).chars().take(WIDEST).collect();
                text += &format!(
                    "{}  {}\n",
                    paint(COMMENT, &place),
                    paint(if position.is_own() { SOURCE } else { COMMENT }, &quoted)
                );
            }
            text.extend(
                way.is_empty().then(|| paint(COMMENT, &format!("{} (no source line)", comment_mark(stage))) + "\n"),
            );
            shown = way;
        }
        text += &line(code, stage);
    }
    text
}

/// A change in the usual notation of differences.
pub fn plain_change(Change { sign, text }: &Change) -> String {
    let text = printable(&names::within(text));
    if *sign == '@' { format!("@@ {text}").trim_end().to_owned() } else { format!("{sign}{text}") }
}

pub fn changes(changes: &[Change]) -> String {
    let style = |sign| match sign {
        '-' => AnsiColor::Red.on_default(),
        '+' => AnsiColor::Green.on_default(),
        '@' => NAME,
        _ => Style::new(),
    };
    changes.iter().map(|change| paint(style(change.sign), &plain_change(change)) + "\n").collect()
}
