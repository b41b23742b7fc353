//! A call that nvcc runs as a whole, with the caller's own flags. Its views have source lines only if those ask for them.

use super::commands::{WRITING_OTHER_FILES, mode_flag};
use super::{PlannedCall, dependencies, name_and_product, steps, supply_link_inputs};
use crate::Result;
use crate::error::{bail, error};
use crate::model::graph::{Graph, Handover};
use crate::model::options::Options;
use crate::model::request::{Request, SettingKey, Source};
use crate::model::roots::{self, Roots, work_file};
use crate::model::stage::Stage;
use crate::model::step::Output;
use crate::model::target::words_of;
use crate::os::paths::with_slashes;
use crate::routes::nvcc::command_line::Goal;
use crate::routes::nvcc::dryrun::Placeholders;
use crate::routes::nvcc::host::Host;
use crate::routes::nvcc::sub_commands::{Kind, SubCommands, ToolkitProgram, arch_of};
use crate::routes::nvcc::whole::steps::Whole;
use crate::routes::nvcc::{CUDA, Nvcc, options_in};
use crate::tools::draft::{Draft, Spec};
use crate::tools::flags::scan::borrowed;
use crate::tools::probe::Prober;
use crate::tools::words;
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::images::{self, InlinedCalls};

/// The starts of cl's flags that make it write files of its own.
const WRITING_OTHER_FILES_IN_CL: [&str; 6] = ["FA", "Fa", "FR", "Fr", "doc", "sourceDependencies"];

pub fn plan(request: &Request, source: Option<&Source>, nvcc: Nvcc, prober: &mut Prober<'_>) -> Result<PlannedCall> {
    let flags: Vec<_> = request.values(SettingKey::NvccFlag).map(str::to_owned).collect();
    let options = options_in(&borrowed(&flags));
    if flags.iter().any(|flag| flag.contains("native")) {
        prober.trail.mark_gap();
    }
    let mut roots = Roots::new(prober.folder);
    roots.add(roots::CUDA, &nvcc.toolkit.root);
    let named_host = options.host.compiler.clone().or_else(|| prober.environment.text("NVCC_CCBIN"));
    let host = Host::find(prober, named_host.as_deref(), &mut roots)?;
    let file = request.values(SettingKey::File).next().unwrap_or_default();
    let mut graph = Graph { source: with_slashes(file).into_owned(), roots, ..Graph::default() };
    supply_link_inputs(request, &mut graph, prober)?;

    let wanted = *request.emit.first().ok_or_else(|| error!("the call makes nothing"))?;
    let mode = if source.is_some() { mode_flag(wanted) } else { "--device-link" };
    let (name, product) = name_and_product(request, source)?;
    // The source keeps its spelling, which `__FILE__` shows.
    let args = flags.iter().cloned().chain(request.values(SettingKey::File).map(str::to_owned)).collect();
    let mut whole = Whole::new(prober, &mut graph, &nvcc, &host, args, mode)?;
    refuse_other_files(&[flags, whole.dryrun.commands.concat()].concat(), &host)?;
    let archs = archs_of(&whole, &options)?;
    let targets = archs.iter().map(|arch| arch.target()).collect();
    let mut spec = Spec { name, language: &CUDA, options: Options::default(), targets, product };
    spec.options.gpu.debug = options.gpu.debug;
    spec.options.gpu.relocatable = options.gpu.relocatable;
    let mut draft = Draft { prober, spec: &spec, graph, preprocessor_flags: Vec::new(), advisers: Vec::new() };

    let result = format!("result.{}", wanted.ending());
    let path = request.working_folder().join(request.values(SettingKey::Output).next().unwrap_or_default());
    draft.graph.handovers.push(Handover { file: result.clone(), path, names_roots: false });
    ask_for_dependencies(&mut draft, &mut whole, request);
    let output = if matches!(wanted, Stage::Object | Stage::Fatbin) {
        Output::of_stage(wanted, &result)
    } else {
        Output::new(&result)
    };
    if source.is_some() {
        whole.plan_compile(&mut draft, &archs, output);
        plan_views(&mut draft, whole)?;
    } else {
        whole.plan_link(&mut draft, output);
    }
    let graph = draft.graph;
    Ok(PlannedCall { nvcc, spec, graph })
}

fn refuse_other_files(words: &[String], host: &Host) -> Result<()> {
    let writes_file = |word: &&str| match host {
        Host::Gnu(_) => WRITING_OTHER_FILES.iter().any(|start| word.starts_with(start)),
        Host::Msvc(_) => {
            let name = word.strip_prefix(['-', '/']).unwrap_or_default();
            WRITING_OTHER_FILES_IN_CL.iter().any(|start| name.starts_with(start))
        }
    };
    let mut pieces = words.iter().flat_map(|word| word.split([' ', '=']).chain(word.split(',')));
    match pieces.find(writes_file) {
        Some(flag) => bail!("with {flag}, the host compiler writes more than its output"),
        None => Ok(()),
    }
}

/// Those that its sub-commands work for, or else those that its flags name.
fn archs_of(whole: &Whole, options: &Options) -> Result<Vec<Arch>> {
    let mut archs: Vec<_> = whole.dryrun.commands.iter().filter_map(|command| arch_of(command)).collect();
    if archs.is_empty() {
        let words = options.arch_lists.iter().flat_map(|list| words_of(list));
        archs.extend(words.filter_map(|word| Arch::parse(word).ok()).map(Arch::plain));
    }
    archs.sort();
    archs.dedup();
    if archs.is_empty() {
        bail!("kdump cannot tell which architectures the call is for");
    }
    Ok(archs)
}

fn ask_for_dependencies(draft: &mut Draft<'_, '_>, whole: &mut Whole, request: &Request) {
    let Some(path) = request.values(SettingKey::DependencyFile).next() else { return };
    let target = request.values(SettingKey::DependencyTarget).next().unwrap_or_default();
    whole.other_flags.extend(request.values(SettingKey::DependencyFlag).map(str::to_owned));
    whole.other_flags.extend(words!["-MF", work_file(dependencies::FILE), "-MT", target]);
    whole.other_outputs.push(Output::new(dependencies::FILE));
    let path = request.working_folder().join(path);
    draft.graph.handovers.push(Handover { file: dependencies::FILE.to_owned(), path, names_roots: false });
}

/// Machine code can be shown where the dry run says how ptxas is called.
fn plan_views(draft: &mut Draft<'_, '_>, whole: Whole) -> Result<()> {
    let work = roots::root(roots::WORK);
    let placeholders = Placeholders::default();
    let all = SubCommands {
        dryrun: whole.dryrun,
        placeholders,
        work,
        source: String::new(),
        goal: Goal::Object,
        knows_seed: false,
    };
    for command in &all.dryrun.commands {
        if Kind::of(command) == Some(Kind::Toolkit(ToolkitProgram::Ptxas))
            && let Some(arch) = arch_of(command)
        {
            steps::plan_cubin_for_views(draft, &all, command, arch, &images::ptx_file(arch))?;
        }
    }
    images::plan_sass(draft, InlinedCalls::InCubin)
}
