//! The names that a source may look for as headers.
//!
//! Comments and skipped branches are read like the rest. That gives more names than the preprocessor uses, never fewer.

use std::borrow::Cow;

use super::comments::without_comments;
use super::tokens::is_word_byte;
use crate::os::search::find;

/// Every directive and operator that looks for a file has one of these in its name.
const KEYWORDS: [&str; 4] = ["include", "import", "embed", "dependency"];

/// What may come just before the name of a directive: `#`, its digraph, its trigraph, or the end of a comment.
const DIRECTIVE_INTRODUCERS: [&str; 4] = ["#", "%:", "??=", "*/"];

/// With a folder after it, this adds to the search path of `#embed`.
pub const EMBED_FOLDER_FLAG: &str = "--embed-dir=";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeaderName {
    pub name: String,
    /// Whether the search starts in the folder of the file that names it, and so ends there if the header is there.
    pub prefers_neighbour: bool,
}

/// The files that one source may look for.
#[derive(Debug, Default)]
pub struct Lookups {
    pub names: Vec<HeaderName>,
    /// The names for `#embed`, which has a search path of its own.
    pub embedded: Vec<String>,
    /// Those that an operator asks about in a macro's text or arguments. There, any of their words may be a macro.
    pub expandable: Vec<String>,
    /// Whether a macro stands where a name should, so that the lists may be incomplete.
    pub has_computed_name: bool,
}

/// What the directives and the `__has_include` operators of a source look for.
pub fn lookups(source: &[u8]) -> Lookups {
    let source = with_lines_joined(source);
    let mut lookups = Lookups::default();
    for keyword in KEYWORDS {
        let mut start = 0;
        while let Some(offset) = find(&source[start..], keyword.as_bytes()) {
            let (before, rest) = source.split_at(start + offset);
            lookups.read_keyword(before, rest);
            start += offset + keyword.len();
        }
    }
    // With trigraphs on, this is a backslash that joins two lines, and so could hide a keyword.
    if find(&source, b"??/\n").is_some() {
        lookups.has_computed_name = true;
    }
    lookups
}

/// Whether a source computes a header's name outside its comments. This is slower than [`lookups`].
pub fn computes_name_in_code(source: &[u8]) -> bool {
    match without_comments(&with_lines_joined(source)) {
        Some(code) => lookups(&code).has_computed_name,
        // If the comments are in doubt, so is the answer, and this is the safe one.
        None => true,
    }
}

impl Lookups {
    /// Reads one occurrence of a keyword. `rest` starts with it, and `before` is all that precedes it.
    fn read_keyword(&mut self, before: &[u8], rest: &[u8]) {
        let length = rest.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
        let (word, after) = rest.split_at(length);
        let after = skip_blanks_and_comments(after);
        match before.strip_suffix(b"__has_") {
            Some(before) => self.read_operator(before, word, after),
            None => self.read_directive(before, word, after),
        }
    }

    /// Reads what may be a directive such as `#include "a.h"`, or may be any other use of the word.
    fn read_directive(&mut self, before: &[u8], word: &[u8], operand: &[u8]) {
        if let Some(closing) = closing_delimiter(operand) {
            self.add_name(word, operand, closing);
            return;
        }
        let before = trim_end_blanks(before);
        if DIRECTIVE_INTRODUCERS.iter().any(|introducer| before.ends_with(introducer.as_bytes())) {
            self.has_computed_name = true;
        }
    }

    /// Reads an operator such as `__has_include("a.h")`. `word` is the part of its name after `__has_`.
    fn read_operator(&mut self, before: &[u8], word: &[u8], after: &[u8]) {
        let Some(inside) = after.strip_prefix(b"(") else {
            // A macro may stand for the operator itself.
            if !only_names_next_word(before) {
                self.has_computed_name = true;
            }
            return;
        };
        let operand = skip_blanks_and_comments(inside);
        if let Some(closing) = closing_delimiter(operand) {
            self.add_name(word, operand, closing);
            let line = before.rsplit(|byte| b"\n\r".contains(byte)).next().unwrap_or_default();
            self.has_computed_name |= may_have_parameters(line);
            if may_be_expanded(line) {
                self.expandable.push(String::from_utf8_lossy(name_in(operand, closing)).into_owned());
            }
            return;
        }
        // Headers define the operator as a macro for compilers that lack it. That looks for no file.
        let is_being_defined = trim_end_blanks(before).ends_with(b"define");
        if !is_being_defined {
            self.has_computed_name = true;
        }
    }

