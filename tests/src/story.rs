use std::ops::{Deref, DerefMut};

use crate::{Files, Project};

/// A project that is compiled again and again, and compared each time with a compile that has no cache.
pub struct Story {
    project: Project,
    pub arguments: String,
    pub delivered: Files,
}

impl Story {
    pub fn begin(project: Project, arguments: &str) -> Self {
        let delivered = project.compile(arguments);
        assert!(project.take_compiles() > 0, "the first build compiled nothing");
        Self { project, arguments: arguments.to_owned(), delivered }
    }

    /// Gives the number of compiles, and whether the output changed.
    #[track_caller]
    pub fn rebuild(&mut self) -> (usize, bool) {
        let before = std::mem::replace(&mut self.delivered, self.project.compile(&self.arguments));
        let compiles = self.project.take_compiles();
        assert!(self.delivered == self.project.compile_cold(&self.arguments), "the output differs from a cold build's");
        (compiles, self.delivered != before)
    }

    /// The output changes, and shows this text.
    #[track_caller]
    pub fn changes_to(&mut self, text: &str) {
        assert!(self.rebuild().1, "the output did not change");
        assert!(self.text().contains(text), "no `{text}` in:\n{}", self.text());
    }

    /// The output stays, and no compiler runs.
    #[track_caller]
    pub fn hits(&mut self) {
        assert_eq!(self.rebuild(), (0, false));
    }

    pub fn text(&self) -> String {
        self.delivered.values().map(|bytes| String::from_utf8_lossy(bytes)).collect()
    }
}

impl Deref for Story {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl DerefMut for Story {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.project
    }
}
