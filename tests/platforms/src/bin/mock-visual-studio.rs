//! Plays cl.exe, lib.exe and vswhere.exe under Wine, where Microsoft's own may not be installed. Its name says which.
//!
//! The work is done by clang and LLVM's librarian, which take Microsoft's flags. Zig's program holds both.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

const VERSION: &str = "19.44.35207";

fn main() -> ExitCode {
    let program = env::current_exe().unwrap();
    let args: Vec<String> = env::args().skip(1).collect();
    match program.file_stem().unwrap().to_str().unwrap() {
        "vswhere" => {
            let installation = program.ancestors().nth(2).unwrap().join("2022");
            println!("installationName: VisualStudio/17.14.0\ninstallationVersion: 17.14.0.0");
            println!("installationPath: {}", installation.display());
            ExitCode::SUCCESS
        }
        "lib" => {
            // LLVM's librarian never writes times, and has no flag for that.
            let args = args.iter().filter(|arg| *arg != "/Brepro");
            exit_code(Command::new(zig(&program)).arg("lib").args(args).status().unwrap())
        }
        _ => compile(&program, &args),
    }
}

/// A file beside the program says where it is.
fn zig(program: &Path) -> PathBuf {
    fs::read_to_string(program.with_file_name("zig-path.txt")).unwrap().trim().into()
}

fn compile(program: &Path, args: &[String]) -> ExitCode {
    let mut args = args.to_vec();
    let has = |wanted: &str| args.iter().any(|arg| arg == wanted);
    let only_preprocesses = has("-E");
    // A test can see that a compile has begun, and interrupt it.
    if has("-showIncludes") && Path::new("pause").exists() {
        let sign = File::create("paused").unwrap();
        sign.lock().unwrap();
        std::thread::sleep(std::time::Duration::from_secs(120));
    }
    // cl defines no macro with parameters.
    while let Some(position) = args.windows(2).position(|pair| pair[0] == "-D" && pair[1].contains(")=")) {
        args.drain(position..position + 2);
    }
    if let Some(source) = args.last_mut().filter(|last| Path::new(last).is_file()) {
        // cl prints the name of each file that it works on, and gives the headers beside it absolute paths.
        let name = Path::new(source).file_name().unwrap().display();
        if only_preprocesses {
            eprint!("{name}\r\n")
        } else {
            print!("{name}\r\n")
        }
        *source = std::path::absolute(&*source).unwrap().display().to_string();
    }

    let mut clang = Command::new(zig(program));
    clang.args(["clang", "--driver-mode=cl", &format!("-fms-compatibility-version={VERSION}"), "-Qunused-arguments"]);
    clang.args(["-U__clang__", "-U__llvm__", "-Wno-builtin-macro-redefined", "-Wno-ignored-attributes"]);
    clang.args(["-Wno-nonportable-include-path", "-Wno-microsoft-include"]);
    // cl writes its line markers as `#line`.
    let output = clang.args(["-Xclang", "-fuse-line-directives"]).args(args).output().unwrap();
    std::io::stdout().write_all(&as_cl_writes(&output.stdout)).unwrap();
    std::io::stderr().write_all(&as_cl_writes(&output.stderr)).unwrap();
    exit_code(output.status)
}

/// With CRLF, and without the markers of clang's own definitions.
fn as_cl_writes(text: &[u8]) -> Vec<u8> {
    let mut converted = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end) {
        if !(line.starts_with(b"#line") && line.ends_with(b">\"")) {
            converted.extend_from_slice(line);
            converted.extend_from_slice(b"\r\n");
        }
    }
    converted
}

fn exit_code(status: ExitStatus) -> ExitCode {
    if status.success() { ExitCode::SUCCESS } else { ExitCode::from(2) }
}
