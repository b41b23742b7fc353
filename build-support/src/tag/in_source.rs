//! Tags in a preprocessor's output.

use std::io::BufRead;
use std::ops::Range;

use super::{Tag, Tagging, plain_name, qualifiers};
use crate::parse::c_string;
use crate::parse::definitions::{Definition, definitions};

const BEFORE: &[u8] = b"__attribute__((annotate(";
const KEY: &[u8] = b"\"kdump_name\"";

/// Gives the text without its marks, the tags, and a warning for each mark that is on no function.
pub fn take_marks(text: Vec<u8>, tagging: &Tagging) -> (Vec<u8>, Vec<Tag>, String) {
    let (places, names): (Vec<_>, Vec<_>) = marks(&text).into_iter().unzip();
    if places.is_empty() && tagging.functions.is_empty() {
        return (text, Vec::new(), String::new());
    }
    let (found, mut tags, mut warnings) = (definitions(&text, &places), Vec::new(), String::new());
    let defined = |function: &'_ str| -> Vec<&Definition> {
        found.iter().filter(|found| found.last > 0 && !function.is_empty() && found.name == function).collect()
    };
    let mut add = |name: &str, Definition { name: function, file, first, last, .. }: &Definition| {
        let (function, file) = (function.clone(), file.clone());
        Tag { name: name.to_owned(), function, file, first: *first, last: *last, symbols: Vec::new() }
            .merge_into(&mut tags);
    };
    for (marked, name) in
        found.iter().flat_map(|marked| marked.marks.iter().map(|&mark| &names[mark]).map(move |name| (marked, name)))
    {
        let place = format!("{}:{}", marked.file, marked.first);
        match name {
            None => {
                warnings += &format!("{place}: warning: KDUMP_TAG takes a name in quotes, as in KDUMP_TAG(\"name\")\n")
            }
            Some(name) if marked.last > 0 => add(name, marked),
            Some(name) if marked.name.is_empty() => {
                warnings += &format!("{place}: warning: the tag `{name}` is on no function\n")
            }
            Some(name) => defined(&marked.name).into_iter().for_each(|definition| add(name, definition)),
        }
    }
    for (function, name) in &tagging.functions {
        let is_within =
            |found: &&Definition| qualifiers(function).all(|scope| found.scopes.iter().any(|own| own == scope));
        defined(plain_name(function)).into_iter().filter(is_within).for_each(|definition| add(name, definition));
    }

    let (mut plain, mut start) = (Vec::with_capacity(text.len()), 0);
    for place in places {
        plain.extend_from_slice(&text[start..place.start]);
        plain.extend(text[place.clone()].iter().filter(|&&byte| byte == b'\n'));
        start = place.end;
    }
    plain.extend_from_slice(&text[start..]);
    (plain, tags, warnings)
}

/// Each mark's place, and its name if that is sound.
fn marks(text: &[u8]) -> Vec<(Range<usize>, Option<String>)> {
    let (mut marks, mut rest) = (Vec::new(), text);
    // `skip_until` searches with optimized code even where this crate is compiled without.
    while rest.skip_until(b'"').is_ok() && !rest.is_empty() {
        let (before, quoted) = text.split_at(text.len() - rest.len() - 1);
        let Some(mut inside) = quoted.strip_prefix(KEY).filter(|_| before.ends_with(BEFORE)) else { continue };
        let mut name = Vec::new();
        while let Some((part, after)) = c_string::read(inside.trim_ascii_start()) {
            name.extend(part);
            inside = after;
        }
        let Some(length) = inside.windows(3).position(|end| end == b")))") else { break };
        let is_sound = !name.is_empty() && inside[..length].trim_ascii().is_empty();
        rest = &inside[length + 3..];
        let name = is_sound.then(|| String::from_utf8_lossy(&name).into_owned());
        marks.push((before.len() - BEFORE.len()..text.len() - rest.len(), name));
    }
    marks
}
