//! Finding the user's functions in preprocessed C, C++, CUDA or OpenCL C, by their brackets alone.

use std::mem;
use std::num::NonZeroU32;
use std::ops::Range;

use super::heading::Heading;
use super::preprocessed::LineMarker;
use super::tokens::token_length;
use crate::model::roots::{is_system_label, without_leading_dots};
use crate::os::search::find;

/// A function's definition, or a declaration that is marked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Definition {
    /// Without namespaces and template arguments. Empty for a lambda.
    pub name: String,
    /// The namespaces and classes around it, and those before its name.
    pub scopes: Vec<String>,
    pub file: String,
    pub first_line: u32,
    /// The line on which its body ends. A declaration has none.
    pub last_line: Option<NonZeroU32>,
    /// The marks in its heading, as indices into the list that was given.
    pub marks: Vec<usize>,
}

/// `marks` are ranges of the text, in order. They are not read as code, and each is reported with what it is on.
pub fn definitions(text: &[u8], marks: &[Range<usize>]) -> Vec<Definition> {
    Parser::new(text, marks).parse()
}

/// A brace that is not closed yet.
struct OpenBrace {
    /// What came before the brace.
    heading: Heading,
    /// Whether it opens a member's initial value in a constructor. The heading then goes on after it is closed.
    is_initializer: bool,
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    marks: &'a [Range<usize>],
    /// The index of the first mark that has not been passed.
    next_mark: usize,
    /// The file and line that `at` is in, according to the line markers.
    file: String,
    line: u32,
    in_system_file: bool,
    /// The first byte of the last token.
    previous: u8,
    heading: Heading,
    /// The outermost first.
    open_braces: Vec<OpenBrace>,
    found: Vec<Definition>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a [u8], marks: &'a [Range<usize>]) -> Self {
        Self {
            text,
            at: 0,
            marks,
            next_mark: 0,
            file: String::new(),
            line: 1,
            in_system_file: false,
            previous: b' ',
            heading: Heading::default(),
            open_braces: Vec::new(),
            found: Vec::new(),
        }
    }

    fn parse(mut self) -> Vec<Definition> {
        while self.at < self.text.len() {
            match self.text[self.at] {
                b'#' if self.at == 0 || self.text[self.at - 1] == b'\n' => self.read_directive(),
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'\n' => {
                    self.at += 1;
                    self.line = self.line.wrapping_add(1);
                }
                _ if self.in_system_file => self.at += self.rest_of_line().len(),
                _ => self.read_token(),
            }
        }
        self.found
    }

    /// The text from here up to the next line break.
    fn rest_of_line(&self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let length = find(rest, b"\n").unwrap_or(rest.len());
        &rest[..length]
    }

    fn read_directive(&mut self) {
        let directive = self.rest_of_line();
        self.at += directive.len();
        let Some(marker) = LineMarker::parse(directive) else { return };
        // A marker gives the number of the line after it.
        self.line = marker.line.wrapping_sub(1);
        self.file = without_leading_dots(&String::from_utf8_lossy(&marker.file)).to_owned();
        self.in_system_file = is_system_label(&self.file);
    }

    /// Reads one token, or one mark.
    fn read_token(&mut self) {
        if self.heading.line == 0 {
            self.heading.line = self.line;
            self.heading.file = self.file.clone();
        }
        let rest = &self.text[self.at..];
        let token;
        if let Some(index) = self.mark_starting_here() {
            token = &rest[..self.marks[index].len().max(1)];
            self.heading.add_mark(index);
        } else {
            token = &rest[..token_length(rest)];
            match token[0] {
                b'{' => self.open_brace(),
                b'}' => self.close_brace(),
                b';' if !self.heading.is_inside_parentheses() => self.end_declaration(),
                _ => self.heading.add_token(token, self.previous),
            }
        }
        let line_breaks = token.iter().filter(|&&byte| byte == b'\n').count();
        self.line = self.line.wrapping_add(line_breaks as u32);
        self.previous = token[0];
        self.at += token.len();
    }

    fn mark_starting_here(&mut self) -> Option<usize> {
        while let Some(mark) = self.marks.get(self.next_mark) {
            if mark.start == self.at {
                return Some(self.next_mark);
            }
            if mark.start > self.at {
                break;
            }
            self.next_mark += 1;
        }
        None
    }

    fn open_brace(&mut self) {
        let heading = mem::take(&mut self.heading);
        let is_initializer = heading.expects_initializer(self.previous);
        self.open_braces.push(OpenBrace { heading, is_initializer });
    }

    fn close_brace(&mut self) {
        self.heading = Heading::default();
        let Some(OpenBrace { mut heading, is_initializer }) = self.open_braces.pop() else { return };
        if is_initializer {
            self.heading = heading;
        } else if heading.is_inside_parentheses() {
            // This was a lambda among the arguments of a call. Only a marked one counts, and the call goes on.
            if heading.marks_body() {
                self.add_definition(String::new(), &mut heading);
            }
            self.heading = heading;
        } else if heading.function.is_some() || heading.marks_body() {
            let name = heading.function.take().unwrap_or_default();
            self.add_definition(name, &mut heading);
        }
    }

    /// Records a function whose body ends here. It takes the marks out of the heading.
    fn add_definition(&mut self, name: String, heading: &mut Heading) {
        let mut scopes = Vec::new();
        for outer in &self.open_braces {
            scopes.extend_from_slice(&outer.heading.scopes);
        }
        scopes.extend_from_slice(&heading.scopes);
        self.found.push(Definition {
            name,
            scopes,
            file: heading.file.clone(),
            first_line: heading.line,
            last_line: NonZeroU32::new(self.line),
            marks: mem::take(&mut heading.marks),
        });
    }

    fn end_declaration(&mut self) {
        let heading = mem::take(&mut self.heading);
        if heading.marks.is_empty() {
            return;
        }
        self.found.push(Definition {
            name: heading.function.unwrap_or_default(),
            scopes: heading.scopes,
            file: heading.file,
            first_line: heading.line,
            last_line: None,
            marks: heading.marks,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(found: &Definition) -> String {
        let last_line = found.last_line.map_or(0, NonZeroU32::get);
        format!("{} {}:{}-{last_line} {:?}", found.name, found.file, found.first_line, found.marks)
    }

    #[test]
    fn functions_are_found_with_their_lines_and_marks() {
        let text = "# 1 \"/usr/a.h\" 3\nint theirs() { }\n# 10 \"./k.cu\"\nnamespace n {\n\
                    template <class T, int N = 2> __attribute__((device))\nT @ plain(T x = {}) {\n  char c = '}'; f(R\"x(})\")x\", 1'0);\n}\n\
                    struct S { public:\n  S() : a{1}, b(2) {\n  }\n  bool operator<(S) const @;\n};\n\
                    template <> void special<int>() { each(@ [](int) {\n}); }\n}\n";
        let marks: Vec<_> = text.match_indices('@').map(|(at, _)| at..at + 1).collect();
        let found: Vec<_> = definitions(text.as_bytes(), &marks).iter().map(describe).collect();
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

    #[test]
    fn scopes_come_from_enclosing_blocks_and_from_the_name() {
        let found = definitions(b"namespace a { struct B { int C::f() { } }; }", &[]);
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].scopes, ["a", "B", "C"]);
    }

    proptest::proptest! {
        #![proptest_config(crate::text::seeded())]
        #[test]
        fn no_text_is_a_panic(text in "[#R\"'\\\\(){}<>;:a1 \n]{0,40}") {
            let found = definitions(text.as_bytes(), &[]);
            assert!(found.iter().all(|definition| definition.last_line >= NonZeroU32::new(definition.first_line)));
        }
    }
}
