//! Architectures as people type them: NVIDIA's, and the names of CPUs.

use std::fmt;

use crate::Result;
use crate::error::{bail, error};

/// The oldest architecture that every supported toolkit knows. Its PTX runs on all later GPUs.
pub const DEFAULT_ARCH: Arch = Arch { number: 75, suffix: None, keep_ptx: false };

/// What stands for an architecture in the branch of a unit that holds host code. As a CPU, it is the baseline of the
/// target's kind, which all such machines can run.
pub const HOST: &str = "host";

/// The words of lists parted by commas, semicolons or spaces.
pub fn words_of(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c.is_whitespace() || ",;\"'".contains(c)).filter(|word| !word.is_empty())
}

/// Whether a word has the form of a CPU's name, such as `host`, `znver4` or `x86-64-v3`. Only a compiler can say more.
pub fn is_cpu(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !["sm", "compute_", "native"].iter().any(|start| word.starts_with(start))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arch {
    /// Ten times the major compute capability, plus the minor.
    pub number: u32,
    /// `a` for features of exactly this GPU, `f` for those of its family.
    pub suffix: Option<char>,
    /// `+PTX` was asked for: a fatbin holds this architecture's PTX beside its cubin.
    pub keep_ptx: bool,
}

impl Arch {
    /// Reads one architecture: `80`, `8.0`, `sm_80`, `compute_90a`, `8.6+PTX`.
    pub fn parse(text: &str) -> Result<Self> {
        Self::try_parse(&text.trim().to_ascii_lowercase()).ok_or_else(|| {
            error!("`{text}` is not an NVIDIA architecture; write one like sm_80, 8.6, sm_90a, 8.9+PTX or native")
        })
    }

    fn try_parse(text: &str) -> Option<Self> {
        let (text, keep_ptx) = text.strip_suffix("+ptx").map_or((text, false), |rest| (rest, true));
        let text = ["sm_", "sm", "compute_"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
        let suffix = text.chars().last().filter(|last| matches!(last, 'a' | 'f'));
        let text = &text[..text.len() - usize::from(suffix.is_some())];
        let digits = match text.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => text.to_owned(),
        };
        let number = digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        (20..1000).contains(&number).then_some(Self { number, suffix, keep_ptx })
    }

    /// Reads lists parted by commas, semicolons or spaces. The result is sorted and without repeats.
    pub fn parse_list(lists: &[&str], mut native: impl FnMut() -> Result<Vec<Arch>>) -> Result<Vec<Self>> {
        let mut archs = Vec::new();
        for word in lists.iter().flat_map(|list| words_of(list)) {
            if word.eq_ignore_ascii_case("native") {
                archs.extend(native()?);
            } else {
                archs.push(Self::parse(word)?);
            }
        }
        if archs.is_empty() {
            bail!("`{}` names no architecture; write one like sm_80", lists.join(" "));
        }
        archs.sort_by_key(|arch| (arch.number, arch.suffix, !arch.keep_ptx));
        archs.dedup_by_key(|arch| (arch.number, arch.suffix));
        Ok(archs)
    }

    /// The part after `sm_` or `compute_`.
    pub fn code(self) -> String {
        format!("{}{}", self.number, self.suffix.map(String::from).unwrap_or_default())
    }

    /// The name for what holds several architectures, such as `sm_80+sm_90`.
    pub fn join(archs: &[Arch]) -> String {
        archs.iter().map(Arch::to_string).collect::<Vec<_>>().join("+")
    }

    /// Whether a fatbin of `all` holds this one's PTX. The newest that later GPUs can run always does.
    pub fn embeds_ptx(self, all: &[Arch]) -> bool {
        self.keep_ptx || all.iter().rfind(|arch| arch.suffix.is_none()).or(all.last()) == Some(&self)
    }

    /// The first PTX version that knows this architecture, times ten.
    pub fn first_ptx(self) -> u32 {
        match (self.number, self.suffix) {
            (..=59, _) => 42,
            (60..=69, _) => 50,
            (70, _) => 60,
            (71..=72, _) => 61,
            (73..=79, _) => 63,
            (80, _) => 70,
            (81..=86, _) => 71,
            (87, _) => 74,
            (89, _) | (90, None) => 78,
            (90, _) => 80,
            (100 | 101 | 120, Some('f')) | (103 | 121, _) => 88,
            (100 | 101, _) => 86,
            (120, _) => 87,
            _ => 90,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.code())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(text: &str) -> Result<String> {
        Arch::parse_list(&[text], || Ok(vec![Arch::parse("8.9")?])).map(|archs| Arch::join(&archs))
    }

    #[test]
    fn architectures_are_read_as_people_type_them() {
        for text in ["80", "8.0", "sm_80", "SM_80", "sm80", "compute_80", " 80\r\n", "80,8.0", "\"8.0\""] {
            assert_eq!(list(text).unwrap(), "sm_80", "{text}");
        }
        for text in ["8.0;8.6+PTX", "80,86", "86 80", "sm_80, sm_86;"] {
            assert_eq!(list(text).unwrap(), "sm_80+sm_86", "{text}");
        }
        assert_eq!(list("12.0f 9.0A native sm_100").unwrap(), "sm_89+sm_90a+sm_100+sm_120f");
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", ",", "banana", "8", "8.00", "sm_", "+80", "gfx90a", "80é", "99999999999", "a"] {
            assert!(list(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_fatbin_keeps_the_newest_portable_ptx_and_those_asked_for() {
        let all = Arch::parse_list(&["75 75+PTX 80 86 90a"], || unreachable!()).unwrap();
        let kept: Vec<_> = all.iter().copied().filter(|arch| arch.embeds_ptx(&all)).collect();
        assert_eq!(Arch::join(&kept), "sm_75+sm_86");
    }
}
