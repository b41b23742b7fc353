//! The unit record: everything that one source with one set of options became.

use std::collections::HashSet;

use kdump_cache::{Hash, Kind, Record, Store};

use super::fact::{Subject, identity_of};
use super::recipe::Recipe;
use super::rows::{self, Stored};
use super::run::Run;
use super::{frozen, indexes};
use crate::model::named::intern;
use crate::model::options::LineTables;
use crate::model::roots::Roots;
use crate::model::stage::Stage;
use crate::model::step::Step;
use crate::model::tag::Tag;

/// A file that a step made, or that kdump supplied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    pub file: Stored,
    /// The name of its branch. Empty for a file that kdump supplied.
    pub arch: String,
    pub stage: Option<Stage>,
}

/// What people are told about how a unit was made. No key depends on it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BuiltWith {
    /// `None` if they were not recorded.
    pub flags: Option<Vec<String>>,
    /// Such as `CUDA 13.2.86`.
    pub toolkit: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Unit {
    /// It is the same in every checkout. See [`Unit::id_from`].
    pub id: Hash,
    pub package: String,
    pub version: String,
    pub name: String,
    /// The portable path of its source. Empty for a library's device link.
    pub source: String,
    pub compiler: &'static str,
    pub compiler_version: String,
    pub built_with: BuiltWith,
    /// Those of the build that last asked for it.
    pub roots: Roots,
    pub created: u64,
    pub archs: Vec<String>,
    /// Pairs of architecture and kernel name.
    pub kernels: Vec<(String, String)>,
    pub tags: Vec<Tag>,
    /// The source and the package's headers, as they were read, under their portable names.
    pub sources: Vec<Stored>,
    pub artifacts: Vec<Artifact>,
    pub recipes: Vec<Recipe>,
    /// Those of the code that the recipes are given.
    pub line_tables: LineTables,
    /// The keys of its step records, in an order in which they can run.
    pub steps: Vec<Hash>,
    pub failure: Option<String>,
    pub uncacheable: Option<String>,
    /// It came from an archive or a remote, and has not been built here. It then has no recipes and no roots.
    pub is_imported: bool,
}

impl Unit {
    pub fn is_device_link(&self) -> bool {
        self.source.is_empty()
    }

    pub fn load(store: &Store, id: Hash) -> Option<Self> {
        Self::from_record(id, &store.record(Kind::Unit.link(id)).ok()?)
    }

    /// An id under which no unit is stored, for one that is not complete or is only a working copy.
    pub fn no_id() -> Hash {
        Hash::of(b"")
    }

    /// The id that it has after these runs of its steps.
    pub fn id_from(&self, runs: &[Run]) -> Hash {
        let mut parts = vec![self.package.clone(), self.version.clone(), self.name.clone(), self.source.clone()];
        parts.push(frozen::optional_text(self.failure.as_deref()));
        parts.extend(runs.iter().map(|run| run.fingerprint().to_string()));
        // A unit of another release keeps the id that it has there.
        let key_version = runs.first().map_or(frozen::KEY_VERSION, |run| &run.key_version);
        parts.extend(self.recipes.iter().map(|recipe| recipe.fingerprint(key_version)));
        // What the recipes will make depends on the line tables that they are given.
        match self.line_tables {
            LineTables::Relative => {}
            LineTables::Stripped => parts.push(self.line_tables.to_string()),
            LineTables::Absolute => {
                parts.extend(self.roots.named.iter().map(|(_, folder)| folder.clone()));
                parts.push(self.roots.package.display().to_string());
            }
        }
        Hash::of_parts(parts)
    }

    /// Its step records, less those that are lost.
    pub fn runs(&self, store: &Store) -> Vec<Run> {
        self.steps.iter().filter_map(|&key| Run::load(store, key)).collect()
    }

    /// A hash of the arguments of its first two steps. It tells builds of one source apart, whatever that holds.
    pub fn variant(&self, store: &Store) -> String {
        let runs: Vec<_> = self.steps.iter().take(2).filter_map(|&key| Run::load(store, key)).collect();
        identity_of(runs.iter().flat_map(|run| run.facts_about(Subject::Arguments))).short()
    }

    /// The position of the recipe by which a step was run on request. `None` for a step of the build.
    pub fn recipe_position(&self, run: &Run) -> Option<usize> {
        self.recipes.iter().position(|recipe| run.outputs.iter().any(|output| recipe.makes(&output.name)))
    }

    /// Whether a stage is stored or can be made.
    pub fn has(&self, stage: Stage) -> bool {
        match stage {
            Stage::Source => self.sources.iter().any(|text| text.name == self.source),
            Stage::Log => true,
            _ => !self.offers(stage).is_empty(),
        }
    }

