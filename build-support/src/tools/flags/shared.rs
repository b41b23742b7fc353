//! The flags that mean the same to every compiler that has them.

use super::Form::{FamilyWithOperand, Operand, Switch};
use super::Property::{AccountedOperand, ConfigFile, OptionsFiles, Output};
use super::{Flag, Table};

/// Why a flag that chooses what is produced, or where it goes, is refused.
pub const CHOOSES_OUTPUTS: &str = "kdump chooses the outputs, and keeps every stage for `cargo kdump show`";

pub const FLAGS: Table = &[
    Flag::new(Operand, &["-o"]).refused(CHOOSES_OUTPUTS).with(&[Output, AccountedOperand]),
    Flag::new(Switch, &["-c", "--compile", "-S", "-E", "--preprocess", "--emit", "-emit-llvm", "-save-temps"])
        .refused(CHOOSES_OUTPUTS),
    Flag::new(Switch, &["-M", "-MD", "-MM", "-MMD", "-MF"]).refused(CHOOSES_OUTPUTS),
    Flag::new(Operand, &["-MT"]).refused(CHOOSES_OUTPUTS).with(&[AccountedOperand]),
    Flag::new(Operand, &["--options-file", "-optf"]).with(&[OptionsFiles]),
    Flag::new(Operand, &["--config"]).with(&[ConfigFile]),
    // The operands of these are meant for other tools, and so must not be read as flags here.
    Flag::new(FamilyWithOperand, &["-X"]),
    Flag::new(Operand, &["-mllvm", "-mmlir", "--for-assembler", "--for-linker"]),
];
