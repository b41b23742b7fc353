//! The names that a source may look for as headers.

/// Whatever stands in quotes or angle brackets on a directive's line. That is more than the headers, never fewer,
/// unless macros put a name together from pieces.
pub fn mentioned(source: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut continued = false;
    for line in source.trim_start_matches('\u{feff}').lines() {
        let line = line.trim();
        if continued || line.starts_with('#') {
            let looks_up = line.contains("include") || line.contains("embed");
            // Most strings in a macro are messages and formats.
            let plausible = |name: &&str| looks_up || !name.contains([' ', '%', '\\']);
            let quoted = line.split('"').skip(1).step_by(2);
            let bracketed = line.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
            names.extend(
                quoted.chain(bracketed).filter(|name| !name.is_empty() && !name.contains('\0')).filter(plausible),
            );
            continued = line.ends_with('\\');
        }
    }
    names
}

#[cfg(test)]
#[test]
fn names_come_from_directives_only() {
    let source = "\u{feff}#include \"a b.h\"\r\n  # if __has_include(<sub/b.h>) && \\\n X(\"../c.h\")\nputs(\"d.h\");\n\
                  #define E \"e.h\" \"%d left\"\n";
    assert_eq!(mentioned(source), ["a b.h", "sub/b.h", "../c.h", "e.h"]);
}
