//! Quoted file names, as in line markers and PTX's `.file`.

/// Reads the string whose opening quote starts `text`. Gives its bytes and what follows it.
pub fn read(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut bytes = Vec::new();
    let mut rest = text.strip_prefix(b"\"")?;
    loop {
        let (byte, after) = match rest {
            [] => return None,
            [b'"', after @ ..] => return Some((bytes, after)),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b'r', after @ ..] => (b'\r', after),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}

/// Quotes bytes in plain ASCII. Every escape is octal, since ptxas does not know `\"`.
pub fn write(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte as char),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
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
