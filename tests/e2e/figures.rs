//! `stats`, against what ptxas and cuobjdump say.

use std::process::Command;

use kdump_tests::{Project, Route, on_both_routes, tools};

on_both_routes!(the_figures_are_those_of_the_vendor_s_tools, lines_are_ranked_and_spills_found);

fn project(route: Route) -> Project {
    let project = Project::new(route);
    project.write("k/a.cu", include_str!("../kernels/spill.cu"));
    project
}

/// The numbers that stand before these words.
fn before(text: &str, words: &str) -> Vec<u64> {
    let pieces: Vec<_> = text.split(words).collect();
    pieces[..pieces.len() - 1].iter().map(|piece| piece.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

fn the_figures_are_those_of_the_vendor_s_tools(route: Route) {
    let project = project(route);
    project.kdump("compile k --out o --arch 80,90").succeeds().omits("ptxas");
    let kernels = project.kdump("stats --json").succeeds().json()["kernels"].take();
    assert_eq!(kernels.as_array().unwrap().len(), 4);
    for kernel in kernels.as_array().unwrap() {
        let name = kernel["kernel"].as_str().unwrap();
        let arch = kernel["arch"].as_str().unwrap();
        let figure = |field: &str| kernel[field].as_u64().unwrap();
        let ptxas =
            format!("{:?} -v -O3 -arch={arch} --entry {name} o/a.{arch}.ptx -o a.cubin", tools::cuda_tool("ptxas"));
        let said = project.shell(&ptxas).succeeds().stderr;
        assert_eq!([figure("registers")], before(&said, " registers")[..]);
        assert_eq!(figure("spill_stores"), before(&said, " bytes spill stores").iter().sum::<u64>());
        assert_eq!(figure("spill_loads"), before(&said, " bytes spill loads").iter().sum::<u64>());
        assert_eq!(figure("shared"), before(&said, " bytes smem").iter().sum::<u64>());
        assert_eq!(
            (figure("spill_stores") > 0, figure("shared")),
            if name == "heavy" { (true, 400) } else { (false, 0) }
        );

        let cubin = project.root.join("a.cubin");
        let usage = tools::output_of(Command::new(tools::cuda_tool("cuobjdump")).arg("-res-usage").arg(&cubin));
        let (common, own) = usage.split_once(" Function ").unwrap();
        let sum = |text: &str, key: &str| -> u64 {
            text.split_whitespace()
                .filter(|word| word.starts_with(key))
                .map(|word| word.rsplit(':').next().unwrap().parse::<u64>().unwrap())
                .sum()
        };
        assert_eq!(
            [figure("registers"), figure("stack"), figure("constant")],
            ["REG", "STACK", "CONSTANT"].map(|key| sum(own, key))
        );
        assert_eq!(figure("unit_constant"), sum(common, "CONSTANT[3]"));
        let code: Vec<_> = tools::sass_of(&cubin).into_iter().filter(|line| line.contains(';')).collect();
        assert_eq!(figure("instructions") as usize, code.iter().rposition(|line| !line.contains("NOP")).unwrap() + 1);
        assert_eq!(figure("code_size") as usize, code.len() * 16);
        assert_eq!(
            kernel["mix"].as_object().unwrap().values().map(|count| count.as_u64().unwrap()).sum::<u64>(),
            figure("instructions")
        );
        assert_eq!(kernel["opcodes"]["STG"], 1);
    }

    project.kdump("stats --sort spill --top 1 --arch 90").prints("heavy").omits("light").omits("sm_80");
    project.kdump("stats light --arch 80").prints("k/a.cu:35").prints("1 DMUL");
    project.kdump("compile k --out o -- -Xptxas -v").succeeds();
    project.kdump("compile k --out o --emit cubin -- -Xptxas -v").succeeds().reports("bytes spill stores");
}

fn lines_are_ranked_and_spills_found(route: Route) {
    let project = project(route);
    project.kdump("compile k --out o --emit object").succeeds();
    let kernel = project.kdump("stats heavy --json").json()["kernels"][0].take();
    let ranking = project.kdump("stats heavy --lines --json").json();
    let lines = ranking["lines"].as_array().unwrap();
    let instructions: Vec<_> = lines.iter().map(|line| line["instructions"].as_u64().unwrap()).collect();
    assert!(instructions.is_sorted_by(|a, b| a >= b) && instructions[0] > 100 && lines[0]["file"] == "k/a.cu");
    let spilled: u64 = lines.iter().map(|line| line["spill_bytes"].as_u64().unwrap()).sum();
    assert_eq!(spilled, kernel["spill_stores"].as_u64().unwrap() + kernel["spill_loads"].as_u64().unwrap());
    project.kdump("stats heavy --lines --sort spill --top 1").prints(" B  k/a.cu:24  v[i] = v[i] * v[(i + 7) % 48]");
}

#[test]
fn the_host_and_a_missing_toolkit_give_what_there_is() {
    let project = Project::new(Route::Bare);
    let call = "void other(void);\nfloat keep(float x) {\n  other();\n  return x;\n}\n";
    project
        .write("h.c", call)
        .write("g.cu", kdump_tests::kernel("g", "1"))
        .kdump("compile h.c g.cu --out o --emit asm,ptx,object")
        .exits(1);
    project.kdump("compile h.c --out o --emit object").succeeds();
    let kernel = project.kdump("stats keep --json").json()["kernels"][0].take();
    let size = project.shell("nm -S -t d o/h.host.o | grep keep | cut -d' ' -f2").stdout.trim().parse::<u64>().unwrap();
    assert_eq!([&kernel["spill_stores"], &kernel["stack"], &kernel["code_size"]], [4, 16, size]);
    assert!(kernel["registers"].is_null());

    project.kdump("compile g.cu --out o").succeeds();
    project.kdump("stats g").succeeds().reports("the instructions are those of the PTX").prints("INSTR").omits("REGS");
}

#[test]
fn a_recursive_function_s_frame_counts() {
    let project = Project::new(Route::Nvcc);
    let text = "__device__ int deep(int n) { volatile int a[64]; a[n] = n; return n ? deep(n - 1) + a[1] : 0; }\n";
    project.write("a.cu", text.to_owned() + &kdump_tests::kernel("k", "deep(*out)")).compile("a.cu");
    assert!(project.kdump("stats k --json").json()["kernels"][0]["stack"].as_u64() >= Some(256));
}
