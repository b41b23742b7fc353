//! The record that lists the pieces of a blob. Each piece is a blob itself.

use crate::{Hash, Kind, Link, Miss, Record};

const PIECE: &str = "piece";

/// Cuts bytes at these offsets. An offset that is out of order or out of range is ignored.
pub(crate) fn split<'a>(bytes: &'a [u8], ends: &[usize]) -> Vec<&'a [u8]> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for &end in ends {
        if let Some(piece) = bytes.get(start..end) {
            pieces.push(piece);
            start = end;
        }
    }
    pieces.push(&bytes[start..]);
    pieces
}

pub(crate) fn to_record(pieces: &[Hash]) -> Record {
    let mut list = Record::new();
    for piece in pieces {
        list.set(PIECE, piece);
    }
    list
}

pub(crate) fn from_record(list: &Record) -> Result<Vec<Link>, Miss> {
    let mut pieces = Vec::new();
    for row in list.rows(PIECE) {
        let hash = row.first().and_then(|hex| Hash::parse(hex)).ok_or(Miss::Damaged)?;
        pieces.push(Kind::Blob.link(hash));
    }
    Ok(pieces)
}

#[cfg(test)]
#[test]
fn the_pieces_make_up_the_whole_whatever_the_offsets() {
    assert_eq!(split(b"abcdef", &[]), [b"abcdef"]);
    assert_eq!(split(b"abcdef", &[2, 1, 99, 4]), [b"ab", b"cd", b"ef"]);
    assert_eq!(split(b"ab", &[2]), [b"ab".as_slice(), b""]);
}
