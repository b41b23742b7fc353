//! The notation that PTX and host assembly share: directives, and LLVM's comment about inlined calls.

/// What follows a directive's name, if the line is that directive.
pub fn operands<'a>(line: &'a str, directive: &str) -> Option<&'a str> {
    let rest = line.trim_ascii_start().strip_prefix(directive)?;
    if !rest.starts_with([' ', '\t']) {
        return None;
    }
    Some(rest.trim_ascii())
}

/// The place of a call that was inlined, as a comment spells it.
#[derive(Debug, PartialEq, Eq)]
pub struct InlinedCall<'a> {
    pub file: &'a str,
    pub line: &'a str,
    /// `0` if the comment gives none.
    pub column: &'a str,
}

/// The calls in the comment that LLVM writes after `.loc`, the innermost first.
///
/// In `a.h:1:2 @[ b.h:3:4 @[ c.cu:5 ] ]`, the code is from `a.h` and the calls are in `b.h` and `c.cu`.
pub fn inlined_calls(comment: &str) -> impl Iterator<Item = InlinedCall<'_>> {
    comment.split(" @[ ").skip(1).filter_map(inlined_call)
}

/// Reads `FILE:LINE` or `FILE:LINE:COLUMN` from the right, since the file's name may hold colons.
fn inlined_call(text: &str) -> Option<InlinedCall<'_>> {
    let (rest, last) = text.trim_end_matches([' ', ']']).rsplit_once(':')?;
    match rest.rsplit_once(':') {
        Some((file, line)) if line.parse::<u32>().is_ok() => Some(InlinedCall { file, line, column: last }),
        _ => Some(InlinedCall { file: rest, line: last, column: "0" }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directive_is_a_whole_word() {
        assert_eq!(operands("\t.loc\t1 2 3\n", ".loc"), Some("1 2 3"));
        assert_eq!(operands("\t.local .b8 d[4];", ".loc"), None);
    }

    #[test]
    fn a_call_may_lack_its_column() {
        let calls: Vec<_> = inlined_calls("a.h:1:2 @[ b.h:3:4 @[ c:d.cu:5 ] ]").collect();
        let inner = InlinedCall { file: "b.h", line: "3", column: "4" };
        let outer = InlinedCall { file: "c:d.cu", line: "5", column: "0" };
        assert_eq!(calls, [inner, outer]);
    }
}
