//! Reading a call of nvcc. Nothing here writes or runs anything.

use std::path::Path;

use kdump_build::internal::flags::{Argument, Property, Treatment};
use kdump_build::internal::os::platform::{LIBRARY_ENDING, OBJECT_ENDING};
use kdump_build::internal::os::with_slashes;
use kdump_build::internal::records::Stage;
use kdump_build::internal::text::shell;

use super::flags::{ABOUT_THE_CALL, DIALECT, FORWARDED};
use super::passed_on::Reason;

/// The most options files that one call may name, those within others included.
const MAX_OPTIONS_FILES: usize = 64;

/// A call that kdump can build.
#[derive(Debug, Default)]
pub struct Call {
    /// What it makes of each source.
    pub stage: Option<Stage>,
    /// What it then makes of all its inputs together.
    pub joining: Option<Joining>,
    /// Its sources, and for a joining also its objects and libraries, in order.
    pub inputs: Vec<String>,
    /// The words that bear on the code, as they were given.
    pub flags: Vec<String>,
    pub output: Option<String>,
    pub output_folder: Option<String>,
    pub dependencies: Dependencies,
    pub is_verbose: bool,
    /// How many tools nvcc was told to run at once. Zero means one for each CPU.
    pub threads: Option<usize>,
    takes_all_for_cuda: bool,
    forwards_unknown_flags: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Joining {
    Library,
    DeviceLink,
}

impl Joining {
    pub fn flag(self) -> &'static str {
        if self == Self::Library { "-lib" } else { "-dlink" }
    }

    fn default_output(self) -> String {
        if self == Self::Library { format!("a.{LIBRARY_ENDING}") } else { format!("a_dlink.{OBJECT_ENDING}") }
    }
}

#[derive(Debug, Default)]
pub struct Dependencies {
    /// `-MD` or `-MMD` is among them if a file is wanted.
    pub flags: Vec<&'static str>,
    pub file: Option<String>,
    pub target: Option<String>,
}

impl Dependencies {
    pub fn are_wanted(&self) -> bool {
        self.flags.iter().any(|flag| flag.ends_with('D'))
    }
}

impl Call {
    /// `folder` is the current one.
    pub fn read(words: Vec<String>, folder: &Path) -> Result<Self, Reason> {
        let words = with_options_files(words, folder)?;
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let mut call = Self::default();
        let mut unknown = Vec::new();
        for argument in DIALECT.scan(&words) {
            match argument.row {
                Some(row) if ABOUT_THE_CALL.iter().any(|own| own.names == row.names) => {
                    call.take(row.names[0], &argument)?
                }
                Some(_) if is_refused(&argument) => return Err(Reason::Flag),
                Some(_) => call.flags.extend(argument.words.iter().map(|&word| word.to_owned())),
                None if argument.words[0] == "-" => return Err(Reason::OtherInput),
                None if argument.words[0].starts_with('-') => {
                    unknown.push(argument.words[0]);
                    call.flags.push(argument.words[0].to_owned());
                }
                None => call.inputs.push(argument.words[0].to_owned()),
            }
        }
        if call.stage.is_none() && call.joining.is_none() {
            return Err(if call.inputs.is_empty() { Reason::Query } else { Reason::Link });
        }
        let is_forwarded = |word: &&str| call.forwards_unknown_flags && FORWARDED.first_argument(&[word]).row.is_some();
        if !unknown.iter().all(is_forwarded) {
            return Err(Reason::Flag);
        }
        if let Some(joining) = call.joining {
            call.prepare_to_join(joining)?;
        }
        call.check_files()?;
        Ok(call)
    }

