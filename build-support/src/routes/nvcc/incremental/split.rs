//! Splitting preprocessed text into parts, each of which changes only when its own code does.

use super::print::{FIRST_LINE, Numbering, print};
use super::source::{self, Segment};
use super::{groups, outline};
use crate::tools::gnu::moves::reads_its_position;
use crate::tools::split_notes::Notes;

pub struct Split {
    /// Each has its number.
    pub parts: Vec<(usize, String)>,
    pub notes: Notes,
}

/// The error says why the file is to stay whole.
pub fn split(text: &str) -> Result<Split, String> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err("it has text that is not UTF-8".into());
    }
    let segments = source::segments(text).ok_or("kdump cannot read its line markers")?;
    let items = outline::items(text, &segments)?;
    let mut system_text = Vec::new();
    for segment in &segments {
        if let Segment::System(place) = segment {
            system_text.push(&text[place.clone()]);
        }
    }
    let groups = groups::divide(&items, &system_text, text.len())?;

    let has_own_line_table = items.iter().flat_map(|item| &item.body).any(|token| token.contains(".loc"));
    let numbering =
        if has_own_line_table || reads_its_position(text.as_bytes()) { Numbering::True } else { Numbering::Counted };
    let mut split = Split { parts: Vec::new(), notes: Notes::default() };
    split.notes.set_variable_order(&[]);
    for group in groups {
        let part = print(text, &segments, &items, &group.fates, numbering);
        split.notes.add_counted_lines(group.number, FIRST_LINE, &part.true_lines);
        split.parts.push((group.number, part.text));
    }
    Ok(split)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A kernel that is heavy enough to be worth a group.
    fn kernel(name: &str, body: &str) -> String {
        format!("__attribute__((global)) void {name}(int *x) {{\n{body}\n{}}}\n", "x[0] += 1;\n".repeat(8000))
    }

    fn parts(code: &str) -> Vec<String> {
        split(&format!("# 1 \"k.cu\"\n{code}")).unwrap().parts.into_iter().map(|(_, text)| text).collect()
    }

    fn part_with<'a>(parts: &'a [String], text: &str) -> &'a str {
        parts.iter().find(|part| part.contains(text)).unwrap()
    }

    #[test]
    fn a_part_has_what_it_names_and_ignores_where_that_stands() {
        let helpers = "__attribute__((device)) int twice(int x) { return 2 * x; } int twice(float);\nstruct Kept {};\n";
        let code = |extra: &str| format!("{helpers}{}{}", kernel("a", &format!("twice(1);{extra}")), kernel("b", ""));
        let before = parts(&code(""));
        assert_eq!(before.len(), 2);
        assert_eq!(part_with(&before, "void a(").matches("twice(").count(), 3);
        let of_b = part_with(&before, "void b(");
        assert!(of_b.contains("Kept") && !of_b.contains("twice"));
        assert_eq!(part_with(&parts(&code("\n\nx[1] = 2;\n# 40 \"k.cu\"\n")), "void b("), of_b);
    }

    #[test]
    fn a_template_s_part_has_its_launchers_and_empties_the_other_kernels() {
        let launcher = "void launch() { a<int><<<1, 1>>>(0); b<<<1, 1>>>(0); }\n";
        let parts = parts(&format!("template <class T> {}{}{launcher}", kernel("a", "A;"), kernel("b", "B;")));
        let of_a = part_with(&parts, "A;");
        assert!(of_a.contains("launch") && of_a.contains("void b(") && !of_a.contains("B;"));
        assert!(!part_with(&parts, "B;").contains("launch"));
    }

    proptest::proptest! {
        #![proptest_config(crate::text::seeded())]
        #[test]
        fn no_text_is_a_panic(text in "([#R\"'\\\\(){}<>;:=,aé1 \n]|operator|template|\n# 2 \"a\"\n|#pragma unroll){0,30}") {
            let code = format!("# 1 \"k.cu\"\n{}{text}\n{}", kernel("a", ""), kernel("b", ""));
            if let Ok(split) = split(&code) {
                assert!(split.parts.iter().any(|(_, part)| part.contains("void a(")));
            }
        }
    }
}
