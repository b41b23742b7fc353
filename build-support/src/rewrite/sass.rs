//! nvdisasm's listing of a cubin that was made from LLVM's PTX.

use std::collections::HashMap;

use crate::Stage;
use crate::listing::{Listing, Origin, Position};

const PLACE: &str = "\t//## File \"";
/// What nvdisasm calls the PTX when it names one of its lines.
const PTX: &str = ".nv_debug_ptx_txt";

/// Replaces the references to lines of `ptx` with the inlined calls that those have, in the form that nvcc's get.
pub fn with_inlined_calls(sass: &str, ptx: &str) -> String {
    let (mut by_ptx_line, mut counted) = (HashMap::new(), (0, 1));
    for (listing, function) in
        Listing::read(ptx, Stage::Ptx).iter().flat_map(|all| all.functions.iter().map(move |one| (all, one)))
    {
        let offset = function.text.as_ptr() as usize - ptx.as_ptr() as usize;
        counted = (offset, counted.1 + ptx[counted.0..offset].matches('\n').count() as u32);
        by_ptx_line.extend(
            (counted.1..)
                .zip(listing.lines(function))
                .filter(|(_, line)| line.is_code())
                .map(|(number, line)| (number, line.origin)),
        );
    }

    let mut result = String::with_capacity(sass.len());
    let (mut place, mut ptx_line, mut written) = (None::<Position>, 0, Origin::default());
    for line in sass.split_inclusive('\n') {
        let named = line.strip_prefix(PLACE).and_then(|rest| rest.trim_end().split_once("\", line "));
        match named.and_then(|(file, number)| Some((file, number.parse().ok()?))) {
            Some((PTX, number)) => ptx_line = number,
            Some((file, line)) => place = Some(Position { file: file.into(), line }),
            None if line.starts_with(['.', '$']) && !line.starts_with(".L") => {
                (place, written) = (None, Origin::default());
                result += line;
            }
            None => {
                if let Some(place) = place.as_ref().filter(|_| line.trim_ascii_start().starts_with("/*")) {
                    let fits = |chain: &&Origin| chain.first() == Some(place);
                    let chain = by_ptx_line.get(&ptx_line).filter(fits).or(Some(&written).filter(fits));
                    let chain = chain.cloned().unwrap_or_else(|| [place.clone()].into());
                    if chain != written {
                        write_chain(&chain, &mut result);
                        written = chain;
                    }
                }
                result += line;
            }
        }
    }
    result
}

fn write_chain(chain: &[Position], text: &mut String) {
    for (index, Position { file, line }) in chain.iter().enumerate() {
        let call = chain.get(index + 1).map(|call| format!(" inlined at \"{}\", line {}", call.file, call.line));
        *text += &format!("{PLACE}{file}\", line {line}{}\n", call.unwrap_or_default());
    }
}
