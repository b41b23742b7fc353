//! What code is compiled for, and the branches that this gives a unit.

use std::fmt;

/// As a target, the baseline CPU, which every machine of its kind can run. As a branch, also a GPU source's host code.
pub const HOST: &str = "host";

/// Where code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Gpu,
    Host,
}

/// One GPU architecture or one CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The vendor's name for it, such as `sm_80` or `znver4`.
    pub name: String,
    pub side: Side,
    /// The words that named it, in the vendor's own notation. They may say which of its images are wanted.
    pub words: Vec<String>,
}

impl Target {
    pub fn branch(&self) -> Branch {
        Branch::named(&self.name)
    }
}

/// The part of a unit that a step works for: one target, or several at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch(String);

impl Branch {
    pub fn named(name: &str) -> Self {
        Self(name.to_owned())
    }

    pub fn host() -> Self {
        Self::named(HOST)
    }

    /// The branch of what holds the code of all these targets, such as `sm_80+sm_90`.
    pub fn joining(targets: &[Target]) -> Self {
        let names: Vec<_> = targets.iter().map(|target| target.name.as_str()).collect();
        Self(names.join("+"))
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The words of a list that is separated by commas, semicolons or spaces.
pub fn words_of(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c.is_whitespace() || ",;\"'".contains(c)).filter(|word| !word.is_empty())
}