    /// The name of the file that holds a stage. `stem` stands for the unit.
    pub fn file_name(&self, stage: Stage, stem: &str, arch: &str) -> String {
        let ending = self.source.rsplit('.').next().unwrap_or_default();
        if stage != Stage::Source || !ending.chars().all(|c| c.is_ascii_alphabetic()) {
            stage.file_name(stem, arch)
        } else if ending.eq_ignore_ascii_case(Stage::Ir.ending()) {
            format!("{stem}.{arch}.source.{}", Stage::Ir.ending())
        } else {
            format!("{stem}.{arch}.{ending}")
        }
    }

    pub fn is_text(&self, stage: Stage) -> bool {
        let is_bitcode = stage == Stage::Source && self.source.to_lowercase().ends_with(".bc");
        stage.is_text() && !is_bitcode
    }

    /// Such as `nvcc 13.2.86`. The version of the `cc` crate's compiler starts with that compiler's own name.
    pub fn toolchain(&self) -> String {
        match self.compiler {
            "cc" => self.compiler_version.clone(),
            compiler => format!("{compiler} {}", self.compiler_version).trim_end().to_owned(),
        }
    }

    /// The indexes that it is a member of.
    pub fn indexes(&self) -> [Hash; 2] {
        [indexes::units_of(&self.roots.package), indexes::lineage(&self.package, &self.source)]
    }

    /// The command that shows its log.
    pub fn log_command(&self) -> String {
        format!("cargo kdump show {} --stage log", self.id.short())
    }

    /// Those of any architecture, each once.
    pub fn kernel_names(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let mut names = Vec::new();
        for (_, name) in &self.kernels {
            if seen.insert(name) {
                names.push(name.clone());
            }
        }
        names
    }

    pub fn size(&self) -> u64 {
        self.files().fold(0, |size, file| size.saturating_add(file.size))
    }

    pub fn files(&self) -> impl Iterator<Item = &Stored> {
        self.sources.iter().chain(self.artifacts.iter().map(|artifact| &artifact.file))
    }

    fn artifacts_of(&self, stage: Stage) -> impl Iterator<Item = &Artifact> {
        self.artifacts.iter().filter(move |artifact| artifact.stage == Some(stage))
    }

    /// The branches for which a stage is stored.
    pub fn stored_archs(&self, stage: Stage) -> impl Iterator<Item = &str> {
        self.artifacts_of(stage).map(|artifact| artifact.arch.as_str())
    }

    /// The branches for which a stage is stored or can be made, each with the name of its file.
    pub fn offers(&self, stage: Stage) -> Vec<(&str, &str)> {
        let mut offers = Vec::new();
        for artifact in self.artifacts_of(stage) {
            offers.push((artifact.arch.as_str(), artifact.file.name.as_str()));
        }
        for recipe in &self.recipes {
            for output in &recipe.outputs {
                if output.stage == Some(stage) && self.can_supply(&output.file, 0) {
                    offers.push((recipe.arch.as_str(), output.file.as_str()));
                }
            }
        }
        let position_of = |arch: &str| self.archs.iter().position(|known| known == arch).unwrap_or(usize::MAX);
        offers.sort_by_key(|&(arch, _)| (position_of(arch), arch));
        offers.dedup();
        offers
    }

    /// Like [`Unit::offers`], but also for the source and the log, which all branches share.
    pub fn pieces(&self, stage: Stage) -> Vec<(String, String)> {
        match stage {
            Stage::Source | Stage::Log if self.has(stage) => vec![(self.archs.join("+"), self.source.clone())],
            Stage::Source | Stage::Log => Vec::new(),
            _ => self.offers(stage).into_iter().map(|(arch, file)| (arch.to_owned(), file.to_owned())).collect(),
        }
    }

    /// The limit on `depth` ends the circles that a damaged record may hold.
    fn can_supply(&self, file: &str, depth: usize) -> bool {
        if self.artifact(file).is_some() {
            return true;
        }
        let Some(recipe) = self.recipe(file) else { return false };
        depth < Stage::ALL.len() && recipe.inputs.iter().all(|input| self.can_supply(input, depth + 1))
    }

    pub fn artifact(&self, file: &str) -> Option<&Artifact> {
        self.artifacts.iter().find(|artifact| artifact.file.name == file)
    }

    pub fn recipe(&self, file: &str) -> Option<&Recipe> {
        self.recipes.iter().find(|recipe| recipe.makes(file))
    }

