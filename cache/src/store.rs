use std::fmt;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use crate::error::At;
use crate::layout::{self, Layout};
use crate::{Entry, Hash, Kind, Link, Record, Result};

/// The longest record that is read. Real ones are a thousand times smaller.
const MAX_RECORD: u64 = 256 << 20;
/// The longest blob that is read.
const MAX_BLOB: u64 = 4 << 30;
const PIECE: &str = "piece";

/// Why an entry could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Miss {
    /// It was never stored, or was removed.
    Absent,
    /// It is there, but unreadable or not what was stored.
    Damaged,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Miss::Absent => "missing",
            Miss::Damaged => "damaged",
        })
    }
}

/// A cache folder. Any number of threads and processes may use one at once.
#[derive(Debug)]
pub struct Store {
    pub(crate) layout: Layout,
    /// Bytes written and not yet added to the usage file.
    pub(crate) added: AtomicU64,
}

impl Store {
    /// A store for reading. Nothing is created, and a missing folder is an empty store.
    pub fn at(root: &Path) -> Self {
        Self { layout: Layout::new(root), added: AtomicU64::new(0) }
    }

    /// Makes the folder and its tag, if they are missing. This must precede writing.
    pub fn create(&self) -> Result<()> {
        self.layout.create()
    }

    /// The folder.
    pub fn root(&self) -> &Path {
        &self.layout.root
    }

    /// Whether kdump has made a cache in the folder.
    pub fn is_cache(&self) -> bool {
        self.layout.is_cache()
    }

    /// A place for data derived from the store, which may be deleted at any time.
    #[doc(hidden)]
    pub fn catalog_folder(&self) -> PathBuf {
        self.layout.place("catalog")
    }

    /// The file that holds an entry.
    #[doc(hidden)]
    pub fn path(&self, link: Link) -> PathBuf {
        self.layout.entry(link)
    }

    /// Stores bytes whose hash the caller has computed, replacing a damaged copy.
    pub fn put_blob(&self, hash: Hash, bytes: &[u8]) -> Result<()> {
        self.put(Kind::Blob.link(hash), bytes)
    }

    /// Stores a stream without holding it in memory. If it does not have this hash, nothing is stored and it says so.
    pub fn put_blob_from(&self, hash: Hash, from: &mut impl io::Read) -> Result<bool> {
        let (path, mut file) = (self.path(Kind::Blob.link(hash)), self.layout.temporary("tmp")?);
        if Hash::of_copy(from, file.as_file_mut()).at("write", &path)? != hash {
            return Ok(false);
        }
        let size = file.as_file().metadata().at("write", &path)?.len();
        self.layout.put_in_place(file, &path)?;
        self.added.fetch_add(size, Ordering::Relaxed);
        Ok(true)
    }

    /// Whether a blob is there and undamaged. If so, it is marked as used now.
    #[doc(hidden)]
    pub fn keep_blob(&self, hash: Hash) -> bool {
        let link = Kind::Blob.link(hash);
        self.touch(link) && self.parts(link).into_iter().all(|part| self.links_if_sound(part).is_ok())
    }

    /// Stores bytes as pieces that end at these offsets, so that the blobs which share a piece store it once.
    ///
    /// It is read, touched and linked to as one blob, but has no file or entry of its own.
    #[doc(hidden)]
    pub fn put_blob_in_pieces(&self, hash: Hash, bytes: &[u8], ends: &[usize]) -> Result<()> {
        let (mut list, mut start) = (Record::new(), 0);
        for &end in ends.iter().chain([&bytes.len()]) {
            let Some(piece) = bytes.get(start..end) else { continue };
            let name = Hash::of(piece);
            self.put_blob(name, piece)?;
            list.set(PIECE, name);
            start = end;
        }
        self.put_record(Kind::List.link(hash), list)
    }

    fn pieces(&self, hash: Hash) -> std::result::Result<Vec<Link>, Miss> {
        let piece = |row: &[String]| Some(Kind::Blob.link(Hash::parse(row.first()?)?));
        self.record(Kind::List.link(hash))?.rows(PIECE).map(piece).collect::<Option<_>>().ok_or(Miss::Damaged)
    }

    /// The entries that hold what a link names: itself, or a list and its pieces.
    fn parts(&self, link: Link) -> Vec<Link> {
        let pieces = (link.kind == Kind::Blob).then(|| self.pieces(link.hash).ok()).flatten();
        pieces.map_or(vec![link], |pieces| [vec![Kind::List.link(link.hash)], pieces].concat())
    }

    /// Reads a blob and checks it against its name.
    pub fn blob(&self, hash: Hash) -> std::result::Result<Vec<u8>, Miss> {
        let bytes = read(&self.path(Kind::Blob.link(hash)), MAX_BLOB).or_else(|miss| {
            let mut whole = Vec::new();
            for piece in self.pieces(hash).map_err(|other| if other == Miss::Absent { miss } else { other })? {
                whole.extend_from_slice(&read(&self.path(piece), MAX_BLOB - whole.len() as u64)?);
            }
            Ok(whole)
        })?;
        if Hash::of(&bytes) == hash { Ok(bytes) } else { Err(Miss::Damaged) }
    }

