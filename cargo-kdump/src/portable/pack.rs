//! Writing an archive. The same units always give the same bytes.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use kdump_build::internal::records::{Stored, label};
use kdump_build::internal::text::file_safe;
use kdump_cache::{Kind, Store};

use super::Archive;
use crate::os::named_file;
use crate::portable::contents::{CONTENTS_FILE, Contents, Member, UNITS_FOLDER};
use crate::portable::digest::Digest;
use crate::portable::format::WINDOW_BITS;
use crate::text::terminal::write_json;

const COMPRESSION_LEVEL: i32 = 7;
/// The time of every file, in January 1980. Some programs take zero for no time, and zip holds no earlier year.
const MODIFICATION_TIME: u64 = 315_619_200;

/// A file on disk that goes into the archive.
struct Input {
    path: PathBuf,
    digest: Digest,
}

impl Input {
    fn blob(store: &Store, digest: Digest) -> Self {
        Self { path: store.path(Kind::Blob.link(digest.blake3)), digest }
    }
}

/// The files to pack, by their names in the archive.
type Inputs = BTreeMap<String, Input>;

/// Writes the units of `archive` to the file `out`, with the files for people that are in the folder `readable`.
pub fn pack(archive: &Archive, readable: &Path, out: &Path) -> Result<()> {
    let mut inputs = files_in(readable)?;
    add_units(archive, &mut inputs)?;
    let contents = table_of_contents(&inputs)?;
    named_file::write_with(out, |file| write_tar_zst(file, &contents, &inputs))
}

fn files_in(folder: &Path) -> Result<Inputs> {
    let mut inputs = Inputs::new();
    for file in fs::read_dir(folder)? {
        let file = file?;
        let name = file.file_name().to_string_lossy().into_owned();
        let path = file.path();
        let digest = Digest::of_file(&path)?;
        inputs.insert(name, Input { path, digest });
    }
    Ok(inputs)
}

/// Adds each unit's records, and those of its files whose content is not among the inputs yet.
fn add_units(archive: &Archive, inputs: &mut Inputs) -> Result<()> {
    let mut included: HashSet<Digest> = inputs.values().map(|input| input.digest).collect();
    for &id in &archive.units {
        let portable = archive.portable_unit(id)?;
        for file in portable.unit.files() {
            let digest = Digest::from(file);
            if included.insert(digest) {
                inputs.insert(name_in_archive(file), Input::blob(&archive.store, digest));
            }
        }
        let records = portable.encode();
        let digest = Digest::of(&records);
        archive.store.put_blob(digest.blake3, &records)?;
        inputs.insert(format!("{UNITS_FOLDER}{id}"), Input::blob(&archive.store, digest));
    }
    Ok(())
}

/// The name of a header or an intermediate. The start of its hash keeps files of the same name apart.
fn name_in_archive(file: &Stored) -> String {
    let path = label(&file.name);
    let file_name = path.rsplit('/').next().unwrap_or_default();
    format!("other/{:.16}-{}", file.blob.to_string(), file_safe(file_name))
}

fn table_of_contents(inputs: &Inputs) -> Result<Vec<u8>> {
    let files = inputs.iter().map(|(name, input)| Member { path: name.clone(), digest: input.digest }).collect();
    let contents = Contents { files };
    contents.require_within_limits().context("the archive would be too large to read; export fewer units")?;
    let mut json = Vec::new();
    write_json(&mut json, &contents)?;
    Ok(json)
}

fn write_tar_zst(out: &mut File, contents: &[u8], inputs: &Inputs) -> io::Result<()> {
    let mut encoder = zstd::Encoder::new(out, COMPRESSION_LEVEL)?;
    // The units' preprocessed texts repeat the same megabytes of headers.
    encoder.long_distance_matching(true)?;
    encoder.window_log(WINDOW_BITS)?;
    encoder.include_checksum(true)?;

    let mut tar = tar::Builder::new(encoder);
    append(&mut tar, CONTENTS_FILE, contents.len() as u64, contents)?;
    for (name, input) in inputs {
        append(&mut tar, name, input.digest.size, File::open(&input.path)?)?;
    }
    tar.into_inner()?.finish()?;
    Ok(())
}

fn append(tar: &mut tar::Builder<impl Write>, name: &str, size: u64, content: impl Read) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(MODIFICATION_TIME);
    tar.append_data(&mut header, name, content)
}
