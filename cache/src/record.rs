//! Records: rows of text, sealed with a checksum.

use crate::{Hash, Kind, Link};

/// The start of a record's last line, which holds the checksum.
const CHECKSUM_PREFIX: &str = "blake3\t";
/// That line has 64 hexadecimal digits and a line break after its prefix.
const CHECKSUM_LINE_LENGTH: usize = CHECKSUM_PREFIX.len() + 64 + 1;
/// The tag of the rows that link to other entries.
const LINK: &str = "link";

/// Rows of text fields, each row led by a tag. Readers skip the tags that they do not know.
///
/// On disk a row is a line, with tabs between its fields. The last line is the hash of all before it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    rows: Vec<Vec<String>>,
}

impl Record {
    /// An empty record.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a row.
    pub fn push<S: AsRef<str>>(&mut self, tag: &str, fields: impl IntoIterator<Item = S>) {
        let mut row = vec![tag.to_owned()];
        row.extend(fields.into_iter().map(|field| field.as_ref().to_owned()));
        self.rows.push(row);
    }

    /// Appends a row of one field.
    pub fn set(&mut self, tag: &str, value: impl ToString) {
        self.rows.push(vec![tag.to_owned(), value.to_string()]);
    }

    /// Appends a whole record as one field.
    pub fn nest(&mut self, tag: &str, inner: &Record) {
        self.set(tag, inner.encode());
    }

    /// Says that this record needs another entry, which is then kept for as long as it is.
    pub fn link(&mut self, link: Link) {
        self.push(LINK, [link.kind.folder(), &link.hash.to_string()]);
    }

    /// Removes the rows with this tag.
    pub fn remove(&mut self, tag: &str) {
        self.rows.retain(|row| row[0] != tag);
    }

    /// The fields of every row with this tag.
    pub fn rows<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = &'a [String]> {
        self.rows.iter().filter(move |row| row[0] == tag).map(|row| &row[1..])
    }

    /// The first two fields of every row with this tag, or `None` if a row has fewer.
    #[doc(hidden)]
    pub fn pairs(&self, tag: &str) -> Option<Vec<(String, String)>> {
        let mut pairs = Vec::new();
        for row in self.rows(tag) {
            let [first, second, ..] = row else { return None };
            pairs.push((first.clone(), second.clone()));
        }
        Some(pairs)
    }

    /// The fields of the first row with this tag.
    pub fn row(&self, tag: &str) -> Option<&[String]> {
        self.rows.iter().find(|row| row[0] == tag).map(|row| &row[1..])
    }

    /// The first field of the first row with this tag.
    pub fn get(&self, tag: &str) -> Option<&str> {
        self.row(tag)?.first().map(String::as_str)
    }

    /// The first field of the first row with this tag, parsed.
    pub fn parsed<T: std::str::FromStr>(&self, tag: &str) -> Option<T> {
        self.get(tag)?.parse().ok()
    }

    /// The records nested under this tag; `None` for one that is damaged.
    pub fn nested<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = Option<Record>> {
        self.rows(tag).map(|row| Record::decode(row.first()?.as_bytes()))
    }

    /// The entries that this record needs.
    pub fn links(&self) -> impl Iterator<Item = Link> {
        self.rows(LINK).filter_map(parse_link)
    }

    /// Replaces all links with these.
    pub(crate) fn replace_links(&mut self, links: Vec<Link>) {
        self.remove(LINK);
        for link in links {
            self.link(link);
        }
    }

    /// The text that is stored.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        for row in &self.rows {
            for (position, field) in row.iter().enumerate() {
                if position > 0 {
                    text.push('\t');
                }
                push_escaped(&mut text, field);
            }
            text.push('\n');
        }
        let checksum = checksum_line(&text);
        text + &checksum
    }

    /// Reads what [`Record::encode`] wrote. Any change to those bytes gives `None`.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let text = std::str::from_utf8(bytes).ok()?;
        let body_length = text.len().checked_sub(CHECKSUM_LINE_LENGTH)?;
        let (body, checksum) = text.split_at_checked(body_length)?;
        if checksum != checksum_line(body) {
            return None;
        }
        let mut rows = Vec::new();
        for line in body.split_terminator('\n') {
            let row: Option<Vec<String>> = line.split('\t').map(unescape).collect();
            rows.push(row?);
        }
        Some(Self { rows })
    }
}

fn parse_link(fields: &[String]) -> Option<Link> {
    let [kind, hash] = fields else { return None };
    Some(Link { kind: Kind::from_folder(kind)?, hash: Hash::parse(hash)? })
}

fn checksum_line(body: &str) -> String {
    format!("{CHECKSUM_PREFIX}{}\n", Hash::of(body.as_bytes()))
}

fn push_escaped(text: &mut String, field: &str) {
    // Few fields need escapes, and searching is much cheaper than replacing.
    let needs_escapes = b"\\\t\n\0".iter().any(|special| field.as_bytes().contains(special));
    if needs_escapes {
        text.push_str(&field.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\0', "\\0"));
    } else {
        text.push_str(field);
    }
}

fn unescape(field: &str) -> Option<String> {
    let mut plain = String::new();
    let mut rest = field;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        plain.push(match after.as_bytes().first()? {
            b'\\' => '\\',
            b't' => '\t',
            b'n' => '\n',
            b'0' => '\0',
            _ => return None,
        });
        rest = &after[1..];
    }
    Some(plain + rest)
}
