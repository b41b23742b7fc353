//! Tables with aligned columns.

use std::io::Write;

use anstyle::Style;
use kdump_build::internal::text::printable;
use tabwriter::TabWriter;

const HEADER: Style = Style::new().bold();

pub struct Table {
    /// One line for each row, with tabs between the cells.
    text: String,
    has_header: bool,
}

impl Table {
    /// An empty `header` makes a table without a header row.
    pub fn new(header: &[&str]) -> Self {
        let mut table = Self { text: String::new(), has_header: !header.is_empty() };
        if table.has_header {
            table.row(header);
        }
        table
    }

    /// Adds a row. The cells may hold any text, since control characters are replaced.
    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        let cells: Vec<_> = cells.into_iter().map(|cell| printable(cell.as_ref()).replace(['\t', '\n'], " ")).collect();
        self.text += cells.join("\t").trim_end();
        self.text.push('\n');
    }

    pub fn render(self) -> String {
        let aligned = align_columns(&self.text).unwrap_or(self.text);
        if self.has_header
            && let Some((header, rows)) = aligned.split_once('\n')
        {
            return format!("{HEADER}{header}{HEADER:#}\n{rows}");
        }
        aligned
    }
}

fn align_columns(text: &str) -> Option<String> {
    let mut writer = TabWriter::new(Vec::new()).padding(2).minwidth(0);
    writer.write_all(text.as_bytes()).ok()?;
    let aligned = writer.into_inner().ok()?;
    String::from_utf8(aligned).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_cannot_break_the_columns() {
        let mut table = Table::new(&[]);
        table.row(["a\tb", "one"]);
        table.row(["c", "two\nlines"]);
        assert_eq!(table.render(), "a b  one\nc    two lines\n");
    }
}
