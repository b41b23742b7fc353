//! A place in a source.

use std::fmt;
use std::rc::Rc;

use crate::roots::is_system_label;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub file: Rc<str>,
    pub line: u32,
}

impl Position {
    /// Whether it is in a file of the user's, and not of a toolchain's.
    pub fn is_own(&self) -> bool {
        !is_system_label(&self.file)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The line that code was written on, and then the calls that it was inlined into, the innermost first.
pub type Origin = Rc<[Position]>;

/// The most inlined calls that are followed. Damaged tables may go round in circles.
pub const MAX_CALLS: usize = 256;
