//! `graph`.

use kdump_tests::{Project, Route, on_both_routes};

on_both_routes!(blocks_have_their_lines_and_loops_are_marked);

const SOURCE: &str = "extern \"C\" __global__ void nest(volatile int *a) {
#pragma unroll 1
  for (int i = 0; i < a[0]; i++) {
#pragma unroll 1
    for (int j = 0; j < a[1]; j++)
      a[j] = 7001; // \"]; <b>&amp; \\l
    a[2] = 7002;
  }
}
";

fn blocks_have_their_lines_and_loops_are_marked(route: Route) {
    let project = Project::new(route);
    project.write("k/a.cu", SOURCE);
    project.with("KDUMP_TRACE", "trace").with("KDUMP_TRACE_STAGES", "dot").kdump("compile k --out o").succeeds();
    project.shell("dot -Tplain trace/a.sm_80.dot").succeeds().prints("a.cu:6  a[j] = 7001;");

    let stages: &[_] = if route == Route::Clang { &["ir", "opt-ir", "ptx", "sass"] } else { &["ptx", "sass"] };
    for stage in stages {
        let graph = project.kdump(&format!("graph nest --stage {stage} --json")).succeeds().json();
        let lines_of = |found: &serde_json::Value| {
            let blocks = found["blocks"].as_array().unwrap().iter();
            blocks
                .map(|block| graph["blocks"][block.as_u64().unwrap() as usize]["lines"].to_string())
                .collect::<String>()
        };
        let [inner, outer] = &graph["loops"].as_array().unwrap().iter().map(lines_of).collect::<Vec<_>>()[..] else {
            panic!("{graph:#}")
        };
        assert!(
            inner.contains("k/a.cu:6")
                && !inner.contains("k/a.cu:7")
                && outer.contains("k/a.cu:6")
                && outer.contains("k/a.cu:7"),
            "{graph:#}"
        );
        assert_eq!(graph["text"].as_str().unwrap().matches("penwidth=2").count(), 2);
    }

    project.kdump("graph a --out flow.svg --code").succeeds();
    let svg = project.read("flow.svg");
    assert!(svg.contains("7001; // &quot;]; &lt;b&gt;&amp;amp; \\l</text>") && svg.contains("st.volatile"), "{svg}");
    assert_eq!(svg.matches(">loop</text>").count(), 2);
    project.with("PATH", "/nowhere").kdump("graph nest --svg").exits(1).reports("apt install graphviz");
}

#[test]
fn inline_assembly_s_own_loops_are_found() {
    let project = Project::new(Route::Nvcc);
    let wait = "asm volatile(\"{\\n.reg .pred p;\\nWAIT:\\nsub.s32 %0, %0, 1;\\nsetp.eq.s32 p, %0, 0;\\n@p bra DONE;\\nbra WAIT;\\nDONE:\\n}\" : \"+r\"(x));";
    let short =
        "asm volatile(\"{ .reg .pred p; L: sub.s32 %0, %0, 1; setp.gt.s32 p, %0, 0; @p bra L; }\" : \"+r\"(x));";
    project.write("a.cu", format!("extern \"C\" __global__ void k(int x) {{ {wait} {wait} {short} }}")).compile("a.cu");
    assert_eq!(project.kdump("graph k --json").json()["loops"].as_array().unwrap().len(), 3);
}
