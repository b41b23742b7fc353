//! Where a preprocessor looked for headers, beyond what the listings of its folders cover.
//!
//! No preprocessor reports a lookup that failed. So kdump takes the names from the text of the files that were read
//! and from the paths at which they were found, and tries each name in every folder.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::flags::FLAGS;
use super::header_names::{self, EMBED_FOLDER_FLAG, HeaderName, Lookups};
use super::listed::{ListedFolders, folder_of, folders_above, join};
use super::tokens::is_word_byte;
use crate::model::roots;
use crate::os::paths::{is_absolute, with_slashes};
use crate::os::search::find;
use crate::tools::flags::{Property, names_with};

/// gcc defines `linux` and `unix` as this, so a name with such a word may have it in its place. Its other macros start
/// with an underscore.
const VALUE_OF_PREDEFINED: &str = "1";

/// What the text of one file may make a preprocessor look for.
#[derive(Default)]
pub struct Mentions {
    names: Vec<HeaderName>,
    embedded: Vec<String>,
    /// Those of the names whose words may be macros.
    expandable: Vec<String>,
    /// The macros that it may define, between spaces.
    macro_names: Vec<u8>,
    /// Whether a macro gives the name to one of its lookups.
    computes_name: bool,
}

impl Mentions {
    /// `file` is the portable path of the text.
    pub fn of(file: &str, text: &[u8]) -> Self {
        let Lookups { mut names, embedded, expandable, has_computed_name } = header_names::lookups(text);
        // The toolchains' headers compute names too, but only of each other or from the strings in the user's macros.
        if !roots::is_system(file) {
            names.extend(header_names::strings_in_directives(text).into_iter().map(searched_everywhere));
        }
        for header in &mut names {
            header.name = with_slashes(&header.name).into_owned();
        }
        let computes_name = has_computed_name && header_names::computes_name_in_code(text);
        Self { names, embedded, expandable, macro_names: header_names::macro_names(text), computes_name }
    }
}

fn searched_everywhere(name: String) -> HeaderName {
    HeaderName { name, prefers_neighbour: false }
}

/// A preprocessor's run. All paths are portable.
pub struct Search<'a> {
    /// The files that were read, with what each mentions.
    pub read: Vec<(&'a str, Arc<Mentions>)>,
    /// The folders of the search path.
    pub searched: &'a [String],
    /// The command line as the driver expanded it.
    pub words: &'a [String],
    pub listed: &'a ListedFolders,
}

