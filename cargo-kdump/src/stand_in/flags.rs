//! The flags of nvcc that the stand-in knows, beside those in the library's tables. A call with any other goes to nvcc.

use kdump_build::internal::flags::Form::{Family, Glued, Numbered, Operand, Switch};
use kdump_build::internal::flags::{Dialect, Flag, NVCC_FLAGS, PREPROCESSOR_FLAGS, Table};

pub const DIALECT: Dialect = Dialect::of(&[ABOUT_THE_CALL, ABOUT_THE_CODE, NVCC_FLAGS, PREPROCESSOR_FLAGS]);

/// `call.rs` knows these by their first names.
pub const ABOUT_THE_CALL: Table = &[
    Flag::new(Switch, &["-c", "--compile"]),
    Flag::new(Switch, &["-dc", "--device-c"]),
    Flag::new(Switch, &["-dw", "--device-w"]),
    Flag::new(Switch, &["-ptx"]),
    Flag::new(Switch, &["-cubin"]),
    Flag::new(Switch, &["-fatbin"]),
    Flag::new(Switch, &["-lib"]),
    Flag::new(Switch, &["-dlink", "--device-link"]),
    Flag::new(Switch, &["-link", "-run", "-shared"]),
    Flag::new(
        Switch,
        &["-V", "--version", "-h", "--help", "--list-gpu-code", "-code-ls", "--list-gpu-arch", "-arch-ls", "-dryrun"],
    ),
    Flag::new(Operand, &["-o", "--output-file"]),
    Flag::new(Operand, &["-odir", "--output-directory"]),
    Flag::new(Operand, &["-x"]),
    Flag::new(Switch, &["-MD", "--generate-dependencies-with-compile"]),
    Flag::new(Switch, &["-MMD", "--generate-nonsystem-dependencies-with-compile"]),
    Flag::new(Switch, &["-MP", "--generate-dependency-targets"]),
    Flag::new(Operand, &["-MF", "--dependency-output"]),
    Flag::new(Operand, &["-MT", "--dependency-target-name"]),
    Flag::new(Switch, &["-v", "--verbose"]),
    Flag::new(Numbered, &["-t", "--threads"]),
    Flag::new(Switch, &["-forward-unknown-to-host-compiler", "-forward-unknown-opts"]),
    // These work only in a whole run of nvcc, or make something other than PTX and machine code.
    Flag::new(Operand, &["-time", "-fdevice-time-trace", "-split-compile-extended"]),
    Flag::new(Switch, &["-dlto", "--dlink-time-opt", "-lto", "-gen-opt-lto", "-src-in-ptx", "--source-in-ptx"]),
];

/// All that these do shows in nvcc's sub-commands.
pub const ABOUT_THE_CODE: Table = &[
    Flag::new(Operand, &["--define-macro", "--undefine-macro", "--library", "--library-path", "-cudadevrt"]),
    Flag::new(Glued, &["-L"]),
    Flag::new(Switch, &["-g", "--debug", "-pg", "--profile", "-m64", "-noeh", "--no-exceptions", "-w", "-ewp"]),
    Flag::new(Switch, &["--extensible-whole-program", "-keep-device-functions", "-forward-unknown-to-host-linker"]),
    Flag::new(Switch, &["-err-no", "--display-error-number", "-no-err-no", "--no-display-error-number"]),
    Flag::new(
        Switch,
        &["-Wreorder", "-Wdefault-stream-launch", "-Wmissing-launch-bounds", "-Wext-lambda-captures-this"],
    ),
    Flag::new(Switch, &["-Wno-deprecated-declarations", "-nohdinitlist", "-nohdmoveforward", "-use-local-env"]),
    Flag::new(Operand, &["-Werror", "-diag-error", "-diag-warn", "-brief-diag", "--brief-diagnostics"]),
    Flag::new(Operand, &["-m", "--machine", "-dopt", "-Ofc", "--Ofast-compile", "-frandom-seed"]),
    Flag::new(Operand, &["-ftemplate-depth", "-ftemplate-backtrace-limit", "-opt-info", "--optimization-info"]),
    Flag::new(Operand, &["-static-global-template-stub", "-device-entity-has-hidden-visibility", "-e", "--entries"]),
    Flag::new(
        Operand,
        &["-jtd", "--jump-table-density", "-device-stack-protector", "-target-dir", "--target-directory"],
    ),
];

/// The flags for the host compiler that nvcc forwards if it is told to, and that take no operand of their own.
pub const FORWARDED: Dialect = Dialect::of(&[&[Flag::new(Family, &["-W", "-f", "-m", "-g", "-pthread", "-pedantic"])]]);