    /// Copies a blob, without holding one that was stored whole in memory. After an error, discard what was written.
    pub fn copy_blob(&self, hash: Hash, to: &mut impl io::Write) -> io::Result<()> {
        let path = self.path(Kind::Blob.link(hash));
        if !path.is_file() {
            return to.write_all(&self.blob(hash).map_err(|_| io::ErrorKind::InvalidData)?);
        }
        let is_sound = Hash::of_copy(&mut fs::File::open(path)?, to)? == hash;
        if is_sound { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    /// Removes the entries of a blob or record that are damaged, so that a look at their names tells so.
    #[doc(hidden)]
    pub fn discard(&self, link: Link) {
        for part in self.parts(link).into_iter().chain((link.kind == Kind::Blob).then(|| Kind::List.link(link.hash))) {
            if self.links_if_sound(part) == Err(Miss::Damaged) {
                let _ = self.remove(part);
            }
        }
    }

    /// Stores a record. Store what it links to first.
    pub fn put_record(&self, link: Link, mut record: Record) -> Result<()> {
        record.relink(|link| self.parts(link));
        // With its own name inside, a record that is copied over another is seen to be damage.
        record.remove("self");
        record.push("self", [link.kind.folder(), &link.hash.to_string()]);
        self.put(link, record.encode().as_bytes())
    }

    /// Reads a record and checks its seal and its name.
    pub fn record(&self, link: Link) -> std::result::Result<Record, Miss> {
        let record = Record::decode(&read(&self.path(link), MAX_RECORD)?).ok_or(Miss::Damaged)?;
        match record.row("self") {
            Some([kind, hash]) if kind == link.kind.folder() && *hash == link.hash.to_string() => Ok(record),
            _ => Err(Miss::Damaged),
        }
    }

    fn put(&self, link: Link, bytes: &[u8]) -> Result<()> {
        let path = self.path(link);
        let old = read(&path, bytes.len() as u64);
        if old.as_deref() == Ok(bytes) && layout::touch(&path) {
            return Ok(());
        }
        let old_size = fs::metadata(&path).map_or(0, |old| old.len());
        self.layout.publish(&path, bytes)?;
        self.added.fetch_add((bytes.len() as u64).saturating_sub(old_size), Ordering::Relaxed);
        Ok(())
    }

    /// Marks an entry as used now, and says whether it is there.
    pub fn touch(&self, link: Link) -> bool {
        layout::touch(&self.path(link)) || self.parts(link).into_iter().all(|part| layout::touch(&self.path(part)))
    }

    /// An entry's size and last use, without reading it.
    pub fn entry(&self, link: Link) -> Option<Entry> {
        let metadata = fs::symlink_metadata(self.path(link)).ok()?;
        Some(Entry { link, size: metadata.len(), used: metadata.modified().ok()? })
    }

    /// Every entry of a kind. Files that kdump would not have named so are left out.
    pub fn entries(&self, kind: Kind) -> impl Iterator<Item = Entry> {
        (0..=u8::MAX).flat_map(move |shard| self.shard(kind, shard))
    }

    /// The entries of a kind whose hash starts with this byte.
    #[doc(hidden)]
    pub fn shard(&self, kind: Kind, shard: u8) -> Vec<Entry> {
        let entry = |found: fs::DirEntry| {
            let hash = Hash::parse(found.file_name().to_str()?).filter(|hash| hash.shard() == shard)?;
            let metadata = found.metadata().ok().filter(|metadata| !metadata.is_dir())?;
            Some(Entry { link: kind.link(hash), size: metadata.len(), used: metadata.modified().ok()? })
        };
        fs::read_dir(self.layout.shard(kind, shard)).into_iter().flatten().flatten().filter_map(entry).collect()
    }

    /// When an entry was last added to, replaced in or removed from a shard.
    #[doc(hidden)]
    pub fn shard_changed(&self, kind: Kind, shard: u8) -> Option<SystemTime> {
        layout::modified(&self.layout.shard(kind, shard))
    }

    pub(crate) fn remove(&self, link: Link) -> Result<()> {
        let path = self.path(link);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            other => other.at("remove", &path),
        }
    }
}

/// Reads a plain file of at most `limit` bytes. Opening anything else, such as a pipe, could block.
pub(crate) fn read(path: &Path, limit: u64) -> std::result::Result<Vec<u8>, Miss> {
    let miss = |error: io::Error| if error.kind() == io::ErrorKind::NotFound { Miss::Absent } else { Miss::Damaged };
    let metadata = fs::metadata(path).map_err(miss)?;
    if !metadata.is_file() || metadata.len() > limit {
        return Err(Miss::Damaged);
    }
    fs::read(path).map_err(miss)
}
