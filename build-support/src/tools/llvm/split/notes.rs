//! What a split takes out of the parts, so that they change less often, and the join puts back.

use std::collections::HashMap;

use kdump_cache::Record;

const ORDER: &str = "order";
const LINES: &str = "lines";

/// For each file of a part, the line numbers that its ranks stand for, indexed by rank.
pub type LinesByFile<'a> = HashMap<&'a str, &'a [String]>;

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

    pub fn add_lines(&mut self, part: usize, file: &str, lines: &[u32]) {
        let mut fields = vec![part.to_string(), file.to_owned()];
        fields.extend(lines.iter().map(u32::to_string));
        self.0.push(LINES, fields);
    }

    pub fn lines_of(&self, part: usize) -> LinesByFile<'_> {
        let wanted = part.to_string();
        let mut by_file = HashMap::new();
        for row in self.0.rows(LINES) {
            if let [part, file, lines @ ..] = row
                && *part == wanted
            {
                by_file.insert(file.as_str(), lines);
            }
        }
        by_file
    }
}
