//! A line of a source file, and the chain of inlined calls that leads to it.

use std::fmt;
use std::rc::Rc;

use super::roots::is_system_label;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub file: Rc<str>,
    pub line: u32,
}

impl Position {
    /// Whether it is in one of the user's files, as opposed to a toolchain's header.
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

/// The longest chain of inlined calls that is followed. In a damaged line table, the chain may be a cycle.
pub const MAX_CALLS: usize = 256;
