//! The user's declarations outside classes and functions, each with its place and its words.

use std::ops::Range;

use super::declaration::{Heading, Kind};
use super::source::Segment;
use crate::tools::gnu::tokens::token_length;

/// It stands among the tokens for `#pragma unroll`.
pub const UNROLL: &str = "#unroll";
/// It stands for what must stay even if nothing needs the declaration around it: a header, or a pragma that lasts.
const LASTING: &str = "#lasting";
const LASTING_PRAGMAS: [&str; 3] = ["pack", "visibility", "weak"];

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
        // Between declarations there may be the end of a namespace, and pragmas.
        if ["}", ";", LASTING, UNROLL].contains(&tokens.texts[start]) {
            start += 1;
            continue;
        }
        let (item, end) = tokens.item_at(start).ok_or("its brackets do not match")?;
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
                Segment::System(place) => tokens.push(LASTING, place.start),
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
        if LASTING_PRAGMAS.iter().any(|word| line.contains(word)) {
            self.push(LASTING, place.start);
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

    /// Also gives the index of the token after it. The start of a namespace counts as an item.
    fn item_at(&self, start: usize) -> Option<(Item<'a>, usize)> {
        let body = self.end_of_heading(start)?;
        let heading = Heading::new(&self.texts[start..body]);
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
        if self.texts[start..end].contains(&LASTING) {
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

    /// Braces may also stand in a result's type, or give a member its value before a constructor's body.
    fn is_whole_body(&self, opening: usize) -> Option<bool> {
        let next = self.texts.get(self.after_brackets(opening)?);
        Some(next.is_none_or(|next| !["{", ",", ">", ")", "(", ".", "catch"].contains(next)))
    }

    /// The index after the semicolon, or after braces that only a new declaration can follow.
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
