//! Flags that are drawn from the stand-in's own tables, so that a new row is tried too.

use fastrand::Rng;
use kdump_build::internal::flags::{Flag, Form, NVCC_FLAGS, Treatment};

#[allow(dead_code, reason = "the command uses the rest")]
#[path = "../../../cargo-kdump/src/stand_in/flags.rs"]
mod flags;

/// An operand for each row, by its first name.
const OPERANDS: &[(&str, &[&str])] = &[
    ("inc", &["-I", "--include-path", "-isystem", "-L", "--library-path"]),
    ("inc/value.h", &["-include"]),
    ("VALUE=7005", &["--define-macro"]),
    ("true", &["-rdc", "-brief-diag", "-static-global-template-stub"]),
    ("false", &["--fmad", "--ftz", "--prec-div", "--prec-sqrt"]),
    ("2", &["-t", "--optimize", "--split-compile"]),
    ("64", &["-maxrregcount", "-m", "-ftemplate-depth", "-jtd"]),
    ("177", &["-diag-suppress", "-diag-error"]),
    ("-O1", &["-Xptxas", "-Xcompiler", "-Xcicc"]),
    ("--compress-all", &["-Xfatbin"]),
    ("--verbose", &["-Xnvlink", "--linker-options", "--archive-options"]),
    ("g++", &["-ccbin"]),
    ("per-thread", &["--default-stream"]),
    ("reorder", &["-Werror"]),
    ("shared", &["-cudart"]),
    ("size", &["-compress-mode"]),
];
/// The test chooses the architectures itself, and the others make nvcc write what is never the same twice.
const LEFT_OUT: [&str; 5] = ["-arch", "-code", "-gencode", "--cuda-gpu-arch", "-time"];

fn rows() -> Vec<&'static Flag> {
    let all = NVCC_FLAGS.iter().chain(flags::ABOUT_THE_CODE);
    all.filter(|row| !matches!(row.treatment, Treatment::Refused(_)) && !LEFT_OUT.contains(&row.names[0])).collect()
}

/// A flag in one of its spellings. nvcc may not take it, since a row has the names of several flags, and of clang's.
pub fn draw(random: &mut Rng) -> String {
    let row = random.choice(rows()).unwrap();
    let name = random.choice(row.names).unwrap();
    let operand = match row.form {
        Form::Switch => return name.to_string(),
        Form::Family => return format!("{name}2"),
        Form::WithOperand(operand) => operand,
        _ => match OPERANDS.iter().find(|(_, rows)| rows.contains(&row.names[0])) {
            Some((operand, _)) => operand,
            None => panic!("the row of {} needs an operand", row.names[0]),
        },
    };
    format!("{name}{}{operand}", random.choice([" ", "="]).unwrap())
}

#[test]
fn every_row_can_be_drawn() {
    let mut random = Rng::with_seed(1);
    let drawn: Vec<_> = (0..5000).map(|_| draw(&mut random)).collect();
    assert!(rows().iter().all(|row| drawn.iter().any(|flag| flag.starts_with(row.names[0]))));
}
