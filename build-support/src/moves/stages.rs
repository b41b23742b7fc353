//! Moving the lines in PTX, in LLVM IR and in warnings.

use std::collections::HashMap;

use super::{LineMap, Moves};
use crate::parse::metadata::{node, number_field, path_of};
use crate::parse::ptx;
use crate::parse::search::{find, lines_with};

/// The number that starts at `at`, and where it ends.
fn number_at(text: &[u8], mut at: usize) -> Option<(u32, usize)> {
    let (start, mut number) = (at, 0u32);
    while at < text.len() && text[at] >= b'0' && text[at] <= b'9' {
        number = number.checked_mul(10)?.checked_add((text[at] - b'0') as u32)?;
        at += 1;
    }
    (at > start).then_some((number, at))
}

/// Whether inline assembly in PTX has a `.loc`, whose line is the user's to choose.
fn has_own_line_tables(mut ptx: &[u8]) -> bool {
    while let Some(start) = find(ptx, b"// begin inline asm") {
        let end = find(&ptx[start..], b"// end inline asm").map_or(ptx.len(), |length| start + length);
        if find(&ptx[start..end], b"\t.loc\t").is_some() {
            return true;
        }
        ptx = &ptx[end..];
    }
    false
}

/// clang names a lambda or a nameless type like `(lambda at FILE:LINE:COLUMN)`. Gives each file, and where its line
/// stands in the text. `None` if one is in another form.
fn places_in(text: &[u8]) -> Option<Vec<(&str, usize)>> {
    let mut places = Vec::new();
    let text = if find(text, b" at ").is_some() { std::str::from_utf8(text).ok()? } else { "" };
    for (at, words) in text.match_indices(" at ") {
        let kind = text[..at].rsplit('(').next()?;
        if ["lambda", "unnamed", "anonymous"].iter().any(|start| kind.starts_with(start)) {
            let start = at + words.len();
            let file = text[start..].split(')').next()?.rsplitn(3, ':').nth(2)?;
            places.push((file, start + file.len() + 1));
        }
    }
    Some(places)
}

/// A copy of a text in the making, with some of its line numbers replaced.
struct Copy<'a> {
    text: &'a [u8],
    result: Vec<u8>,
    copied: usize,
}

impl<'a> Copy<'a> {
    fn of(text: &'a [u8]) -> Self {
        Self { text, result: Vec::with_capacity(text.len() + text.len() / 64), copied: 0 }
    }

    /// Gives the end of the number.
    fn move_line(&mut self, at: usize, map: Option<&LineMap>) -> Option<usize> {
        let (old, end) = number_at(self.text, at)?;
        let new = if let Some(map) = map { map.get(old)? } else { old };
        if new != old {
            self.result.extend_from_slice(self.text.get(self.copied..at)?);
            self.result.extend_from_slice(new.to_string().as_bytes());
            self.copied = end;
        }
        Some(end)
    }

    fn finish(mut self) -> Vec<u8> {
        self.result.extend_from_slice(&self.text[self.copied..]);
        self.result
    }
}

impl Moves {
    pub fn ptx(&self, text: &[u8]) -> Option<Vec<u8>> {
        // Some versions of nvcc put a line's number into such a name.
        find(text, b"__cuda_local_var_").is_none().then_some(())?;
        (!has_own_line_tables(text)).then_some(())?;
        let mut maps = Vec::new();
        for line in lines_with(text, b"\t.file\t") {
            let (number, name) = ptx::file(std::str::from_utf8(line).ok()?)?;
            let number = usize::from(number.parse::<u16>().ok()?);
            maps.resize(maps.len().max(number + 1), None);
            maps[number] = Some(self.of(&name)?);
        }
        let (mut copy, mut at) = (Copy::of(text), 0);
        while let Some(gap) = find(&text[at..], b"\t.loc\t") {
            at += gap + b"\t.loc\t".len();
            // A position follows the directive, `inlined_at` and each comma of kdump's list.
            let mut starts_position = true;
            while at < text.len() && text[at] != b'\n' {
                if starts_position && text[at] >= b'0' && text[at] <= b'9' {
                    let (file, end) = number_at(text, at)?;
                    at = copy.move_line(end + 1, (*maps.get(file as usize)?)?)?;
                }
                starts_position = *text.get(at)? == b' ' && (text[at - 1] == b',' || text[at - 1] == b't');
                at += 1;
            }
        }
        Some(copy.finish())
    }

