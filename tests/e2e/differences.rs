//! `diff`.

use kdump_tests::{Project, Route, kernel, on_both_routes};

on_both_routes!(only_real_changes_show);

fn source(first: &str, table: &str, wide: &str) -> String {
    let looping = "extern \"C\" __global__ void sum(int *a, int n) {\n  for (int i = 1; i < n; i++) a[0] += a[i] * table[i & 1];\n}\n";
    format!(
        "__constant__ int table[2] = {{{table}}};\n{first}{looping}extern \"C\" __global__ void wide(double *a) {{ *a *= {wide}; }}\n"
    )
}

fn only_real_changes_show(route: Route) {
    let project = Project::new(route);
    let build = |text: String| project.write("k/a.cu", text).kdump("compile k --out o").succeeds();
    let first = kernel("first", "out[1] * 7001");
    build(source(&first, "1, 2", "3.3"));
    project.kdump("diff").exits(1).says("no earlier build of `a`");
    let original = project.listed("", "id").remove(0);

    let stages: &[_] = if route == Route::Clang { &["ir", "opt-ir", "ptx", "sass"] } else { &["ptx", "sass"] };
    build(format!("\n// Moved.\n{}", source(&first, "1, 2", "3.3")));
    for stage in stages {
        project
            .kdump(&format!("diff --stage {stage} --exit-code"))
            .succeeds()
            .says(&format!("no difference in the `{stage}` of 3 kernels"));
    }

    // A kernel before the others renumbers their labels.
    let added = "extern \"C\" __global__ void added(int *a) { while (*a) a += *a; }\n";
    build(source(&format!("{added}{}", kernel("first", "out[1] * 7002 / out[2]")), "1, 2", "3.3"));
    let report = project.kdump("diff a --json").succeeds().json();
    let parts = report["units"][0]["parts"].as_array().unwrap();
    let mut statuses: Vec<_> =
        parts.iter().map(|part| format!("{} {}", part["name"], part["status"]).replace('"', "")).collect();
    statuses.sort();
    assert_eq!(
        (statuses, &report["units"][0]["unchanged"]),
        (vec!["added added".into(), "first changed".to_owned()], &2.into())
    );
    let shown = project
        .kdump("diff first --exit-code")
        .exits(1)
        .says("1 of 1 kernel differs")
        .says("@@ k/a.cu:")
        .says("7001;\n")
        .says("7002;\n")
        .omits("added");
    let row = shown.stdout.lines().find(|line| line.starts_with("changed")).unwrap();
    assert!(row.matches(" -> ").count() >= 2 && shown.stdout.find("changed") < shown.stdout.find("@@"), "{row}");

    // Neither of these constants is in any instruction of the SASS.
    for (table, wide, ptx, sass) in
        [("1, 77", "3.3", "77", "0000004d"), ("1, 2", "3.4", "0d400B333333333333", "400b3333")]
    {
        build(source(&first, table, wide));
        let latest = project.listed("", "id").remove(0);
        project.kdump(&format!("diff {original} {latest} --exit-code")).exits(1).says(ptx);
        let machine_code = project.kdump(&format!("diff {original} {latest} --stage sass --exit-code")).exits(1).stdout;
        assert!(machine_code.contains(sass) || machine_code.contains("3.39999"), "{machine_code}");
    }
    build(source(&first, "1, 77", "3.4"));
    project.kdump("diff sum").says("(variables and constants)").says("77");
    project.kdump("diff wide").says("no difference");
}

#[test]
fn architectures_compilers_and_kernels_are_compared() {
    let project = Project::new(Route::Nvcc);
    project.write("k/a.cu", kernel("one", "7001") + &kernel("two", "7002") + &kernel("same", "7001"));
    project.kdump("compile k --out o --arch 80,90").succeeds();
    project.kdump("diff a --archs 80,sm_90 --stage sass").says("sm_80 -> sm_90").says("3 of 3 kernels differ");
    project.kdump("diff a --archs 80,86").exits(1).says("has not been built for sm_86");
    project.kdump("diff one same --arch 80").says("no difference");
    project.kdump("diff one two --arch 80").says("7001;\n+").omits("-  ld.param");
    project.kdump("diff a --compilers nvcc,clang").exits(1).says("KDUMP_COMPILER=clang");
    project.kdump("compile k --out o --compiler clang").succeeds();
    project.kdump("diff one --compilers nvcc,clang --summary").says("sm_80, nvcc 1").says("-> clang 22").omits("@@");
}

#[test]
fn markdown_keeps_names_and_code_as_text() {
    let project = Project::new(Route::Clang);
    for number in [7001, 7002] {
        let body = format!("asm(\".pragma \\\"```\\\";\"); *a = {number};");
        project.write(
            "k/a`|b.cu",
            format!("template <class T> __global__ void f(T *a) {{ {body} }}\ntemplate __global__ void f(int *);\n"),
        );
        project.kdump("compile k --out o").succeeds();
    }
    let markdown =
        project.kdump("diff --markdown").succeeds().says("| `f<int>` | changed |").says("### `` a`_b (sm_80");
    markdown.says("<summary><code>f&lt;int&gt; in a`_b</code></summary>\n\n````diff\n@@").says("\n````\n\n</details>");
}

#[test]
fn output_that_is_not_recognized_is_an_error() {
    let project = Project::new(Route::Nvcc);
    project.hook(
        "[ $tool = cicc ] && [ -z \"$probing\" ] && { \"$real\" \"$@\"; sed -i 's/^\\tret;/<what>;/' *.ptx; exit; }",
    );
    for lead in ["", "\n"] {
        project.write("k/a.cu", lead.to_owned() + &kernel("a", "1")).kdump("compile k --out o").succeeds();
    }
    project
        .kdump("diff")
        .exits(1)
        .says("does not recognize this line of the `ptx` stage")
        .says("<what>")
        .omits("no difference");
}