    /// Takes a flag of [`ABOUT_THE_CALL`].
    fn take(&mut self, name: &'static str, argument: &Argument<'_>) -> Result<(), Reason> {
        let operand = || argument.operand.map(str::to_owned).ok_or(Reason::UnusualArgument);
        match name {
            "-c" => self.set_stage(Stage::Object)?,
            "-dc" | "-dw" => {
                self.set_stage(Stage::Object)?;
                self.flags.push(format!("-rdc={}", name == "-dc"));
            }
            "-ptx" => self.set_stage(Stage::Ptx)?,
            "-cubin" => self.set_stage(Stage::Cubin)?,
            "-fatbin" => self.set_stage(Stage::Fatbin)?,
            "-lib" | "-dlink" => {
                let joining = if name == "-lib" { Joining::Library } else { Joining::DeviceLink };
                if self.joining.replace(joining).is_some() {
                    return Err(Reason::Link);
                }
            }
            "-link" => return Err(Reason::Link),
            "-V" => return Err(Reason::Query),
            "-o" => set_once(&mut self.output, operand()?)?,
            "-odir" => set_once(&mut self.output_folder, operand()?)?,
            "-x" if operand()? == "cu" => {
                self.takes_all_for_cuda = true;
                self.flags.push("-x=cu".into());
            }
            "-x" => return Err(Reason::OtherInput),
            "-MD" | "-MMD" | "-MP" => self.dependencies.flags.push(name),
            "-MF" => set_once(&mut self.dependencies.file, operand()?)?,
            "-MT" => set_once(&mut self.dependencies.target, operand()?)?,
            "-v" => self.is_verbose = true,
            "-t" => self.threads = Some(operand()?.parse().map_err(|_| Reason::UnusualArgument)?),
            "-forward-unknown-to-host-compiler" => {
                self.forwards_unknown_flags = true;
                self.flags.push(argument.words[0].to_owned());
            }
            _ => return Err(Reason::Flag),
        }
        Ok(())
    }

    fn set_stage(&mut self, stage: Stage) -> Result<(), Reason> {
        if self.stage.replace(stage).is_some_and(|earlier| earlier != stage) {
            Err(Reason::UnusualArgument)
        } else {
            Ok(())
        }
    }

    pub fn sources(&self) -> Vec<&String> {
        self.inputs.iter().filter(|input| self.joining.is_none() || !is_compiled(input)).collect()
    }

    fn prepare_to_join(&mut self, joining: Joining) -> Result<(), Reason> {
        // Archiving objects is no work worth a cache.
        if joining == Joining::Library && self.sources().is_empty() {
            return Err(Reason::Link);
        }
        // Unless it is told otherwise, nvcc compiles the sources of a device link in another way than `-c` would.
        let names_mode = self.flags.iter().any(|flag| flag.starts_with("-rdc") || flag.starts_with("--relocatable-"));
        if joining == Joining::DeviceLink && !self.sources().is_empty() && !names_mode {
            return Err(Reason::Link);
        }
        let has_other_wishes = self.stage.is_some() || self.output_folder.is_some() || self.dependencies.are_wanted();
        if has_other_wishes || self.takes_all_for_cuda || self.is_verbose {
            return Err(Reason::Link);
        }
        self.stage = Some(Stage::Object);
        self.output.get_or_insert_with(|| joining.default_output());
        Ok(())
    }

    fn check_files(&self) -> Result<(), Reason> {
        let sources = self.sources();
        let is_cuda =
            |source: &&String| source.ends_with(".cu") || (self.takes_all_for_cuda && has_source_ending(source));
        if self.inputs.is_empty() || !sources.iter().all(is_cuda) {
            return Err(Reason::OtherInput);
        }
        // nvcc names its own files after the source, and does not always quote them.
        let has_plain_name = |source: &&String| {
            with_slashes(source)
                .rsplit('/')
                .next()
                .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-+.".contains(c)))
        };
        let Dependencies { flags, file, target } = &self.dependencies;
        let names_one_result = (self.output.is_some() && self.joining.is_none()) || file.is_some() || target.is_some();
        let has_stray_flags =
            !self.dependencies.are_wanted() && (file.is_some() || target.is_some() || !flags.is_empty());
        if !sources.iter().all(has_plain_name) || (names_one_result && sources.len() > 1) || has_stray_flags {
            return Err(Reason::UnusualArgument);
        }
        Ok(())
    }

    /// Where nvcc writes what it makes of a source.
    pub fn output_for(&self, source: &str) -> String {
        let ending = match self.stage {
            Some(Stage::Object) => OBJECT_ENDING,
            stage => stage.map_or("", Stage::ending),
        };
        self.output.clone().unwrap_or_else(|| self.in_output_folder(&format!("{}.{ending}", stem_of(source))))
    }

    pub fn dependency_file_for(&self, source: &str) -> String {
        let beside_output = || Path::new(&self.output_for(source)).with_extension("d").display().to_string();
        self.dependencies.file.clone().unwrap_or_else(beside_output)
    }

    /// Unless it is told otherwise, nvcc names an object there, whatever it makes.
    pub fn dependency_target_for(&self, source: &str) -> String {
        let named = self.dependencies.target.clone().or(self.output.clone());
        self.in_output_folder(&named.unwrap_or_else(|| format!("{}.{OBJECT_ENDING}", stem_of(source))))
    }

