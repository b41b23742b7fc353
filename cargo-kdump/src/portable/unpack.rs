//! Reading an archive's tar stream into a store, without trusting anything in it.

use std::collections::HashMap;
use std::io::{self, Read};

use anyhow::{Context as _, Result, bail, ensure};
use kdump_cache::Store;
use tar::{Entries, Entry, EntryType};

use crate::portable::contents::{CONTENTS_FILE, Contents, MAX_MEMBERS, require_contained_path, require_size};
use crate::portable::deferred_error::DeferredError;
use crate::portable::digest::Digest;
use crate::portable::format::{MAX_FILE, MAX_RECORD, read_json};

/// The size of the longest name, and of the longest extended header that tar programs add.
const MAX_HEADER: u64 = 4096;
/// Each file may follow entries for its long name and its extended header.
const MAX_TAR_ENTRIES: usize = 3 * MAX_MEMBERS;
/// How much is read after the last entry.
const MAX_PADDING: u64 = 1 << 20;
const DAMAGED: &str = "it is damaged or cut short";

/// Stores every file as a blob. Since the table of contents comes first, no more is unpacked than it declares.
pub fn unpack(stream: impl Read, store: &Store) -> Result<Contents> {
    let mut tar = tar::Archive::new(stream);
    let mut files = Files::of(&mut tar)?;
    let Some(first) = files.next_file()? else {
        read_to_checksum(tar)?;
        bail!("it is empty");
    };
    let contents = read_contents(first)?;

    let mut expected: HashMap<&str, Digest> =
        contents.files.iter().map(|member| (member.path.as_str(), member.digest)).collect();
    ensure!(expected.len() == contents.files.len(), "{CONTENTS_FILE} lists a file twice");
    while let Some(file) = files.next_file()? {
        let Some(digest) = expected.remove(file.name.as_str()) else {
            bail!("`{}` is not in {CONTENTS_FILE}, or comes twice", file.name);
        };
        store_blob(file, digest, store)?;
    }
    read_to_checksum(tar)?;
    if let Some(name) = expected.keys().min() {
        bail!("it lacks `{name}`");
    }
    Ok(contents)
}

/// A regular file in a tar stream.
struct TarFile<'a, R: Read> {
    name: String,
    content: Entry<'a, R>,
}

/// Reads the regular files of a tar stream. It skips folders, and refuses every other kind of entry.
struct Files<'a, R: Read> {
    entries: Entries<'a, R>,
    entries_read: usize,
}

impl<'a, R: Read> Files<'a, R> {
    fn of(tar: &'a mut tar::Archive<R>) -> Result<Self> {
        // The entries are read raw, since the tar crate would read a long name of any length into memory.
        Ok(Self { entries: tar.entries()?.raw(true), entries_read: 0 })
    }

    fn next_file(&mut self) -> Result<Option<TarFile<'a, R>>> {
        let mut long_name = None;
        while let Some(entry) = self.next_entry()? {
            let kind = entry.header().entry_type();
            if matches!(kind, EntryType::GNULongName | EntryType::XHeader | EntryType::XGlobalHeader) {
                require_size("a file's header", entry.size(), MAX_HEADER)?;
                let header = read_to_end(entry)?;
                if kind == EntryType::GNULongName {
                    long_name = Some(header);
                }
                continue;
            }

            let name = long_name.take().unwrap_or_else(|| entry.header().path_bytes().into_owned());
            let name = String::from_utf8_lossy(&name);
            let name = name.trim_end_matches('\0').trim_start_matches("./");
            require_contained_path(name)?;
            match kind {
                EntryType::Regular => {
                    let limit = if name == CONTENTS_FILE { MAX_RECORD } else { MAX_FILE };
                    require_size(name, entry.size(), limit)?;
                    return Ok(Some(TarFile { name: name.to_owned(), content: entry }));
                }
                EntryType::Directory if entry.size() == 0 => {}
                EntryType::Link | EntryType::Symlink | EntryType::GNULongLink => bail!("`{name}` is a link"),
                _ => bail!("`{name}` is not a plain file"),
            }
        }
        Ok(None)
    }

    fn next_entry(&mut self) -> Result<Option<Entry<'a, R>>> {
        let Some(entry) = self.entries.next() else { return Ok(None) };
        let entry = entry.context(DAMAGED)?;
        ensure!(self.entries_read <= MAX_TAR_ENTRIES, "it has more than {MAX_MEMBERS} files");
        self.entries_read += 1;
        Ok(Some(entry))
    }
}

fn read_contents(file: TarFile<'_, impl Read>) -> Result<Contents> {
    ensure!(file.name == CONTENTS_FILE, "it does not start with {CONTENTS_FILE}, as those of `cargo kdump export` do");
    let contents: Contents = read_json(&read_to_end(file.content)?)?;
    contents.require_within_limits()?;
    Ok(contents)
}

fn store_blob(file: TarFile<'_, impl Read>, digest: Digest, store: &Store) -> Result<()> {
    let has_size = file.content.size() == digest.size;
    let mut content = DeferredError::new(file.content);
    let is_intact = has_size && store.put_blob_from(digest.blake3, &mut content)?;
    content.finish().context(DAMAGED)?;
    ensure!(is_intact, "`{}` does not have the size and hash that {CONTENTS_FILE} gives", file.name);
    Ok(())
}

/// Reads past tar's padding, so that zstd reaches the checksum that follows it.
fn read_to_checksum(tar: tar::Archive<impl Read>) -> Result<()> {
    io::copy(&mut tar.into_inner().take(MAX_PADDING), &mut io::sink()).context(DAMAGED)?;
    Ok(())
}

fn read_to_end(mut entry: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    entry.read_to_end(&mut bytes).context(DAMAGED)?;
    Ok(bytes)
}
