//! The flags of the languages whose front ends leave all optimizing to opt. See [`crate::tools::flags`].

use crate::Result;
use crate::model::options::Options;
use crate::tools::flags::Form::{Family, Switch};
use crate::tools::flags::Property::Unaccountable;
use crate::tools::flags::scan::Dialect;
use crate::tools::flags::{Flag, Given, Table};

pub const DIALECT: Dialect = Dialect::of(&[FLAGS]);

pub const FLAGS: Table = &[
    Flag::new(Switch, &["-O0", "-O1", "-O2", "-O3"]).taken("counts as `opt_level`", set_level),
    Flag::new(Family, &["-load", "--load"]).with(&[Unaccountable]),
];

fn set_level(options: &mut Options, given: &Given<'_>) -> Result<()> {
    let after_letter = given.words[0].trim_start_matches(['-', 'O']);
    options.set_opt_level(after_letter)
}
