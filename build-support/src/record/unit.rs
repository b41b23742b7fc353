//! The unit record: everything that one source with one set of options became.

use kdump_cache::{Hash, Kind, Record, Store};

use super::{Run, Stored, Subject, hashes, identity_of};
use crate::Stage;
use crate::request::Compiler;
use crate::roots::Roots;
use crate::step::{Action, Command, Output, Step};
use crate::tag::Tag;

/// A file that a step made or that kdump supplied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    pub file: Stored,
    pub arch: String,
    pub stage: Option<Stage>,
}

/// A step that the build did not need. It runs when its stage is asked for.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// Its tool is found when it runs.
    pub step: Step,
    /// The identity that the tool had at the build, if it was installed.
    pub tool: Option<Hash>,
}

#[derive(Clone, Debug)]
pub struct Unit {
    /// Made from its names and its steps' fingerprints, so that it is the same in every checkout.
    pub id: Hash,
    pub package: String,
    pub version: String,
    pub name: String,
    /// Portable. Empty for a library's device link.
    pub source: String,
    pub compiler: Compiler,
    pub compiler_version: String,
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
    /// The keys of its step records, in an order in which they can run.
    pub steps: Vec<Hash>,
    pub failure: Option<String>,
    pub uncacheable: Option<String>,
    /// It came from an archive or a remote, and has not been built here. It then has no recipes and no roots.
    pub is_imported: bool,
}

impl Unit {
    pub fn load(store: &Store, id: Hash) -> Option<Self> {
        Self::from_record(id, &store.record(Kind::Unit.link(id)).ok()?)
    }

    /// Its step records, less those that are lost.
    pub fn runs(&self, store: &Store) -> Vec<Run> {
        self.steps.iter().filter_map(|&key| Run::load(store, key)).collect()
    }

    /// What tells it from other builds of its source whatever that holds: the arguments of its first two steps.
    pub fn variant(&self, store: &Store) -> String {
        let runs: Vec<_> = self.steps.iter().take(2).filter_map(|&key| Run::load(store, key)).collect();
        identity_of(runs.iter().flat_map(|run| run.facts_about(Subject::Arguments))).short()
    }

    /// The position of the recipe by which a step was run on request. `None` for a step of the build.
    pub fn recipe_position(&self, run: &Run) -> Option<usize> {
        self.recipes.iter().position(|recipe| run.outputs.iter().any(|output| recipe.step.makes(&output.name)))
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
        let own = self.source.rsplit('.').next().filter(|ending| ending.chars().all(|c| c.is_ascii_alphabetic()));
        match (stage, own) {
            (Stage::Source, Some(ending)) if ending.eq_ignore_ascii_case("ll") => format!("{stem}.{arch}.source.ll"),
            (Stage::Source, Some(ending)) => format!("{stem}.{arch}.{ending}"),
            _ => stage.file_name(stem, arch),
        }
    }

    pub fn is_text(&self, stage: Stage) -> bool {
        stage.is_text() && !(stage == Stage::Source && self.source.to_lowercase().ends_with(".bc"))
    }

    /// Such as `nvcc 13.2.86`. The `cc` crate's compiler goes by its own name.
    pub fn toolchain(&self) -> String {
        match self.compiler {
            Compiler::Cc => self.compiler_version.clone(),
            _ => format!("{} {}", self.compiler, self.compiler_version),
        }
    }

    /// The indexes that it is a member of.
    pub fn indexes(&self) -> [Hash; 2] {
        [super::units_of(&self.roots.package), super::lineage(&self.package, &self.source)]
    }

    /// The command that shows its log.
    pub fn log_command(&self) -> String {
        format!("cargo kdump show {} --stage log", self.id.short())
    }

    /// Those of any architecture, each once.
    pub fn kernel_names(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.kernels.iter().filter(|(_, name)| seen.insert(name)).map(|(_, name)| name.clone()).collect()
    }

    pub fn size(&self) -> u64 {
        self.files().fold(0, |size, file| size.saturating_add(file.size))
    }

