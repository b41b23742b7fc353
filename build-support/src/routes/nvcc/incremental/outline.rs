//! The user's declarations outside classes and functions, each with its place and its words.

use std::ops::Range;

use super::declaration::{Heading, Kind};
use super::source::Segment;
use crate::tools::gnu::tokens::token_length;

/// It stands among the tokens for `#pragma unroll`.
pub const UNROLL: &str = "#unroll";
/// It stands for a header of the toolchain's, which must stay even if nothing needs the declaration around it.
const HEADER: &str = "#header";
/// It stands for a pragma that belongs to the next declaration, and goes wherever that does.
const ATTACHED: &str = "#attached";
/// It stands for any other pragma that may bear on the code. The declaration around it or after it stays in every part.
const UNKNOWN: &str = "#unknown";

const ATTACHED_PRAGMAS: [&str; 3] = ["hd_warning_disable", "nv_abi", "nv_exec_check_disable"];
/// A pragma with one of these in it does not change what any other declaration becomes.
const HARMLESS_PRAGMAS: [&str; 6] = ["diag", "message", "nounroll", "once", "region", "warning"];

pub struct Item<'a> {
    pub kind: Kind,
    pub name: Option<&'a str>,
    pub is_template: bool,
    pub is_for_host: bool,
    /// Its bytes in the text.
    pub place: Range<usize>,
    /// The offset of its body's opening brace, or else its end.
    pub body_start: usize,
    /// The tokens before its body.
    pub heading: Vec<&'a str>,
    pub body: Vec<&'a str>,
}

/// The error says why the text cannot be outlined.
pub fn items<'a>(text: &'a str, segments: &[Segment<'a>]) -> Result<Vec<Item<'a>>, &'static str> {
    let tokens = Tokens::read(text, segments)?;
    let mut items = Vec::new();
    let mut start = 0;
    while start < tokens.texts.len() {
        let pragmas = tokens.texts[start..].iter().take_while(|token| [ATTACHED, UNKNOWN].contains(token)).count();
        // Between declarations there may be the end of a namespace, or a header.
        if tokens.texts.get(start + pragmas).is_none_or(|token| ["}", ";", HEADER].contains(token)) {
            start += pragmas + 1;
            continue;
        }
        let (item, end) = tokens.item_at(start, pragmas).ok_or("its brackets do not match")?;
        items.push(item);
        start = end;
    }
    Ok(items)
}

#[derive(Default)]
struct Tokens<'a> {
    texts: Vec<&'a str>,
    offsets: Vec<usize>,
}