    pub fn ir(&self, text: &[u8]) -> Option<Vec<u8>> {
        let annotations =
            ["@llvm.global.annotations", "@llvm.var.annotation", "@llvm.ptr.annotation", "@llvm.annotation"];
        annotations.iter().all(|name| find(text, name.as_bytes()).is_none()).then_some(())?;
        // A place in a function's name is moved below. In a string, it would change the code.
        for line in lines_with(text, b" at ")
            .filter(|line| find(line, b"!DISubprogram(").is_none() || find(line, b"line: ").is_none())
        {
            for (file, at) in places_in(line)? {
                number_at(line, at).filter(|&(old, _)| self.line(file, old) == Some(old))?;
            }
        }

        let start = find(text, b"\n!0 = ").map_or(text.len(), |gap| gap + 1);
        let nodes = &text[start..];
        let mut maps = HashMap::new();
        for line in lines_with(nodes, b"!DIFile(") {
            let (number, file) = node(std::str::from_utf8(line).ok()?)?;
            // The unit's own entry may name its source in another way, and has no lines.
            maps.insert(number, self.of(&path_of(file)));
        }
        // By the number of a function or block.
        let mut scopes = Vec::new();
        for line in lines_with(nodes, b" file: !") {
            let (number, scope) =
                node(std::str::from_utf8(line).ok()?).filter(|&(number, _)| number as usize <= nodes.len())?;
            scopes.resize(scopes.len().max(number as usize + 1), None);
            scopes[number as usize] = *maps.get(&number_field(scope, "file")?)?;
        }

        let mut copy = Copy::of(text);
        for line in lines_with(nodes, b"line: ") {
            let offset = line.as_ptr() as usize - text.as_ptr() as usize;
            let after = |words: &[u8]| find(line, words).map(|gap| gap + words.len());
            if let Some(at) = after(b"!DILocation(line: ") {
                let scope = number_at(line, after(b" scope: !")?)?.0;
                copy.move_line(offset + at, (*scopes.get(scope as usize)?)?)?;
                continue;
            }
            // A name in quotes may hold anything, and comes before the file.
            let (file, own) = (after(b" file: !")?, number_at(line, 1)?.0);
            for (name, at) in places_in(&line[..file])? {
                copy.move_line(offset + at, self.of(name)?)?;
            }
            for field in [&b", line: "[..], b", scopeLine: "] {
                if let Some(gap) = find(&line[file..], field) {
                    copy.move_line(offset + file + gap + field.len(), (*scopes.get(own as usize)?)?)?;
                }
            }
        }
        Some(copy.finish())
    }

    /// clang writes `FILE:LINE:` and quotes lines after their numbers. nvcc writes `FILE(LINE)`.
    pub fn messages(&self, text: &str) -> Option<String> {
        let (mut result, mut file) = (String::new(), "");
        for line in text.split_inclusive('\n') {
            let quoted = line
                .split_once(" | ")
                .filter(|(margin, _)| margin.trim_start().bytes().all(|byte| byte.is_ascii_digit()));
            if let Some((margin, rest)) = quoted {
                let number = margin
                    .trim()
                    .parse()
                    .ok()
                    .map(|number| self.line(file, number).filter(|&new| new.max(number) < 10_000));
                result += &number
                    .map_or(Some(line.to_owned()), |new| Some(format!("{:>1$} | {rest}", new?, margin.len())))?;
                continue;
            }
            let (lead, named) = line.split_at(if line.starts_with("In file included from ") {
                "In file included from ".len()
            } else {
                0
            });
            let place = named
                .char_indices()
                .filter(|(_, c)| ":(".contains(*c))
                .find_map(|(at, _)| Some((at, number_at(named.as_bytes(), at + 1)?)));
            let rest = match place.filter(|_| !line.starts_with(' ')) {
                Some((at, (number, end))) => {
                    file = &named[..at];
                    result += &format!("{lead}{}{}", &named[..=at], self.line(file, number)?);
                    &named[end..]
                }
                None => line,
            };
            // Prose such as "declared at line 12" may mean any file.
            let names_line = rest.split("line ").skip(1).any(|after| after.starts_with(|c: char| c.is_ascii_digit()));
            let names_file = self.files.iter().any(|(name, map)| map.is_some() && rest.contains(name.as_str()));
            (!names_line && !names_file).then_some(())?;
            result += rest;
        }
        Some(result)
    }
}
