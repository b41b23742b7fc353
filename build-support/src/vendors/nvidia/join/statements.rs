//! What a PTX module has outside its functions' definitions.

use crate::vendors::nvidia::ptx;

pub struct Outside {
    /// All up to the line of `.address_size`, and then an empty line.
    pub header: String,
    /// The declarations of functions.
    pub prototypes: Vec<String>,
    pub variables: Vec<Variable>,
}

impl Outside {
    /// Takes a module whose functions have been cut out. `None` if it has no header.
    pub fn read(without_functions: &str) -> Option<Self> {
        let text = ptx::without_line_tables(without_functions);
        let last_line_of_header = text.find(".address_size")?;
        let header_end = last_line_of_header + text[last_line_of_header..].find('\n')? + 1;
        let (header, body) = text.split_at(header_end);

        let mut outside = Self { header: format!("{header}\n"), prototypes: Vec::new(), variables: Vec::new() };
        for statement in without_comments(body).split_inclusive(";\n") {
            match variable_name(statement) {
                Some(name) => outside.variables.push(Variable { name: name.into(), definition: statement.into() }),
                None => outside.prototypes.push(statement.into()),
            }
        }
        Some(outside)
    }
}

/// Removes comments, and the lines that have nothing else.
fn without_comments(text: &str) -> String {
    let mut result = String::new();
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default().trim_end();
        if !code.is_empty() {
            result += code;
            result.push('\n');
        }
    }
    result
}

/// `None` for a function's prototype.
fn variable_name(statement: &str) -> Option<&str> {
    let up_to_name = statement.split(['[', '=', ';']).next()?;
    if up_to_name.contains(".func") || up_to_name.contains(".entry") {
        return None;
    }
    up_to_name.split_ascii_whitespace().next_back()
}

pub struct Variable {
    pub name: String,
    /// The whole statement.
    pub definition: String,
}

/// A variable's definition, cut at its `.align`.
struct CutDefinition<'a> {
    before: &'a str,
    /// Zero if the definition gives none. `before` is then all of it.
    alignment: u32,
    after: &'a str,
}

impl Variable {
    /// A private variable has no linkage, such as `.visible`, before its state space.
    pub fn is_private(&self) -> bool {
        [".global", ".const", ".shared"].iter().any(|space| self.definition.starts_with(space))
    }

    pub fn alignment(&self) -> u32 {
        self.cut().alignment
    }

    /// Whether the two have the same name, and differ in more than their alignment.
    pub fn conflicts_with(&self, other: &Variable) -> bool {
        if self.name != other.name {
            return false;
        }
        let own = self.cut();
        let other = other.cut();
        own.before != other.before || own.after != other.after
    }

    fn cut(&self) -> CutDefinition<'_> {
        if let Some((before, rest)) = self.definition.split_once(".align ")
            && let Some((digits, after)) = rest.split_once(' ')
            && let Ok(alignment) = digits.parse()
        {
            return CutDefinition { before, alignment, after };
        }
        CutDefinition { before: &self.definition, alignment: 0, after: "" }
    }
}
