//! Strings in C's notation, in which line markers and PTX's `.file` quote file names.

/// Reads the string whose opening quote starts `text`. Returns its bytes and what follows its closing quote.
pub fn read(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut bytes = Vec::new();
    let mut rest = text.strip_prefix(b"\"")?;
    loop {
        let (byte, after) = match rest {
            [] => return None,
            [b'"', after @ ..] => return Some((bytes, after)),
            [b'\\', escape @ ..] => read_escape(escape)?,
            [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}

/// Reads what follows a backslash. Returns the byte that it stands for and the rest of the text.
fn read_escape(text: &[u8]) -> Option<(u8, &[u8])> {
    match text {
        [high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
            let byte = (high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0');
            Some((byte, rest))
        }
        [b'n', rest @ ..] => Some((b'\n', rest)),
        [b'r', rest @ ..] => Some((b'\r', rest)),
        [b't', rest @ ..] => Some((b'\t', rest)),
        [byte, rest @ ..] => Some((*byte, rest)),
        [] => None,
    }
}

/// Quotes bytes in plain ASCII. Every escape is octal, since ptxas does not know `\"`.
pub fn write(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        let is_printable = matches!(byte, b' '..=b'~');
        if is_printable && byte != b'"' && byte != b'\\' {
            text.push(byte as char);
        } else {
            text += &format!("\\{byte:03o}");
        }
    }
    text.push('"');
    text
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn any_bytes_read_back(bytes: Vec<u8>) {
        let text = write(&bytes) + " 1";
        assert_eq!(read(text.as_bytes()), Some((bytes, b" 1".as_slice())));
    }
}
