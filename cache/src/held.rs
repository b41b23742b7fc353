//! A blob that has been read into memory as it is stored.

use crate::pack::Pack;
use crate::{Hash, Miss};

/// Its files have been checked, but not unpacked. Most hits need only the hashes of their intermediates.
#[derive(Debug)]
pub struct Held {
    pub(crate) hash: Hash,
    /// The blob itself, or its pieces in order.
    pub(crate) parts: Vec<Part>,
}

#[derive(Debug)]
pub(crate) enum Part {
    Plain(Vec<u8>),
    Packed(Pack),
}

impl Part {
    pub fn size(&self) -> u64 {
        match self {
            Part::Plain(bytes) => bytes.len() as u64,
            Part::Packed(pack) => pack.size,
        }
    }
}

impl Held {
    /// The blob's length in bytes.
    pub fn size(&self) -> u64 {
        self.parts.iter().map(Part::size).sum()
    }

    /// Whether any of it is compressed.
    pub fn is_packed(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Packed(_)))
    }

    /// The blob's bytes. This fails only for files that kdump did not write, though their checksums fit.
    pub fn into_bytes(mut self) -> Result<Vec<u8>, Miss> {
        if let [Part::Plain(bytes)] = self.parts.as_mut_slice() {
            return Ok(std::mem::take(bytes));
        }
        let mut whole = Vec::with_capacity(self.size() as usize);
        for part in &self.parts {
            match part {
                Part::Plain(bytes) => whole.extend_from_slice(bytes),
                Part::Packed(pack) => pack.unpack_into(&mut whole)?,
            }
        }
        if Hash::of(&whole) != self.hash {
            return Err(Miss::Damaged);
        }
        Ok(whole)
    }
}
