//! Aligned columns.

use std::io::Write;

use kdump_build::internal::printable;
use tabwriter::TabWriter;

pub struct Table {
    /// Lines of cells parted by tabs.
    text: String,
    has_header: bool,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        let mut table = Self { text: String::new(), has_header: !header.is_empty() };
        if table.has_header {
            table.row(header);
        }
        table
    }

    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        let cells: Vec<_> = cells.into_iter().map(|cell| printable(cell.as_ref()).replace(['\t', '\n'], " ")).collect();
        self.text += cells.join("\t").trim_end();
        self.text.push('\n');
    }

    pub fn render(self) -> String {
        let mut writer = TabWriter::new(Vec::new()).padding(2).minwidth(0);
        let aligned = writer
            .write_all(self.text.as_bytes())
            .ok()
            .and_then(|()| String::from_utf8(writer.into_inner().ok()?).ok());
        let (aligned, bold) = (aligned.unwrap_or(self.text), anstyle::Style::new().bold());
        match aligned.split_once('\n').filter(|_| self.has_header) {
            Some((header, rows)) => format!("{bold}{header}{bold:#}\n{rows}"),
            None => aligned,
        }
    }
}
