//! cl's arguments: how Windows quotes them, the `@` files that hold more, and which of them matter to a key.

use std::path::Path;

use crate::os::paths::with_slashes;
use crate::text::without_byte_order_mark;
use crate::tools::draft::Draft;
use crate::tools::flags::cacheability::unaccountable;

/// The starts of the flags that make cl read or write files that it does not list: precompiled headers, modules,
/// assemblies, profiles and PDB files.
const UNACCOUNTABLE: [&str; 12] =
    ["Yc", "Yu", "Fp", "FU", "AI", "reference", "headerUnit", "ifc", "clr", "analyze", "Zi", "ZI"];

/// Splits a command line as Microsoft's C library does. A backslash is special only on its way to a quote.
pub fn split(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut is_quoted = false;
    let mut backslashes = 0;
    for character in text.chars() {
        if character.is_ascii_whitespace() && !is_quoted {
            words.extend(word.take());
            backslashes = 0;
            continue;
        }
        let word = word.get_or_insert_default();
        if character == '"' {
            // Each pair of backslashes stands for one, and one that is left over makes the quote plain.
            word.truncate(word.len() - backslashes + backslashes / 2);
            if backslashes % 2 == 1 {
                word.push('"');
            } else {
                is_quoted = !is_quoted;
            }
        } else {
            word.push(character);
        }
        backslashes = if character == '\\' { backslashes + 1 } else { 0 };
    }
    words.extend(word);
    words
}

/// The words with those of their `@` files in place. Such a file cannot name another.
pub fn inline_options_files(draft: &mut Draft<'_, '_>, words: Vec<String>) -> Vec<String> {
    let mut inlined = Vec::new();
    for word in words {
        if let Some(file) = word.strip_prefix('@')
            && let Some(text) = read_text(&draft.prober.folder.join(file))
        {
            draft.graph.options_files.push(with_slashes(file).into_owned());
            inlined.extend(split(&text));
        } else {
            // cl says what is wrong with a file that cannot be read.
            inlined.push(word);
        }
    }
    inlined
}

/// Visual Studio and PowerShell write UTF-16.
fn read_text(file: &Path) -> Option<String> {
    let bytes = std::fs::read(file).ok()?;
    match bytes.strip_prefix(b"\xff\xfe") {
        Some(wide) => {
            let units: Vec<_> = wide.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
            String::from_utf16(&units).ok()
        }
        None => String::from_utf8(without_byte_order_mark(&bytes).to_vec()).ok(),
    }
}

/// A flag without its `/` or `-`.
fn flag_name(word: &str) -> Option<&str> {
    word.strip_prefix(['/', '-'])
}

/// The operands of a flag, each of which is glued to it or is the next word.
pub fn operands<'a>(words: &'a [String], flag: &str) -> Vec<&'a str> {
    let mut found = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        match flag_name(word).and_then(|name| name.strip_prefix(flag)) {
            Some("") => found.extend(words.next().map(String::as_str)),
            Some(glued) => found.push(glued),
            None => {}
        }
    }
    found
}

/// The arguments with those that cl takes from two of its variables.
pub fn with_variables(args: &[String], variables: &[(String, String)]) -> Vec<String> {
    [split(value_of("CL", variables)), args.to_vec(), split(value_of("_CL_", variables))].concat()
}

/// It is empty for a variable that is not set.
pub fn value_of<'a>(name: &str, variables: &'a [(String, String)]) -> &'a str {
    variables.iter().find(|(other, _)| other == name).map_or("", |(_, value)| value)
}

/// Why cl cannot be cached with these arguments and variables, if it cannot.
pub fn objection(args: &[String], variables: &[(String, String)]) -> Option<String> {
    let is_listed = |name: &str| UNACCOUNTABLE.iter().any(|start| name.starts_with(start));
    let words = with_variables(args, variables);
    words
        .iter()
        .find(|word| word.starts_with('@') || flag_name(word).is_some_and(is_listed))
        .map(|word| unaccountable(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first five are the examples in Microsoft's "Parsing C command-line arguments".
    #[test]
    fn words_are_split_as_windows_splits_them() {
        for (line, words) in [
            (r#""a b c" d e"#, &["a b c", "d", "e"][..]),
            (r#""ab\"c" "\\" d"#, &["ab\"c", "\\", "d"]),
            (r#"a\\\b d"e f"g h"#, &[r"a\\\b", "de fg", "h"]),
            (r#"a\\\"b c d"#, &[r#"a\"b"#, "c", "d"]),
            (r#"a\\\\"b c" d e"#, &[r"a\\b c", "d", "e"]),
            ("-I\"C:\\x y\" \"\"\r\n/MD\\ \"z\"", &[r"-IC:\x y", "", r"/MD\", "z"]),
        ] {
            assert_eq!(split(line), words, "{line}");
        }
    }

    #[test]
    fn what_no_key_covers_is_found_in_the_variables_too() {
        let with = |name: &str, value: &str| objection(&split("-E /MD"), &[(name.to_owned(), value.to_owned())]);
        assert_eq!(with("CL", "/W4"), None);
        assert!(
            with("CL", "@more.rsp").unwrap().contains("@more.rsp") && with("_CL_", "/W4 /Zi").unwrap().contains("/Zi")
        );
    }

    #[test]
    fn an_operand_may_be_glued_or_apart() {
        assert_eq!(operands(&split("-Ia /I b /FI c -external:Id I"), "I"), ["a", "b"]);
    }
}
