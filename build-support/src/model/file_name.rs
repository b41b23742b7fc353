//! Names that users gave, made fit for files.

/// The longest unit name, in bytes. It leaves room in a file name for a variant, architectures and an ending.
const MAX_NAME: usize = 128;

/// A name that every file system and every CI service's artifact uploader accepts.
pub fn file_safe(name: &str) -> String {
    let mut safe = String::new();
    for (position, letter) in name.char_indices() {
        if position + letter.len_utf8() > MAX_NAME {
            break;
        }
        let misleads = position == 0 && matches!(letter, '.' | '-');
        let is_forbidden = letter.is_control() || "\"*/:<>?\\|".contains(letter);
        safe.push(if misleads || is_forbidden { '_' } else { letter });
    }
    if safe.is_empty() { "_".to_owned() } else { safe }
}
