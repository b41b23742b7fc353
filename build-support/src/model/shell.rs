//! Command lines in the POSIX shell's notation, which is how compilers print them and how logs show them.

use std::iter::Peekable;
use std::str::Chars;

use super::roots::{self, Segment};

/// Splits text into words. `variable` expands `$NAME`; where it gives `None`, the dollar stays as it is.
/// An unclosed quote gives `None`.
pub fn split_expanding(text: &str, variable: impl Fn(&str) -> Option<String>) -> Option<Vec<String>> {
    let mut reader = WordReader { characters: text.chars().peekable(), variable: &variable };
    let mut words = Vec::new();
    loop {
        reader.skip_whitespace();
        if reader.is_at_end() {
            return Some(words);
        }
        words.push(reader.read_word()?);
    }
}

/// Splits text into words, and expands no variables.
pub fn split(text: &str) -> Option<Vec<String>> {
    split_expanding(text, |_| None)
}

/// Its methods return `None` if the text ends inside quotes or after a backslash.
struct WordReader<'a> {
    characters: Peekable<Chars<'a>>,
    variable: &'a dyn Fn(&str) -> Option<String>,
}

impl WordReader<'_> {
    fn skip_whitespace(&mut self) {
        while self.characters.next_if(char::is_ascii_whitespace).is_some() {}
    }

    fn is_at_end(&mut self) -> bool {
        self.characters.peek().is_none()
    }

    fn read_word(&mut self) -> Option<String> {
        let mut word = String::new();
        while let Some(character) = self.characters.next() {
            match character {
                '\'' => word += &self.read_single_quoted()?,
                '"' => word += &self.read_double_quoted()?,
                '\\' => word.push(self.characters.next()?),
                '$' => word += &self.read_variable(),
                _ if character.is_ascii_whitespace() => break,
                _ => word.push(character),
            }
        }
        Some(word)
    }

    /// Reads from after an opening quote to the closing one.
    fn read_single_quoted(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.characters.next()? {
                '\'' => return Some(text),
                other => text.push(other),
            }
        }
    }

    /// Reads from after an opening quote to the closing one.
    fn read_double_quoted(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.characters.next()? {
                '"' => return Some(text),
                '\\' => {
                    // Here a backslash escapes only these. Before any other character, it stands for itself.
                    let escaped = self.characters.next_if(|next| matches!(next, '"' | '\\' | '$' | '`'));
                    text.push(escaped.unwrap_or('\\'));
                }
                '$' => text += &self.read_variable(),
                other => text.push(other),
            }
        }
    }

    /// Reads the name after a dollar, and returns what the two expand to.
    fn read_variable(&mut self) -> String {
        let mut name = String::new();
        while let Some(character) = self.characters.next_if(|&next| next.is_ascii_alphanumeric() || next == '_') {
            name.push(character);
        }
        (self.variable)(&name).unwrap_or_else(|| format!("${name}"))
    }
}

/// Quotes a portable word, so that a shell expands its roots as variables and nothing else.
pub fn quote(word: &str) -> String {
    if word.is_empty() {
        return "''".to_owned();
    }
    let mut quoted = String::new();
    for segment in roots::segments(word) {
        match segment {
            Segment::Text(text) if text.chars().all(needs_no_quotes) => quoted += text,
            Segment::Text(text) => quoted += &format!("'{}'", text.replace('\'', "'\\''")),
            Segment::Root(name) => quoted += &format!("\"${name}\""),
        }
    }
    quoted
}

fn needs_no_quotes(character: char) -> bool {
    character.is_alphanumeric() || "_-+=/.,:@%".contains(character)
}

/// A command line of portable words, each quoted as it needs.
pub fn join<S: AsRef<str>>(words: &[S]) -> String {
    let quoted: Vec<_> = words.iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_from_nvcc_is_split() {
        let words = split_expanding(r#" "$BIN/cicc" -D "A=\"b c\"" -I"x y" $UNSET '' "#, |name| {
            (name == "BIN").then(|| "/b n".into())
        });
        assert_eq!(words.unwrap(), ["/b n/cicc", "-D", "A=\"b c\"", "-Ix y", "$UNSET", ""]);
        assert_eq!(split("\"open"), None);
    }

    #[test]
    fn only_roots_become_variables() {
        assert_eq!(quote(&format!("-I{}/$x", roots::root("CUDA"))), "-I\"$CUDA\"'/$x'");
    }

    proptest::proptest! {
        #![proptest_config(crate::text::seeded())]

        #[test]
        fn joined_words_split_again(words in proptest::collection::vec("[a '\"$\\\\\n#é*-]{0,6}", 0..5)) {
            assert_eq!(split_expanding(&join(&words), |_| Some("expanded".into())), Some(words));
        }
    }
}
