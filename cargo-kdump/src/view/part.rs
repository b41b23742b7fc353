//! One kernel's part of a stage.

use kdump_build::internal::{Stage, ptx};

/// Whether the stage has a part for each kernel.
pub fn is_divisible(stage: Stage) -> bool {
    matches!(stage, Stage::Ir | Stage::OptIr | Stage::Ptx | Stage::Sass)
}

pub fn of_kernel<'a>(text: &'a str, stage: Stage, kernel: &str) -> Option<&'a str> {
    match stage {
        Stage::Ptx => ptx_entry(text, kernel),
        Stage::Sass => {
            let is_heading = |line: &str| line.starts_with("//-----");
            let rest = from_line(text, |line| {
                is_heading(line) && line.split(' ').nth(1).and_then(|name| name.strip_prefix(".text.")) == Some(kernel)
            })?;
            Some(&rest[..offset_of_line(rest, 1, is_heading).unwrap_or(rest.len())])
        }
        _ => {
            let names = [format!(" @{kernel}("), format!(" @\"{kernel}\"(")];
            let rest =
                from_line(text, |line| line.starts_with("define ") && names.iter().any(|name| line.contains(name)))?;
            Some(&rest[..rest.find("\n}\n")? + 3])
        }
    }
}

fn offset_of_line(text: &str, skipped: usize, wanted: impl Fn(&str) -> bool) -> Option<usize> {
    let starts = text
        .split_inclusive('\n')
        .scan(0, |offset, line| Some((std::mem::replace(offset, *offset + line.len()), line)));
    starts.skip(skipped).find(|(_, line)| wanted(line.trim_end())).map(|(offset, _)| offset)
}

fn from_line(text: &str, wanted: impl Fn(&str) -> bool) -> Option<&str> {
    Some(&text[offset_of_line(text, 0, wanted)?..])
}

/// Braces are counted, since calls and inline assembly put their own at the start of a line.
fn ptx_entry<'a>(mut text: &'a str, kernel: &str) -> Option<&'a str> {
    loop {
        text = from_line(text, |line| ptx::entry_name(line) == Some(kernel))?;
        let (mut depth, mut length) = (0, 0);
        for line in text.split_inclusive('\n') {
            length += line.len();
            let code = line.split("//").next().unwrap_or_default();
            // A kernel that is used before its definition is declared first.
            if depth == 0 && code.trim_end().ends_with(';') {
                break;
            }
            depth += code.matches('{').count() as isize - code.matches('}').count() as isize;
            if depth == 0 && code.contains('}') {
                return Some(&text[..length]);
            }
        }
        text = &text[length..];
    }
}

#[cfg(test)]
#[test]
fn a_kernel_ends_at_its_own_brace_and_declarations_are_passed_over() {
    let body = ".visible .entry a(\n)\n{\n{ // call }\nmov {%r1, %r2};\n}\nret;\n}\n";
    let text = format!(".visible .entry a\n(\n)\n;\n.entry ab()\n{{\n}}\n{body}.file 1\n");
    assert_eq!(of_kernel(&text, Stage::Ptx, "a"), Some(body));
    assert_eq!(of_kernel(&text, Stage::Ptx, "b"), None);
    assert_eq!(of_kernel(".entry a(\n{\n", Stage::Ptx, "a"), None);
}
