use crate::{Hash, Kind, Link};

const SEAL: &str = "blake3\t";
const LINK: &str = "link";

/// Rows of text fields, each row led by a tag. Readers skip the tags that they do not know.
///
/// On disk a row is a line and tabs part its fields. The last line is the hash of all before it.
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

    /// Takes out the rows with this tag.
    pub fn remove(&mut self, tag: &str) {
        self.rows.retain(|row| row[0] != tag);
    }

    /// The fields of every row with this tag.
    pub fn rows<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = &'a [String]> {
        self.rows.iter().filter(move |row| row[0] == tag).map(|row| &row[1..])
    }

    /// The same for rows of two fields. `None` if one has fewer.
    #[doc(hidden)]
    pub fn pairs(&self, tag: &str) -> Option<Vec<(String, String)>> {
        self.rows(tag).map(|row| Some((row.first()?.clone(), row.get(1)?.clone()))).collect()
    }

    /// The fields of the first row with this tag.
    pub fn row(&self, tag: &str) -> Option<&[String]> {
        self.rows.iter().find(|row| row[0] == tag).map(|row| &row[1..])
    }

    /// The first field of the first row with this tag.
    pub fn get(&self, tag: &str) -> Option<&str> {
        self.row(tag)?.first().map(String::as_str)
    }

    /// The same field, parsed.
    pub fn parsed<T: std::str::FromStr>(&self, tag: &str) -> Option<T> {
        self.get(tag)?.parse().ok()
    }

    /// The records nested under this tag; `None` for one that is damaged.
    pub fn nested<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = Option<Record>> {
        self.rows(tag).map(|row| Record::decode(row.first()?.as_bytes()))
    }

    /// The entries that this record needs.
    pub fn links(&self) -> impl Iterator<Item = Link> {
        self.rows(LINK).filter_map(|row| match row {
            [kind, hash] => Some(Link { kind: Kind::from_folder(kind)?, hash: Hash::parse(hash)? }),
            _ => None,
        })
    }

    /// Replaces each link with those that `links_for` gives.
    pub(crate) fn relink(&mut self, links_for: impl Fn(Link) -> Vec<Link>) {
        let links: Vec<_> = self.links().flat_map(links_for).collect();
        self.remove(LINK);
        links.into_iter().for_each(|link| self.link(link));
    }

    /// The text that is stored.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        for row in &self.rows {
            for (position, field) in row.iter().enumerate() {
                if position > 0 {
                    text.push('\t');
                }
                escape(field, &mut text);
            }
            text.push('\n');
        }
        let seal = Hash::of(text.as_bytes());
        text + &format!("{SEAL}{seal}\n")
    }

    /// Reads what [`Record::encode`] wrote. Any change to those bytes gives `None`.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let text = std::str::from_utf8(bytes).ok()?;
        let (body, seal) = text.split_at_checked(text.len().checked_sub(SEAL.len() + 65)?)?;
        if seal != format!("{SEAL}{}\n", Hash::of(body.as_bytes())) {
            return None;
        }
        let row = |line: &str| line.split('\t').map(unescape).collect();
        Some(Self { rows: body.split_terminator('\n').map(row).collect::<Option<_>>()? })
    }
}

fn escape(field: &str, text: &mut String) {
    let bytes = field.as_bytes();
    if b"\\\t\n\0".iter().all(|special| !bytes.contains(special)) {
        return text.push_str(field);
    }
    *text += &field.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\0', "\\0");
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
