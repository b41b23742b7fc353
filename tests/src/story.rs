use std::ops::{Deref, DerefMut};

use crate::{Files, Project};

/// A project that is compiled again and again, and compared each time with a compile that has no cache.
pub struct Story {
    project: Project,
    pub arguments: String,
    pub delivered: Files,
}

impl Story {
    /// Time passes before each build, so it trusts the times of files and takes the shortcut where it can.
    pub fn begin(project: Project, arguments: &str) -> Self {
        project.let_files_settle();
        Self::begin_in_real_time(project, arguments)
    }

    /// For a story in which files change while they are compiled.
    pub fn begin_in_real_time(project: Project, arguments: &str) -> Self {
        let delivered = project.compile(arguments);
        let outcomes = project.listed("", "outcome");
        assert!(outcomes.contains(&"compiled".to_owned()), "the first build compiled nothing: {outcomes:?}");
        project.take_runs();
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

    /// The output stays, and no process starts at all.
    #[track_caller]
    pub fn repeats(&self) {
        self.take_processes();
        assert!(self.project.compile(&self.arguments) == self.delivered);
        assert_eq!(self.take_processes(), [""; 0]);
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
