//! All that a whole run of nvcc may use beside what it preprocesses: programs, libraries, and files that flags name.

use std::path::{Path, PathBuf};

use super::steps::COMPILE_NAME;
use crate::Result;
use crate::model::graph::Graph;
use crate::model::roots::{self, Roots};
use crate::model::shell;
use crate::model::step::Tool;
use crate::os::identity::{Identity, digest};
use crate::os::paths::spellings_of;
use crate::os::scratch::Scratch;
use crate::routes::nvcc::Nvcc;
use crate::routes::nvcc::command_line::{library_folders, library_names, operands};
use crate::routes::nvcc::dryrun::Dryrun;
use crate::routes::nvcc::host::Host;
use crate::tools::draft::Draft;
use crate::tools::flags::cacheability::{asks_the_cpu, unaccountable};
use crate::tools::flags::{Property, scan::Dialect};
use crate::tools::probe::{Prober, options_files};
use crate::tools::{gnu, msvc, words};
use crate::vendors::nvidia::flags::DIALECT_OF_TOOLS;
use crate::vendors::nvidia::toolkit;

const KNOWN_PROGRAMS: [&str; 4] = ["cudafe++", "fatbinary", "nvlink", "ptxas"];
/// Every file in these folders of the toolkit counts.
const PARTS_OF_NVCC: [&str; 4] = ["bin/crt", "nvvm/bin", "nvvm/lib64", "nvvm/libdevice"];

pub struct Toolchain {
    pub tool: Tool,
    pub dryrun: Dryrun,
    /// The sub-commands as one text for a key. They show what a wrapper or nvcc's profile adds.
    pub commands: String,
}

impl Toolchain {
    /// `args` are those of a dry run, and portable. This makes the unit uncacheable if they call for that.
    pub fn find(prober: &mut Prober<'_>, graph: &mut Graph, nvcc: &Nvcc, host: &Host, args: &[String]) -> Result<Self> {
        let dryrun = dry_run(prober, &graph.roots, nvcc, host, args)?;
        let roots = &graph.roots;
        let variables = prober.environment.keyed()?;
        let mut words = args.to_vec();
        for (name, value) in &variables {
            if name.ends_with("FLAGS") {
                words.extend(value.split_whitespace().map(str::to_owned));
            }
        }
        words.extend(dryrun.commands.iter().flat_map(|command| command[1..].to_vec()));
        words.retain(|word| !differs_between_runs(word));
        let words: Vec<_> = words.iter().map(|word| roots.resolve(word)).collect();
        let words = pieces_of(&options_files::follow(prober, words).words);
        if graph.uncacheable.is_none() {
            graph.uncacheable = objection(&words, host, &variables);
        }

        let mut tool = programs(prober, nvcc, host, &dryrun)?;
        let source = prober.trail.real_path(&roots.locate(&graph.source)).ok();
        let mut files = toolkit_files(prober, nvcc, &dryrun);
        files.extend(headers_of_stubs(prober, nvcc, &words));
        let mut named = named_files(prober, &words);
        named.retain(|file| prober.trail.real_path(file).ok() != source);
        files.extend(named);
        if graph.is_device_link() {
            files.extend(libraries(prober, nvcc, &words));
        }
        for file in files {
            tool.add_file(file);
        }

        let lasting = dryrun.commands.concat().into_iter().filter(|word| !differs_between_runs(word));
        let commands = roots.conceal(&shell::join(&lasting.collect::<Vec<_>>()));
        Ok(Self { tool, dryrun, commands })
    }
}

/// A step that runs on request is known by its program alone. This variable ties it to the other files that the unit's
/// compile depends on, such as ptxas.
pub fn mark_of_last_compile(draft: &Draft<'_, '_>) -> (String, String) {
    let last_compile = draft.graph.steps.iter().rev().find(|step| step.action.name == COMPILE_NAME);
    let files = last_compile.map(|step| step.tool_files());
    let identities = files.unwrap_or_default().iter().map(|file| Identity::of(file));
    ("KDUMP_TOOLKIT_ID".to_owned(), digest(identities).to_string())
}

