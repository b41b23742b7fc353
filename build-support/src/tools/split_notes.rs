//! What a split takes out of the parts, so that they change less often, and the join puts back.

use std::collections::HashMap;

use kdump_cache::Record;

const ORDER: &str = "order";
const RANKED: &str = "lines";
const COUNTED: &str = "counted";

#[derive(Default)]
pub struct Notes(Record);

impl Notes {
    /// `None` if the text is damaged.
    pub fn decode(text: &str) -> Option<Self> {
        Record::decode(text.as_bytes()).map(Self)
    }

    pub fn encode(&self) -> String {
        self.0.encode()
    }

    pub fn set_variable_order(&mut self, names: &[String]) {
        self.0.push(ORDER, names);
    }

    /// The variables' names, in the order that the whole module has them. `None` if the module was left whole.
    pub fn variable_order(&self) -> Option<&[String]> {
        self.0.row(ORDER)
    }

    /// Notes that a part has the index in `lines` in place of each of those lines of a file.
    pub fn add_ranked_lines(&mut self, part: usize, file: &str, lines: &[u32]) {
        self.add_lines(RANKED, part, file.to_owned(), lines);
    }

    /// Notes that a part's numbers from `first` on stand for these lines, in whichever file.
    pub fn add_counted_lines(&mut self, part: usize, first: u32, lines: &[u32]) {
        self.add_lines(COUNTED, part, first.to_string(), lines);
    }

    fn add_lines(&mut self, tag: &str, part: usize, subject: String, lines: &[u32]) {
        self.0.push(tag, [part.to_string(), subject].into_iter().chain(lines.iter().map(u32::to_string)));
    }

    pub fn has_ranked_lines(&self) -> bool {
        self.0.row(RANKED).is_some()
    }

    pub fn lines_of(&self, part: usize) -> Option<LinesOfPart<'_>> {
        let mut lines = LinesOfPart::default();
        for (file, ranked) in self.rows_of(RANKED, part) {
            lines.by_file.insert(file, TrueLines { first: 0, lines: ranked });
        }
        if let Some((first, counted)) = self.rows_of(COUNTED, part).next() {
            lines.of_any_file = TrueLines { first: first.parse().ok()?, lines: counted };
        }
        Some(lines)
    }

    fn rows_of<'a>(&'a self, tag: &'a str, part: usize) -> impl Iterator<Item = (&'a str, &'a [String])> {
        let wanted = part.to_string();
        self.0.rows(tag).filter_map(move |row| match row {
            [part, subject, lines @ ..] if *part == wanted => Some((subject.as_str(), lines)),
            _ => None,
        })
    }
}

#[derive(Default)]
pub struct LinesOfPart<'a> {
    by_file: HashMap<&'a str, TrueLines<'a>>,
    of_any_file: TrueLines<'a>,
}

impl<'a> LinesOfPart<'a> {
    pub fn of_file(&self, name: &str) -> TrueLines<'a> {
        self.by_file.get(name).copied().unwrap_or(self.of_any_file)
    }
}

/// The lines that the numbers from `first` on stand for. The numbers below it are true already.
#[derive(Clone, Copy)]
pub struct TrueLines<'a> {
    first: u32,
    lines: &'a [String],
}

/// Line 0 means "no line", even in a file of which the notes know nothing.
impl Default for TrueLines<'_> {
    fn default() -> Self {
        Self { first: 1, lines: &[] }
    }
}

impl TrueLines<'_> {
    pub fn get(&self, number: u32) -> Option<u32> {
        match number.checked_sub(self.first) {
            Some(index) => self.lines.get(index as usize)?.parse().ok(),
            None => Some(number),
        }
    }
}
