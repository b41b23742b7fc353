//! Reading cubins and object files, which are both ELF.

use std::collections::HashMap;

use object::{Object, ObjectSection, ObjectSymbol};

pub struct Section<'a> {
    pub name: &'a str,
    pub content: &'a [u8],
}

/// The sections that can be read, or `None` if the file is not ELF.
pub fn sections(file: &[u8]) -> Option<Vec<Section<'_>>> {
    let file = object::File::parse(file).ok()?;
    let mut sections = Vec::new();
    for section in file.sections() {
        if let Ok(name) = section.name()
            && let Ok(content) = section.data()
        {
            sections.push(Section { name, content });
        }
    }
    Some(sections)
}

/// The size of each symbol, by its name. It is empty if the file is not ELF.
pub fn symbol_sizes(file: &[u8]) -> HashMap<&str, u64> {
    let mut sizes = HashMap::new();
    let Ok(file) = object::File::parse(file) else { return sizes };
    for symbol in file.symbols() {
        if let Ok(name) = symbol.name() {
            sizes.insert(name, symbol.size());
        }
    }
    sizes
}
