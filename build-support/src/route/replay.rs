//! Turning nvcc's sub-commands into steps, so that each is keyed on just the bytes that it consumes.

use std::path::{Path, PathBuf};

use super::audit::expand_options_files;
use super::dryrun::{Dryrun, Placeholders, files_in};
use super::nvcc::Goal;
use super::planner::reporting_flags;
use super::{Planner, words};
use crate::arch::{Arch, HOST};
use crate::error::error;
use crate::roots;
use crate::step::{Action, Output, REPORT_FLAG, Step, resources_file};
use crate::toolchain::Tool;
use crate::{Result, Stage};

/// cicc's flags for the files that only a host pass needs.
const HOST_OUTPUTS: [&str; 3] = ["--gen_c_file_name", "--stub_file_name", "--gen_device_file_name"];
/// Flags with an operand that only a preprocessor has a use for.
pub const PREPROCESSOR_FLAGS: [&str; 6] = ["-D", "-U", "-I", "-isystem", "-include", "-imacros"];
const LIBDEVICE_VARIABLE: &str = "NVVMIR_LIBRARY_DIR";

pub struct Replay {
    pub dryrun: Dryrun,
    pub placeholders: Placeholders,
    /// The placeholders of the scratch folder and of the source.
    pub work: String,
    pub source: String,
    pub goal: Goal,
    /// nvcc itself.
    pub driver: Tool,
}

impl Replay {
    pub fn is_understood(&self) -> bool {
        let actions: Option<Vec<_>> = self.dryrun.commands.iter().map(|command| action_of(command)).collect();
        actions.is_some_and(|actions| actions.contains(&Action::Compile) || actions.contains(&Action::Link))
    }

    fn fill(&self, words: &[String]) -> Vec<String> {
        words.iter().map(|word| self.placeholders.fill(word)).collect()
    }

    /// For a step that runs in the scratch folder, where plain names keep that folder's path out of its outputs.
    fn fill_locally(&self, words: &[String]) -> Vec<String> {
        self.fill(&words.iter().map(|word| word.replace(&format!("{}/", self.work), "")).collect::<Vec<_>>())
    }

    fn files(&self, words: &[String]) -> Vec<String> {
        words.iter().flat_map(|word| files_in(word, &self.work)).map(str::to_owned).collect()
    }
}

fn action_of(command: &[String]) -> Option<Action> {
    let has = |flag: &str| command.iter().any(|word| word == flag);
    match Path::new(&command[0]).file_name()?.to_str()? {
        "cicc" => Some(Action::Compile),
        "ptxas" => Some(Action::Assemble),
        "fatbinary" => Some(Action::Bundle),
        "cudafe++" => Some(Action::SplitHost),
        "nvlink" => Some(Action::Link),
        _ if has("-E") && has("-o") => Some(Action::Preprocess),
        _ if has("-c") && has("-o") => Some(Action::CompileHost),
        _ => None,
    }
}

/// The one architecture that a device tool is told to work for.
fn arch_of(command: &[String]) -> Option<Arch> {
    let joined = command.iter().find_map(|word| word.trim_start_matches('-').strip_prefix("arch="));
    let apart = command.windows(2).find(|pair| pair[0] == "-arch").map(|pair| pair[1].as_str());
    Arch::parse(joined.or(apart)?).ok()
}

/// Removes flags and their operands, whether joined or apart.
pub fn without(words: &[String], flags: &[&str]) -> Vec<String> {
    let is_dropped = |position: usize| {
        flags.iter().any(|flag| words[position].starts_with(flag) || (position > 0 && words[position - 1] == *flag))
    };
    (0..words.len()).filter(|&position| !is_dropped(position)).map(|position| words[position].clone()).collect()
}

fn stage_of(file: &str) -> Option<Stage> {
    let stages = [Stage::Ptx, Stage::Cubin, Stage::Fatbin];
    stages.into_iter().find(|stage| file.rsplit('.').next() == Some(stage.ending()))
}

impl Planner<'_, '_> {
    pub(super) fn plan_replay(&mut self, replay: &Replay) -> Result<()> {
        for command in &replay.dryrun.commands {
            let program = self.sub_program(replay, &command[0])?;
            match action_of(command) {
                Some(Action::Preprocess) => {
                    // It belongs to the branch of the tool that reads its output.
                    let file = replay.files(command).pop().unwrap_or_default();
                    let reader = replay.dryrun.commands.iter().rfind(|other| replay.files(other).contains(&file));
                    let branch =
                        reader.and_then(|reader| arch_of(reader)).map_or(HOST.to_owned(), |arch| arch.to_string());
                    let step =
                        self.host_step(replay, Action::Preprocess, &branch, &program, &command[1..], &replay.source)?;
                    self.add(step, &[], [Output::new(&file, Stage::Preprocessed)]);
                }
                Some(Action::CompileHost) => self.plan_host_compile(replay, &program, &command[1..])?,
                Some(action) => self.plan_toolkit_step(replay, action, &program, &command[1..])?,
                None => {}
            }
        }
        Ok(())
    }

    fn sub_program(&self, replay: &Replay, word: &str) -> Result<PathBuf> {
        let resolve = |text: &str| self.plan.roots.resolve(&replay.placeholders.fill(text));
        let path = replay.dryrun.variables.get("PATH").map_or("", String::as_str);
        let folders: Vec<PathBuf> =
            std::env::split_paths(path).map(|folder| resolve(&folder.to_string_lossy()).into()).collect();
        let found = self.prober.locate(Path::new(&resolve(word)), &folders);
        found.ok_or_else(|| error!("nvcc needs {}, which was not found", resolve(word)))
    }

