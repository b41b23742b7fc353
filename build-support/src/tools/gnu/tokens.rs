//! Where the tokens of C, C++ and CUDA end.

use crate::os::search::find;

/// The most characters that the language allows between a raw string's quote and its parenthesis.
const MAX_RAW_DELIMITER: usize = 16;

/// Whether a byte may be part of an identifier, a keyword or a number.
pub fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80..)
}

/// The length of the token that starts `text`, which must not be empty. Each punctuation mark is a token of its own.
pub fn token_length(text: &[u8]) -> usize {
    match text[0] {
        b'0'..=b'9' => number_length(text),
        b'"' | b'\'' => quoted_length(text),
        byte if is_word_byte(byte) => word_or_raw_string_length(text),
        _ => 1,
    }
}

/// The length of the string or character literal that starts `text`. One that is not closed ends with its line.
pub fn quoted_length(text: &[u8]) -> usize {
    let quote = text[0];
    let mut at = 1;
    while at < text.len() {
        match text[at] {
            b'\\' => at += 2,
            byte if byte == quote || byte == b'\n' => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

/// The length of a raw string from its opening quote, given where the parenthesis after its delimiter is.
pub fn raw_string_length(text: &[u8], parenthesis: usize) -> Option<usize> {
    let delimiter = &text[1..parenthesis];
    let closing = [b")", delimiter, b"\""].concat();
    Some(find(text, &closing)? + closing.len())
}

fn number_length(text: &[u8]) -> usize {
    text.iter().position(|&byte| !is_word_byte(byte) && byte != b'\'' && byte != b'.').unwrap_or(text.len())
}

/// A word that ends in `R` may be the prefix of a raw string, and then the two are one token.
fn word_or_raw_string_length(text: &[u8]) -> usize {
    let word_length = text.iter().position(|&byte| !is_word_byte(byte)).unwrap_or(text.len());
    let (word, rest) = text.split_at(word_length);
    if word.ends_with(b"R")
        && rest.starts_with(b"\"")
        && let Some(delimiter_length) = rest[1..].iter().take(MAX_RAW_DELIMITER + 1).position(|&byte| byte == b'(')
        && let Some(string_length) = raw_string_length(rest, 1 + delimiter_length)
    {
        return word_length + string_length;
    }
    word_length
}

#[cfg(test)]
#[test]
fn a_token_ends_where_a_compiler_ends_it() {
    for (token, rest) in [
        ("a_$é1", "+"),
        ("1'000.5f", ";"),
        (r#""a\"b""#, "c\""),
        ("'\\''", "'"),
        ("\"unclosed\n", "\""),
        ("\"\\", ""),
        (r#"u8R"x()")x""#, "\""),
        ("R", "\"(unclosed"),
        (":", ":"),
    ] {
        assert_eq!(token_length(format!("{token}{rest}").as_bytes()), token.len(), "{token}");
    }
}