    /// How a step that sees only its inputs is run, whether the build ran it or left it for later.
    pub fn recipe_for(&self, action: &str, arch: &str, store: Option<&Store>) -> Option<Recipe> {
        if let Some(left) = self.recipes.iter().find(|recipe| recipe.action.name() == action && recipe.arch == arch) {
            return Some(left.clone());
        }
        let runs = self.runs(store?);
        runs.iter().find(|run| run.action.name() == action && run.arch == arch && !run.is_imported).map(Recipe::of_run)
    }

    /// Notes a step that has run, replacing what an earlier run of it had made.
    pub fn add_run(&mut self, step: &Step, run: &Run) {
        let key = run.key();
        if !self.steps.contains(&key) {
            self.steps.push(key);
        }
        for kernel in &run.kernels {
            self.kernels.push((step.branch.to_string(), kernel.clone()));
        }
        for tag in &run.tags {
            tag.clone().merge_into(&mut self.tags);
        }
        for file in &run.outputs {
            let stage = step.output(&file.name).and_then(|output| output.stage);
            self.artifacts.retain(|artifact| artifact.file.name != file.name);
            self.artifacts.push(Artifact { file: file.clone(), arch: step.branch.to_string(), stage });
        }
    }

    pub fn to_record(&self) -> Record {
        let mut record = Record::new();
        record.push("package", [&self.package, &self.version]);
        record.set("name", &self.name);
        record.set("source", &self.source);
        record.push("compiler", [self.compiler, &self.compiler_version]);
        if let Some(flags) = &self.built_with.flags {
            record.push("flags", flags);
        }
        if let Some(toolkit) = &self.built_with.toolkit {
            record.set("toolkit", toolkit);
        }
        rows::write_roots(&self.roots, &mut record);
        record.set("created", self.created);
        record.push("archs", &self.archs);
        rows::write_pairs("kernel", &self.kernels, &mut record);
        rows::write_tags(&self.tags, &mut record);
        for source in &self.sources {
            record.push("text", source.fields());
        }
        for artifact in &self.artifacts {
            let mut fields = artifact.file.fields();
            fields.extend([artifact.arch.clone(), rows::stage_field(artifact.stage).to_owned()]);
            record.push("artifact", fields);
        }
        for recipe in &self.recipes {
            record.nest("recipe", &recipe.to_record());
        }
        if self.line_tables != LineTables::Relative {
            record.set("line-tables", self.line_tables);
        }
        record.push("steps", self.steps.iter().map(Hash::to_string));
        record.push("failure", &self.failure);
        record.push("uncacheable", &self.uncacheable);
        rows::write_imported(self.is_imported, &mut record);
        for &key in &self.steps {
            record.link(Kind::Step.link(key));
        }
        for file in self.files() {
            record.link(Kind::Blob.link(file.blob));
        }
        record
    }

    pub fn from_record(id: Hash, record: &Record) -> Option<Self> {
        let [package, version, ..] = record.row("package")? else { return None };
        let [compiler, compiler_version, ..] = record.row("compiler")? else { return None };
        Some(Self {
            id,
            package: package.clone(),
            version: version.clone(),
            name: record.get("name")?.to_owned(),
            source: record.get("source")?.to_owned(),
            compiler: intern(compiler),
            compiler_version: compiler_version.clone(),
            built_with: BuiltWith {
                flags: record.row("flags").map(<[_]>::to_vec),
                toolkit: record.get("toolkit").map(str::to_owned),
            },
            roots: rows::read_roots(record)?,
            created: record.parsed("created")?,
            archs: record.row("archs")?.to_vec(),
            kernels: record.pairs("kernel")?,
            tags: rows::read_tags(record)?,
            sources: record.rows("text").map(Stored::from_fields).collect::<Option<_>>()?,
            artifacts: record.rows("artifact").map(read_artifact).collect::<Option<_>>()?,
            recipes: record.nested("recipe").map(|recipe| Recipe::from_record(&recipe?)).collect::<Option<_>>()?,
            line_tables: record.get("line-tables").and_then(LineTables::from_name).unwrap_or_default(),
            steps: rows::read_hashes(record.row("steps")?)?,
            failure: record.get("failure").map(str::to_owned),
            uncacheable: record.get("uncacheable").map(str::to_owned),
            is_imported: record.get("imported").is_some(),
        })
    }
}

fn read_artifact(fields: &[String]) -> Option<Artifact> {
    let [_name, _blob, _size, arch, stage, ..] = fields else { return None };
    Some(Artifact { file: Stored::from_fields(fields)?, arch: arch.clone(), stage: rows::read_stage(stage) })
}
