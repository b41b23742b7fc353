//! `check`.

use kdump_tests::{Project, Route, kernel};

const SOURCE: &str = include_str!("../kernels/spill.cu");

fn with_budget<'a>(project: &'a Project, budget: &str) -> &'a Project {
    let table =
        if budget.is_empty() { String::new() } else { format!("[[package.metadata.kdump.budget]]\n{budget}\n") };
    project.write("Cargo.toml", format!("[package]\nname = \"demo\"\nedition = \"2024\"\n{table}"))
}

fn project() -> Project {
    let project = Project::new(Route::Nvcc);
    with_budget(&project, "").write("src/lib.rs", "").write("k/a.cu", SOURCE).kdump("compile k --out o").succeeds();
    project
}

#[test]
fn a_budget_names_kernel_figure_limit_and_line() {
    let project = project();
    project.kdump("check").exits(1).reports("nothing to check against");
    with_budget(&project, "kernel = \"*\"\nmax-registers = 32\nmax-shared-bytes = 400")
        .kdump("check")
        .succeeds()
        .reports("2 kernels against 1 budget: all within");

    let ran = with_budget(
        &project,
        "kernel = \"*\"\narch = \"8.0\"\nmax-registers = 31\nmax-spill-bytes = 0\nmax-shared-bytes = 399",
    )
    .kdump("check")
    .exits(1);
    let ran = ran.prints("k/a.cu:12: heavy (a, sm_80) has 32 registers, but the budget for `*` allows 31\n");
    ran.prints("k/a.cu:24: heavy (a, sm_80) has ")
        .prints(" spill bytes, but")
        .prints("400 shared bytes")
        .omits("light");
    assert_eq!(project.kdump("check --json").exits(1).json()["excesses"][2]["limit"], 399);
    project.kdump("check light").succeeds().omits("warning");
    project
        .write("k/a.cu", SOURCE.replace("3.3", "3.4"))
        .kdump("check light")
        .succeeds()
        .reports("`a` has changed since it was built");

    for (budget, message) in [
        ("kernel = \"*\"\nmax-regs = 1", "unknown field `max-regs`, expected one of `kernel`"),
        ("kernel = \"haevy\"\nmax-registers = 1", "`haevy` matches no kernel"),
        ("kernel = \"*\"\narch = \"90\"\nmax-registers = 1", "matches no kernel for sm_90"),
        ("kernel = \"*\"", "sets no limit"),
        ("kernel = \"[\"\nmax-registers = 1", "is not a pattern"),
        ("kernel = \"*\"\nmax-registers = -1", "invalid value"),
        ("kernel = \"*\"\nmax-registers = 64\n[package.metadata.kdump.budgets]", "unknown field `budgets`"),
    ] {
        with_budget(&project, budget).kdump("check").exits(1).reports(message);
    }
    with_budget(&project, "kernel = \"*\"\nmax-registers = 99")
        .write("k/b.cu", "broken")
        .kdump("compile k --out o")
        .exits(1);
    project.kdump("check").exits(1).reports("`b` did not compile");
}

#[test]
fn a_baseline_catches_what_grew() {
    let project = project();
    project.kdump("check --save base.json").succeeds();
    assert_eq!(project.read("base.json").lines().count(), 4);
    project.write("base.json", format!("\u{feff}{}", project.read("base.json").replace('\n', "\r\n")));
    project.kdump("check --baseline base.json").succeeds().omits("note");

    let grown = SOURCE.replace("*= 3.3;", "= a[1] / a[2];").replace("tile[100]", "tile[99]")
        + &kdump_tests::kernel("fresh", "1");
    project.write("k/a.cu", grown).kdump("compile k --out o").succeeds();
    let ran = project
        .kdump("check --baseline base.json")
        .exits(1)
        .prints("k/a.cu:35: light (a, sm_80) has ")
        .prints(" registers, but the baseline has ");
    ran.prints(" instructions, but")
        .reports("1 kernel that the baseline lacks")
        .reports("1 kernel better")
        .omits("heavy");
    project.kdump("check --baseline base.json --save base.json").exits(1).omits("Saved");
    project.kdump("check --baseline base.json --tolerance 5000").exits(1).omits("instructions");

    for (text, message) in
        [("{\"format\":2}", "update kdump"), ("[", "EOF"), ("{\"format\":1,\"kernels\":[]}", "none of these kernels")]
    {
        project.write("bad.json", text).kdump("check --baseline bad.json").exits(1).reports(message);
    }
    project.kdump("check --baseline absent.json").exits(1).reports("cannot read the baseline absent.json");
}

