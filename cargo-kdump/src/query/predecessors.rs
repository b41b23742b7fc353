//! Telling which kernel of an earlier build each kernel used to be.
//!
//! A symbol changes with an edit to anything that it spells out: a parameter, a template argument, or the hash that
//! stands for an unnamed namespace. A kernel that took the place of another must not pass for a new one.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::names;

/// How many kernels of one name are searched for the most similar.
const MOST_CANDIDATES: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelKey<'a> {
    pub package: &'a str,
    pub unit: &'a str,
    pub kernel: &'a str,
    pub arch: &'a str,
}

/// How two kernels must agree.
#[derive(Clone, Copy)]
enum Likeness {
    Symbol,
    Signature,
    /// Libraries such as CUB have their version and the architecture in a namespace.
    SignatureWithoutNamespaces,
    /// Only the bare name, without arguments or parameters.
    Name,
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Unit,
    Package,
    /// The package, and any form of the architecture: `sm_90a` counts as `sm_90`, and `gfx90a:xnack-` as `gfx90a`.
    Generation,
}

/// They are tried in this order, each on the kernels that those before it left.
const ROUNDS: [(Likeness, Within); 8] = [
    (Likeness::Symbol, Within::Unit),
    (Likeness::Signature, Within::Unit),
    (Likeness::Signature, Within::Package),
    (Likeness::SignatureWithoutNamespaces, Within::Unit),
    (Likeness::SignatureWithoutNamespaces, Within::Package),
    (Likeness::Name, Within::Unit),
    (Likeness::Name, Within::Package),
    (Likeness::Signature, Within::Generation),
];

/// For each of the `new` kernels, the index of the `old` one that it was. Several may have come from one.
///
/// `new` must hold all that there are now, since only a kernel that is gone can have become another.
pub fn find(old: &[KernelKey<'_>], new: &[KernelKey<'_>]) -> Vec<Option<usize>> {
    // The package of a file from elsewhere is that file's name, which says nothing.
    let old_packages: HashSet<_> = old.iter().map(|key| key.package).collect();
    let share_packages = new.iter().any(|key| old_packages.contains(key.package));
    let [old, new] = [old, new].map(|keys| keys.iter().map(|&key| Named::new(key, share_packages)).collect::<Vec<_>>());

    let mut found = vec![None; new.len()];
    let mut successors = vec![0; old.len()];
    for round in ROUNDS {
        let mut gone: HashMap<_, Vec<usize>> = HashMap::new();
        for index in (0..old.len()).filter(|&index| successors[index] == 0) {
            gone.entry(old[index].key_for(round)).or_default().push(index);
        }
        if gone.is_empty() {
            break;
        }
        for (kernel, found) in new.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            let Some(candidates) = gone.get(&kernel.key_for(round)) else { continue };
            let nearest =
                match candidates[..] {
                    [only] => Some(only),
                    _ => candidates.iter().copied().take(MOST_CANDIDATES).min_by_key(|&index| {
                        (kernel.distance(&old[index]), successors[index], kernel.gap(&old[index]))
                    }),
                };
            if let Some(index) = nearest {
                successors[index] += 1;
                *found = Some(index);
            }
        }
    }
    found
}

/// The same for the functions of one unit and architecture.
pub fn among_symbols(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let [old, new] = [old, new].map(|symbols| {
        symbols.iter().map(|&kernel| KernelKey { package: "", unit: "", kernel, arch: "" }).collect::<Vec<_>>()
    });
    find(&old, &new)
}

fn generation_of(arch: &str) -> &str {
    if arch.starts_with("sm_") { arch.trim_end_matches(['a', 'f']) } else { arch.split(':').next().unwrap_or(arch) }
}

/// A kernel with its names, which are worked out only if its symbol is not enough.
struct Named<'a> {
    key: KernelKey<'a>,
    signature: OnceCell<String>,
    words: OnceCell<Vec<String>>,
}

impl<'a> Named<'a> {
    fn new(key: KernelKey<'a>, keeps_package: bool) -> Self {
        let key = if keeps_package { key } else { KernelKey { package: "", ..key } };
        Self { key, signature: OnceCell::new(), words: OnceCell::new() }
    }

    fn signature(&self) -> &str {
        self.signature.get_or_init(|| names::identity(self.key.kernel))
    }

    fn key_for(&self, (likeness, within): (Likeness, Within)) -> (KernelKey<'a>, String) {
        let name = match likeness {
            Likeness::Symbol => self.key.kernel.to_owned(),
            Likeness::Signature => self.signature().to_owned(),
            Likeness::SignatureWithoutNamespaces => names::without_namespaces(self.signature()),
            Likeness::Name => names::bare(self.key.kernel),
        };
        let unit = if within == Within::Unit { self.key.unit } else { "" };
        let arch = if within == Within::Generation { generation_of(self.key.arch) } else { self.key.arch };
        (KernelKey { kernel: "", unit, arch, ..self.key }, name)
    }

    fn words(&self) -> &[String] {
        self.words.get_or_init(|| {
            let words = self.signature().split(|c| !names::is_word_character(c));
            words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
        })
    }

    /// How many words of the signatures differ. They are lined up at their starts or their ends, whichever fits better.
    fn distance(&self, other: &Self) -> usize {
        let (own, others) = (self.words(), other.words());
        let from_start = own.iter().zip(others).filter(|(a, b)| a == b).count();
        let from_end = own.iter().rev().zip(others.iter().rev()).filter(|(a, b)| a == b).count();
        own.len().max(others.len()) - from_start.max(from_end)
    }

    /// How far apart the numbers in the signatures are, as a sum of ratios in percent.
    fn gap(&self, other: &Self) -> u64 {
        let number = |word: &String| word.trim_end_matches(['u', 'l']).parse::<u32>().ok().map(u64::from);
        let pairs = self.words().iter().filter_map(number).zip(other.words().iter().filter_map(number));
        pairs.map(|(own, other)| 100 * own.max(other) / own.min(other).max(1)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_succeeds_the_nearest_that_is_gone() {
        // They are tile<2, float>, tile<2, int> and tile<8, int>.
        let old = ["_Z4tileILi2EfEvv", "_Z4tileILi2EiEvv", "_Z4tileILi8EiEvv", "gone"];
        let new = ["_Z4tileILi48EiEvv", "_Z4tileILi8EiEvv", "_Z4tileILi48EfEvv", "_Z4tileILi64EfEvv", "added"];
        assert_eq!(among_symbols(&old, &new), [Some(1), Some(2), Some(0), Some(0), None]);
        assert_eq!(among_symbols(&old[..1], &[old[1], old[0]]), [None, Some(0)]);
        // 16 and 64 become 48 and 8.
        let [old, new] = [["_Z1tILi16EEvv", "_Z1tILi64EEvv"], ["_Z1tILi48EEvv", "_Z1tILi8EEvv"]];
        assert_eq!(among_symbols(&old, &new), [Some(1), Some(0)]);
    }

    #[test]
    fn a_kernel_is_followed_to_another_unit_but_not_to_another_architecture() {
        let old = KernelKey { package: "p", unit: "a", kernel: "k", arch: "sm_80" };
        let new =
            [KernelKey { unit: "b", ..old }, KernelKey { arch: "sm_90", ..old }, KernelKey { package: "q", ..old }];
        assert_eq!(find(&[old], &new), [Some(0), None, None]);

        let [plain, special] = ["sm_90", "sm_90a"].map(|arch| KernelKey { arch, ..old });
        assert_eq!(find(&[old, plain], &[old, special]), [Some(0), Some(1)]);
    }
}
