//! Finding the earlier unit or run to compare with.

use kdump_build::internal::records::{BuildRecord, Run, Unit, lineage};
use kdump_cache::{Kind, Store};

/// How many earlier versions or runs are considered. The most recently used ones come first.
const MOST_COMPARED: usize = 8;

/// An earlier version of a source, with the runs that made it.
pub struct EarlierVersion {
    pub unit: Unit,
    pub runs: Vec<Run>,
}

/// How unlike a unit an earlier version is. Each field outweighs all those below it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    other_name: bool,
    other_compiler: bool,
    other_archs: bool,
    /// A source that is built in several variants has one earlier version for each, and the command tells which.
    other_command: bool,
    fewer_steps: bool,
}

impl Distance {
    fn between(earlier: &EarlierVersion, unit: &Unit, runs: &[Run]) -> Self {
        Self {
            other_name: earlier.unit.name != unit.name,
            other_compiler: earlier.unit.compiler != unit.compiler,
            other_archs: earlier.unit.archs != unit.archs,
            other_command: earlier.runs.first().map(Run::command_key) != runs.first().map(Run::command_key),
            fewer_steps: earlier.runs.len() < runs.len(),
        }
    }
}

/// The earlier version of the source that was built most like this one. Among equals, the most recently used wins.
pub fn nearest_version(unit: &Unit, runs: &[Run], build: &BuildRecord, store: &Store) -> Option<EarlierVersion> {
    let versions = store.index(lineage(&unit.package, &unit.source)).members(Kind::Unit);
    versions
        .into_iter()
        .filter_map(|(id, _)| Unit::load(store, id))
        .filter(|other| other.id != unit.id && other.created < build.started)
        .take(MOST_COMPARED)
        .map(|other| EarlierVersion { runs: other.runs(store), unit: other })
        .min_by_key(|earlier| Distance::between(earlier, unit, runs))
}

/// The most recently used other run of the same preprocessor command that has the same fingerprint.
pub fn equivalent_run(run: &Run, store: &Store) -> Option<Run> {
    let runs_of_command = store.index(run.command_key()).members(Kind::Step);
    runs_of_command
        .into_iter()
        .filter(|&(key, _)| key != run.key())
        .take(MOST_COMPARED)
        .filter_map(|(key, _)| Run::load(store, key))
        .find(|other| other.fingerprint() == run.fingerprint())
}

/// The run among `runs` that does the same job as `run`, for another architecture if need be.
pub fn counterpart<'a>(run: &Run, runs: &'a [Run]) -> Option<&'a Run> {
    let candidates: Vec<&Run> = runs.iter().filter(|other| other.action == run.action).collect();
    let with_same_output = candidates.iter().find(|other| first_output(other) == first_output(run));
    let with_same_arch = candidates.iter().find(|other| other.arch == run.arch);
    with_same_output.or(with_same_arch).or(candidates.first()).copied()
}

fn first_output(run: &Run) -> Option<&str> {
    run.outputs.first().map(|file| file.name.as_str())
}
