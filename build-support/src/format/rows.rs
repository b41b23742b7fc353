//! The rows that several kinds of record have. A reader passes over the fields after those that it knows.

use kdump_cache::{Hash, Record};

use crate::model::blob::Blob;
use crate::model::request::{Caller, Request, Setting, SettingKey};
use crate::model::roots::Roots;
use crate::model::stage::Stage;
use crate::model::step::Command;
use crate::model::tag::Tag;

/// A named file whose content is a blob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub name: String,
    pub blob: Hash,
    pub size: u64,
}

impl Stored {
    pub fn new(name: &str, blob: &Blob) -> Self {
        Self { name: name.to_owned(), blob: blob.hash, size: blob.size }
    }

    pub(super) fn fields(&self) -> Vec<String> {
        vec![self.name.clone(), self.blob.to_string(), self.size.to_string()]
    }

    pub(super) fn from_fields(fields: &[String]) -> Option<Self> {
        let [name, blob, size, ..] = fields else { return None };
        Some(Self { name: name.clone(), blob: Hash::parse(blob)?, size: size.parse().ok()? })
    }
}

pub(super) fn read_hashes(fields: &[String]) -> Option<Vec<Hash>> {
    fields.iter().map(|field| Hash::parse(field)).collect()
}

/// A file that is no stage has an empty field.
pub(super) fn stage_field(stage: Option<Stage>) -> &'static str {
    stage.map_or("", Stage::name)
}

pub(super) fn read_stage(field: &str) -> Option<Stage> {
    if field.is_empty() { None } else { Some(Stage::from_stored(field)) }
}

pub(super) fn write_pairs(tag: &str, pairs: &[(String, String)], record: &mut Record) {
    for (name, value) in pairs {
        record.push(tag, [name, value]);
    }
}

/// The row is there in any case, and has a field if the answer is yes.
pub(super) fn write_imported(is_imported: bool, record: &mut Record) {
    record.push("imported", is_imported.then_some("true"));
}

pub(super) fn write_command(command: &Command, record: &mut Record) {
    record.push("command", [&command.program].into_iter().chain(&command.args));
    write_pairs("variable", &command.variables, record);
    record.set("in-package", command.in_package);
    record.push("stdout", &command.stdout);
    if let Some(before) = &command.before {
        let mut inner = Record::new();
        write_command(before, &mut inner);
        record.nest("before", &inner);
    }
}

pub(super) fn read_command(record: &Record) -> Option<Command> {
    let mut command = read_own_command(record)?;
    if let Some(inner) = record.nested("before").next() {
        command.before = Some(Box::new(read_own_command(&inner?)?));
    }
    Some(command)
}

fn read_own_command(record: &Record) -> Option<Command> {
    let (program, args) = record.row("command")?.split_first()?;
    Some(Command {
        program: program.clone(),
        args: args.to_vec(),
        variables: record.pairs("variable")?,
        in_package: record.parsed("in-package")?,
        stdout: record.get("stdout").map(str::to_owned),
        before: None,
    })
}

pub fn write_roots(roots: &Roots, record: &mut Record) {
    record.set("package-root", roots.package.display());
    write_pairs("root", &roots.named, record);
}

pub fn read_roots(record: &Record) -> Option<Roots> {
    Some(Roots { package: record.get("package-root")?.into(), named: record.pairs("root")? })
}

pub(super) fn tag_fields(tag: &Tag) -> Vec<String> {
    let Tag { name, function, file, first, last, symbols } = tag.clone();
    [vec![name, function, file, first.to_string(), last.to_string()], symbols].concat()
}

pub(super) fn write_tags(tags: &[Tag], record: &mut Record) {
    for tag in tags {
        record.push("tag", tag_fields(tag));
    }
}

pub(super) fn read_tags(record: &Record) -> Option<Vec<Tag>> {
    record.rows("tag").map(read_tag).collect()
}

fn read_tag(fields: &[String]) -> Option<Tag> {
    let [name, function, file, first, last, symbols @ ..] = fields else { return None };
    Some(Tag {
        name: name.clone(),
        function: function.clone(),
        file: file.clone(),
        first: first.parse().ok()?,
        last: last.parse().ok()?,
        symbols: symbols.to_vec(),
    })
}

pub fn write_request(request: &Request, record: &mut Record) {
    record.set("caller", request.caller);
    record.push("package", [&request.package, &request.version]);
    record.set("package-root", request.package_dir.display());
    record.set("out-dir", request.out_dir.display());
    record.set("name", &request.name);
    record.push("emit", request.emit.iter().map(|stage| stage.name()));
    for setting in &request.settings {
        record.push("setting", [setting.key.name(), &setting.value, &setting.only]);
    }
}

pub(super) fn read_request(record: &Record) -> Option<Request> {
    let [package, version, ..] = record.row("package")? else { return None };
    Some(Request {
        caller: Caller::from_stored(record.get("caller")?),
        package: package.clone(),
        version: version.clone(),
        package_dir: record.get("package-root")?.into(),
        out_dir: record.get("out-dir")?.into(),
        name: record.get("name")?.to_owned(),
        settings: record.rows("setting").map(read_setting).collect::<Option<_>>()?,
        emit: record.row("emit")?.iter().map(|name| Stage::from_stored(name)).collect(),
    })
}

fn read_setting(fields: &[String]) -> Option<Setting> {
    let [key, value, only, ..] = fields else { return None };
    Some(Setting { key: SettingKey::from_stored(key), value: value.clone(), only: only.clone() })
}