/// Whether a word has the scratch folder's path or one of nvcc's temporary names in it.
fn differs_between_runs(word: &str) -> bool {
    word.contains("tmpxft_") || word.contains(&roots::root(roots::WORK))
}

/// It is empty if nvcc refuses, or answers in a form that kdump cannot read. Its scratch folder stands as that root.
fn dry_run(prober: &mut Prober<'_>, roots: &Roots, nvcc: &Nvcc, host: &Host, args: &[String]) -> Result<Dryrun> {
    // On Windows even a dry run writes into the folder for kept files.
    let scratch = Scratch::new()?;
    let mut roots = roots.clone();
    roots.add(roots::WORK, &scratch.path);
    let args: Vec<_> = args.iter().map(|arg| roots.resolve(arg)).collect();
    let answer = host.ask(prober, &nvcc.program, &[args, words!["--dryrun"]].concat())?;

    let folder = roots.get(roots::WORK).unwrap_or_default();
    let mut text = answer.text;
    for spelling in spellings_of(folder) {
        text = text.replace(&spelling, &roots::work_file(""));
    }
    Ok(Dryrun::read(&text).unwrap_or_default())
}

/// Each word, and each of the parts that nvcc may hand on to another tool, as in `-Xptxas=-v,-O1`.
fn pieces_of(words: &[String]) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut follows_define = false;
    for word in words {
        // A macro is only text.
        if !follows_define && !word.starts_with("-D") {
            let list = word.strip_prefix("-X").and_then(|rest| rest.split_once('=')).map_or("", |(_, list)| list);
            pieces.push(word.clone());
            let parts = [word, list].into_iter().flat_map(|text| text.split([',', ' ']));
            pieces.extend(parts.filter(|part| !part.is_empty() && part != word).map(str::to_owned));
        }
        follows_define = word == "-D";
    }
    pieces
}

fn objection(words: &[String], host: &Host, variables: &[(String, String)]) -> Option<String> {
    let has = |word: &str, dialect: Dialect, property| dialect.first_argument(&[word]).has(property);
    for word in words {
        // A sysroot changes only headers, which the preprocessed texts show.
        let chooses_other_tools = matches!(host, Host::Gnu(_))
            && has(word, gnu::flags::DIALECT, Property::RedirectsDriver)
            && !word.contains("sysroot");
        let is_unaccountable =
            [gnu::flags::DIALECT, DIALECT_OF_TOOLS].iter().any(|&dialect| has(word, dialect, Property::Unaccountable));
        if chooses_other_tools || is_unaccountable {
            return Some(unaccountable(word));
        }
        // nvcc's own `-arch=native` is about the GPU, and its sub-commands show what that came to.
        if let Some(reason) = asks_the_cpu(word).filter(|_| word.starts_with("-m")) {
            return Some(reason);
        }
    }
    match host {
        Host::Msvc(_) => {
            // Those files count as named ones.
            let flags: Vec<_> = words.iter().filter(|word| !word.starts_with('@')).cloned().collect();
            msvc::command_line::objection(&flags, variables)
        }
        Host::Gnu(_) => None,
    }
}

