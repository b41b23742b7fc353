//! An edit that only moves lines runs no compiler, and gives what a compiler would.

use kdump_tests::{Project, Route, Story, kernel, on_both_routes, tools};

on_both_routes!(
    random_moves_are_the_same_as_cold,
    code_that_can_tell_where_it_stands_is_compiled,
    a_library_s_lines_are_moved
);

const HEADER: &str = "#define BLEND(a, b) \\
  ((a) * 3 + (b))
KDUMP_TAG(\"step\") __device__ inline float step(float x) {
  float y = __expf(x);
  return y > 2 ? y : -y;
}
";
const SOURCE: &str = "#include \"../k/h.cuh\"
template <class F> __device__ void apply(F f, float x) { f(x); }
template <int N> __device__ float sum(const float *a) {
  float total = 0;
  auto add = [&](float x) { total += step(x); };
#pragma unroll 2
  for (int i = 0; i < N; i++) {
    apply(add, BLEND(a[i],
              step(a[i + 1])));
  }
  return total;
}
extern \"C\" __global__ void first(float *a) {
  int unused;
  __shared__ float tile[32];
  tile[threadIdx.x] = sum<3>(a);
  __syncthreads();
  a[0] = tile[1] * 7001;
}
";

/// Puts blank lines and comments between the lines.
fn spread(text: &str, random: &mut fastrand::Rng) -> String {
    let gaps = ["", "", "", "\n", "  // words\n", "/* two\n   lines */\n", "\n\n\n\n\n\n\n\n\n\n"];
    let mut spread = String::new();
    for line in text.split_inclusive('\n') {
        spread += line;
        if !line.ends_with("\\\n") {
            spread += gaps[random.usize(..gaps.len())];
        }
    }
    spread
}

/// The host's stubs have the lines of each kernel's name, parameters and brace.
fn a_library_s_lines_are_moved(route: Route) {
    let source = format!(
        "{SOURCE}template <class T>\n__global__ void\nsecond(T *a,\n  int b)\n{{\n  *a = b;\n}}\n\
         static __global__ void\nthird(float *a,\n  int b)\n{{\n  *a = b;\n}}\n__device__ int\n  count;\n\
         void launch(float *a) {{\n  second<<<1, 1>>>(a, 1);\n  third<<<1, 1>>>(a, 1);\n}}\n"
    );
    let project = Project::new(route);
    project.write("k/h.cuh", HEADER).write("k/a.cu", &source);
    let mut story = Story::begin(project, "k --emit object --arch 80,86");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2 {
        story.write("k/a.cu", spread(&source, &mut random)).compile(&story.arguments);
        let runs = story.take_runs();
        assert!(!runs.iter().any(|run| run.starts_with(story.code_generator())), "{runs:#?}");
        assert_eq!(story.rebuild(), (0, true));
    }
}

/// `KDUMP_TEST_SEED` and `KDUMP_TEST_STEPS` take it elsewhere and further.
fn random_moves_are_the_same_as_cold(route: Route) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("KDUMP_TEST_SEED", 1));
    let project = Project::new(route);
    let arguments = if route == Route::Clang {
        "k --emit preprocessed,ir,opt-ir,ptx -- -Wall"
    } else {
        "k --emit preprocessed,ptx"
    };
    project.write("k/h.cuh", HEADER).write("k/a.cu", SOURCE);
    let mut story = Story::begin(project, arguments);
    let mut source = SOURCE.to_owned();
    // The `opt-ir` stage takes a run of opt of its own, unless llc is so old that it reads the text too.
    let compiles_of_an_edit = if route == Route::Clang && tools::llvm_major() >= 22 { 2 } else { 1 };
    for round in 0..setting("KDUMP_TEST_STEPS", 6) {
        let is_edited = round % 4 == 3;
        if is_edited {
            source = source.replace("* 700", "* 1 * 700");
        }
        let header = spread(HEADER, &mut random);
        let text = spread(&source, &mut random);
        story.write("k/h.cuh", header).write("k/a.cu", text);
        let line = format!("compile --out o --json {arguments}");
        let warm = story.kdump(&line).succeeds().json()["units"][0].take();
        let compiles = story.take_compiles();
        assert_eq!(
            (warm["outcome"].as_str().unwrap(), compiles),
            if is_edited { ("compiled", compiles_of_an_edit) } else { ("moved", 0) },
            "round {round}"
        );
        story.kdump("why").prints(if is_edited { "compiled" } else { "only lines had moved" });
        story.kdump("show step").prints("ex2").omits("7001");

        let cold = story.with("KDUMP_CACHE", "off").kdump(&line).succeeds().reports("unused").json()["units"][0].take();
        assert_eq!((&warm["messages"], &warm["id"]), (&cold["messages"], &cold["id"]));
        story.take_runs();
        assert_eq!(story.rebuild().0, 0);
    }
    story.with("KDUMP_CACHE", "verify").compile(arguments);
}