    fn plan_toolkit_step(&mut self, replay: &Replay, action: Action, program: &Path, words: &[String]) -> Result<()> {
        let mut words =
            if matches!(replay.goal, Goal::Cubin(_)) { without(words, &HOST_OUTPUTS) } else { words.to_vec() };
        if action == Action::Link && self.plan.steps.iter().any(|step| step.action == Action::Link) {
            // Each architecture's link would write the same list of objects.
            words = without(&words, &["--register-link-binaries"]);
        }
        self.audit(&words);
        let branch = match action {
            Action::SplitHost => HOST.to_owned(),
            _ => arch_of(&words).map_or_else(|| Arch::join(&self.plan.targets.gpus), |arch| arch.to_string()),
        };
        let mut args = replay.fill_locally(&words);
        if matches!(action, Action::Compile | Action::SplitHost) {
            // Private symbols' names are made from the path, and failing any public symbol from a random number.
            let (name, seed) = (roots::label(&self.plan.source), self.seed());
            let flags = ["--orig_src_file_name", "--orig_src_path_name", "--frandom-seed"];
            let path = Path::new(&self.plan.options.namespace).join(&name);
            args = [words![flags[0], name, flags[1], path.display(), flags[2], seed], without(&args, &flags)].concat();
        }
        if let Some(ident) = args.iter_mut().find(|arg| arg.starts_with("--ident=")) {
            *ident = roots::label(ident);
        }

        args.extend((action == Action::Assemble).then(|| REPORT_FLAG.to_owned()));
        let mut step = self.isolated_step(action, &branch, program, args)?;
        if action == Action::Compile {
            step.tool.merge(replay.driver.clone());
        }
        let libdevice = replay.dryrun.variables.get(LIBDEVICE_VARIABLE).map(|folder| replay.placeholders.fill(folder));
        if let Some(folder) = libdevice.filter(|_| action == Action::Compile) {
            let files =
                self.plan.roots.locate(&folder).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            let mut files: Vec<_> =
                files.filter(|file| file.extension().is_some_and(|ending| ending == "bc")).collect();
            files.sort();
            step.tool.files.extend(files);
            step.command.variables.push((LIBDEVICE_VARIABLE.to_owned(), folder));
        }
        if action == Action::Link {
            let folders = self.toolchain.toolkit().into_iter().flat_map(|toolkit| toolkit.library_folders());
            step.tool
                .files
                .extend(folders.map(|folder| folder.join("libcudadevrt.a")).find(|library| library.is_file()));
        }

        // A file is the output of the first command that names it.
        let (inputs, outputs): (Vec<_>, Vec<_>) =
            replay.files(&words).into_iter().partition(|file| self.is_planned(file));
        let outputs = outputs.into_iter().chain((action == Action::Assemble).then(|| resources_file(&branch)));
        self.plan.steps.push(Step {
            inputs,
            outputs: outputs.map(|file| Output::new(&file, stage_of(&file))).collect(),
            ..step
        });
        Ok(())
    }

    fn is_planned(&self, file: &str) -> bool {
        self.plan.steps.iter().any(|step| step.makes(file))
            || self.plan.supplied.iter().any(|(supplied, _)| supplied == file)
    }

    /// nvcc's last command includes generated stubs and toolkit headers, so it becomes two steps: one that finds
    /// out what it reads, and one that is keyed on the result.
    fn plan_host_compile(&mut self, replay: &Replay, program: &Path, words: &[String]) -> Result<()> {
        const STUBS: &str = "unit.stubs.ii";
        let branch = Arch::join(&self.plan.targets.gpus);
        let position = words.iter().rposition(|word| word == "-o").and_then(|position| position.checked_sub(1));
        let source = position.map_or("", |position| &words[position]);
        let flags: Vec<_> = without(words, &["-o"])
            .into_iter()
            .filter(|word| !["-c", "-I.", source].contains(&word.as_str()))
            .collect();

        let args = [flags.clone(), words!["-E", source, "-o", format!("{}/{STUBS}", replay.work)]].concat();
        let step = self.host_step(replay, Action::PreprocessStubs, &branch, program, &args, source)?;
        let made = self.plan.steps.iter().flat_map(|step| &step.outputs).map(|output| output.file.clone());
        let inputs = made
            .filter(|file| [".cpp", ".stub.c", ".fatbin.c", ".reg.c"].iter().any(|ending| file.ends_with(ending)))
            .collect();
        self.plan.steps.push(Step { inputs, outputs: vec![Output::new(STUBS, None)], ..step });

        let folder_map = format!("-fdebug-prefix-map={}=.", roots::root(roots::WORK));
        let rest = words![folder_map, "-pipe", "-x", "c++-cpp-output", "-c", STUBS, "-o", "unit.o"];
        let flags = expand_options_files(flags, self.prober.folder);
        let args = [without(&without(&flags, &PREPROCESSOR_FLAGS), &["-x"]), rest].concat();
        let step = self.host_step(replay, Action::CompileHost, &branch, program, &args, STUBS)?;
        self.add(step, &[STUBS], [Output::new("unit.o", Stage::Object)]);
        Ok(())
    }

    /// A step of the host compiler's. `source` is the one of `words` that it reads.
    fn host_step(
        &mut self,
        replay: &Replay,
        action: Action,
        branch: &str,
        program: &Path,
        words: &[String],
        source: &str,
    ) -> Result<Step> {
        let probe: Vec<_> =
            words.iter().map(|word| if word == source { "-".to_owned() } else { word.clone() }).collect();
        let mut args = replay.fill(words);
        if action.is_preprocessor() {
            args.extend([reporting_flags(action), self.plan.roots.prefix_maps()].concat());
        }
        let (step, expansion) =
            self.driver_step(action, branch, program, &replay.fill(&probe), |added| [args, added].concat())?;
        self.plan.host_compiler = Some(expansion.version);
        Ok(step)
    }
}
