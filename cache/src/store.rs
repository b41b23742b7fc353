//! The store's whole interface. Reading and writing entries is done here, and the rest in the modules that it calls.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use crate::error::At;
use crate::layout::{Layout, TEMPORARY_FOLDER};
use crate::{
    Entry, Fault, Findings, Hash, Held, Index, Kind, Lease, Link, Lock, Miss, Policy, Record, Removal, Result, Usage,
    blobs, files, os, pieces, sweep, usage, verify,
};

/// The longest record that is read. Real ones are a thousand times smaller.
const MAX_RECORD: u64 = 256 << 20;
/// The tag of the row in which a stored record gives its own name.
const OWN_NAME: &str = "self";

/// A cache folder. Any number of threads and processes may use one at once.
#[derive(Debug)]
pub struct Store {
    pub(crate) layout: Layout,
    /// Bytes written and not yet added to the usage file.
    added: AtomicU64,
    /// Bytes freed by packing or unpacking, and not yet taken from it.
    freed: AtomicU64,
}

impl Store {
    /// A store for reading. Nothing is created, and a missing folder is an empty store.
    pub fn at(root: &Path) -> Self {
        Self { layout: Layout::new(root), added: AtomicU64::new(0), freed: AtomicU64::new(0) }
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
        self.layout.path("catalog")
    }

    /// The file that holds an entry.
    #[doc(hidden)]
    pub fn path(&self, link: Link) -> PathBuf {
        self.layout.entry(link)
    }

    // Blobs.

    /// Stores bytes whose hash the caller has computed, replacing a damaged copy.
    pub fn put_blob(&self, hash: Hash, bytes: &[u8]) -> Result<()> {
        let link = Kind::Blob.link(hash);
        let is_packed = self.entry(link).is_none() && blobs::has_sound_pack(self, hash);
        if is_packed && self.touch(Kind::Pack.link(hash)) {
            return Ok(());
        }
        self.put(link, bytes)
    }

    /// Stores a stream without holding it in memory. If it has another hash, this stores nothing and returns `false`.
    pub fn put_blob_from(&self, hash: Hash, from: &mut impl io::Read) -> Result<bool> {
        let path = self.path(Kind::Blob.link(hash));
        let mut file = self.layout.temporary(TEMPORARY_FOLDER)?;
        let actual_hash = Hash::of_copy(from, file.as_file_mut()).at("write", &path)?;
        if actual_hash != hash {
            return Ok(false);
        }
        let size = file.as_file().metadata().at("write", &path)?.len();
        self.layout.rename_into_place(file, &path)?;
        self.added.fetch_add(size, Ordering::Relaxed);
        Ok(true)
    }

    /// Stores bytes as pieces that end at these offsets, so that the blobs which share a piece store it once.
    ///
    /// It is read, touched and linked to as one blob, but has no file or entry of its own.
    #[doc(hidden)]
    pub fn put_blob_in_pieces(&self, hash: Hash, bytes: &[u8], ends: &[usize]) -> Result<()> {
        let mut piece_hashes = Vec::new();
        for piece in pieces::split(bytes, ends) {
            let piece_hash = Hash::of(piece);
            self.put_blob(piece_hash, piece)?;
            piece_hashes.push(piece_hash);
        }
        self.put_record(Kind::List.link(hash), pieces::to_record(&piece_hashes))
    }

    /// Whether a blob is there and undamaged. If so, it is marked as used now.
    #[doc(hidden)]
    pub fn keep_blob(&self, hash: Hash) -> bool {
        let link = Kind::Blob.link(hash);
        if !self.touch(link) {
            return false;
        }
        self.stored_parts(link).into_iter().all(|part| self.check(self.holder(part)).is_ok())
    }

    /// Reads a blob and checks it against its name.
    pub fn blob(&self, hash: Hash) -> std::result::Result<Vec<u8>, Miss> {
        self.hold_blob(hash)?.into_bytes()
    }

    /// Reads and checks a blob's files, and leaves the unpacking for later.
    #[doc(hidden)]
    pub fn hold_blob(&self, hash: Hash) -> std::result::Result<Held, Miss> {
        blobs::hold(self, hash)
    }

