//! What LLVM's optimizer says that it did, and did not.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use kdump_build::internal::{Listing, Stage, ir, without_leading_dots};
use serde::Serialize;
use yaml_rust2::{Yaml, YamlLoader};

use super::Branch;
use crate::names;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Remark {
    /// Empty if it has no place.
    pub file: String,
    pub line: u32,
    /// `passed`, `missed`, `analysis` or `failure`.
    pub kind: String,
    pub pass: String,
    pub message: String,
    pub count: usize,
}

impl Branch<'_> {
    /// Those on a kernel and on all that it calls, in the order of their lines. With no kernel, those on the unit.
    pub fn remarks(&mut self, kernel: Option<&str>) -> Result<Vec<Remark>> {
        let ir = self.text(Stage::Ir)?;
        let said = self.inspector.reader.observe(&self.unit, &self.arch, &["-pass-remarks-output=-".to_owned()])?;
        let wanted = kernel.zip(Listing::read(&ir, Stage::Ir)).map(|(kernel, listing)| reachable(kernel, &listing));
        let is_wanted = |document: &&str| {
            let function = document
                .lines()
                .find_map(|line| line.strip_prefix("Function:"))
                .map(|name| name.trim().trim_matches('\''));
            function.is_some_and(|name| wanted.as_ref().is_none_or(|wanted| wanted.contains(name)))
        };
        let mut counts: BTreeMap<Remark, usize> = BTreeMap::new();
        said.split("--- !")
            .filter(is_wanted)
            .filter_map(read)
            .for_each(|remark| *counts.entry(remark).or_default() += 1);
        Ok(counts.into_iter().map(|(remark, count)| Remark { count, ..remark }).collect())
    }
}

/// Functions are optimized before they are inlined, so many of a kernel's remarks are theirs.
fn reachable(kernel: &str, listing: &Listing<'_>) -> HashSet<String> {
    let (mut found, mut pending) = (HashSet::new(), vec![kernel]);
    while let Some(name) = pending.pop() {
        if found.insert(name.to_owned()) {
            let texts = listing.parts_of(name).into_iter().map(|function| function.text);
            pending.extend(
                texts.flat_map(|text| {
                    text.match_indices('@').filter_map(|(at, _)| Some(ir::global_name(&text[at..])?.0))
                }),
            );
        }
    }
    found
}

fn read(document: &str) -> Option<Remark> {
    let (kind, body) = document.split_once('\n')?;
    let fields = YamlLoader::load_from_str(body).ok()?.into_iter().next()?;
    let word = |argument: &Yaml| match argument.as_hash()?.front()?.1 {
        Yaml::String(text) => Some(names::short(text)),
        Yaml::Integer(number) => Some(number.to_string()),
        Yaml::Real(text) => Some(text.clone()),
        Yaml::Boolean(truth) => Some(truth.to_string()),
        _ => None,
    };
    let message: String = fields["Args"].as_vec()?.iter().filter_map(word).collect();
    Some(Remark {
        file: without_leading_dots(fields["DebugLoc"]["File"].as_str().unwrap_or_default()).to_owned(),
        line: fields["DebugLoc"]["Line"].as_i64().and_then(|line| line.try_into().ok()).unwrap_or(0),
        kind: if kind.starts_with("Analysis") { "analysis".into() } else { kind.trim().to_lowercase() },
        pass: fields["Pass"].as_str()?.to_owned(),
        message: message.split(" at callsite ").next()?.trim().to_owned(),
        count: 0,
    })
}