#[test]
fn nothing_passes_for_not_being_looked_at() {
    let project = project();
    with_budget(&project, "kernel = \"haevy\"\nmax-registers = 1");
    for options in ["--arch 80", "--toolchain nvcc", "light"] {
        project.kdump(&format!("check {options}")).succeeds().reports("`haevy` matches no kernel");
    }
    with_budget(&project, "kernel = \"heavy\"\nmax-registers = 1").kdump("check light").succeeds().omits("warning");
    for options in ["", "heavy", "--arch 80"] {
        project.kdump(&format!("check --from o {options}")).exits(1).prints("allows 1");
    }

    project.write("k/b.cu", kernel("b", "1")).kdump("compile k --out o").succeeds();
    with_budget(&project, "kernel = \"*\"\nmax-registers = 16").kdump("clean a").succeeds();
    project.kdump("check").exits(1).reports("the latest build of `a` is not in the cache");
    project.kdump("check k/b.cu").succeeds();
    project.kdump("check b:b").exits(1).reports("`a` is not in the cache");

    // What a later compile has replaced is not missed.
    with_budget(&project, "kernel = \"*\"\nmax-registers = 99")
        .kdump("compile k/a.cu k/b.cu --out o -D NEW")
        .succeeds();
    project.kdump("clean --all --keep-latest").succeeds();
    project.kdump("check").succeeds();
}

#[test]
fn a_stack_of_unknown_size_is_over_any_budget() {
    let project = project();
    let source = "void use(float *);\nvoid small(void) {}\nvoid large(void) { _Alignas(64) float b[9999]; use(b); }\n";
    project.write("c.c", source).kdump("compile c.c --compiler clang --out o").succeeds();
    with_budget(&project, "kernel = \"*\"\nunit = \"c\"\nmax-stack-bytes = 256");
    project.kdump("check").exits(1).prints("large (c, host) has an unknown number").omits("small");
}

#[test]
fn saving_some_kernels_keeps_the_others_and_the_file_s_link() {
    let project = project();
    project.kdump("check --save real.json").succeeds();
    let whole = project.read("real.json");
    project.write("real.json", whole.replace("\"nvcc ", "\"nvcc old ")).symlink("link.json", "real.json");
    project.kdump("check light --save link.json").succeeds();
    let saved = project.read("real.json");
    assert_eq!((saved.lines().count(), saved.matches("nvcc old ").count()), (whole.lines().count(), 1), "{saved}");
    project.shell("mkfifo pipe; cat pipe & cargo-kdump check --save pipe; wait").succeeds().prints(&whole);
    project.shell("echo kept > log; cargo-kdump check --save /dev/fd/1 >> log").succeeds();
    assert_eq!(project.read("log"), format!("kept\n{whole}"));

    project.kdump("compile ./k/a.cu --compiler clang --out other").succeeds();
    project.kdump("check --toolchain clang --save real.json").succeeds();
    assert_eq!(["\"nvcc ", "\"clang "].map(|name| project.read("real.json").matches(name).count()), [2, 2]);
}

#[test]
fn a_tag_on_a_device_function_is_not_taken_for_no_code() {
    let project = project();
    let source = |body: &str| {
        format!("KDUMP_TAG(\"part\") __device__ int part(int x) {{ return {body}; }}\n{}", kernel("t", "part(*out)"))
    };
    for body in ["x + 1", "x / 7"] {
        project.write("t.cu", source(body)).kdump("compile t.cu --out o").succeeds();
    }
    project.kdump("diff part --exit-code").exits(1).omits("error");
    with_budget(&project, "kernel = \"*\"\nmax-registers = 99").kdump("check part").exits(1).reports("tags no kernel");
    project.kdump("advise part").exits(1).reports("tags no kernel");
    project.write("new.cu", kernel("fresh", "1")).kdump("compile new.cu --out o").succeeds();
    project.kdump("diff").succeeds().reports("no other build to compare with for: a, new");
}
