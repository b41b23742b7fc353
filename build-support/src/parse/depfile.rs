//! The Makefile rule in which gcc and clang list the files that they read.

/// The prerequisites of the first rule, whose target must hold no colon.
pub fn prerequisites(text: &str) -> Option<Vec<String>> {
    let mut characters = text.split_once(':')?.1.chars().peekable();
    let mut files = vec![String::new()];
    while let Some(character) = characters.next() {
        let file = files.last_mut()?;
        match character {
            '\\' => {
                let mut backslashes = 1;
                while characters.next_if_eq(&'\\').is_some() {
                    backslashes += 1;
                }
                // Backslashes are doubled only before a blank, where an odd one escapes the blank.
                let (kept, escapes) = match characters.peek() {
                    Some(' ' | '\t') => (backslashes / 2, backslashes % 2 == 1),
                    Some('#' | '\n' | '\r') => (backslashes - 1, true),
                    _ => (backslashes, false),
                };
                file.extend(std::iter::repeat_n('\\', kept));
                match characters.next_if(|_| escapes) {
                    Some('\r') => drop(characters.next_if_eq(&'\n')),
                    Some('\n') | None => {}
                    Some(escaped) => file.push(escaped),
                }
            }
            '$' => {
                characters.next_if_eq(&'$');
                file.push('$');
            }
            '\n' => break,
            ' ' | '\t' | '\r' => files.push(String::new()),
            other => file.push(other),
        }
    }
    files.retain(|file| !file.is_empty());
    Some(files)
}

/// The files in rustc's list, which also gives each as a rule of its own, and escapes only spaces.
pub fn rustc_prerequisites(text: &str) -> Option<Vec<String>> {
    let files = text.lines().filter(|line| !line.starts_with("# ")).filter_map(|line| line.strip_suffix(':'));
    Some(files.map(|file| file.replace("\\ ", " ")).collect())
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

    proptest! {
        #![proptest_config(crate::parse::seeded())]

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
