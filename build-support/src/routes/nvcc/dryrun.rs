//! Reading what `nvcc --dryrun` prints.
//!
//! nvcc quotes its sub-commands carelessly, so it is never shown a path or a macro of the user's. It gets
//! placeholders, which are filled in after its answer has been split into words.

use std::collections::BTreeMap;

use crate::model::shell;
use crate::os::paths::is_absolute;
use crate::tools::msvc;

const MARK: &str = "KDUMP0";

/// The texts that the placeholders stand for.
#[derive(Default)]
pub struct Placeholders {
    pairs: Vec<(String, String)>,
}

impl Placeholders {
    /// A new placeholder. `tail` is a part of it that nvcc may name other files after.
    pub fn hide_as(&mut self, text: &str, tail: &str) -> String {
        let placeholder = format!("{MARK}{}X{tail}", self.pairs.len());
        self.pairs.push((placeholder.clone(), text.to_owned()));
        placeholder
    }

    pub fn hide(&mut self, text: &str) -> String {
        self.hide_as(text, "")
    }

    pub fn fill(&self, word: &str) -> String {
        let mut filled = String::new();
        let mut rest = word;
        while let Some(start) = rest.find(MARK) {
            filled += &rest[..start];
            rest = &rest[start..];
            let (found, text) = match self.pairs.iter().find(|(placeholder, _)| rest.starts_with(placeholder)) {
                Some((placeholder, text)) => (placeholder.as_str(), text.as_str()),
                None => (MARK, MARK),
            };
            filled += text;
            rest = &rest[found.len()..];
        }
        filled + rest
    }
}

#[derive(Default)]
pub struct Dryrun {
    /// The variables that nvcc sets for its sub-commands.
    pub variables: BTreeMap<String, String>,
    /// Each with its program first. Placeholders are still in them.
    pub commands: Vec<Vec<String>>,
}

impl Dryrun {
    /// `toolkit` is the placeholder to put for the toolkit's root.
    pub fn parse(answer: &str, toolkit: &str) -> Option<Self> {
        let here = answer.lines().find_map(|line| line.strip_prefix("#$ _HERE_="))?;
        Self::read(&answer.replace(&format!("{here}/.."), toolkit).replace(here, &format!("{toolkit}/bin")))
    }

    /// Leaves the toolkit's paths as they are.
    pub fn read(answer: &str) -> Option<Self> {
        let mut dryrun = Self::default();
        for line in answer.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            if let Some((name, value)) = line.split_once('=')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                dryrun.variables.insert(name.to_owned(), value.to_owned());
                continue;
            }
            let command = if dryrun.variables.contains_key("_WIN_PLATFORM_") {
                dryrun.command_for_cmd(line)
            } else {
                dryrun.command_for_shell(line)?
            };
            if command.first().is_some_and(|program| program != "rm" && program != "erase") {
                dryrun.commands.push(command);
            }
        }
        Some(dryrun)
    }

    fn command_for_shell(&self, line: &str) -> Option<Vec<String>> {
        let mut command = shell::split_expanding(line, |name| self.variables.get(name).cloned())?;
        // Under `--threads`, each command's streams are redirected to files.
        if let Some(redirection) = command.iter().position(|word| word.starts_with('>') || word.starts_with("2>")) {
            command.truncate(redirection);
        }
        Some(command)
    }

    /// cl's output is given as a last `-o FILE`, as gcc's is.
    fn command_for_cmd(&self, line: &str) -> Vec<String> {
        // cmd takes off the first and the last quote of a line that starts with two.
        let line = match line.strip_prefix("\"\"").and_then(|rest| rest.rsplit_once('"')) {
            Some((inner, after)) => format!("\"{inner}{after}"),
            None => line.to_owned(),
        };
        let mut words = msvc::command_line::split(&line).into_iter().map(as_given);
        let Some(mut program) = words.next() else { return Vec::new() };
        for (name, value) in &self.variables {
            program = program.replace(&format!("%{name}%"), value);
        }
        let mut command = vec![program.replace('\\', "/")];
        let mut output = None;
        while let Some(word) = words.next() {
            if word == ">" {
                // Under `--threads` the other tools' streams are redirected too.
                output = words.next().filter(|file| file.ends_with(".ii")).or(output);
            } else if let Some(file) = word.strip_prefix("-Fo") {
                output = Some(file.to_owned());
            } else if !word.starts_with("2>") {
                command.push(word);
            }
        }
        if let Some(file) = output {
            command.extend(["-o".to_owned(), file]);
        }
        command
    }
}

/// On Windows nvcc makes the paths of sources absolute. This undoes that for a placeholder.
fn as_given(word: String) -> String {
    match word.find(&format!("\\{MARK}")) {
        Some(slash) if is_absolute(&word) => word[slash + 1..].replace('\\', "/"),
        _ => word,
    }
}

/// The files that a word names in the folder `work`.
pub fn files_in<'a>(word: &'a str, work: &'a str) -> impl Iterator<Item = &'a str> {
    word.split(work).skip(1).filter_map(|rest| rest.strip_prefix('/')?.split([',', '"']).next())
}

#[cfg(test)]
#[test]
fn awkward_paths_and_macros_come_through_whole() {
    let mut placeholders = Placeholders::default();
    let toolkit = placeholders.hide("/my \"cuda\"");
    let define = placeholders.hide("A=\"$x,KDUMP00X\"");
    let answer = format!(
        "#$ _HERE_=/my \"cuda\"/bin\n#$ BIN=/my \"cuda\"/bin/../nvvm\nnoise\n#$ rm a\n#$ \"$BIN/cicc\" -D \"{define}\" file=W/a.ptx,b\n"
    );
    let command = &Dryrun::parse(&answer, &toolkit).unwrap().commands.concat();
    let filled: Vec<_> = command.iter().map(|word| placeholders.fill(word)).collect();
    assert_eq!(filled, ["/my \"cuda\"/nvvm/cicc", "-D", "A=\"$x,KDUMP00X\"", "file=W/a.ptx,b"]);
    assert_eq!(files_in(&command[3], "W").collect::<Vec<_>>(), ["a.ptx"]);
}

#[cfg(test)]
#[test]
fn the_commands_for_windows_are_read_like_the_others() {
    let answer = [
        r"#$ _HERE_=C:\my cuda\bin",
        "#$ _WIN_PLATFORM_=x64",
        r"#$ CICC_PATH=C:\my cuda\bin/../nvvm/bin",
        "k.cu",
        r#"#$ cl.exe > "KDUMP01X/k.ii" -E "-IC:\my cuda\bin/../include" "C:\ws\KDUMP02X\k.cu"  2>C:\Temp/err"#,
        r#"#$ ""%CICC_PATH%\cicc" -m64 "KDUMP01X/k.ii"" > C:\Temp/out"#,
        "#$ erase KDUMP01X/k.fatbin",
        r#"#$ cl.exe -Fo"KDUMP01X/k.obj" -c "C:\ws\KDUMP01X\k.cpp" "#,
    ];
    let commands = Dryrun::parse(&answer.join("\r\n"), "KDUMP00X").unwrap().commands;
    let expected = [
        "cl.exe -E -IKDUMP00X/include KDUMP02X/k.cu -o KDUMP01X/k.ii",
        "KDUMP00X/nvvm/bin/cicc -m64 KDUMP01X/k.ii",
        "cl.exe -c KDUMP01X/k.cpp -o KDUMP01X/k.obj",
    ];
    assert_eq!(commands.iter().map(|command| command.join(" ")).collect::<Vec<_>>(), expected);
}
