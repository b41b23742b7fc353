//! Reading a blob in whichever form it is stored, and changing that form.
//!
//! A blob has a file of its own, or a pack, or a list of pieces. Each piece has a file of its own, or a pack.

use crate::held::{Held, Part};
use crate::pack::Pack;
use crate::{Hash, Kind, Miss, Result, Store, files};

/// The longest blob that is read.
const MAX_BLOB: u64 = 4 << 30;
/// A smaller file takes one block of the disk in any case.
const SMALLEST_WORTH_PACKING: u64 = 4096;

pub(crate) fn hold(store: &Store, hash: Hash) -> std::result::Result<Held, Miss> {
    let miss = match read_part(store, hash, MAX_BLOB) {
        Ok(part) => return Ok(Held { hash, parts: vec![part] }),
        Err(miss) => miss,
    };
    let pieces = match store.pieces(hash) {
        Ok(pieces) => pieces,
        Err(Miss::Absent) => return Err(miss),
        Err(Miss::Damaged) => return Err(Miss::Damaged),
    };
    if pieces.len() == 1 {
        // The blob itself would be that piece, and is not there.
        return Err(miss);
    }
    let mut parts = Vec::new();
    let mut room = MAX_BLOB;
    for piece in pieces {
        let part = read_part(store, piece.hash, room)?;
        room -= part.size().min(room);
        parts.push(part);
    }
    Ok(Held { hash, parts })
}

fn read_part(store: &Store, hash: Hash, limit: u64) -> std::result::Result<Part, Miss> {
    match read_plain(store, hash, limit) {
        Err(Miss::Absent) => read_pack(store, hash, limit).map(Part::Packed),
        read => read.map(Part::Plain),
    }
}

fn read_plain(store: &Store, hash: Hash, limit: u64) -> std::result::Result<Vec<u8>, Miss> {
    let bytes = files::read(&store.path(Kind::Blob.link(hash)), limit)?;
    if Hash::of(&bytes) == hash { Ok(bytes) } else { Err(Miss::Damaged) }
}

fn read_pack(store: &Store, hash: Hash, limit: u64) -> std::result::Result<Pack, Miss> {
    let pack = Pack::decode(hash, &files::read(&store.path(Kind::Pack.link(hash)), limit)?)?;
    if pack.size <= limit { Ok(pack) } else { Err(Miss::Damaged) }
}

/// Looks at the pack's checksum alone.
pub(crate) fn has_sound_pack(store: &Store, hash: Hash) -> bool {
    read_pack(store, hash, MAX_BLOB).is_ok()
}

/// Unpacks a pack, and compares the result with its name.
pub(crate) fn check_pack(store: &Store, hash: Hash) -> std::result::Result<(), Miss> {
    Held { hash, parts: vec![Part::Packed(read_pack(store, hash, MAX_BLOB)?)] }.into_bytes().map(drop)
}

pub(crate) fn pack(store: &Store, hash: Hash, compress: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Result<()> {
    let link = Kind::Blob.link(hash);
    if store.entry(link).is_none_or(|entry| entry.size < SMALLEST_WORTH_PACKING) {
        return Ok(());
    }
    let Ok(bytes) = read_plain(store, hash, MAX_BLOB) else { return Ok(()) };
    let Some(frame) = compress(&bytes).filter(|frame| frame.len() < bytes.len() / 4 * 3) else { return Ok(()) };
    let pack = Pack::new(bytes.len() as u64, frame);
    // Another library has compressed it, so the only copy goes only once this one has read the result.
    let mut unpacked = Vec::new();
    if pack.unpack_into(&mut unpacked).is_err() || unpacked != bytes {
        return Ok(());
    }
    store.put(Kind::Pack.link(hash), &pack.encode(hash))?;
    store.remove_and_count(link)
}

pub(crate) fn unpack(store: &Store, hash: Hash) -> Result<()> {
    let link = Kind::Pack.link(hash);
    if store.entry(link).is_none() {
        return Ok(());
    }
    let Ok(bytes) = store.blob(hash) else { return Ok(()) };
    store.put(Kind::Blob.link(hash), &bytes)?;
    store.remove_and_count(link)
}
