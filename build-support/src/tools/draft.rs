//! A unit's graph in the making, with what every route needs in order to add steps to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kdump_cache::Hash;

use super::advice::{Adviser, Failure};
use super::flags::cacheability;
use super::flags::scan::Dialect;
use super::probe::{Prober, options_files};
use crate::Result;
use crate::error::utf8;
use crate::model::action::Action;
use crate::model::graph::Graph;
use crate::model::language::Language;
use crate::model::options::Options;
use crate::model::step::{Command, Step};
use crate::model::target::{Branch, Side, Target};

/// What a route is asked to plan.
#[derive(Clone)]
pub struct Spec {
    /// The unit's name, with its variant if it has one.
    pub name: String,
    pub language: &'static Language,
    pub options: Options,
    /// The GPUs come first.
    pub targets: Vec<Target>,
    pub product: Product,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    /// Code for each target, and the images made of that.
    Code,
    /// An object for a library, with the host code that launches the kernels.
    Object,
    /// The link of a library's relocatable code. The objects are the graph's supplied files.
    Link,
}

impl Spec {
    pub fn is_for(&self, side: Side) -> bool {
        self.targets.iter().any(|target| target.side == side)
    }

    pub fn target_names(&self) -> Vec<String> {
        self.targets.iter().map(|target| target.name.clone()).collect()
    }

    /// The branch of what holds the code of all its GPUs.
    pub fn branch_of_gpus(&self) -> Branch {
        let gpus: Vec<_> = self.targets.iter().filter(|target| target.side == Side::Gpu).cloned().collect();
        Branch::joining(&gpus)
    }
}

/// One of `-I`, `-D` and their kin.
#[derive(Clone)]
pub struct PreprocessorFlag {
    pub flag: &'static str,
    /// If it is a path, it is a portable one.
    pub operand: String,
}

pub struct Draft<'a, 'env> {
    pub prober: &'a mut Prober<'env>,
    pub spec: &'a Spec,
    pub graph: Graph,
    pub preprocessor_flags: Vec<PreprocessorFlag>,
    /// They are asked in this order after a step has failed.
    pub advisers: Vec<Adviser>,
}

impl Draft<'_, '_> {
    pub fn add(&mut self, step: Step) {
        self.graph.steps.push(step);
    }

    /// Adds a way to tell what to do about a failure, where the tool's own words would not say.
    pub fn advise(&mut self, adviser: impl Fn(&Failure<'_>) -> Option<String> + Send + Sync + 'static) {
        self.advisers.push(Arc::new(adviser));
    }

    /// A step that runs a program in a scratch folder, unless its command is changed. `args` must be portable.
    pub fn tool_step(
        &mut self,
        action: &'static Action,
        branch: &Branch,
        program: &Path,
        args: Vec<String>,
    ) -> Result<Step> {
        let command = Command { program: self.portable(program)?, args, ..Command::default() };
        Ok(Step { tool: Some(self.prober.tool(program)?), ..Step::new(action, branch, command) })
    }

    /// Like [`Draft::tool_step`], for a program that may not be installed. That is an error only if the step turns out to be needed.
    pub fn optional_step(
        &mut self,
        action: &'static Action,
        branch: &Branch,
        program: Program,
        args: Vec<String>,
    ) -> Result<Step> {
        match program {
            Program::Installed(path) => self.tool_step(action, branch, &path, args),
            Program::Missing(name) => {
                Ok(Step::new(action, branch, Command { program: name, args, ..Command::default() }))
            }
        }
    }

    pub fn portable(&self, path: &Path) -> Result<String> {
        Ok(self.graph.roots.portable(utf8(path)?))
    }

    /// Makes the options files that these words name count as read.
    pub fn note_options_files(&mut self, words: &[String]) {
        for file in options_files::follow(self.prober, words.to_vec()).files {
            if !self.graph.options_files.contains(&file) {
                self.graph.options_files.push(file);
            }
        }
    }

    /// The words with those of their options files in place, for a tool that sees only its inputs.
    pub fn inline_options_files(&mut self, words: Vec<String>) -> Vec<String> {
        self.note_options_files(&words);
        options_files::inline(words, self.prober.folder)
    }

    /// Makes the unit uncacheable if a tool's final arguments call for that.
    pub fn check_cacheability(&mut self, words: &[String], dialect: Dialect) {
        if self.graph.uncacheable.is_none() {
            self.graph.uncacheable = cacheability::why_uncacheable(words, dialect, self.prober);
        }
    }

    /// A number that sets this unit's private symbols apart, in place of one made from its path or at random.
    ///
    /// nvcc makes some of them visible to the linker, so units that may be linked together need different numbers.
    /// Otherwise it holds as little as it can, since a change to it is a miss.
    pub fn seed(&self) -> String {
        let Spec { name, language, options, product, .. } = self.spec;
        let mut parts = vec![options.namespace.clone(), self.graph.source.clone()];
        if language.mixes_sides && (*product == Product::Object || options.gpu.relocatable) {
            parts.push(name.clone());
            // In a build script, the library's name and the unit's tell two variants of one source apart.
            if options.namespace.is_empty() {
                parts.extend(self.variant_words());
            }
        }
        format!("0x{}", &Hash::of_parts(parts).to_string()[..7])
    }

    /// All that can make two variants of one source differ.
    fn variant_words(&self) -> Vec<String> {
        let mut words = self.spec.options.code_words();
        words.extend(self.preprocessor_flags.iter().map(|flag| flag.operand.clone()));
        if self.spec.product == Product::Object {
            words.extend(self.spec.target_names());
        }
        words
    }
}

/// A program that only some stages need.
pub enum Program {
    Installed(PathBuf),
    Missing(String),
}

impl Program {
    pub fn new(name: &str, found: Option<PathBuf>) -> Self {
        found.map_or_else(|| Self::Missing(name.to_owned()), Self::Installed)
    }
}