    pub fn files(&self) -> impl Iterator<Item = &Stored> {
        self.sources.iter().chain(self.artifacts.iter().map(|artifact| &artifact.file))
    }

    /// The branches for which a stage is stored.
    pub fn stored_archs(&self, stage: Stage) -> impl Iterator<Item = &str> {
        self.artifacts
            .iter()
            .filter(move |artifact| artifact.stage == Some(stage))
            .map(|artifact| artifact.arch.as_str())
    }

    /// The branches for which a stage is stored or can be made, with the name of its file.
    pub fn offers(&self, stage: Stage) -> Vec<(&str, &str)> {
        let stored = self.artifacts.iter().filter(|artifact| artifact.stage == Some(stage));
        let mut offers: Vec<_> = stored.map(|artifact| (artifact.arch.as_str(), artifact.file.name.as_str())).collect();
        for Recipe { step, .. } in &self.recipes {
            let outputs =
                step.outputs.iter().filter(|output| output.stage == Some(stage) && self.can_supply(&output.file, 0));
            offers.extend(outputs.map(|output| (step.arch.as_str(), output.file.as_str())));
        }
        offers
            .sort_by_key(|&(arch, _)| (self.archs.iter().position(|known| known == arch).unwrap_or(usize::MAX), arch));
        offers.dedup();
        offers
    }

    /// Like [`Unit::offers`], but also for the source and the log, which all branches share.
    pub fn pieces(&self, stage: Stage) -> Vec<(String, String)> {
        match stage {
            Stage::Source | Stage::Log => {
                self.has(stage).then(|| (self.archs.join("+"), self.source.clone())).into_iter().collect()
            }
            _ => self.offers(stage).into_iter().map(|(arch, file)| (arch.to_owned(), file.to_owned())).collect(),
        }
    }

    fn can_supply(&self, file: &str, depth: usize) -> bool {
        let from_recipe = |recipe: &Recipe| recipe.step.inputs.iter().all(|input| self.can_supply(input, depth + 1));
        self.artifact(file).is_some() || (depth < Stage::ALL.len() && self.recipe(file).is_some_and(from_recipe))
    }

    pub fn artifact(&self, file: &str) -> Option<&Artifact> {
        self.artifacts.iter().find(|artifact| artifact.file.name == file)
    }

    pub fn recipe(&self, file: &str) -> Option<&Recipe> {
        self.recipes.iter().find(|recipe| recipe.step.makes(file))
    }

    /// How a step that sees only its inputs is run, whether the build ran it or left it for later.
    pub fn recipe_for(&self, action: Action, arch: &str, store: Option<&Store>) -> Option<Recipe> {
        let left = self.recipes.iter().find(|recipe| recipe.step.action == action && recipe.step.arch == arch);
        left.cloned().or_else(|| {
            let is_it = |run: &Run| run.action == action && run.arch == arch && !run.is_imported;
            let run = self.runs(store?).into_iter().find(is_it)?;
            let tool = Some(identity_of(run.facts_about(Subject::Tool)));
            let inputs = run.facts_about(Subject::Input).map(|fact| fact.name.clone()).collect();
            Some(Recipe { step: Step { inputs, ..Step::new(action, arch, run.command.clone()) }, tool })
        })
    }

    /// Notes a step that has run, replacing what an earlier run of it had made.
    pub fn add_run(&mut self, step: &Step, run: &Run) {
        let key = run.key();
        if !self.steps.contains(&key) {
            self.steps.push(key);
        }
        self.kernels.extend(run.kernels.iter().map(|kernel| (step.arch.clone(), kernel.clone())));
        run.tags.iter().for_each(|tag| tag.clone().merge_into(&mut self.tags));
        for file in &run.outputs {
            let stage = step.outputs.iter().find(|output| output.file == file.name).and_then(|output| output.stage);
            self.artifacts.retain(|artifact| artifact.file.name != file.name);
            self.artifacts.push(Artifact { file: file.clone(), arch: step.arch.clone(), stage });
        }
    }

