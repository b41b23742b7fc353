//! Which images of one architecture a fatbin or an object is to hold, and how that is written after its name.

use super::arch::Arch;

pub const REAL: &str = "-real";
pub const VIRTUAL: &str = "-virtual";
pub const LTO: &str = "-lto";
/// Another architecture follows, whose PTX the machine code is made from.
pub const FROM: &str = "-from-";
const WITH_PTX: &str = "+ptx";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageChoice {
    /// Only the images below are wanted. Otherwise a cubin is too, and for the newest architecture its PTX.
    pub is_exact: bool,
    pub cubin: bool,
    pub ptx: bool,
    /// The IR for optimization at the device link.
    pub lto: bool,
    /// The number and the suffix of the architecture whose PTX the cubin is made from, if that is not its own.
    pub from: Option<(u32, Option<char>)>,
}

impl ImageChoice {
    pub const USUAL: Self = Self { is_exact: false, ..Self::NOTHING };
    const NOTHING: Self = Self { is_exact: true, cubin: false, ptx: false, lto: false, from: None };

    /// Takes what follows an architecture's name, in lower case.
    pub fn parse(ending: &str) -> Option<Self> {
        match ending {
            "" => Some(Self::USUAL),
            WITH_PTX => Some(Self { ptx: true, ..Self::USUAL }),
            REAL => Some(Self { cubin: true, ..Self::NOTHING }),
            VIRTUAL => Some(Self { ptx: true, ..Self::NOTHING }),
            LTO => Some(Self { lto: true, ..Self::NOTHING }),
            _ => {
                let name = ending.strip_prefix(FROM).filter(|name| !name.contains(['+', '-']))?;
                let from = Arch::parse(name).ok()?;
                Some(Self { cubin: true, from: Some((from.number, from.suffix)), ..Self::NOTHING })
            }
        }
    }

    /// The endings whose union this is.
    pub fn endings(self) -> Vec<String> {
        if let Some((number, suffix)) = self.from {
            return vec![format!("{FROM}{}", Arch { number, suffix, images: Self::USUAL }.code())];
        }
        let all = [(!self.is_exact, ""), (self.cubin, REAL), (self.ptx, VIRTUAL), (self.lto, LTO)];
        all.into_iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, ending)| ending.to_owned()).collect()
    }

    /// `None` if they start from different PTX, since a unit has one for each architecture.
    pub fn union(mut choices: impl Iterator<Item = Self>) -> Option<Self> {
        let first = choices.next()?;
        choices.try_fold(first, |a, b| {
            (a.from == b.from).then_some(Self {
                is_exact: a.is_exact && b.is_exact,
                cubin: a.cubin || b.cubin,
                ptx: a.ptx || b.ptx,
                lto: a.lto || b.lto,
                from: a.from,
            })
        })
    }
}
