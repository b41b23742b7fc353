//! All that a whole build depended on, in a form that can be checked without reading a file or starting a tool.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::built::Built;
use super::plan::Plan;
use super::registry::VENDORS;
use crate::engine::observer::{Observer, Query, QueryKind, UNKNOWN, Witness};
use crate::format::fact::Subject;
use crate::model::named::named_enum;
use crate::os::identity::{Identity, digest};
use crate::os::links::links_on_the_way;
use crate::os::threads::in_parallel;
use crate::tools::probe::Prober;
use crate::tools::probe::trail::Visit;

/// Fewer lines are checked in less time than a second thread takes to start.
const WORTH_A_THREAD: usize = 100;

named_enum! {
    /// What a line says about the planning of a build.
    enum Claim {
        // The file, or the names in the folder, are unchanged. The value is the digest of its identity.
        Unchanged = "unchanged",
        IsFolder = "folder",
        IsAbsent = "absent",
        // The value is the link's target.
        IsLink = "link",
        // The value is the answer of a vendor's GPU driver, and the vendor's name stands in place of a path.
        Devices = "devices",
    }
}

/// It has one line for each thing that was looked at, with tabs between the fields.
///
/// ```text
/// link     cuda-13.2  /usr/local/cuda
/// content  9c1f…      52814…           /home/me/demo/kernels/a.cu
/// ```
///
/// The first is about planning: a [`Claim`], a value and a path. If it does not hold exactly, the evidence is broken.
///
/// The second is about a step's fact: a [`QueryKind`], the fact's value, a digest of the identities of the paths that
/// follow, and those paths. While the digest is the same, so is the value. Otherwise the disk is read again. The digest
/// is empty if the files were so new that a further change might leave their times as they are. Of a listing's
/// folders, the line has only those that a preprocessor could have entered, if that is known.
pub struct Evidence(pub String);

/// What a check of the evidence came to.
pub enum Verdict {
    Holds,
    /// It holds, but some files had to be read. This form will spare the next check that.
    HoldsAs(Evidence),
    Broken,
}

impl Evidence {
    /// `None` if something is not covered, is too new, or cannot be named in a line. The build began at `started`.
    ///
    /// What is in the `temporary_folder` folder is left out. Whoever checks the evidence must know that it would be the same.
    pub fn gather(
        observer: &Observer,
        prober: &Prober<'_>,
        plans: &[Plan],
        units: &[Built],
        started: SystemTime,
        temporary_folder: Option<&Path>,
    ) -> Option<Self> {
        let outlives_build = |path: &Path| temporary_folder.is_none_or(|folder| !stays_within(folder, path));
        for file in plans.iter().flat_map(Plan::tool_files) {
            prober.trail.visit(file);
        }
        let mut visits = prober.trail.visits()?;
        visits.retain(|path, _| outlives_build(path));
        let mut lines = planning_lines(visits, started)?;
        for (vendor, answer) in &prober.devices {
            lines.insert(line(&[Claim::Devices.name(), answer, vendor])?);
        }
        let mut text: String = lines.into_iter().collect();
        let parts = if prober.trail.has_other_preprocessor() { None } else { parts_of_places(plans, units) };
        for (mut query, value) in answers_in_facts(plans, units)? {
            if observer.observe(&query).value != value {
                return None;
            }
            query.paths.retain(|path| outlives_build(Path::new(path)));
            // A path such as `FOLDER/../x.h` cannot be checked once the temporary folder is gone.
            if query.paths.iter().any(|path| temporary_folder.is_some_and(|folder| Path::new(path).starts_with(folder)))
            {
                return None;
            }
            if !query.paths.is_empty() {
                text += &fact_line(&query, &observer.observe(&query).value, observer, parts.as_ref())?;
            }
        }
        Some(Self(text))
    }

    pub fn check(&self, observer: &Observer) -> Verdict {
        let lines: Vec<_> = self.0.split_inclusive('\n').collect();
        let threads = if lines.len() < WORTH_A_THREAD { 1 } else { 2 };
        match in_parallel(&lines, threads, |line| check_line(line, observer).ok_or(())) {
            Ok(checked) if checked == lines => Verdict::Holds,
            Ok(checked) => Verdict::HoldsAs(Self(checked.concat())),
            Err(()) => Verdict::Broken,
        }
    }
}

/// Whether a path is in a folder, and does not climb out of it.
fn stays_within(folder: &Path, path: &Path) -> bool {
    let deeper = |depth: usize, part| if part == Component::ParentDir { depth.checked_sub(1) } else { Some(depth + 1) };
    path.strip_prefix(folder).is_ok_and(|rest| rest.components().try_fold(0, deeper).is_some())
}

/// The line as it should be from now on, or `None` if it no longer holds.
fn check_line<'a>(line: &'a str, observer: &Observer) -> Option<Cow<'a, str>> {
    let fields: Vec<_> = line.trim_end_matches('\n').split('\t').collect();
    let [kind, value, rest @ ..] = fields.as_slice() else { return None };
    if let Some(claim) = Claim::from_name(kind) {
        return if is_true(claim, value, rest.first()?) { Some(line.into()) } else { None };
    }
    let (identity_digest, paths) = rest.split_first()?;
    if !identity_digest.is_empty()
        && identity_digest.parse() == Ok(digest(paths.iter().map(|path| Identity::of(Path::new(path)))))
    {
        return Some(line.into());
    }
    let kind = QueryKind::from_name(kind)?;
    let asked_about = if kind == QueryKind::Likeness { paths } else { paths.get(..1)? };
    let query = Query { kind, paths: asked_about.iter().map(Into::into).collect() };
    // The line stays about the folders that it was about. If any folder is new, the listing has another value.
    let parts = paths.iter().flat_map(Path::new).map(OsStr::to_ascii_lowercase).collect();
    fact_line(&query, value, observer, Some(&parts)).map(Into::into)
}

