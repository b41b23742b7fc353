//! Enums whose variants have the fixed names that records, options and messages use.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::os::threads::locked;

/// Declares such an enum.
///
/// An enum that is stored ends in `else Unknown`. It gains that variant for the names that only a later release
/// knows, so that a record with one still reads, and is written back as it was.
macro_rules! named_enum {
    (
        $(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)* }
        $(else $unknown:ident)?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis enum $name {
            $($(#[$variant_meta])* $variant,)*
            $($unknown(&'static str),)?
        }

        #[allow(dead_code)]
        impl $name {
            /// The variants that this release knows.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                    $(Self::$unknown(name) => name,)?
                }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }

            $(
                /// Reads a name from a record, whether this release knows it or not.
                pub fn from_stored(name: &str) -> Self {
                    Self::from_name(name).unwrap_or_else(|| Self::$unknown($crate::model::named::intern(name)))
                }
            )?

            /// Reads a name that a person gave for `what`. The error lists the good ones.
            pub fn choose(what: &str, name: &str) -> $crate::Result<Self> {
                Self::from_name(&name.trim().to_lowercase()).ok_or_else(|| {
                    let names: Vec<_> = Self::ALL.iter().map(|variant| variant.name()).collect();
                    $crate::error::error!("{what} is `{name}`, but must be one of: {}", names.join(", "))
                })
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

pub(crate) use named_enum;

/// Keeps one copy of a name for the life of the process, so that the types that hold it can be copied.
pub fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = locked(&NAMES);
    if let Some(known) = names.get(name) {
        return known;
    }
    let kept = String::leak(name.to_owned());
    names.insert(kept);
    kept
}
