//! Tags in a preprocessor's output.
//!
//! `KDUMP_TAG("name")` expands to a mark: `__attribute__((annotate("kdump_name" "name")))`.

use std::io::BufRead;
use std::ops::Range;

use super::definitions::{Definition, definitions};
use crate::model::tag::{Tag, Tagging, plain_name, qualifiers};
use crate::os::search::find;
use crate::text::c_string;

const MARK_START: &[u8] = b"__attribute__((annotate(";
const MARK_KEY: &[u8] = b"\"kdump_name\"";
const MARK_END: &[u8] = b")))";

struct Mark {
    range: Range<usize>,
    /// The tag's name, or `None` if the macro was given anything but a name in quotes.
    name: Option<String>,
}

/// Returns the text without its marks, the tags, and a warning for each mark that gives no tag.
pub fn take_marks(text: Vec<u8>, tagging: &Tagging) -> (Vec<u8>, Vec<Tag>, String) {
    let marks = find_marks(&text);
    if marks.is_empty() && tagging.functions.is_empty() {
        return (text, Vec::new(), String::new());
    }
    let ranges: Vec<_> = marks.iter().map(|mark| mark.range.clone()).collect();
    let functions = definitions(&text, &ranges);

    let mut tagger = Tagger { functions: &functions, tags: Vec::new(), warnings: String::new() };
    for function in &functions {
        for &index in &function.marks {
            tagger.apply_mark(&marks[index], function);
        }
    }
    for (function, tag_name) in &tagging.functions {
        tagger.tag_by_qualified_name(function, tag_name);
    }
    (without_marks(&text, &marks), tagger.tags, tagger.warnings)
}

/// Collects the tags of one text's functions.
struct Tagger<'a> {
    functions: &'a [Definition],
    tags: Vec<Tag>,
    warnings: String,
}

impl<'a> Tagger<'a> {
    fn apply_mark(&mut self, mark: &Mark, marked: &Definition) {
        let Some(tag_name) = &mark.name else {
            self.warn(marked, "KDUMP_TAG takes a name in quotes, as in KDUMP_TAG(\"name\")");
            return;
        };
        if marked.last_line.is_some() {
            self.tag(marked, tag_name);
        } else if marked.name.is_empty() {
            self.warn(marked, &format!("the tag `{tag_name}` is on no function"));
        } else {
            // A mark on a declaration applies to every definition of that name.
            for function in self.functions_named(&marked.name) {
                self.tag(function, tag_name);
            }
        }
    }

    /// Tags the functions that a name such as `math::recip` may mean.
    fn tag_by_qualified_name(&mut self, qualified_name: &str, tag_name: &str) {
        for function in self.functions_named(plain_name(qualified_name)) {
            let is_in_scope = qualifiers(qualified_name).all(|wanted| function.scopes.iter().any(|own| own == wanted));
            if is_in_scope {
                self.tag(function, tag_name);
            }
        }
    }

    fn functions_named(&self, name: &str) -> Vec<&'a Definition> {
        // Lambdas have an empty name, but cannot be asked for by it.
        if name.is_empty() {
            return Vec::new();
        }
        self.functions.iter().filter(|function| function.name == name).collect()
    }

    /// Tags the lines of a function. A declaration has none, and is left alone.
    fn tag(&mut self, function: &Definition, tag_name: &str) {
        let Some(last_line) = function.last_line else { return };
        let tag = Tag {
            name: tag_name.to_owned(),
            function: function.name.clone(),
            file: function.file.clone(),
            first: function.first_line,
            last: last_line.get(),
            symbols: Vec::new(),
        };
        tag.merge_into(&mut self.tags);
    }

    fn warn(&mut self, marked: &Definition, message: &str) {
        self.warnings += &format!("{}:{}: warning: {message}\n", marked.file, marked.first_line);
    }
}

fn find_marks(text: &[u8]) -> Vec<Mark> {
    let mut marks = Vec::new();
    let mut rest = text;
    // `skip_until` searches with optimized code even where this crate is compiled without.
    while rest.skip_until(b'"').is_ok() && !rest.is_empty() {
        let quote = text.len() - rest.len() - 1;
        let (before, quoted) = text.split_at(quote);
        if !quoted.starts_with(MARK_KEY) || !before.ends_with(MARK_START) {
            continue;
        }
        let (name, after_name) = read_adjacent_strings(&quoted[MARK_KEY.len()..]);
        let Some(end) = find(after_name, MARK_END) else { break };
        rest = &after_name[end + MARK_END.len()..];

        let is_only_a_name = !name.is_empty() && after_name[..end].trim_ascii().is_empty();
        let name = if is_only_a_name { Some(String::from_utf8_lossy(&name).into_owned()) } else { None };
        let range = quote - MARK_START.len()..text.len() - rest.len();
        marks.push(Mark { range, name });
    }
    marks
}

/// Joins the string literals that start a text, as a compiler would. Returns their content and what follows them.
fn read_adjacent_strings(mut text: &[u8]) -> (Vec<u8>, &[u8]) {
    let mut content = Vec::new();
    while let Some((string, rest)) = c_string::read(text.trim_ascii_start()) {
        content.extend(string);
        text = rest;
    }
    (content, text)
}

fn without_marks(text: &[u8], marks: &[Mark]) -> Vec<u8> {
    let mut result = Vec::with_capacity(text.len());
    let mut copied = 0;
    for Mark { range, .. } in marks {
        result.extend_from_slice(&text[copied..range.start]);
        // A mark's line breaks stay, so that the lines after it keep their numbers.
        result.extend(text[range.clone()].iter().filter(|&&byte| byte == b'\n'));
        copied = range.end;
    }
    result.extend_from_slice(&text[copied..]);
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Outcome {
        text: String,
        tags: Vec<String>,
        warnings: String,
    }

    /// `«` and `»` stand for the two ends of a mark.
    fn take(source: &str, tagging: &Tagging) -> Outcome {
        let source = source.replace('«', "__attribute__((annotate(\"kdump_name\" ").replace('»', ")))");
        let (text, tags, warnings) = take_marks(format!("# 1 \"k.cu\"\n{source}").into_bytes(), tagging);
        let tags = tags.iter().map(|tag| format!("{} {} {}-{}", tag.name, tag.function, tag.first, tag.last)).collect();
        Outcome { text: String::from_utf8(text).unwrap(), tags, warnings }
    }

    #[test]
    fn marks_become_tags_and_leave_their_line_breaks() {
        let outcome = take("«\"a\"\n\"b\"» int f() { }\n«\"c\"» int g();\nint g() {\n}\n", &Tagging::default());
        assert_eq!(outcome.text, "# 1 \"k.cu\"\n\n int f() { }\n int g();\nint g() {\n}\n");
        assert_eq!(outcome.tags, ["ab f 1-2", "c g 4-5"]);
        assert_eq!(outcome.warnings, "");
    }

    #[test]
    fn a_mark_without_a_name_or_a_function_is_a_warning() {
        let outcome = take("«a» int f() { }\n«\"b\"» int x;\n", &Tagging::default());
        assert!(outcome.tags.is_empty());
        assert!(outcome.warnings.starts_with("k.cu:1: warning: KDUMP_TAG takes a name in quotes"));
        assert!(outcome.warnings.ends_with("k.cu:2: warning: the tag `b` is on no function\n"));
    }

    #[test]
    fn a_qualified_name_chooses_among_functions() {
        let mut tagging = Tagging::default();
        tagging.add_function("n::f=a").unwrap();
        assert_eq!(take("int f() { }\nnamespace n { int f() { } }\n", &tagging).tags, ["a f 2-2"]);
    }
}