    /// `operand` starts with the opening quote or angle bracket.
    fn add_name(&mut self, word: &[u8], operand: &[u8], closing: u8) {
        let name = name_in(operand, closing);
        if name.is_empty() || name.contains(&0) {
            return;
        }
        let name = String::from_utf8_lossy(name).into_owned();
        if word.starts_with(b"embed") {
            self.embedded.push(name);
        } else {
            let prefers_neighbour = closing == b'"' && find(word, b"_next").is_none();
            self.names.push(HeaderName { name, prefers_neighbour });
        }
    }
}

fn name_in(operand: &[u8], closing: u8) -> &[u8] {
    let inside = &operand[1..];
    let length = inside.iter().position(|&byte| byte == closing || byte == b'\n').unwrap_or(inside.len());
    &inside[..length]
}

/// Whether the start of a line may end inside a macro's definition or arguments.
fn may_be_expanded(line: &[u8]) -> bool {
    let count = |wanted: u8| line.iter().filter(|&&byte| byte == wanted).count();
    find(line, b"define ").or(find(line, b"define\t")).or(find(line, b"*/")).is_some() || count(b'(') != count(b')')
}

/// Whether it may end inside a macro with parameters, as in `#define HAS(folder) __has_include(<folder/a.h>)`.
fn may_have_parameters(line: &[u8]) -> bool {
    let Some(directive) = skip_blanks_and_comments(line).strip_prefix(b"#") else { return true };
    match skip_blanks_and_comments(directive).strip_prefix(b"define") {
        Some(definition) => split_word(skip_blanks_and_comments(definition)).1.starts_with(b"("),
        None => find(directive, b"*/").is_some(),
    }
}

/// The word that starts a text, which may be empty, and the rest.
fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|&byte| !is_word_byte(byte)).unwrap_or(text.len()))
}

/// Each word that follows a `define`, between spaces.
pub fn macro_names(source: &[u8]) -> Vec<u8> {
    let source = with_lines_joined(source);
    let mut names = vec![b' '];
    let mut rest = &source[..];
    while let Some(offset) = find(rest, b"define") {
        rest = &rest[offset + "define".len()..];
        names.extend_from_slice(split_word(skip_blanks_and_comments(rest)).0);
        names.push(b' ');
    }
    names
}

/// The character that ends the header name at the start of a text, or `None` if no name starts there.
fn closing_delimiter(text: &[u8]) -> Option<u8> {
    match text.first()? {
        b'"' => Some(b'"'),
        b'<' => Some(b'>'),
        _ => None,
    }
}

/// Whether the text ends as `#ifdef` and `defined(` do, so that the next word is named but not expanded.
fn only_names_next_word(text: &[u8]) -> bool {
    let text = trim_end_blanks(text);
    let text = text.strip_suffix(b"(").unwrap_or(text);
    let text = trim_end_blanks(text);
    ["ifdef", "ifndef", "undef", "defined"].iter().any(|word| text.ends_with(word.as_bytes()))
}

/// Whatever stands in quotes or angle brackets on a directive's line. A macro may hand any of it to a lookup.
pub fn strings_in_directives(source: &[u8]) -> Vec<String> {
    let source = with_lines_joined(source);
    let mut strings = Vec::new();
    for line in String::from_utf8_lossy(&source).split(['\n', '\r']) {
        let Some((_, directive)) = line.split_once('#').or_else(|| line.split_once("%:")) else { continue };
        // `lookups` reads these, and knows where their search ends.
        if directive.trim_start().starts_with("include") {
            continue;
        }
        for text in in_quotes(directive).chain(in_angle_brackets(directive)) {
            if could_be_file_name(text) {
                strings.push(text.to_owned());
            }
        }
    }
    strings
}

fn in_quotes(line: &str) -> impl Iterator<Item = &str> {
    line.split('"').skip(1).step_by(2)
}

fn in_angle_brackets(line: &str) -> impl Iterator<Item = &str> {
    let after_each_opening = line.split('<').skip(1);
    after_each_opening.filter_map(|rest| rest.split_once('>')).map(|(inside, _)| inside)
}

/// Most strings in a macro are messages and formats, which this rules out.
fn could_be_file_name(text: &str) -> bool {
    !text.is_empty() && !text.contains([' ', '%', '\\', '\0'])
}