    /// Replaces a blob's own file with a pack, if that saves room. `compress` gives a Zstandard frame.
    #[doc(hidden)]
    pub fn pack_blob(&self, hash: Hash, compress: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Result<()> {
        blobs::pack(self, hash, compress)
    }

    /// Gives a blob that is packed its own file again.
    #[doc(hidden)]
    pub fn unpack_blob(&self, hash: Hash) -> Result<()> {
        blobs::unpack(self, hash)
    }

    /// Copies a blob, without holding one that was stored whole in memory. After an error, discard what was written.
    pub fn copy_blob(&self, hash: Hash, to: &mut impl io::Write) -> io::Result<()> {
        let path = self.path(Kind::Blob.link(hash));
        if !path.is_file() {
            let bytes = self.blob(hash).map_err(|_| io::ErrorKind::InvalidData)?;
            return to.write_all(&bytes);
        }
        let actual_hash = Hash::of_copy(&mut fs::File::open(path)?, to)?;
        if actual_hash != hash {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(())
    }

    pub(crate) fn pieces(&self, blob: Hash) -> std::result::Result<Vec<Link>, Miss> {
        let list = self.record(Kind::List.link(blob))?;
        pieces::from_record(&list)
    }

    /// The entries that hold what a link names: the entry itself, or a blob's list and its pieces.
    fn stored_parts(&self, link: Link) -> Vec<Link> {
        if link.kind == Kind::Blob
            && let Ok(pieces) = self.pieces(link.hash)
        {
            let mut parts = vec![Kind::List.link(link.hash)];
            parts.extend(pieces);
            return parts;
        }
        vec![link]
    }

    /// The entry that stands for a link: its own, or else a blob's pack.
    pub(crate) fn holder(&self, link: Link) -> Link {
        if link.kind == Kind::Blob && self.entry(link).is_none() { Kind::Pack.link(link.hash) } else { link }
    }

    // Records.

    /// Stores a record. Store what it links to first.
    pub fn put_record(&self, link: Link, mut record: Record) -> Result<()> {
        // A sweep follows only the links in a unit itself, so those must name every piece of a blob.
        let parts = record.links().flat_map(|needed| self.stored_parts(needed)).collect();
        record.replace_links(parts);
        // With its own name inside, a record that is copied over another is recognized as damage.
        record.remove(OWN_NAME);
        record.push(OWN_NAME, [link.kind.folder(), &link.hash.to_string()]);
        self.put(link, record.encode().as_bytes())
    }

    /// Reads a record and checks its checksum and its name.
    pub fn record(&self, link: Link) -> std::result::Result<Record, Miss> {
        let bytes = files::read(&self.path(link), MAX_RECORD)?;
        let record = Record::decode(&bytes).ok_or(Miss::Damaged)?;
        match record.row(OWN_NAME) {
            Some([kind, hash]) if kind == link.kind.folder() && *hash == link.hash.to_string() => Ok(record),
            _ => Err(Miss::Damaged),
        }
    }

    // Entries of any kind.

    pub(crate) fn put(&self, link: Link, bytes: &[u8]) -> Result<()> {
        let path = self.path(link);
        let size = bytes.len() as u64;
        let is_stored_already = files::read(&path, size).is_ok_and(|old| old == bytes);
        if is_stored_already && os::touch(&path) {
            return Ok(());
        }
        let old_size = fs::metadata(&path).map_or(0, |old| old.len());
        self.layout.publish(&path, bytes)?;
        self.added.fetch_add(size.saturating_sub(old_size), Ordering::Relaxed);
        Ok(())
    }

    /// Marks an entry as used now, and says whether it is there.
    pub fn touch(&self, link: Link) -> bool {
        self.touch_file(link) || self.stored_parts(link).into_iter().all(|part| self.touch_file(part))
    }

    fn touch_file(&self, link: Link) -> bool {
        os::touch(&self.path(link)) || (link.kind == Kind::Blob && os::touch(&self.path(Kind::Pack.link(link.hash))))
    }

    /// Whether an entry that a unit links to is there, packed or not. It is not read.
    #[doc(hidden)]
    pub fn has(&self, link: Link) -> bool {
        self.entry(link).is_some() || (link.kind == Kind::Blob && self.entry(Kind::Pack.link(link.hash)).is_some())
    }

    /// Checks one entry for damage, and returns the entries that it links to.
    pub(crate) fn check(&self, link: Link) -> std::result::Result<Vec<Link>, Miss> {
        if link.kind == Kind::Pack {
            return blobs::check_pack(self, link.hash).map(|()| Vec::new());
        }
        if link.kind != Kind::Blob {
            return Ok(self.record(link)?.links().collect());
        }
        let path = self.path(link);
        if path.is_file() && Hash::of_file(&path).is_ok_and(|hash| hash == link.hash) {
            return Ok(Vec::new());
        }
        match self.entry(link) {
            Some(_) => Err(Miss::Damaged),
            None => Err(Miss::Absent),
        }
    }

    /// Removes the damaged entries of a blob or record, so that a later check for their presence alone fails.
    #[doc(hidden)]
    pub fn discard(&self, link: Link) {
        let mut parts = self.stored_parts(link);
        if link.kind == Kind::Blob {
            // A damaged list cannot be read, and so is not among the parts.
            parts.push(Kind::List.link(link.hash));
        }
        for part in parts.into_iter().map(|part| self.holder(part)) {
            if self.check(part) == Err(Miss::Damaged) {
                let _ = self.remove(part);
            }
        }
    }

    pub(crate) fn remove(&self, link: Link) -> Result<()> {
        let path = self.path(link);
        match os::retry_while_in_use(|| fs::remove_file(&path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.at("remove", &path),
        }
    }

    /// Removes an entry outside a sweep, which would measure the store anew.
    pub(crate) fn remove_and_count(&self, link: Link) -> Result<()> {
        let size = self.entry(link).map_or(0, |entry| entry.size);
        self.remove(link)?;
        self.freed.fetch_add(size, Ordering::Relaxed);
        Ok(())
    }

    // Listings.

    /// An entry's size and last use, without reading it.
    pub fn entry(&self, link: Link) -> Option<Entry> {
        let metadata = fs::symlink_metadata(self.path(link)).ok()?;
        Some(Entry { link, size: metadata.len(), used: metadata.modified().ok()? })
    }

    /// Every entry of a kind. Files that kdump would not have named so are left out.
    pub fn entries(&self, kind: Kind) -> impl Iterator<Item = Entry> {
        (0..=u8::MAX).flat_map(move |shard| self.shard(kind, shard))
    }

    /// Every entry, in the order of [`Kind::ALL`].
    pub(crate) fn all_entries(&self) -> impl Iterator<Item = Entry> {
        Kind::ALL.into_iter().flat_map(|kind| self.entries(kind))
    }

    /// The entries of a kind whose hash starts with this byte.
    #[doc(hidden)]
    pub fn shard(&self, kind: Kind, shard: u8) -> Vec<Entry> {
        let Ok(listing) = fs::read_dir(self.layout.shard(kind, shard)) else { return Vec::new() };
        listing.flatten().filter_map(|file| entry_in_shard(&file, kind, shard)).collect()
    }

    /// When an entry was last added to, replaced in or removed from a shard.
    #[doc(hidden)]
    pub fn shard_changed(&self, kind: Kind, shard: u8) -> Option<SystemTime> {
        files::modified(&self.layout.shard(kind, shard))
    }

    /// The set with this name, empty until something is added.
    pub fn index(&self, name: Hash) -> Index<'_> {
        Index::new(self, name)
    }

    // Locks and leases.

    /// Takes the lock with this name, or gives `None` if another holds it.
    pub fn try_lock(&self, name: Hash) -> Result<Option<Lock>> {
        Lock::try_take(&self.layout, name)
    }

    /// Starts a lease. Call [`Lease::hold`] next.
    pub fn lease(&self) -> Result<Lease> {
        Lease::begin(&self.layout)
    }

    // Size and upkeep.

    /// The totals. If they are lost, the size is measured and the counters start again.
    pub fn usage(&self) -> Usage {
        Usage::load(&self.layout).unwrap_or_else(|| Usage { bytes: self.measure(), ..Usage::default() })
    }

    /// The lengths of all entries, found by listing them.
    pub fn measure(&self) -> u64 {
        self.all_entries().map(|entry| entry.size).sum()
    }

    /// Adds what this process has written since the last call, applies `change`, and returns the new totals.
    #[doc(hidden)]
    pub fn update_usage(&self, change: impl FnOnce(&mut Usage)) -> Result<Usage> {
        let _lock = usage::wait_for_lock(&self.layout);
        let added = self.added.swap(0, Ordering::Relaxed);
        let freed = self.freed.swap(0, Ordering::Relaxed);
        let mut usage = match Usage::load(&self.layout) {
            Some(saved) => Usage { bytes: saved.bytes.saturating_add(added).saturating_sub(freed), ..saved },
            // A new measurement includes what was added.
            None => self.usage(),
        };
        change(&mut usage);
        usage.save(&self.layout)?;
        Ok(usage)
    }

    /// Removes what the policy chooses, and every blob and step that no remaining unit links to.
    pub fn sweep(&self, policy: &Policy) -> Result<Removal> {
        sweep::sweep(self, policy)
    }

    /// Reads every entry and follows every unit's links.
    pub fn verify(&self) -> Findings {
        verify::verify(self)
    }

    /// Removes what is damaged or incomplete. Builds make it again, reusing the sound steps.
    pub fn repair(&self, faults: &[Fault]) -> Result<()> {
        verify::repair(self, faults)
    }
}

/// The entry that a file in a shard's folder holds, or `None` if the store would not have put the file there.
fn entry_in_shard(file: &fs::DirEntry, kind: Kind, shard: u8) -> Option<Entry> {
    let hash = Hash::parse(file.file_name().to_str()?)?;
    if hash.shard() != shard {
        return None;
    }
    let metadata = file.metadata().ok()?;
    if metadata.is_dir() {
        return None;
    }
    Some(Entry { link: kind.link(hash), size: metadata.len(), used: metadata.modified().ok()? })
}
