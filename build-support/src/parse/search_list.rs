//! The list of include folders that a preprocessor prints under `-v`.

/// Parts a preprocessor's messages into the folders that it searches, or would if they existed, and the rest.
/// There are no folders if it stopped before it had listed them.
pub fn split(messages: &str) -> (Option<Vec<String>>, String) {
    let (mut folders, mut rest) = (Vec::new(), String::new());
    let (mut listing, mut complete) = (false, false);
    for line in messages.lines() {
        let ignored = line.strip_prefix("ignoring nonexistent directory \"");
        let ignored = ignored.or(line.strip_prefix("ignoring duplicate directory \""));
        match line {
            _ if complete => rest += &format!("{line}\n"),
            "#include \"...\" search starts here:" | "#include <...> search starts here:" => listing = true,
            "End of search list." => complete = true,
            _ if listing => folders.push(line.strip_prefix(' ').unwrap_or(line).to_owned()),
            _ if ignored.is_some() => {
                folders.extend(ignored.and_then(|quoted| quoted.strip_suffix('"')).map(str::to_owned))
            }
            _ if line.starts_with("clang -cc1 version") || line.starts_with("  as it is a non-system directory") => {}
            _ => rest += &format!("{line}\n"),
        }
    }
    (complete.then_some(folders), rest)
}

#[cfg(test)]
#[test]
fn folders_and_messages_are_parted() {
    let messages = "early\nignoring nonexistent directory \"a \"b\"\"\n#include \"...\" search starts here:\n\
                    #include <...> search starts here:\n inc\nEnd of search list.\na.cu:1: warning\n";
    assert_eq!(split(messages), (Some(vec!["a \"b\"".into(), "inc".into()]), "early\na.cu:1: warning\n".into()));
    assert_eq!(split("unknown option"), (None, "unknown option\n".into()));
}