/// Those that the dry run names, those that every nvcc has had, and the host compiler with its own.
fn programs(prober: &mut Prober<'_>, nvcc: &Nvcc, host: &Host, dryrun: &Dryrun) -> Result<Tool> {
    let mut folders = vec![nvcc.toolkit.root.join("bin")];
    if let Some(path) = dryrun.variables.get("PATH") {
        folders = std::env::split_paths(path).collect();
    }
    let host_compilers: Vec<_> = match host {
        Host::Msvc(msvc) => vec![msvc.cl.clone()],
        Host::Gnu(named) => {
            let named = named.clone().or_else(|| prober.environment.text("NVCC_CCBIN")).unwrap_or("gcc".to_owned());
            let as_folder = prober.folder.join(&named).join("gcc");
            [Path::new(&named), &as_folder].iter().filter_map(|word| prober.locate(word, &folders)).collect()
        }
    };
    let mut programs = host_compilers.clone();
    programs.extend(dryrun.commands.iter().filter_map(|command| prober.locate(Path::new(&command[0]), &folders)));
    programs.extend(KNOWN_PROGRAMS.iter().filter_map(|name| toolkit::find_program(prober, Some(&nvcc.toolkit), name)));

    let mut tool = Tool::default();
    let compiling = dryrun.commands.iter().filter(|command| command.iter().any(|word| word == "-E" || word == "-c"));
    let drivers: Vec<_> = compiling.filter_map(|command| prober.locate(Path::new(&command[0]), &folders)).collect();
    if let Host::Gnu(_) = host {
        for driver in host_compilers.iter().chain(&drivers) {
            // A compiler that does not answer as gcc does is known by its own file.
            if let Ok(expansion) =
                gnu::driver::expand(prober, driver, &["-c", "-x", "c++", "-"].map(String::from), &Roots::default())
            {
                tool.merge(expansion.tool);
            }
        }
    }
    for program in programs {
        if !tool.files.contains(&program) {
            tool.merge(prober.tool(&program)?);
        }
    }
    Ok(tool)
}

fn toolkit_files(prober: &Prober<'_>, nvcc: &Nvcc, dryrun: &Dryrun) -> Vec<PathBuf> {
    let root = &nvcc.toolkit.root;
    let mut files = vec![root.join("bin/nvcc.profile")];
    files.extend(nvcc.toolkit.libdevice.clone());
    files.extend(PARTS_OF_NVCC.iter().flat_map(|folder| prober.trail.list(&root.join(folder))));
    // With no dry run to name its programs, nvcc may use any of its neighbours.
    if dryrun.commands.is_empty() {
        files.extend(prober.trail.list(&root.join("bin")));
    }
    files.retain(|file| prober.trail.is_file(file));
    files
}

/// The code that nvcc generates for the host includes these, after the passes that `nvcc -M` runs.
fn headers_of_stubs(prober: &Prober<'_>, nvcc: &Nvcc, words: &[String]) -> Vec<PathBuf> {
    let root = &nvcc.toolkit.root;
    let mut folders = vec![root.join("include")];
    folders.extend(prober.trail.list(&root.join("targets")).iter().map(|target| target.join("include")));
    folders.extend(operands(words, &["-I", "--include-path"]).into_iter().map(|folder| prober.folder.join(folder)));

    let mut files = Vec::new();
    for folder in folders {
        files.push(folder.join("fatbinary_section.h"));
        files.extend(prober.trail.list(&folder.join("crt")));
    }
    files.retain(|file| prober.trail.is_file(file));
    files
}

/// A word that names a file may make a tool read it.
fn named_files(prober: &Prober<'_>, words: &[String]) -> Vec<PathBuf> {
    let names = words.iter().map(|word| word.rsplit(['=', '@']).next().unwrap_or(word));
    let paths = names.filter(|name| !name.starts_with('-')).map(|name| prober.folder.join(name));
    paths.filter(|path| prober.trail.is_file(path)).collect()
}

/// Each library that a device link may take, from any of the folders that it searches.
fn libraries(prober: &Prober<'_>, nvcc: &Nvcc, words: &[String]) -> Vec<PathBuf> {
    let mut folders = nvcc.toolkit.library_folders.clone();
    folders.extend(library_folders(words).into_iter().map(|folder| prober.folder.join(folder)));
    let mut files = Vec::new();
    for name in library_names(words).into_iter().chain(["cudadevrt"]) {
        for file in [format!("lib{name}.a"), format!("lib{name}.so"), format!("{name}.lib")] {
            files.extend(folders.iter().map(|folder| folder.join(&file)));
        }
    }
    files.retain(|file| prober.trail.is_file(file));
    files
}
