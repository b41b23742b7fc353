//! Keeps the tables in `docs/flags.md` equal to the compilers' tables of flags.

use std::path::Path;

use super::registry::ROUTES;
use crate::routes::Route;
use crate::tools::flags::{Flag, Form, Property, Table, Treatment, shared};

/// All that follows this line in the page is generated.
const MARK: &str = "<!-- The rest is generated from the tables in the code; see CONTRIBUTING.md. -->\n";

#[test]
fn the_manual_has_every_table_of_flags() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/flags.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (introduction, _) = page.split_once(MARK).unwrap();
    let expected = format!("{introduction}{MARK}{}", all_sections());
    if std::env::var_os("KDUMP_TEST_REWRITE_DOCS").is_some() {
        std::fs::write(&path, &expected).unwrap();
    } else {
        assert!(page == expected, "docs/flags.md is out of date; run this test with KDUMP_TEST_REWRITE_DOCS=1");
    }
}

fn all_sections() -> String {
    let mut text = section("For every compiler", shared::FLAGS);
    let mut done = Vec::new();
    for &table in ROUTES.iter().flat_map(|route| route.dialect.own) {
        // A constant has no address of its own, so a table is known by its first row.
        let is_it = |other: &Table| other[0].names == table[0].names;
        if !done.iter().any(is_it) {
            let users: Vec<_> =
                ROUTES.iter().filter(|route| route.dialect.own.iter().any(is_it)).map(|route| name_of(route)).collect();
            text += &section(&format!("For {}", users.join(", ")), table);
            done.push(table);
        }
    }
    text
}

fn name_of(route: &Route) -> String {
    let languages: Vec<_> = route.languages.iter().map(|language| language.name).collect();
    format!("{} on {}", route.compiler, languages.join(" and "))
}

fn section(heading: &str, table: Table) -> String {
    let has_translations = table.iter().any(|flag| flag.translation.is_some());
    // The flags that are treated alike share a row.
    let mut rows: Vec<(String, Vec<String>)> = Vec::new();
    for flag in table.iter().filter(|flag| is_worth_a_row(flag)) {
        let mut effects = effect(flag.treatment, flag).to_owned();
        if has_translations {
            effects += " | ";
            effects += &match flag.translation.map(|translation| effect(translation, flag)) {
                Some(translated) if translated == effect(flag.treatment, flag) => "the same".to_owned(),
                Some(translated) => translated,
                None => "has clang's own meaning".to_owned(),
            };
        }
        match rows.iter_mut().find(|(known, _)| *known == effects) {
            Some((_, names)) => names.extend(spellings(flag)),
            None => rows.push((effects, spellings(flag))),
        }
    }
    let columns =
        if has_translations { "| flag | effect | with clang |\n|---|---|---|" } else { "| flag | effect |\n|---|---|" };
    let mut text = format!("\n## {heading}\n\n{columns}\n");
    for (effects, names) in rows {
        text += &format!("| {} | {effects} |\n", names.join(", "));
    }
    text
}

fn is_worth_a_row(flag: &Flag) -> bool {
    let is_passed = |treatment| matches!(treatment, Treatment::Passed);
    !is_passed(flag.treatment) || !flag.translation.is_none_or(is_passed) || flag.has(Property::Unaccountable)
}

fn spellings(flag: &Flag) -> Vec<String> {
    let spell = |name: &&str| match flag.form {
        Form::Family | Form::FamilyWithOperand => format!("`{name}…`"),
        Form::WithOperand(operand) => format!("`{name} {operand}`"),
        _ => format!("`{name}`"),
    };
    flag.names.iter().map(spell).collect()
}

fn effect(treatment: Treatment, flag: &Flag) -> String {
    match treatment {
        Treatment::Passed if flag.has(Property::Unaccountable) => "is passed on, and the unit is not cached".to_owned(),
        Treatment::Passed => "is passed on".to_owned(),
        Treatment::Refused(reason) => format!("is refused: {reason}"),
        Treatment::Dropped => "is dropped".to_owned(),
        Treatment::Taken { effect, .. } => effect.to_owned(),
    }
}