impl Search<'_> {
    /// The places outside all listings at which a header may have been looked for, less those that were read.
    pub fn unlisted_places(&self) -> BTreeSet<String> {
        let was_read: HashSet<&str> = self.read.iter().map(|&(file, _)| file).collect();
        let skipped = self.listed.ways_to_skipped();
        let may_leave_listing = |name: &str| {
            is_absolute(name) || name.split('/').any(|part| part.starts_with('.') || skipped.contains(part))
        };

        let mut places = BTreeSet::new();
        let mut on_search_path = BTreeSet::new();
        for (file, mentions) in &self.read {
            for header in mentions.names.iter().filter(|header| may_leave_listing(&header.name)) {
                let neighbour = join(folder_of(file), &header.name);
                if !header.prefers_neighbour || !was_read.contains(neighbour.as_str()) {
                    on_search_path.insert(header.name.clone());
                }
                places.insert(neighbour);
            }
        }
        places.extend(self.places_of_embedded_files());
        for name in self.forced_names() {
            places.insert(name.to_owned());
            on_search_path.insert(name.to_owned());
        }

        // For these it is not known which file looked, so it may have been any.
        let includers: BTreeSet<&str> = self.read.iter().map(|(file, _)| folder_of(file)).collect();
        let unexplained = self.unexplained_names(&includers, &places, &on_search_path);
        for name in unexplained.into_iter().chain(self.names_in_macros()).filter(|name| may_leave_listing(name)) {
            places.extend(includers.iter().map(|folder| join(folder, &name)));
            on_search_path.insert(name);
        }
        for name in on_search_path.iter().filter(|name| may_leave_listing(name)) {
            places.extend(self.searched.iter().map(|folder| join(folder, name)));
        }
        places.retain(|place| !was_read.contains(place.as_str()) && self.listed.plain_name(place).is_none());
        places
    }

    /// The names by which files were found that no known lookup leads to. Macros made those names.
    fn unexplained_names(
        &self,
        includers: &BTreeSet<&str>,
        known_places: &BTreeSet<String>,
        known_names: &BTreeSet<String>,
    ) -> Vec<String> {
        let searched: HashSet<&str> = self.searched.iter().map(String::as_str).collect();
        let mut names = Vec::new();
        // The first file is the source itself.
        for (file, _) in self.read.iter().skip(1).filter(|(file, _)| !known_places.contains(*file)) {
            let starts_search = |folder: &str| searched.contains(folder) || includers.contains(folder);
            let ways: Vec<_> = folders_above(file).filter(|(folder, _)| starts_search(folder)).collect();
            if !ways.iter().any(|(_, name)| known_names.contains(*name)) {
                names.extend(ways.into_iter().map(|(_, name)| name.to_owned()));
            }
        }
        names
    }

    /// `#embed` looks beside its file, in the current folder, and in the folders that flags name.
    fn places_of_embedded_files(&self) -> Vec<String> {
        let named: Vec<_> = self.words.iter().filter_map(|word| word.strip_prefix(EMBED_FOLDER_FLAG)).collect();
        let mut places = Vec::new();
        for (file, mentions) in &self.read {
            for name in &mentions.embedded {
                places.extend([folder_of(file), "."].iter().chain(&named).map(|folder| join(folder, name)));
            }
        }
        places
    }

    /// The system's folders as gcc first spells them. Debian's gcc reports only their real paths, which hides any
    /// link on the way, such as one to a sysroot.
    pub fn system_folders_as_spelled(&self) -> Vec<String> {
        if self.words.iter().any(|word| word == "-cc1") {
            return Vec::new();
        }
        let operand = |flag: &str| self.words.windows(2).rfind(|pair| pair[0] == flag).map(|pair| pair[1].as_str());
        let sysroot = operand("-isysroot").unwrap_or("/");
        let mut folders = Vec::new();
        for folder in ["usr/local/include", "usr/include"].map(|name| join(sysroot, name)) {
            folders.extend(operand("-imultiarch").map(|target| join(&folder, target)));
            folders.push(folder);
        }
        folders
    }

    fn forced_names(&self) -> impl Iterator<Item = &str> {
        let forcing: Vec<_> = names_with(FLAGS, Property::ForcesHeader).collect();
        let pairs = self.words.windows(2).filter(move |pair| forcing.contains(&pair[0].as_str()));
        // One that starts with a root is absolute, and was read.
        pairs.map(|pair| pair[1].as_str()).filter(|name| !name.starts_with('$') && !is_absolute(name))
    }

    /// A macro on the command line may be used as a name by any file.
    fn names_in_macros(&self) -> Vec<String> {
        let definitions: String = self.words.iter().map(|word| format!("#define {word}\n")).collect();
        header_names::strings_in_directives(definitions.as_bytes())
    }

    /// The user's files in which macros make up a name.
    pub fn files_with_computed_names(&self) -> impl Iterator<Item = &str> {
        let computing = self.read.iter().filter(|(_, mentions)| mentions.computes_name);
        computing.map(|&(file, _)| file).filter(|file| !roots::is_system(file))
    }

    /// Whether each name that it may have looked for stands in a file just as it was used.
    fn has_only_literal_names(&self) -> bool {
        let may_be_macro = |word: &str| {
            let between_spaces = format!(" {word} ");
            self.read.iter().any(|(_, mentions)| find(&mentions.macro_names, between_spaces.as_bytes()).is_some())
                || self
                    .words
                    .iter()
                    .any(|argument| argument.trim_start_matches("-D").split(['=', '(']).next() == Some(word))
        };
        let is_literal = |name: &String| {
            let mut words = name.split(['/', '.', '-', '+']).filter(|word| !word.is_empty());
            words.all(|word| word.bytes().all(is_word_byte) && !word.starts_with('_') && !may_be_macro(word))
        };
        let is_plain = |mentions: &Mentions| {
            !mentions.computes_name && mentions.embedded.is_empty() && mentions.expandable.iter().all(is_literal)
        };
        self.read.iter().all(|(_, mentions)| is_plain(mentions))
            && !self.words.iter().any(|word| word.contains("__has_"))
    }

    /// The parts of every path at which it may have looked. `None` if a macro could have made any name.
    pub fn parts_of_all_places(&self) -> Option<Vec<String>> {
        if !self.has_only_literal_names() {
            return None;
        }
        let mut paths: Vec<&str> = self.searched.iter().map(String::as_str).chain(self.forced_names()).collect();
        paths.push(VALUE_OF_PREDEFINED);
        for (file, mentions) in &self.read {
            paths.push(file);
            paths.extend(mentions.names.iter().map(|header| header.name.as_str()));
        }
        let parts: HashSet<&str> = paths.iter().flat_map(|path| path.split('/')).collect();
        let mut parts: Vec<String> = parts.into_iter().map(roots::label).collect();
        parts.sort_unstable();
        Some(parts)
    }

    /// The parts of the names that may be looked for in the user's folders.
    pub fn sought_parts(&self) -> Vec<String> {
        let searched: HashSet<&str> = self.searched.iter().map(String::as_str).collect();
        let mut names = self.names_in_macros();
        names.extend(self.forced_names().map(str::to_owned));
        for (file, mentions) in &self.read {
            if !roots::is_system(file) {
                names.extend(mentions.names.iter().map(|header| header.name.clone()));
                names.extend(mentions.embedded.iter().cloned());
            }
            let found_by = folders_above(file).filter(|(folder, _)| searched.contains(folder));
            names.extend(found_by.map(|(_, name)| name.to_owned()));
        }
        // An include folder may itself be missing from a folder that is listed.
        names
            .extend(self.searched.iter().filter(|folder| !roots::is_system(folder)).map(|folder| roots::label(folder)));

        let parts = names.iter().flat_map(|name| name.split('/')).filter(|part| !["", ".", ".."].contains(part));
        parts.map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
