//! The Makefile rule in which gcc and clang list the files that they read.

use std::iter::Peekable;
use std::mem;
use std::str::Chars;

/// The prerequisites of the first rule, whose target must hold no colon.
pub fn prerequisites(text: &str) -> Option<Vec<String>> {
    let (_target, list) = text.split_once(':')?;
    let mut characters = list.chars().peekable();
    let mut files = Vec::new();
    let mut file = String::new();
    while let Some(character) = characters.next() {
        match character {
            '\\' => read_backslashes(&mut characters, &mut file),
            '$' => {
                // Make writes a dollar as two.
                characters.next_if_eq(&'$');
                file.push('$');
            }
            '\n' => break,
            ' ' | '\t' | '\r' => files.push(mem::take(&mut file)),
            other => file.push(other),
        }
    }
    files.push(file);
    files.retain(|file| !file.is_empty());
    Some(files)
}

/// Reads a run of backslashes, the first of which has been consumed, and the character that it escapes, if any.
fn read_backslashes(characters: &mut Peekable<Chars<'_>>, file: &mut String) {
    let mut count = 1;
    while characters.next_if_eq(&'\\').is_some() {
        count += 1;
    }
    match characters.peek().copied() {
        // Backslashes are doubled only before a blank, where an odd one escapes the blank.
        Some(blank @ (' ' | '\t')) => {
            push_backslashes(file, count / 2);
            if count % 2 == 1 {
                characters.next();
                file.push(blank);
            }
        }
        Some('#') => {
            push_backslashes(file, count - 1);
            characters.next();
            file.push('#');
        }
        // The last backslash continues the rule on the next line.
        Some('\r' | '\n') => {
            push_backslashes(file, count - 1);
            characters.next_if_eq(&'\r');
            characters.next_if_eq(&'\n');
        }
        _ => push_backslashes(file, count),
    }
}

fn push_backslashes(file: &mut String, count: usize) {
    file.extend(std::iter::repeat_n('\\', count));
}

/// The files in rustc's list, which also gives each as a rule of its own, and escapes only spaces.
pub fn rustc_prerequisites(text: &str) -> Option<Vec<String>> {
    let mut files = Vec::new();
    for line in text.lines() {
        let is_comment = line.starts_with("# ");
        if !is_comment && let Some(file) = line.strip_suffix(':') {
            files.push(file.replace("\\ ", " "));
        }
    }
    Some(files)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Escapes a name the way that gcc does.
    fn escape(name: &str) -> String {
        let mut text = String::new();
        for (position, character) in name.char_indices() {
            match character {
                ' ' | '\t' => text += &"\\".repeat(1 + position - name[..position].trim_end_matches('\\').len()),
                '#' => text.push('\\'),
                '$' => text.push('$'),
                _ => {}
            }
            text.push(character);
        }
        text
    }

    #[test]
    fn a_rule_from_gcc_is_read() {
        let rule = "x: k/é\\ \"q\"\\ $$x\\#/b.cu /usr/a.h \\\n C:\\b.h\nphony.h:\n";
        assert_eq!(prerequisites(rule).unwrap(), ["k/é \"q\" $x#/b.cu", "/usr/a.h", "C:\\b.h"]);
    }

    #[test]
    fn a_list_from_rustc_is_read() {
        let list = "out.d: a\\ b.rs c.rs\n\na\\ b.rs:\nc.rs:\n\n# env-dep:X=y:\n";
        assert_eq!(rustc_prerequisites(list).unwrap(), ["a b.rs", "c.rs"]);
    }

    proptest! {
        #![proptest_config(crate::text::seeded())]

        #[test]
        fn any_names_read_back(
            names in prop::collection::vec("[a \t#$:\\\\\"'é]{0,8}h", 0..6),
            gap in prop::sample::select(&[" ", " \\\n ", " \\\r\n  "]),
        ) {
            let rule: String = names.iter().map(|name| gap.to_owned() + &escape(name)).collect();
            prop_assert_eq!(prerequisites(&format!("x:{rule}\n")), Some(names));
        }

        #[test]
        fn any_text_gives_no_empty_name(text in "[x: \\\\\n\r$#é]{0,30}") {
            prop_assert!(prerequisites(&text).into_iter().flatten().all(|name| !name.is_empty()));
        }
    }
}
