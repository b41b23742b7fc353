//! Reading and editing a package's `Cargo.toml`, keeping the user's comments, layout and line ends.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result, bail};
use kdump_build::internal::os::RealPath;
use kdump_build::internal::os::replace;
use kdump_build::internal::text::without_byte_order_mark;
use toml_edit::{DocumentMut, Item, Table, Value};

const BUILD_DEPENDENCIES: &str = "build-dependencies";

/// What the `package.build` key says.
pub enum BuildScript {
    /// Cargo runs `build.rs` if there is one.
    Default,
    Named(String),
    Disabled,
}

pub struct CargoManifest {
    document: DocumentMut,
    /// The file's text, without its byte-order mark. The document cannot give that back exactly, since `toml_edit`
    /// changes CRLF line ends and regroups dotted keys.
    text: String,
    /// It is empty if the file has none.
    byte_order_mark: String,
}

impl CargoManifest {
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text)
    }

    fn parse(content: &str) -> Result<Self> {
        let (mark, text) = content.split_at(content.len() - without_byte_order_mark(content.as_bytes()).len());
        let mut text = text.to_owned();
        // A line that is added at the end must not join the last one.
        if !text.ends_with('\n') {
            text.push_str(line_end_of(content));
        }
        Ok(Self { document: text.parse()?, text, byte_order_mark: mark.to_owned() })
    }

    pub fn build_script(&self) -> BuildScript {
        let Some(setting) = self.document.get("package").and_then(|package| package.get("build")) else {
            return BuildScript::Default;
        };
        match setting.as_value() {
            Some(Value::String(path)) => BuildScript::Named(path.value().clone()),
            Some(Value::Boolean(is_enabled)) if *is_enabled.value() => BuildScript::Default,
            _ => BuildScript::Disabled,
        }
    }

    /// Adds a line at the top of `[build-dependencies]`. A manifest that has no such heading gains one at its end.
    pub fn add_build_dependency(&mut self, name: &str, source: Value) -> Result<()> {
        // Cargo would ignore a table with this older name once there is one with the newer.
        let has_older_table = self.document.contains_key("build_dependencies");
        let has_heading = match self.document.get(BUILD_DEPENDENCIES) {
            None if !has_older_table => false,
            Some(Item::Table(table)) if !table.is_dotted() && !table.contains_key(name) => !table.is_implicit(),
            _ => bail!(
                "kdump cannot extend this Cargo.toml; \
                 add `{name} = {source}` to its [{BUILD_DEPENDENCIES}], and run this again"
            ),
        };
        let before = self.document.to_string();
        if !has_heading {
            self.append_heading();
        }
        let table = self.build_dependencies();
        table.insert(name, Item::Value(source));
        // The sort is stable, so it moves the new key to the top and leaves the others in their order.
        table.sort_values_by(|a, _, b, _| (a.get() != name).cmp(&(b.get() != name)));
        self.text = with_added_lines(&self.text, &before, &self.document.to_string());
        Ok(())
    }

    /// Puts the heading `[build-dependencies]` after everything else, including the comments that end the file.
    fn append_heading(&mut self) {
        let final_comments = self.document.trailing().as_str().unwrap_or_default().to_owned();
        self.document.set_trailing("");
        let table = self.build_dependencies();
        table.set_implicit(false);
        table.set_position(Some(isize::MAX));
        table.decor_mut().set_prefix(final_comments + "\n");
    }

    fn build_dependencies(&mut self) -> &mut Table {
        let item = self.document.entry(BUILD_DEPENDENCIES).or_insert_with(toml_edit::table);
        item.as_table_mut().expect("`add_build_dependency` refuses anything but a table")
    }

    /// Replaces the file in one step, so that a full disk loses nothing. The file keeps its permissions, and a link to
    /// it stays a link.
    pub fn write(&self, path: &Path) -> Result<()> {
        // A rename would replace a read-only file too, so the file is first opened for writing.
        let old = File::options().append(true).open(path);
        let permissions = old.with_context(|| format!("cannot write {}", path.display()))?.metadata()?.permissions();
        let content = self.content();
        replace(&path.real_path()?, |file| {
            file.set_permissions(permissions)?;
            file.write_all(content.as_bytes())
        })?;
        Ok(())
    }

    fn content(&self) -> String {
        format!("{}{}", self.byte_order_mark, self.text)
    }
}

/// Copies into `text` the block of lines that an edit added, given the document `before` and `after` that edit.
fn with_added_lines(text: &str, before: &str, after: &str) -> String {
    let position = before.lines().zip(after.lines()).take_while(|(old, new)| old == new).count();
    let added = after.lines().count() - before.lines().count();

    let mut old_lines = text.split_inclusive('\n');
    let mut edited: String = old_lines.by_ref().take(position).collect();
    for line in after.lines().skip(position).take(added) {
        edited.push_str(line);
        edited.push_str(line_end_of(text));
    }
    edited.extend(old_lines);
    edited
}

fn line_end_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_dependency(text: &str) -> Result<String> {
        let mut manifest = CargoManifest::parse(text)?;
        manifest.add_build_dependency("kdump-build", Value::from(1))?;
        Ok(manifest.content())
    }

    #[test]
    fn a_manifest_gains_one_line_however_it_was_saved() {
        for (old, new) in [
            ("[package]", "[package]\n\n[build-dependencies]\nkdump-build = 1\n"),
            (
                "\u{feff}[ build-dependencies ] # A\r\ncc = 1\r\n",
                "\u{feff}[ build-dependencies ] # A\r\nkdump-build = 1\r\ncc = 1\r\n",
            ),
            (
                "[build-dependencies.cc]\na = 1\n",
                "[build-dependencies.cc]\na = 1\n\n[build-dependencies]\nkdump-build = 1\n",
            ),
            (
                "[a.x]\r\n[b]\n[a.y]\r\n# End\n",
                "[a.x]\r\n[b]\n[a.y]\r\n# End\n\r\n[build-dependencies]\r\nkdump-build = 1\r\n",
            ),
            (
                "a.x = 1\nb = 1\na.y = 1\n[build-dependencies]\n",
                "a.x = 1\nb = 1\na.y = 1\n[build-dependencies]\nkdump-build = 1\n",
            ),
            (
                "[build-dependencies]\n# Z\nz = 1\na.workspace = true\n\n[b]\n",
                "[build-dependencies]\nkdump-build = 1\n# Z\nz = 1\na.workspace = true\n\n[b]\n",
            ),
        ] {
            assert_eq!(with_dependency(old).unwrap(), new);
        }
    }

    #[test]
    fn a_table_with_no_place_for_a_line_is_left_to_the_user() {
        assert!(with_dependency("build-dependencies = { cc = 1 }\n").is_err());
        assert!(with_dependency("build-dependencies.cc = 1\n").is_err());
        assert!(with_dependency("[build-dependencies]\nkdump-build = { package = 'other' }\n").is_err());
    }
}
