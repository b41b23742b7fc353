//! What nvcc would run for a call, and what that says about the call.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::{bail, error, utf8};
use crate::model::request::{Request, SettingKey, Source};
use crate::model::roots::{self, Roots};
use crate::model::stage::Stage;
use crate::routes::nvcc::command_line::Goal;
use crate::routes::nvcc::dryrun::{Dryrun, Placeholders};
use crate::routes::nvcc::replay::LTO_FLAGS;
use crate::routes::nvcc::sub_commands::{Kind, SubCommands, ToolkitProgram, arch_of};
use crate::routes::nvcc::{Nvcc, module_id};
use crate::tools::flags::scan::borrowed;
use crate::tools::gnu::flags::DIALECT;
use crate::tools::probe::Prober;
use crate::tools::words;
use crate::vendors::nvidia::arch::Arch;

pub const LINE_TABLES_FLAG: &str = "-generate-line-info";
/// With several architectures, nvcc puts each one's name before these endings.
const ENDINGS_BY_ARCH: [&str; 6] = ["cpp1.ii", "cudafe1.c", "cudafe1.cpp", "cudafe1.gpu", "cudafe1.stub.c", "ptx"];

/// The starts of the host compiler's flags that put paths into its output, or change those that are there.
const WRITING_PATHS: [&str; 5] = ["-g", "-ffile-prefix-map", "-fmacro-prefix-map", "-fsanitize", "-flto"];
/// The starts of those that make it write files of its own.
pub const WRITING_OTHER_FILES: [&str; 15] = [
    "--coverage",
    "--save-temps",
    "-M",
    "-Wa,-a",
    "-Wp,-M",
    "-aux-info",
    "-fcallgraph-info",
    "-fdump-",
    "-fopt-info",
    "-fsave-optimization-record",
    "-fstack-usage",
    "-ftest-coverage",
    "-ftime-trace",
    "-gsplit-dwarf",
    "-save-temps",
];

pub struct Commands {
    pub all: SubCommands,
    /// The stage that the caller wants.
    pub wanted: Stage,
    /// The file in the scratch folder that holds it.
    pub result: String,
    /// For a call that stops at PTX, the commands that would go on from there.
    pub further: Vec<Vec<String>>,
    /// What nvcc itself says about the call, such as that an architecture is deprecated.
    pub warnings: String,
}

impl Commands {
    /// `None` if kdump cannot run them itself.
    pub fn ask(
        request: &Request,
        source: Option<&Source>,
        nvcc: &Nvcc,
        prober: &mut Prober<'_>,
    ) -> Result<Option<Self>> {
        let wanted = *request.emit.first().ok_or_else(|| error!("the call makes nothing"))?;
        let path = source.map_or(Path::new(""), |source| &source.path);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut placeholders = Placeholders::default();
        let work = placeholders.hide(&roots::root(roots::WORK));
        let source_word = utf8(path)?.to_owned();

        let mut args: Vec<_> = request.values(SettingKey::NvccFlag).map(str::to_owned).collect();
        let variables = prober.environment.keyed()?;
        if args.iter().chain(variables.iter().map(|(_, value)| value)).any(|word| word.contains("native")) {
            prober.trail.mark_gap();
        }
        if source.is_some() {
            // nvcc resolves the links on the way to the source.
            prober.trail.visit(&prober.folder.join(path));
            args.push(source_word.clone());
        }
        args.extend(request.values(SettingKey::LinkInput).map(str::to_owned));
        args.extend(words!["--dryrun", "--keep", "--keep-dir", work]);
        let mut result =
            if wanted == Stage::Object { "unit.o".to_owned() } else { format!("{stem}.{}", wanted.ending()) };
        let mode = words![
            if source.is_some() { mode_flag(wanted) } else { "--device-link" },
            "-o",
            format!("{work}/{result}")
        ];
        let Some((mut dryrun, warnings)) = dry_run(prober, nvcc, &[args.clone(), mode].concat())? else {
            return Ok(None);
        };
        if let [arch] = archs_of(ToolkitProgram::Cicc, &dryrun.commands)[..] {
            name_files_after_arch(&mut dryrun.commands, &work, &stem, arch);
            if wanted == Stage::Ptx {
                result = format!("{stem}.compute_{}.ptx", arch.code());
            }
        }
        let mut further = Vec::new();
        if wanted == Stage::Ptx {
            let to_fatbin = dry_run(prober, nvcc, &[args, words![mode_flag(Stage::Fatbin)]].concat())?;
            further = to_fatbin.map(|(dryrun, _)| dryrun.commands).unwrap_or_default();
        }

        let knows_seed = module_id::offers_seed(&prober.ask(&nvcc.program, &["--help"])?.text);
        let all = SubCommands { dryrun, placeholders, work, source: source_word, goal: Goal::Object, knows_seed };
        if !all.are_understood() {
            return Ok(None);
        }
        let commands = Self { all, wanted, result, further, warnings };
        if let Some(flag) = commands.host_flag_among(&WRITING_OTHER_FILES) {
            bail!("with {flag}, the host compiler writes more than its output");
        }
        if LTO_FLAGS.iter().any(|flag| commands.cicc_gets(flag)) {
            bail!("kdump cannot take its line tables out of IR for link-time optimization");
        }
        Ok(Some(commands))
    }