fn code_that_can_tell_where_it_stands_is_compiled(route: Route) {
    let name = "template <class F> __device__ int name(F) { return sizeof(__PRETTY_FUNCTION__); }\n";
    let checked = "#include <assert.h>\ntemplate <class F> __device__ int check(F f) { assert(f()); return 1; }\n";
    let project = Project::new(route);
    // The gap opens at the `@`.
    for (index, text) in [
        format!("@{}", kernel("a", "__LINE__")),
        format!("@#if __LINE__ > 1\n#define V 2\n#else\n#define V 1\n#endif\n{}", kernel("a", "V")),
        format!("__device__ int at(int line = __builtin_LINE()) {{ return line; }}\n@{}", kernel("a", "at()")),
        format!("{name}@{}", kernel("a", "name([] {})")),
        format!("{checked}@{}", kernel("a", "check([=] { return *out; })")),
        format!("__device__ char text[] = R\"(\n@)\";\n{}", kernel("a", "sizeof text")),
        format!("__device__ int f(int x) {{ return x * x; }}\n#line 1\n@{}", kernel("a", "f(*out)")),
        kernel("a", "max(*out,\n@ out[1])")
            .replace("max(", "MAX(")
            .replace("extern", "#define MAX(a, b) ((a) > (b) ? (a) : (b))\nextern"),
    ]
    .into_iter()
    .enumerate()
    {
        let file = format!("k{index}.cu");
        project.write(&file, text.replace('@', "")).compile(&file);
        project.write(&file, text.replace('@', &"\n".repeat(10)));
        assert!(project.compile(&file) == project.compile_cold(&file), "{text}");
    }
}

#[test]
fn clang_has_more_ways_to_tell() {
    let project = Project::new(Route::Bare);
    let hash = "constexpr __device__ int hash(const char *s) { return *s ? *s + 3 * hash(s + 1) % 9973 : 0; }\n";
    let checked = "#include <assert.h>\ntemplate <class F> __device__ int id(F) { assert(1); constexpr int n = hash(__PRETTY_FUNCTION__); return n; }\n";
    for (index, text) in [
        "#define HERE __LINE__\n__global__ void a(int *p) {\n#pragma unroll HERE\nfor (int i = 1; i < *p; i++) p[i] *= i; }".to_owned(),
        "__global__ void a(int *p) { __attribute__((annotate(\"y\"))) int v = *p; p[1] = v; }".to_owned(),
        r#"__global__ void a(int *p) { asm volatile("\n\t.loc\t1 1 3\n"); *p = 1; }"#.to_owned(),
        format!("{hash}{checked}{}", kernel("a", "id([] {})")),
    ]
    .iter()
    .enumerate()
    {
        let file = format!("k{index}.cu");
        let arguments = format!("k{index}.cu --emit ir,ptx");
        project.write(&file, text).compile(&arguments);
        project.write(&file, format!("\n{text}"));
        assert!(project.compile(&arguments) == project.compile_cold(&arguments), "{text}");
    }
}

/// LLVM repeats a `.loc` or not by whether a line in another file has the same number.
#[test]
fn lines_of_two_files_may_come_to_share_a_number() {
    let project = Project::new(Route::Clang);
    tools::copy(&tools::candle().join("src"), &project.root.join("src"));
    let arguments = "src/ternary.cu";
    let header = project.read("src/cuda_utils.cuh");
    project.compile(arguments);
    project.write("src/cuda_utils.cuh", format!("\n{header}"));
    project.kdump(&format!("compile {arguments} --out o")).succeeds().reports("with moved lines");
    project.with("KDUMP_CACHE", "verify").compile(arguments);
}
