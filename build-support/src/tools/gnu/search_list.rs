//! The list of include folders that a preprocessor prints under `-v`.

const LIST_HEADINGS: [&str; 2] = ["#include \"...\" search starts here:", "#include <...> search starts here:"];
const LIST_END: &str = "End of search list.";
/// The starts of the lines that name a folder which was left out of the list.
const IGNORED_FOLDER: [&str; 2] = ["ignoring nonexistent directory \"", "ignoring duplicate directory \""];
/// The starts of the other lines that `-v` adds.
const VERBOSE_NOISE: [&str; 2] = ["clang -cc1 version", "  as it is a non-system directory"];

#[derive(PartialEq)]
enum Section {
    BeforeList,
    List,
    AfterList,
}

/// Splits a preprocessor's messages into the folders that it searches, or would if they existed, and the other text.
///
/// The folders are `None` if it stopped before it had listed them all.
pub fn split(messages: &str) -> (Option<Vec<String>>, String) {
    let mut folders = Vec::new();
    let mut other_text = String::new();
    let mut section = Section::BeforeList;
    for line in messages.lines() {
        if section == Section::AfterList {
            push_line(&mut other_text, line);
        } else if LIST_HEADINGS.contains(&line) {
            section = Section::List;
        } else if line == LIST_END {
            section = Section::AfterList;
        } else if section == Section::List {
            folders.push(line.strip_prefix(' ').unwrap_or(line).to_owned());
        } else if let Some(rest) = IGNORED_FOLDER.iter().find_map(|start| line.strip_prefix(start)) {
            if let Some(folder) = rest.strip_suffix('"') {
                folders.push(folder.to_owned());
            }
        } else if !VERBOSE_NOISE.iter().any(|start| line.starts_with(start)) {
            push_line(&mut other_text, line);
        }
    }
    match section {
        Section::AfterList => (Some(folders), other_text),
        Section::BeforeList | Section::List => (None, other_text),
    }
}

fn push_line(text: &mut String, line: &str) {
    text.push_str(line);
    text.push('\n');
}

#[cfg(test)]
#[test]
fn folders_and_messages_are_parted() {
    let messages = "early\nignoring nonexistent directory \"a \"b\"\"\n#include \"...\" search starts here:\n\
                    #include <...> search starts here:\n inc\nEnd of search list.\na.cu:1: warning\n";
    assert_eq!(split(messages), (Some(vec!["a \"b\"".into(), "inc".into()]), "early\na.cu:1: warning\n".into()));
    assert_eq!(split("unknown option"), (None, "unknown option\n".into()));
}