    /// The architectures of all its PTX and machine code, sorted.
    pub fn archs(&self) -> Vec<Arch> {
        let commands = &self.all.dryrun.commands;
        let programs = [ToolkitProgram::Cicc, ToolkitProgram::Ptxas, ToolkitProgram::Nvlink];
        let mut archs = programs.map(|program| archs_of(program, commands)).concat();
        archs.sort();
        archs.dedup();
        archs
    }

    /// Has nvlink read a file in the scratch folder in place of one of the caller's.
    pub fn rename_link_input(&mut self, given: &str, copy: &str) {
        let is_nvlink = |command: &&mut Vec<String>| Kind::of(command) == Some(Kind::Toolkit(ToolkitProgram::Nvlink));
        for word in self.all.dryrun.commands.iter_mut().filter(is_nvlink).flatten().filter(|word| *word == given) {
            *word = format!("{}/{copy}", self.all.work);
        }
    }

    /// Whether cicc must write its files for the host pass. Only then does it write the module id, which the runs for
    /// other architectures read.
    pub fn needs_host_files(&self) -> bool {
        self.wanted == Stage::Object || archs_of(ToolkitProgram::Cicc, &self.all.dryrun.commands).len() > 1
    }

    pub fn has_line_tables(&self) -> bool {
        self.cicc_gets(LINE_TABLES_FLAG) || self.debugs_device_code()
    }

    pub fn debugs_device_code(&self) -> bool {
        self.cicc_gets("-g")
    }

    pub fn is_relocatable(&self) -> bool {
        self.cicc_gets("--device-c")
    }

    /// Whether paths may reach its output in a form that kdump cannot see in the preprocessed text.
    pub fn writes_paths(&self) -> bool {
        self.debugs_device_code() || self.host_flag_among(&WRITING_PATHS).is_some()
    }

    fn host_flag_among(&self, starts: &[&str]) -> Option<&String> {
        let mut words = self.words_of(Kind::HostPreprocessor).chain(self.words_of(Kind::HostCompiler));
        words.find(|word| *word != "-g0" && starts.iter().any(|start| word.starts_with(start)))
    }

    /// The toolkit's folder, by the path that nvcc was called by.
    pub fn toolkit_folder(&self) -> Option<&Path> {
        Path::new(self.all.dryrun.variables.get("_HERE_")?).parent()
    }

    /// The folders that its preprocessors are told to search.
    pub fn header_folders(&self) -> Vec<PathBuf> {
        let words: Vec<_> = self.words_of(Kind::HostPreprocessor).cloned().collect();
        let mut folders = Vec::new();
        for argument in DIALECT.scan(&borrowed(&words)) {
            if ["-I", "-isystem"].iter().any(|flag| argument.words[0].starts_with(flag)) {
                folders.extend(argument.operand.map(PathBuf::from));
            }
        }
        folders
    }

    fn cicc_gets(&self, flag: &str) -> bool {
        self.words_of(Kind::Toolkit(ToolkitProgram::Cicc)).any(|word| word == flag)
    }