fn is_true(claim: Claim, value: &str, subject: &str) -> bool {
    let path = Path::new(subject);
    match claim {
        Claim::Unchanged => value.parse() == Ok(digest([Identity::of(path)])),
        Claim::IsFolder => Identity::of(path).is_some_and(|found| found.is_folder),
        Claim::IsAbsent => Identity::of(path).is_none(),
        Claim::IsLink => fs::read_link(path).is_ok_and(|target| target.as_os_str() == value),
        Claim::Devices => VENDORS.0.iter().any(|vendor| vendor.name() == subject && vendor.describe_devices() == value),
    }
}

fn line(fields: &[&str]) -> Option<String> {
    if fields.iter().any(|field| field.contains(['\t', '\n'])) { None } else { Some(fields.join("\t") + "\n") }
}

/// `None` if a place has changed during the build, or shortly before it.
fn planning_lines(visits: BTreeMap<PathBuf, Visit>, started: SystemTime) -> Option<BTreeSet<String>> {
    let mut lines = BTreeSet::new();
    let mut walked = BTreeSet::new();
    for (path, Visit { found, was_listed }) in visits {
        let Some(found) = found else {
            // Most missing paths share a missing folder.
            let outermost = path.ancestors().take_while(|above| !above.exists()).last()?;
            lines.insert(line(&[Claim::IsAbsent.name(), "", outermost.to_str()?])?);
            continue;
        };
        if found.is_folder && !was_listed {
            lines.insert(line(&[Claim::IsFolder.name(), "", path.to_str()?])?);
        } else if found.was_settled_at(started) {
            lines.insert(line(&[Claim::Unchanged.name(), &digest([Some(found)]).to_string(), path.to_str()?])?);
        } else {
            return None;
        }
        // Tools find their parts from their real paths, and two toolkits may share one file through hard links.
        for (link, target) in links_on_the_way(&path, &mut walked) {
            if !Identity::from_metadata(&fs::symlink_metadata(&link).ok()?)?.was_settled_at(started) {
                return None;
            }
            lines.insert(line(&[Claim::IsLink.name(), target.to_str()?, link.to_str()?])?);
        }
    }
    Some(lines)
}

/// The queries that the units' discovered facts answer. `None` if one has no answer, or two.
fn answers_in_facts<'a>(plans: &[Plan], units: &'a [Built]) -> Option<BTreeMap<Query, &'a str>> {
    let mut answers = BTreeMap::new();
    for (plan, built) in plans.iter().zip(units) {
        let facts: Vec<_> = built.runs.iter().flat_map(|run| run.discovered_facts()).collect();
        if !plan.graph.is_device_link() && !facts.iter().any(|fact| fact.subject == Subject::File) {
            return None;
        }
        for fact in facts {
            let known = answers.entry(Query::of_fact(fact, &plan.graph.roots)).or_insert(fact.value.as_str());
            if *known != fact.value || fact.value == UNKNOWN {
                return None;
            }
        }
    }
    Some(answers)
}

/// The parts of all the paths that the units' preprocessors may have looked at, if all of them know theirs.
///
/// They are in small letters, since some file systems take those for capitals.
fn parts_of_places(plans: &[Plan], units: &[Built]) -> Option<HashSet<OsString>> {
    let mut parts = HashSet::new();
    for run in units.iter().flat_map(|built| &built.runs) {
        if run.facts_about(Subject::Folder).next().is_some() {
            parts.extend(run.parts_of_places.as_ref()?.iter().map(OsStr::new));
        }
    }
    // A root may lie within a listing.
    for roots in plans.iter().map(|plan| &plan.graph.roots) {
        parts.extend(roots.package.iter());
        parts.extend(roots.named.iter().flat_map(|(_, folder)| Path::new(folder)));
    }
    Some(parts.into_iter().map(OsStr::to_ascii_lowercase).collect())
}

/// `None` if the answer is no longer `value`. `parts` are those of [`parts_of_places`].
fn fact_line(query: &Query, value: &str, observer: &Observer, parts: Option<&HashSet<OsString>>) -> Option<String> {
    let seen = observer.observe(query);
    if seen.value != value {
        return None;
    }
    let mut witnesses: Vec<&Witness> = seen.witnesses.iter().collect();
    // Most of the folders in /usr/include are those of other libraries.
    if let (QueryKind::Listing, [top], Some(parts)) = (query.kind, query.paths.as_slice(), parts) {
        let can_be_reached = |below: &Path| below.iter().all(|part| parts.contains(&part.to_ascii_lowercase()));
        witnesses.retain(|witness| witness.path.strip_prefix(top).ok().is_none_or(can_be_reached));
    }
    let identities = witnesses.iter().map(|witness| witness.identity);
    let is_settled = witnesses.iter().all(|witness| seen.found_settled(witness));
    let identity_digest = if is_settled { digest(identities).to_string() } else { String::new() };
    let mut fields = vec![query.kind.name(), value, &identity_digest];
    for witness in witnesses {
        fields.push(witness.path.to_str()?);
    }
    line(&fields)
}
