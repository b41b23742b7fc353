//! What routes and vendors share: a unit's draft, flag tables, probing, and the ways of gcc, clang, LLVM and cl.
//!
//! Code that only one route needs belongs in that route's folder. This may import `model`, `text` and `os`.

pub mod advice;
pub mod directives;
pub mod draft;
pub mod flags;
pub mod gnu;
pub mod llvm;
pub mod messages;
pub mod msvc;
pub mod probe;
pub mod split_notes;

/// Collects the words of a command line, from values of any type that can be displayed.
macro_rules! words {
    ($($word:expr),* $(,)?) => { vec![$($word.to_string()),*] };
}

pub(crate) use words;