    fn in_output_folder(&self, name: &str) -> String {
        match &self.output_folder {
            Some(folder) => format!("{folder}/{name}"),
            None => name.to_owned(),
        }
    }
}

/// Whether a flag chooses other outputs, or makes a tool read what no key covers.
fn is_refused(argument: &Argument<'_>) -> bool {
    matches!(argument.treatment, Treatment::Refused(_)) || argument.has(Property::Unaccountable)
}

fn set_once(place: &mut Option<String>, value: String) -> Result<(), Reason> {
    if place.replace(value).is_some() { Err(Reason::UnusualArgument) } else { Ok(()) }
}

pub fn stem_of(source: &str) -> String {
    Path::new(source).file_stem().unwrap_or_default().display().to_string()
}

fn is_compiled(input: &str) -> bool {
    input.rsplit_once('.').is_some_and(|(_, ending)| ["o", "a", OBJECT_ENDING, LIBRARY_ENDING].contains(&ending))
}

fn has_source_ending(source: &str) -> bool {
    [".c", ".cc", ".cpp", ".cxx", ".cuh", ".h", ".hpp"].iter().any(|ending| source.ends_with(ending))
}

/// Puts the words of each options file in its place.
fn with_options_files(mut words: Vec<String>, folder: &Path) -> Result<Vec<String>, Reason> {
    for _ in 0..MAX_OPTIONS_FILES {
        let borrowed: Vec<_> = words.iter().map(String::as_str).collect();
        let arguments = DIALECT.scan(&borrowed);
        let Some(position) = arguments.iter().position(|argument| argument.has(Property::OptionsFiles)) else {
            return Ok(words);
        };
        let start: usize = arguments[..position].iter().map(|argument| argument.words.len()).sum();
        let end = start + arguments[position].words.len();
        let mut contents = Vec::new();
        for file in arguments[position].operand.ok_or(Reason::UnusualArgument)?.split(',') {
            contents.extend(words_in(&folder.join(file)).ok_or(Reason::UnusualArgument)?);
        }
        words.splice(start..end, contents);
    }
    Err(Reason::UnusualArgument)
}

/// `None` unless nvcc is sure to read the file as a shell would.
fn words_in(file: &Path) -> Option<Vec<String>> {
    if !file.is_file() {
        return None;
    }
    let text = std::fs::read_to_string(file).ok()?;
    let is_plain = !text.contains(['\\', '\'', '#', '\0']) && !text.starts_with(|c: char| !c.is_ascii());
    let words = shell::split(&text).filter(|_| is_plain)?;
    // In a macro, quotes may be meant for the code.
    let has_quoted_macro = text.split_whitespace().any(|word| word.contains("-D") && word.contains('"'));
    if has_quoted_macro { None } else { Some(words) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Call, Reason> {
        Call::read(shell::split(line).unwrap(), Path::new("/nonexistent"))
    }

    #[test]
    fn a_call_of_cmake_s_is_taken_apart() {
        let call =
            read("-forward-unknown-to-host-compiler -DA=1 -O3 -fPIC -t0 -MD -MT t -MF d -x cu -c k/a.cpp -o a.o")
                .unwrap();
        assert_eq!(call.flags, ["-forward-unknown-to-host-compiler", "-DA=1", "-O3", "-fPIC", "-x=cu"]);
        assert_eq!((call.stage, call.threads), (Some(Stage::Object), Some(0)));
        let source = &call.inputs[0];
        assert_eq!(
            [call.output_for(source), call.dependency_file_for(source), call.dependency_target_for(source)],
            ["a.o", "d", "t"]
        );
    }

    #[test]
    fn other_calls_have_their_reasons() {
        for (line, reason) in [
            ("--version", Reason::Query),
            ("--dryrun -c a.cu", Reason::Query),
            ("a.cu -o a", Reason::Link),
            ("--lib a.o -o a.a", Reason::Link),
            ("-c a.cpp", Reason::OtherInput),
            ("-x cu -c -", Reason::OtherInput),
            ("-c a.cu --time t", Reason::Flag),
            ("-c a.cu --keep", Reason::Flag),
            ("-c a.cu -fPIC", Reason::Flag),
            ("-c a.cu --not-yet-invented", Reason::Flag),
            ("-E a.cu", Reason::Flag),
            ("-c -ptx a.cu", Reason::UnusualArgument),
            ("-c a.cu b.cu -o a.o", Reason::UnusualArgument),
            ("-c a.cu --options-file missing", Reason::UnusualArgument),
        ] {
            assert_eq!(read(line).unwrap_err(), reason, "{line}");
        }
    }
}
