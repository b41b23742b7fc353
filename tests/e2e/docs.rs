//! The manual says what the product does.

use std::collections::BTreeSet;
use std::fs;

use kdump_build::internal::records::{Stage, Subject};
use kdump_build::internal::settings::Environment;
use kdump_tests::{Crate, Project, Route, files_in, kernel, tools};
use serde_json::Value;

fn page(name: &str) -> String {
    fs::read_to_string(tools::repository().join(name)).unwrap()
}

fn pages() -> Vec<(String, String)> {
    let manual = files_in(&tools::repository().join("docs")).into_keys().filter(|name| name.ends_with(".md"));
    let names = manual.map(|name| format!("docs/{name}")).chain(["README.md", "CONTRIBUTING.md"].map(String::from));
    names.map(|name| (name.clone(), page(&name))).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[test]
fn every_variable_fact_and_stage_is_documented() {
    let mentions = |page: &str, word: &str| assert!(page.contains(&format!("`{word}`")), "`{word}` is not documented");
    let cache = page("docs/cache.md");
    let commands = page("docs/commands.md");
    let both = page("docs/configuration.md") + &cache;
    for variable in Environment::default().watched(true).iter() {
        mentions(&both, variable);
    }
    for subject in Subject::ALL {
        mentions(&cache, subject.name());
    }
    for stage in Stage::ALL {
        mentions(&commands, stage.name());
    }
}

#[test]
fn the_readme_s_build_script_and_the_manual_s_commands_work() {
    let mut package = Crate::new(Route::Nvcc, "build.compile(\"kernels\")", "SAXPY");
    let remote = format!("file://{}", package.outside("remote").display());
    package.set("KDUMP_REMOTE", remote);
    let readme = page("README.md");
    package.write("build.rs", blocks(&readme, "rust")[0]);
    package.write("kernels/saxpy.cu", kernel("saxpy", "TILE * 1000"));
    assert!(package.run().contains("16000"));

    let commands = page("docs/commands.md");
    let lines: Vec<_> =
        commands.lines().filter_map(|row| row.strip_prefix("| `cargo kdump ")?.split('`').next()).collect();
    assert!(lines.len() > 10);
    package.write("kernels/saxpy.cu", kernel("saxpy", "1"));
    for line in lines {
        package.kdump(line).succeeds();
    }
    package.kdump("build").succeeds();
    package.write("dot.c", "void dot(float *a, int n) {\n\n\n\n\n\n\n\n\n\n\n  while (n--) a[n] *= 3;\n}\n");
    for name in ["docs/sharing.md", "docs/languages.md"] {
        package.shell(blocks(&page(name), "sh")[0]).succeeds();
    }
    package.write("Cargo.toml", package.read("Cargo.toml") + blocks(&page("docs/inspecting.md"), "toml")[0]);
    package.write("kernels/softmax.cu", kernel("softmax_f32", "1")).kdump("build").succeeds();
    package.kdump("check").succeeds().reports("1 budget");
}

/// The paths of a report's fields. The first item of a list stands for all.
fn fields(value: &Value, above: &str, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) if !items.is_empty() => fields(&items[0], above, found),
        // Their keys are data.
        Value::Object(_) if above.ends_with(".opcodes") || above.ends_with(".mix") => {}
        Value::Object(object) => {
            for (name, inner) in object {
                found.insert(format!("{above}.{name}"));
                fields(inner, &format!("{above}.{name}"), found);
            }
        }
        _ => {}
    }
}

#[test]
fn each_json_example_has_the_fields_of_the_real_report() {
    let mut project = Project::new(Route::Nvcc);
    project.set("KDUMP_REMOTE", format!("file://{}", project.outside("remote").display()));
    let budget = "[[package.metadata.kdump.budget]]\nkernel = '*'\nmax-registers = 1\n";
    project.write("Cargo.toml", format!("[package]\nname = 'demo'\n[workspace]\n{budget}")).write("src/lib.rs", "");
    let with_factor = |factor| format!("extern \"C\" __global__ void saxpy(float *x) {{ *x *= {factor}; }}\n");
    project.write("kernels/saxpy.cu", with_factor("0.1")).kdump("compile kernels --out ptx").succeeds();
    project.write("kernels/saxpy.cu", with_factor("0.3"));

    let page = page("docs/json.md");
    let examples = blocks(&page, "console");
    assert!(examples.len() > 20);
    for example in examples {
        let (line, shown) = example.strip_prefix("$ cargo kdump ").unwrap().split_once('\n').unwrap();
        let [mut in_example, mut in_report] = [BTreeSet::new(), BTreeSet::new()];
        fields(&serde_json::from_str(shown).unwrap(), "", &mut in_example);
        fields(&project.kdump(line).json(), "", &mut in_report);
        if line.starts_with("extract") {
            // Its example leaves out the fields of `list`.
            in_report.retain(|field| in_example.contains(field));
        }
        assert_eq!(in_example, in_report, "{line}");
    }
}

#[test]
fn every_build_script_in_the_manual_compiles() {
    let pages = pages();
    let scripts = pages.iter().flat_map(|(_, text)| blocks(text, "rust"));
    let modules: Vec<_> =
        scripts.enumerate().map(|(number, script)| format!("mod script{number} {{\n{script}}}\n")).collect();
    assert!(modules.len() > 3);
    let package = Crate::new(Route::Bare, "Ok(())", "1");
    package.set_script(".", &format!("{} Ok(())", modules.concat()));
    package.cargo("build").succeeds();
}

/// Each link leads to a file and a heading, and each command that is named has the options that it is given.
#[test]
fn links_and_options_exist() {
    let project = Project::new(Route::Bare);
    for (name, text) in pages() {
        for link in text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = tools::repository().join(&name);
            let target = if file.is_empty() { target } else { target.with_file_name(file) };
            let anchor = |line: &str| {
                let words = line
                    .trim_start_matches(['#', ' '])
                    .replace(|c: char| !c.is_alphanumeric() && !" -".contains(c), "");
                words.to_lowercase().replace(' ', "-")
            };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{link} in {name}");
        }
        for line in text.split("cargo kdump ").skip(1).map(|rest| rest.split(['`', '\n', '#']).next().unwrap()) {
            let words: Vec<_> = line.split_whitespace().take_while(|&word| word != "--").collect();
            let options: Vec<_> = words.iter().filter(|word| word.starts_with("--") && **word != "--help").collect();
            if !options.is_empty() {
                let help = project.kdump(&format!("{} --help", words[0])).succeeds().stdout;
                assert!(options.iter().all(|option| help.contains(*option)), "`{line}` in {name}");
            }
        }
    }
}
