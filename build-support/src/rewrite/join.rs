//! Joining the PTX of a unit's parts into one module.

use std::collections::{HashMap, HashSet};

use kdump_cache::Record;

use crate::Stage;
use crate::listing::Listing;
use crate::parse::ptx;

#[derive(Default)]
struct Joined {
    heading: String,
    /// Each with its name.
    variables: Vec<(String, String)>,
    prototypes: Vec<String>,
    functions: String,
    defined: HashSet<String>,
    files: Vec<String>,
}

/// `notes` are those of the split.
pub fn join(parts: &[&str], notes: &str) -> Option<String> {
    let notes = Record::decode(notes.as_bytes())?;
    let lines_of = |index: usize| -> HashMap<_, _> {
        let own = notes.rows("lines").filter(|row| row.len() > 1 && row[0] == index.to_string());
        own.map(|row| (row[1].as_str(), &row[2..])).collect()
    };
    let Some(order) = notes.row("order") else {
        let (whole, lines) = (*parts.first()?, lines_of(0));
        return if lines.is_empty() {
            Some(whole.to_owned())
        } else {
            with_true_lines(whole, &lines, |own, _| own.to_owned())
        };
    };
    let mut joined = Joined::default();
    for (index, part) in parts.iter().enumerate().filter(|(_, part)| !part.is_empty()) {
        let part = with_true_lines(part, &lines_of(index), |_, name| joined.number_of(name))?;
        joined.add(&part, index)?;
    }
    // The order of the variables decides their addresses, which are in the instructions.
    let ranks: HashMap<_, _> = order.iter().enumerate().map(|(rank, name)| (name.as_str(), rank)).collect();
    joined.variables.sort_by_key(|(name, _)| ranks.get(name.as_str()).copied().unwrap_or(usize::MAX));

    let mut text = joined.heading + &joined.prototypes.concat();
    text.extend(joined.variables.into_iter().map(|(_, definition)| definition));
    text += &joined.functions;
    text.extend(
        (1..).zip(&joined.files).map(|(number, file): (u32, _)| ptx::file_directive(&number.to_string(), file)),
    );
    Some(text)
}

/// Gives a part the lines that its ranks stand for. `number_of` gets each file's number and name, and gives its new number.
fn with_true_lines(
    part: &str,
    lines: &HashMap<&str, &[String]>,
    mut number_of: impl FnMut(&str, &str) -> String,
) -> Option<String> {
    let file = |(number, name): (_, String)| (number, (number_of(number, &name), lines.get(name.as_str())));
    let files: HashMap<_, _> = part.lines().filter_map(ptx::file).map(file).collect();
    let mut text = String::with_capacity(part.len());
    for line in part.split_inclusive('\n') {
        let Some(positions) = line.strip_prefix("\t.loc\t") else {
            text += line;
            continue;
        };
        text += "\t.loc\t";
        let (own, calls) = positions.split_once("// inlined_at ").unwrap_or((positions, ""));
        for (index, position) in [own].into_iter().chain(calls.split_inclusive(", ")).enumerate() {
            let (file, rest) = position.split_once(' ')?;
            let ((number, lines), (rank, rest)) = (files.get(file)?, rest.split_once(' ')?);
            let line = if rank == "0" { rank } else { lines.as_ref()?.get(rank.parse::<usize>().ok()?)? };
            text.extend([if index == 1 { "// inlined_at " } else { "" }, number, " ", line, " ", rest]);
        }
    }
    Some(text)
}

impl Joined {
    fn number_of(&mut self, file: &str) -> String {
        let known = self.files.iter().position(|known| known == file).unwrap_or(self.files.len());
        self.files.extend((known == self.files.len()).then(|| file.to_owned()));
        (known + 1).to_string()
    }

    fn add(&mut self, part: &str, index: usize) -> Option<()> {
        let listing = Listing::read(part, Stage::Ptx)?;
        // A private function may have been specialized for this part's calls, and a private constant trimmed.
        let functions = listing.functions.iter().filter(|function| function.text.starts_with(".func"));
        let mut clashes: Vec<_> =
            functions.map(|function| function.name.to_owned()).filter(|name| self.defined.contains(name)).collect();
        let (heading, statements) = outside(part, &listing)?;
        for (name, definition) in statements.iter().filter_map(|statement| Some((variable_name(statement)?, statement)))
        {
            let is_private = [".global", ".const", ".shared"].iter().any(|space| definition.starts_with(space));
            let differs =
                self.variables.iter().any(|(known, other)| known == name && aligned(other).1 != aligned(definition).1);
            clashes.extend((is_private && differs).then(|| name.to_owned()));
        }
        if clashes.is_empty() {
            self.take(heading, statements, &listing);
            return Some(());
        }
        let part = clashes.iter().fold(part.to_owned(), |part, name| renamed(&part, name, &format!("{name}${index}")));
        let listing = Listing::read(&part, Stage::Ptx)?;
        outside(&part, &listing).map(|(heading, statements)| self.take(heading, statements, &listing))
    }

    fn take(&mut self, heading: String, statements: Vec<String>, listing: &Listing<'_>) {
        self.heading = heading;
        for statement in statements {
            match variable_name(&statement) {
                // The optimizer raises a variable's alignment where that suits the code that it sees.
                Some(name) => match self.variables.iter_mut().find(|(known, _)| known == name) {
                    Some((_, known)) if aligned(known).0 < aligned(&statement).0 => *known = statement,
                    Some(_) => {}
                    None => self.variables.push((name.to_owned(), statement)),
                },
                None if !self.prototypes.contains(&statement) => self.prototypes.push(statement),
                _ => {}
            }
        }
        for function in listing.functions.iter().filter(|function| self.defined.insert(function.name.to_owned())) {
            self.functions.extend(["\n", function.text]);
        }
    }
}

/// The module's heading, and the statements between its functions.
fn outside(part: &str, listing: &Listing<'_>) -> Option<(String, Vec<String>)> {
    let text = ptx::without_line_tables(&listing.with_functions(part, str::to_owned, |_| String::new()));
    let end = text.find(".address_size").and_then(|start| Some(start + text[start..].find('\n')? + 1))?;
    let lines = text[end..]
        .lines()
        .map(|line| line.split("//").next().unwrap_or_default().trim_end())
        .filter(|code| !code.is_empty());
    let code: String = lines.flat_map(|line| [line, "\n"]).collect();
    Some((text[..end].to_owned() + "\n", code.split_inclusive(";\n").map(str::to_owned).collect()))
}

/// A definition's alignment, and the text before and after that.
fn aligned(definition: &str) -> (u32, [&str; 2]) {
    let parts = || {
        let (before, rest) = definition.split_once(".align ")?;
        let (digits, after) = rest.split_once(' ')?;
        Some((digits.parse().ok()?, [before, after]))
    };
    parts().unwrap_or((0, [definition, ""]))
}

/// `None` for a function's prototype.
fn variable_name(statement: &str) -> Option<&str> {
    let head =
        statement.split(['[', '=', ';']).next().filter(|head| !head.contains(".func") && !head.contains(".entry"))?;
    head.split_ascii_whitespace().next_back()
}

/// A function's parameters are named after it.
fn renamed(text: &str, old: &str, new: &str) -> String {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_$".contains(c);
    let rename = |piece: &str| match piece.strip_prefix(old) {
        Some(rest) if !rest.starts_with(is_name) || rest.starts_with("_param_") => format!("{new}{rest}"),
        _ => piece.to_owned(),
    };
    text.split_inclusive(|c| !is_name(c)).map(rename).collect()
}
