//! The hashes that name everything in a store.

use std::fmt;
use std::fs::File;
use std::io;
use std::path::Path;

/// Streams are copied through a buffer of this size, which stays in the processor's cache.
const BUFFER_SIZE: usize = 128 << 10;

/// A BLAKE3 hash: the name of everything in the store.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash([u8; 32]);

impl Hash {
    /// The hash of some bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(*blake3::hash(bytes).as_bytes())
    }

    /// The hash of a list of strings. No two different lists are hashed alike.
    pub fn of_parts<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> Self {
        let mut framed = Vec::new();
        for part in parts {
            let part = part.as_ref();
            framed.extend_from_slice(&(part.len() as u64).to_le_bytes());
            framed.extend_from_slice(part.as_bytes());
        }
        Self::of(&framed)
    }

    /// The hash of a file's content, read in pieces.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        Self::of_copy(&mut File::open(path)?, &mut io::sink())
    }

    /// Copies a stream, and returns the hash of the bytes that were copied.
    pub(crate) fn of_copy(from: &mut impl io::Read, to: &mut impl io::Write) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; BUFFER_SIZE];
        loop {
            let length = match from.read(&mut buffer) {
                Ok(0) => return Ok(Self(*hasher.finalize().as_bytes())),
                Ok(length) => length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            to.write_all(&buffer[..length])?;
            hasher.update(&buffer[..length]);
        }
    }

    /// Reads the 64 hexadecimal digits that `Display` writes.
    pub fn parse(hex: &str) -> Option<Self> {
        let hash = blake3::Hash::from_hex(hex).ok()?;
        Some(Self(*hash.as_bytes()))
    }

    /// The first digits, enough for people to tell entries apart.
    pub fn short(&self) -> String {
        self.to_string()[..10].to_owned()
    }

    /// Which of a kind's 256 folders holds the entry.
    #[doc(hidden)]
    pub fn shard(&self) -> u8 {
        self.0[0]
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from_bytes(self.0).to_hex())
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}
