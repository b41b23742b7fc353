//! Finding the user's functions in preprocessed C, C++, CUDA or OpenCL C, by their brackets alone.

use std::ops::Range;

use super::preprocessed::Stretch;
use crate::roots::{is_system_label, without_leading_dots};

/// Words whose parentheses hold no parameters.
const NOT_FUNCTIONS: [&str; 9] =
    ["_Alignas", "__attribute__", "__declspec", "__typeof__", "alignas", "decltype", "explicit", "requires", "typeof"];

/// A function's definition, or a declaration that is marked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Definition {
    /// Without namespaces and template arguments. Empty for a lambda.
    pub name: String,
    /// The namespaces and classes around it, and those before its name.
    pub scopes: Vec<String>,
    pub file: String,
    pub first: u32,
    /// Zero for a declaration.
    pub last: u32,
    /// The positions, in the list that was given, of the marks in its heading.
    pub marks: Vec<usize>,
}

/// What has been read since the last `;`, `{` or `}`.
#[derive(Default)]
struct Heading {
    found: Definition,
    is_named: bool,
    word: String,
    parentheses: u32,
    /// The parentheses around the last mark. A default argument's braces lie in more, and do not take it.
    marked_within: u32,
    angles: u32,
    in_initializers: bool,
}

/// `marks` are parts of the text, in order, that are passed over and noted.
pub fn definitions(text: &[u8], marks: &[Range<usize>]) -> Vec<Definition> {
    let (mut found, mut open, mut heading) = (Vec::new(), Vec::<(Heading, bool)>::new(), Heading::default());
    let (mut file, mut line, mut is_system) = (String::new(), 1u32, false);
    let (mut at, mut next_mark, mut previous) = (0, 0, b' ');
    while let Some(&byte) = text.get(at) {
        let rest = &text[at..];
        let line_length = || rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len()).max(1);
        while marks.get(next_mark).is_some_and(|mark| mark.start < at) {
            next_mark += 1;
        }
        let length = match byte {
            b'#' if at == 0 || text[at - 1] == b'\n' => {
                if let Some((number, name)) = line_marker(&rest[..line_length()]) {
                    (line, is_system, file) = (number.wrapping_sub(1), is_system_label(&name), name);
                }
                line_length()
            }
            b' ' | b'\t' | b'\r' | b'\n' => 1,
            _ if is_system => line_length(),
            _ => {
                if heading.found.first == 0 {
                    (heading.found.first, heading.found.file) = (line, file.clone());
                }
                let mut length = token_length(rest);
                match byte {
                    _ if marks.get(next_mark).is_some_and(|mark| mark.start == at) => {
                        heading.found.marks.push(next_mark);
                        heading.marked_within = heading.parentheses;
                        length = marks[next_mark].len().max(1);
                    }
                    b'{' => {
                        // A constructor's initializers may have braces of their own.
                        let is_body = !(heading.in_initializers && (is_word(previous) || previous == b'>'));
                        open.push((std::mem::take(&mut heading), is_body));
                    }
                    b'}' => {
                        let (mut outer, is_body) = open.pop().unwrap_or_default();
                        let is_lambda = outer.parentheses > 0;
                        let is_marked = !outer.found.marks.is_empty() && outer.marked_within == outer.parentheses;
                        if is_body && ((outer.is_named && !is_lambda) || is_marked) {
                            let name = if is_lambda { String::new() } else { outer.found.name.clone() };
                            let around = open.iter().flat_map(|(heading, _)| &heading.found.scopes);
                            found.push(Definition {
                                name,
                                scopes: around.chain(&outer.found.scopes).cloned().collect(),
                                last: line,
                                marks: std::mem::take(&mut outer.found.marks),
                                ..outer.found.clone()
                            });
                        }
                        heading = if is_body && !is_lambda { Heading::default() } else { outer };
                    }
                    b';' if heading.parentheses == 0 => {
                        found.extend(
                            Some(std::mem::take(&mut heading).found).filter(|declared| !declared.marks.is_empty()),
                        );
                    }
                    _ => heading.take(&rest[..length], previous),
                }
                previous = byte;
                length
            }
        };
        line = line.wrapping_add(rest[..length].iter().filter(|&&byte| byte == b'\n').count() as u32);
        at += length;
    }
    found
}