    fn words_of(&self, kind: Kind) -> impl Iterator<Item = &String> {
        self.all.dryrun.commands.iter().filter(move |command| Kind::of(command) == Some(kind)).flatten()
    }
}

/// A word with a root in place of the folder that it starts with. A macro stays as it is, since it reaches the code.
pub fn portable_word(word: &str, roots: &Roots) -> String {
    for flag in ["-I", "-isystem"] {
        if let Some(path) = word.strip_prefix(flag) {
            return format!("{flag}{}", roots.portable(path));
        }
    }
    roots.portable(word)
}

pub fn mode_flag(wanted: Stage) -> &'static str {
    match wanted {
        Stage::Ptx => "--ptx",
        Stage::Cubin => "--cubin",
        Stage::Fatbin => "--fatbin",
        _ => "--compile",
    }
}

/// Gives the commands and nvcc's own warnings, unless it refuses or answers in a form that kdump cannot read.
fn dry_run(prober: &mut Prober<'_>, nvcc: &Nvcc, args: &[String]) -> Result<Option<(Dryrun, String)>> {
    let answer = prober.ask(&nvcc.program, args)?;
    if !answer.success {
        // A newer nvcc may no longer know the flags that only kdump passes.
        if nvcc.toolkit.is_untested() {
            return Ok(None);
        }
        bail!("nvcc does not accept the call:\n{}", answer.text.trim());
    }
    let (commands, warnings): (Vec<_>, Vec<_>) =
        answer.text.split_inclusive('\n').partition(|line| line.starts_with("#$ "));
    if let Some(line) = commands.iter().find(|line| !is_plain(&line["#$ ".len()..])) {
        bail!("only a shell can tell what this means: {}", line.trim());
    }
    Ok(Dryrun::read(&answer.text).map(|dryrun| (dryrun, warnings.concat())))
}

/// Whether a shell would do no more with a command than to split it and take off its quotes.
fn is_plain(line: &str) -> bool {
    let is_assignment = line.split_once('=').is_some_and(|(name, _)| !name.contains(' '));
    if is_assignment {
        return true;
    }
    let mut is_quoted = false;
    let mut letters = line.strip_prefix("\"$CICC_PATH").map_or(line.to_owned(), |rest| format!("\"{rest}"));
    letters = letters.replace("\\\\", "").replace("\\\"", "");
    for letter in letters.chars() {
        match letter {
            '"' => is_quoted = !is_quoted,
            '$' | '`' => return false,
            _ if !is_quoted && ";&|<>()*?[]{}~#'".contains(letter) => return false,
            _ => {}
        }
    }
    !is_quoted
}

fn archs_of(program: ToolkitProgram, commands: &[Vec<String>]) -> Vec<Arch> {
    let own = commands.iter().filter(|command| Kind::of(command) == Some(Kind::Toolkit(program)));
    own.filter_map(|command| arch_of(command)).collect()
}

/// Gives the files of a lone architecture the names that they have among several, so that such calls share their steps.
fn name_files_after_arch(commands: &mut [Vec<String>], work: &str, stem: &str, arch: Arch) {
    for ending in ENDINGS_BY_ARCH {
        let old = format!("{stem}.{ending}");
        let new = format!("{stem}.compute_{}.{ending}", arch.code());
        for word in commands.iter_mut().flatten() {
            let Some(start) = word.strip_suffix(&old) else { continue };
            // The stub is also named without its folder, for an `#include`.
            if start.ends_with(&format!("{work}/")) || (start.is_empty() && ending.ends_with("stub.c")) {
                *word = format!("{start}{new}");
            }
        }
    }
}

#[cfg(test)]
#[test]
fn commands_that_need_a_shell_are_told_apart() {
    assert!(is_plain(r#""$CICC_PATH/cicc" -D "A=\"(x)\"" -I"a b""#) && is_plain("PATH=$HOME;"));
    for line in ["gcc -D A=$B", "gcc \"`id`\"", "gcc a*.o", "gcc -DA=(1)", "gcc \"open"] {
        assert!(!is_plain(line), "{line}");
    }
}
