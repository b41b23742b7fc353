//! Writing an archive, the same bytes for the same units.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context as _, Result};
use kdump_build::internal::{file_safe, label, replace};
use kdump_cache::{Hash, Kind};

use super::archive::{CONTENTS, Contents, Member, UNITS};
use super::{Archive, Digest, WINDOW_BITS};
use crate::terminal::write_json;

const LEVEL: i32 = 7;

/// `readable` holds the files that people read. A blob that is among them is not stored again.
pub fn pack(archive: &Archive, readable: &Path, out: &Path) -> Result<()> {
    let mut members = BTreeMap::new();
    for file in fs::read_dir(readable)? {
        let file = file?;
        let digest = Digest { size: file.metadata()?.len(), blake3: Hash::of_file(&file.path())? };
        members.insert(file.file_name().to_string_lossy().into_owned(), (digest, file.path()));
    }
    let mut held: HashSet<_> = members.values().map(|(digest, _)| *digest).collect();
    let mut add = |name: String, digest: Digest| {
        members.insert(name, (digest, archive.store.path(Kind::Blob.link(digest.blake3))));
    };
    for parcel in archive.parcels() {
        let parcel = parcel?;
        for file in parcel.unit.files().filter(|&file| held.insert(file.into())) {
            let name = file_safe(label(&file.name).rsplit('/').next().unwrap_or_default());
            add(format!("other/{:.16}-{name}", file.blob.to_string()), file.into());
        }
        let bytes = parcel.encode();
        let digest = Digest::of(&bytes);
        archive.store.put_blob(digest.blake3, &bytes)?;
        add(format!("{UNITS}{}", parcel.unit.id), digest);
    }

    let files = members.iter().map(|(path, (digest, _))| Member { path: path.clone(), digest: *digest }).collect();
    let (contents, mut table) = (Contents { files }, Vec::new());
    contents.require_within_limits().context("the archive would be too large to read; export fewer units")?;
    write_json(&mut table, &contents)?;
    Ok(replace(out, |file| {
        let mut encoder = zstd::Encoder::new(file, LEVEL)?;
        // The units' preprocessed texts repeat the same megabytes of headers.
        encoder.long_distance_matching(true)?;
        encoder.window_log(WINDOW_BITS)?;
        encoder.include_checksum(true)?;
        let mut tar = tar::Builder::new(encoder);
        append(&mut tar, CONTENTS, table.len() as u64, table.as_slice())?;
        for (name, (digest, path)) in &members {
            append(&mut tar, name, digest.size, File::open(path)?)?;
        }
        tar.into_inner()?.finish().map(drop)
    })?)
}

fn append(tar: &mut tar::Builder<impl io::Write>, name: &str, size: u64, content: impl Read) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    // Some programs take a time of zero for none. This is the first that a zip file can hold too.
    header.set_mtime(315_619_200);
    tar.append_data(&mut header, name, content)
}
