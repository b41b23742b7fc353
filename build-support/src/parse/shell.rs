//! Command lines in the POSIX shell's notation, which is how compilers print them and how logs show them.

use std::iter::Peekable;
use std::str::Chars;

use crate::roots;

/// Splits text into words. `variable` expands `$NAME`; where it gives `None`, the dollar stays as it is.
/// An unclosed quote gives `None`.
pub fn split_expanding(text: &str, variable: impl Fn(&str) -> Option<String>) -> Option<Vec<String>> {
    let expand = |characters: &mut Peekable<Chars<'_>>| {
        let name: String =
            std::iter::from_fn(|| characters.next_if(|c| c.is_ascii_alphanumeric() || *c == '_')).collect();
        variable(&name).unwrap_or_else(|| format!("${name}"))
    };
    let mut characters = text.chars().peekable();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    while let Some(character) = characters.next() {
        if quote.is_none() && character.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (character, quote) {
            _ if quote == Some(character) => quote = None,
            ('\'' | '"', None) => quote = Some(character),
            (_, Some('\'')) => word.push(character),
            ('\\', None) => word.push(characters.next()?),
            ('\\', _) => word.push(characters.next_if(|next| "\"\\$`".contains(*next)).unwrap_or('\\')),
            ('$', _) => word.push_str(&expand(&mut characters)),
            _ => word.push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

pub fn split(text: &str) -> Option<Vec<String>> {
    split_expanding(text, |_| None)
}

/// Quotes a portable word, so that a shell expands its roots as variables and nothing else.
pub fn quote(word: &str) -> String {
    let is_plain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_-+=/.,:@%".contains(c));
    let piece = |(position, piece): (usize, &str)| match position % 2 {
        0 if is_plain(piece) => piece.to_owned(),
        0 => format!("'{}'", piece.replace('\'', "'\\''")),
        _ => format!("\"{}\"", roots::label(&roots::root(piece))),
    };
    if word.is_empty() { "''".to_owned() } else { word.split('\0').enumerate().map(piece).collect() }
}

pub fn join<S: AsRef<str>>(words: &[S]) -> String {
    words.iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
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
        #![proptest_config(crate::parse::seeded())]

        #[test]
        fn joined_words_split_again(words in proptest::collection::vec("[a '\"$\\\\\n#é*-]{0,6}", 0..5)) {
            assert_eq!(split_expanding(&join(&words), |_| Some("expanded".into())), Some(words));
        }
    }
}