    pub fn to_record(&self) -> Record {
        let mut record = Record::new();
        record.push("package", [&self.package, &self.version]);
        record.set("name", &self.name);
        record.set("source", &self.source);
        record.push("compiler", [self.compiler.name(), &self.compiler_version]);
        self.roots.write(&mut record);
        record.set("created", self.created);
        record.push("archs", &self.archs);
        self.kernels.iter().for_each(|(arch, name)| record.push("kernel", [arch, name]));
        self.tags.iter().for_each(|tag| record.push("tag", tag.fields()));
        self.sources.iter().for_each(|source| record.push("text", source.fields()));
        for Artifact { file, arch, stage } in &self.artifacts {
            record.push("artifact", file.fields().into_iter().chain([arch.clone(), stage_field(*stage).to_owned()]));
        }
        self.recipes.iter().for_each(|recipe| record.nest("recipe", &recipe.to_record()));
        record.push("steps", self.steps.iter().map(Hash::to_string));
        record.push("failure", &self.failure);
        record.push("uncacheable", &self.uncacheable);
        record.push("imported", self.is_imported.then_some("true"));
        self.steps.iter().for_each(|&key| record.link(Kind::Step.link(key)));
        self.files().for_each(|file| record.link(Kind::Blob.link(file.blob)));
        record
    }

    pub fn from_record(id: Hash, record: &Record) -> Option<Self> {
        let artifact = |row: &[String]| {
            Some(Artifact {
                file: Stored::from_fields(row)?,
                arch: row.get(3)?.clone(),
                stage: Stage::from_name(row.get(4)?),
            })
        };
        let ([package, version], [compiler, compiler_version]) = (record.row("package")?, record.row("compiler")?)
        else {
            return None;
        };
        Some(Self {
            id,
            package: package.clone(),
            version: version.clone(),
            name: record.get("name")?.to_owned(),
            source: record.get("source")?.to_owned(),
            compiler: Compiler::from_name(compiler)?,
            compiler_version: compiler_version.clone(),
            roots: Roots::read(record)?,
            created: record.parsed("created")?,
            archs: record.row("archs")?.to_vec(),
            kernels: record.pairs("kernel")?,
            tags: record.rows("tag").map(Tag::from_fields).collect::<Option<_>>()?,
            sources: record.rows("text").map(Stored::from_fields).collect::<Option<_>>()?,
            artifacts: record.rows("artifact").map(artifact).collect::<Option<_>>()?,
            recipes: record.nested("recipe").map(|recipe| Recipe::from_record(&recipe?)).collect::<Option<_>>()?,
            steps: hashes(record.row("steps")?)?,
            failure: record.get("failure").map(str::to_owned),
            uncacheable: record.get("uncacheable").map(str::to_owned),
            is_imported: record.get("imported").is_some(),
        })
    }
}

fn stage_field(stage: Option<Stage>) -> &'static str {
    stage.map_or("", Stage::name)
}

impl Recipe {
    fn to_record(&self) -> Record {
        let Self { step, tool } = self;
        let mut record = Record::new();
        record.push("step", [step.action.name(), &step.arch]);
        step.command.write(&mut record);
        record.push("inputs", &step.inputs);
        step.outputs.iter().for_each(|output| record.push("output", [&output.file, stage_field(output.stage)]));
        record.push("tool", tool.map(|tool| tool.to_string()));
        record
    }

    fn from_record(record: &Record) -> Option<Self> {
        let [action, arch] = record.row("step")? else { return None };
        let outputs = record.pairs("output")?;
        let step = Step {
            inputs: record.row("inputs")?.to_vec(),
            outputs: outputs.iter().map(|(file, stage)| Output::new(file, Stage::from_name(stage))).collect(),
            ..Step::new(Action::from_name(action)?, arch, Command::read(record)?)
        };
        Some(Self { step, tool: record.get("tool").and_then(Hash::parse) })
    }
}
