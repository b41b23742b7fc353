//! A pack: a blob in compressed form.
//!
//! Its file holds a checksum, the blob's size in eight bytes with the lowest first, and a Zstandard frame. The checksum
//! is the hash of the blob's name in hexadecimal and all that follows it, so damage shows without unpacking.

use crate::{Hash, Miss};

const CHECKSUM_LENGTH: usize = 64;

#[derive(Debug)]
pub(crate) struct Pack {
    /// That of the blob.
    pub size: u64,
    frame: Vec<u8>,
}

impl Pack {
    pub fn new(size: u64, frame: Vec<u8>) -> Self {
        Self { size, frame }
    }

    pub fn encode(&self, blob: Hash) -> Vec<u8> {
        let body = [&self.size.to_le_bytes(), self.frame.as_slice()].concat();
        [checksum(blob, &body).as_bytes(), &body].concat()
    }

    pub fn decode(blob: Hash, file: &[u8]) -> Result<Self, Miss> {
        let (stored_checksum, body) = file.split_at_checked(CHECKSUM_LENGTH).ok_or(Miss::Damaged)?;
        let (size, frame) = body.split_first_chunk().ok_or(Miss::Damaged)?;
        if stored_checksum != checksum(blob, body).as_bytes() {
            return Err(Miss::Damaged);
        }
        Ok(Self::new(u64::from_le_bytes(*size), frame.to_vec()))
    }

    /// Adds the blob's bytes to `bytes`. The caller checks them against their hash.
    pub fn unpack_into(&self, bytes: &mut Vec<u8>) -> Result<(), Miss> {
        let start = bytes.len();
        bytes.resize(start + self.size as usize, 0);
        let mut decoder = ruzstd::decoding::FrameDecoder::new();
        decoder.decode_all(&self.frame, &mut bytes[start..]).map_err(|_| Miss::Damaged)?;
        Ok(())
    }
}

fn checksum(blob: Hash, body: &[u8]) -> String {
    Hash::of(&[blob.to_string().as_bytes(), body].concat()).to_string()
}