impl<'a> Tokens<'a> {
    fn read(text: &'a str, segments: &[Segment<'a>]) -> Result<Self, &'static str> {
        let mut tokens = Self::default();
        for segment in segments {
            match segment {
                Segment::System(place) => tokens.push(HEADER, place.start),
                Segment::Marker(_) => {}
                Segment::Line { place, .. } => tokens.add_line(text, place.clone())?,
            }
        }
        Ok(tokens)
    }

    fn push(&mut self, token: &'a str, offset: usize) {
        self.texts.push(token);
        self.offsets.push(offset);
    }

    fn add_line(&mut self, text: &'a str, place: Range<usize>) -> Result<(), &'static str> {
        let line = text[place.clone()].trim_ascii_start();
        if line.starts_with('#') {
            return self.add_pragma(text, place.end - line.len()..place.end);
        }
        let bytes = text.as_bytes();
        let mut at = place.start;
        while at < place.end {
            if bytes[at].is_ascii_whitespace() {
                at += 1;
                continue;
            }
            let end = at + token_length(&bytes[at..]);
            if end > place.end {
                return Err("it has a raw string of several lines");
            }
            self.push(&text[at..end], at);
            at = end;
        }
        Ok(())
    }

    /// The count after `unroll` may name a function, so it is read as code.
    fn add_pragma(&mut self, text: &'a str, place: Range<usize>) -> Result<(), &'static str> {
        let line = &text[place.clone()];
        if let Some(count) = line.strip_prefix("#pragma unroll") {
            self.push(UNROLL, place.start);
            return self.add_line(text, place.end - count.len()..place.end);
        }
        if ATTACHED_PRAGMAS.iter().any(|word| line.contains(word)) {
            self.push(ATTACHED, place.start);
        } else if !HARMLESS_PRAGMAS.iter().any(|word| line.contains(word)) {
            self.push(UNKNOWN, place.start);
        }
        Ok(())
    }

    /// The index of the first semicolon or opening brace from `start` on that is outside brackets.
    fn end_of_heading(&self, start: usize) -> Option<usize> {
        let mut at = start;
        loop {
            match *self.texts.get(at)? {
                "{" | ";" => return Some(at),
                "(" | "[" => at = self.after_brackets(at)?,
                ")" | "]" | "}" => return None,
                _ => at += 1,
            }
        }
    }

    /// The index after the bracket that closes the one at `opening`.
    fn after_brackets(&self, opening: usize) -> Option<usize> {
        let mut depth = 0;
        for at in opening..self.texts.len() {
            match self.texts[at].as_bytes() {
                [b'(' | b'[' | b'{'] => depth += 1,
                [b')' | b']' | b'}'] if depth == 1 => return Some(at + 1),
                [b')' | b']' | b'}'] => depth -= 1,
                _ => {}
            }
        }
        None
    }

    /// Also gives the index of the token after it. It begins with this many pragmas. A namespace's start counts as one.
    fn item_at(&self, start: usize, pragmas: usize) -> Option<(Item<'a>, usize)> {
        let body = self.end_of_heading(start)?;
        let heading = Heading::new(&self.texts[start + pragmas..body]);
        let has_brace = self.texts[body] == "{";
        let (mut kind, end) = if !has_brace {
            (heading.kind(false), body + 1)
        } else if heading.opens_scope() {
            (Kind::Other, body + 1)
        } else if heading.opens_body() && self.is_whole_body(body)? {
            (heading.kind(true), self.after_brackets(body)?)
        } else {
            (Kind::Other, self.end_of_statement(body)?)
        };
        if self.texts[start..end].iter().any(|token| [HEADER, UNKNOWN].contains(token)) {
            kind = Kind::Other;
        }
        let item = Item {
            kind,
            name: heading.name(),
            is_template: heading.is_template(),
            is_for_host: heading.is_for_host(),
            place: self.offsets[start]..self.offsets[end - 1] + 1,
            body_start: self.offsets[body],
            heading: self.texts[start..body].to_vec(),
            body: self.texts[body..end].to_vec(),
        };
        Some((item, end))
    }

    /// Whether a function ends with these braces. It goes on after those in `A::A() : x{1}, y{2} {}`, in
    /// `auto f() -> Of<Size{}.n> {}` and in `void f() try {} catch (...) {}`.
    fn is_whole_body(&self, opening: usize) -> Option<bool> {
        let next = self.texts.get(self.after_brackets(opening)?);
        Some(next.is_none_or(|next| !["{", ",", ">", ")", "(", ".", "catch"].contains(next)))
    }

    /// The end of a declaration with braces, such as `struct A {} a = {};`. If it was a function after all, which has no
    /// semicolon, it takes in those that follow, up to a word that only a new declaration starts with.
    fn end_of_statement(&self, mut at: usize) -> Option<usize> {
        loop {
            if self.texts[at] == ";" {
                return Some(at + 1);
            }
            let follows_parameters = at > 0 && [")", "}"].contains(&self.texts[at - 1]);
            let end = self.after_brackets(at)?;
            let next = self.texts.get(end).copied().unwrap_or("}");
            if next == "}" || (follows_parameters && ["template", "extern", "namespace"].contains(&next)) {
                return Some(end);
            }
            at = self.end_of_heading(end)?;
        }
    }
}