impl Heading {
    fn take(&mut self, token: &[u8], previous: u8) {
        let is_outermost = self.parentheses == 0 && self.angles == 0;
        match token {
            b"(" | b"[" => {
                let follows_name = token == b"(" && previous != b']' && !self.word.is_empty();
                if is_outermost && follows_name && !self.is_named && !NOT_FUNCTIONS.contains(&self.word.as_str()) {
                    (self.found.name, self.is_named) = (self.word.clone(), true);
                }
                self.parentheses += 1;
            }
            b")" | b"]" => self.parentheses = self.parentheses.saturating_sub(1),
            b"<" if self.parentheses == 0 && self.word != "operator" => self.angles += 1,
            b">" if self.parentheses == 0 => self.angles = self.angles.saturating_sub(1),
            b":" if is_outermost && previous == b')' => self.in_initializers = true,
            // After `public:` a new heading begins.
            b":" if is_outermost && ["public", "protected", "private"].contains(&self.word.as_str()) => {
                *self = Self::default()
            }
            b":" if is_outermost && previous == b':' && !self.is_named => self.found.scopes.push(self.word.clone()),
            _ if is_outermost && is_word(token[0]) => {
                let before = std::mem::replace(&mut self.word, String::from_utf8_lossy(token).into_owned());
                if ["namespace", "struct", "class", "union"].contains(&before.as_str()) {
                    self.found.scopes.push(self.word.clone());
                }
            }
            _ => {}
        }
    }
}

fn line_marker(marker: &[u8]) -> Option<(u32, String)> {
    let (line, name, _) = Stretch { marker, body: b"" }.place()?;
    Some((line, without_leading_dots(&String::from_utf8_lossy(&name)).to_owned()))
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(&byte) || !byte.is_ascii()
}

fn token_length(text: &[u8]) -> usize {
    let run = |goes_on: &dyn Fn(u8) -> bool| text.iter().take_while(|&&byte| goes_on(byte)).count();
    match text[0] {
        b'0'..=b'9' => run(&|byte| is_word(byte) || b"'.".contains(&byte)),
        quote @ (b'"' | b'\'') => {
            let mut at = 1;
            while let Some(&byte) = text.get(at).filter(|&&byte| byte != quote && byte != b'\n') {
                at += if byte == b'\\' { 2 } else { 1 };
            }
            text.len().min(at + 1)
        }
        byte if is_word(byte) => {
            let length = run(&is_word);
            length + text[..length].ends_with(b"R").then(|| raw_string_length(&text[length..])).flatten().unwrap_or(0)
        }
        _ => 1,
    }
}

fn raw_string_length(text: &[u8]) -> Option<usize> {
    let inside = text.strip_prefix(b"\"")?;
    let end = [b")", &inside[..inside.iter().take(17).position(|&byte| byte == b'(')?], b"\""].concat();
    Some(text.windows(end.len()).position(|window| window == end)? + end.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_found_with_their_lines_and_marks() {
        let text = "# 1 \"/usr/a.h\" 3\nint theirs() { }\n# 10 \"./k.cu\"\nnamespace n {\n\
                    template <class T, int N = 2> __attribute__((device))\nT @ plain(T x = {}) {\n  char c = '}'; f(R\"x(})\")x\", 1'0);\n}\n\
                    struct S { public:\n  S() : a{1}, b(2) {\n  }\n  bool operator<(S) const @;\n};\n\
                    template <> void special<int>() { each(@ [](int) {\n}); }\n}\n";
        let marks: Vec<_> = text.match_indices('@').map(|(at, _)| at..at + 1).collect();
        let found: Vec<_> = definitions(text.as_bytes(), &marks)
            .into_iter()
            .map(|d| format!("{} {}:{}-{} {:?}", d.name, d.file, d.first, d.last, d.marks))
            .collect();
        assert_eq!(
            found,
            [
                "plain k.cu:11-14 [0]",
                "S k.cu:16-17 []",
                "operator k.cu:18-0 [1]",
                " k.cu:20-21 [2]",
                "special k.cu:20-21 []"
            ]
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::parse::seeded())]
        #[test]
        fn no_text_is_a_panic(text in "[#R\"'\\\\(){}<>;:a1 \n]{0,40}") {
            let found = definitions(text.as_bytes(), &[]);
            assert!(found.iter().all(|definition| definition.first <= definition.last));
        }
    }
}
