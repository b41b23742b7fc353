//! The result of applying a selector.

use super::Entry;
use crate::context::Context;
use crate::query::summary::Kernel;

/// What a selector names: a unit, or one kernel or tag of it.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub entry: &'a Entry,
    pub kernel: Option<&'a Kernel>,
    pub tag: Option<&'a str>,
}

impl<'a> Choice<'a> {
    /// The choice of a whole unit.
    pub fn unit(entry: &'a Entry) -> Self {
        Self { entry, kernel: None, tag: None }
    }

    /// The chosen kernel, the kernels that have the chosen tag, or all of the unit's kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &'a Kernel> + use<'a> {
        let kernels = match self.kernel {
            Some(kernel) => std::slice::from_ref(kernel),
            None => self.entry.summary.kernels.as_slice(),
        };
        let tag = self.tag;
        kernels.iter().filter(move |kernel| tag.is_none_or(|tag| kernel.tags.iter().any(|own| own == tag)))
    }

    /// The name of the chosen kernel or tag, or `None` if the whole unit is chosen.
    pub fn part(&self) -> Option<&'a str> {
        match self.kernel {
            Some(kernel) => Some(&kernel.name),
            None => self.tag,
        }
    }

    /// The name of the chosen kernel, tag or unit.
    pub(super) fn name(&self) -> &'a str {
        self.part().unwrap_or(&self.entry.summary.name)
    }
}

/// Groups neighbouring choices that belong to one unit. No group is empty.
pub fn by_unit<'c, 'a>(choices: &'c [Choice<'a>]) -> impl Iterator<Item = &'c [Choice<'a>]> {
    choices.chunk_by(|a, b| a.entry.summary.id == b.entry.summary.id)
}

/// Whether the choices are of a tag that only other functions than kernels have.
pub fn tags_no_kernel(choices: &[Choice<'_>]) -> bool {
    choices.iter().all(|choice| choice.tag.is_some() && choice.kernels().next().is_none())
}

/// Leaves out the units that did not compile, with a warning for each. If none compiled, all are kept.
pub fn without_failed<'a>(choices: Vec<Choice<'a>>, context: &Context) -> Vec<Choice<'a>> {
    let (failed, compiled): (Vec<_>, Vec<_>) =
        choices.into_iter().partition(|choice| choice.entry.summary.failure.is_some());
    if compiled.is_empty() {
        return failed;
    }
    for choice in failed {
        context.terminal.warning(&format!("`{}` is left out: it did not compile", choice.entry.summary.name));
    }
    compiled
}
