//! A quick way to see that many recorded units would find the same sources today. It starts no tool.

use std::path::Path;
use std::sync::Arc;

use crate::Result;
use crate::engine::cache::Cache;
use crate::engine::observer::Observer;
use crate::engine::proof;
use crate::format::run::Run;
use crate::model::environment::{Environment, Mode};
use crate::model::roots::Roots;

/// It reads each file once, however many units have it.
pub struct SourceCheck {
    observer: Observer,
}

impl SourceCheck {
    /// `folder` is the current one.
    pub fn new(environment: &Environment, folder: &Path) -> Result<Self> {
        Ok(Self { observer: Observer::new(Arc::new(Cache::open(environment, Mode::ReadOnly, Some(folder))?)) })
    }

    /// If this is false, only a full check can tell whether the unit would come out otherwise.
    pub fn finds_unchanged(&self, runs: &[Run], roots: &Roots) -> bool {
        let mut facts = runs.iter().flat_map(Run::discovered_facts).peekable();
        facts.peek().is_some() && facts.all(|fact| proof::holds(fact, roots, &self.observer))
    }
}