/// The text without the line breaks that follow a backslash, which may stand inside a word.
fn with_lines_joined(source: &[u8]) -> Cow<'_, [u8]> {
    let mut joined = Vec::new();
    let mut copied = 0;
    let mut start = 0;
    while let Some(offset) = find(&source[start..], b"\\") {
        let backslash = start + offset;
        start = backslash + 1;
        if let Some(length) = line_end_length(&source[start..]) {
            joined.extend_from_slice(&source[copied..backslash]);
            start += length;
            copied = start;
        }
    }
    if copied == 0 {
        return Cow::Borrowed(source);
    }
    joined.extend_from_slice(&source[copied..]);
    Cow::Owned(joined)
}

/// The length of the blanks and the line break that start a text, or `None` if more is left of the line.
fn line_end_length(text: &[u8]) -> Option<usize> {
    let blanks = text.iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
    match text[blanks..] {
        [b'\r', b'\n', ..] => Some(blanks + 2),
        [b'\r' | b'\n', ..] => Some(blanks + 1),
        _ => None,
    }
}

/// Whether a preprocessor takes a byte for white space within a line, as it does a vertical tab, a form feed and NUL.
fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | 0x0b | 0x0c | 0)
}

/// What follows the blanks and block comments at the start.
fn skip_blanks_and_comments(mut text: &[u8]) -> &[u8] {
    loop {
        match text {
            [byte, rest @ ..] if is_blank(*byte) => text = rest,
            [b'/', b'*', comment @ ..] => {
                let Some(length) = find(comment, b"*/") else { return &[] };
                text = &comment[length + "*/".len()..];
            }
            _ => return text,
        }
    }
}

fn trim_end_blanks(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., last] = text
        && is_blank(*last)
    {
        text = rest;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_however_its_directive_is_written() {
        for source in [
            "\u{feff}#include \"../a b.h\"\r\n",
            "/* settings */ #include \"../a b.h\"",
            "int a;\r%: /**/ include /* \"c.h\"\n */ <../a b.h>",
            "#inc\\\r\nlude \"../a\\\n b.h\"",
            "#if 1 && __has_include_next ( <../a b.h> )",
            "#import\"../a b.h\"",
            "#pragma GCC dependency \"../a b.h\"",
        ] {
            let found = lookups(source.as_bytes());
            assert_eq!(found.names.iter().map(|header| &header.name).collect::<Vec<_>>(), ["../a b.h"], "{source}");
            assert!(!found.has_computed_name, "{source}");
        }
    }

    #[test]
    fn only_a_plain_quoted_name_prefers_its_neighbour() {
        let found = lookups(b"#include \"a\"\n#include <b>\n#include_next \"c\"\n");
        assert_eq!(found.names.iter().map(|header| header.prefers_neighbour).collect::<Vec<_>>(), [true, false, false]);
    }

    #[test]
    fn a_macro_in_place_of_a_name_is_noticed_outside_comments() {
        for source in [
            "#include NAME",
            "# /**/ include/**/NAME",
            "#define HAS(x) __has_include(x)",
            "#define HAS __has_include",
            "#define HAS(x) __has_include(<x/a.h>)",
            "??=include A",
        ] {
            assert!(computes_name_in_code(source.as_bytes()), "{source}");
        }
        for source in [
            "// You may #include this.\nint include;",
            "#ifdef __has_include\n#if defined (__has_include)\n#endif // __has_include",
            "#define __has_include(x) 0",
        ] {
            assert!(!computes_name_in_code(source.as_bytes()), "{source}");
        }
    }

    #[test]
    fn strings_come_from_directives_only() {
        let source = b"/**/ #if HAS(<sub/b.h>) && \\\n X(\"../c.h\")\nputs(\"d.h\");\n#define E \"e.h\" \"%d left\"\n";
        assert_eq!(strings_in_directives(source), ["../c.h", "sub/b.h", "e.h"]);
    }

    proptest::proptest! {
        #![proptest_config(crate::text::seeded())]

        #[test]
        fn any_text_gives_no_empty_name(text in "(#|include|__has_|[\\\\\n\r \"<>(/*é]){0,20}") {
            assert!(lookups(text.as_bytes()).names.iter().all(|header| !header.name.is_empty()));
            computes_name_in_code(text.as_bytes());
        }
    }
}
