//! Where a tagged function's code ended up.

use kdump_build::internal::{Function, Line, Listing, Tag};

use crate::names;

/// A function of a stage that holds code of the tagged one.
pub struct Site<'a> {
    pub function: Function<'a>,
    /// It is the tagged function itself, and `lines` holds all of it.
    pub is_own: bool,
    pub lines: Vec<Line<'a>>,
}

impl Site<'_> {
    pub fn instructions(&self) -> usize {
        self.lines.iter().filter_map(Line::instruction).count()
    }
}

/// `tags` are the functions that share one tag. In unoptimized IR, `only_own` leaves out the calls that rustc inlined.
pub fn sites<'a>(listing: &Listing<'a>, tags: &[Tag], only_own: bool) -> Vec<Site<'a>> {
    let site = |&function: &Function<'a>| {
        let mut lines = listing.lines(&function);
        let is_inside = |line: &Line<'_>, tag: &Tag| line.is_code() && line.origin.iter().any(|at| tag.covers(at));
        // Overloads share a name, and only their lines tell them apart.
        let is_own = tags.iter().any(|tag| {
            names::is_tagged(tag, function.name)
                && (!tag.symbols.is_empty() || lines.iter().any(|line| is_inside(line, tag)))
        });
        lines.retain(|line| is_own || tags.iter().any(|tag| is_inside(line, tag)));
        (!lines.is_empty()).then_some(Site { function, is_own, lines })
    };
    let mut sites: Vec<_> = listing.functions.iter().filter_map(site).collect();
    if only_own && sites.iter().any(|site| site.is_own) {
        sites.retain(|site| site.is_own);
    }
    sites
}

/// The line above a site's code.
pub fn heading(tag: &str, site: &Site<'_>, unit: &str) -> String {
    let (name, count) =
        (names::demangled(site.function.name), super::format::count(site.instructions(), "instruction"));
    let kind = if site.function.is_kernel { "kernel" } else { "function" };
    match site.is_own {
        true => format!("{tag} is the {kind} {name} of {unit}: {count}"),
        false => format!("{tag} is inlined into the {kind} {name} of {unit}: {count}"),
    }
}
