//! The lines of source files, each file fetched once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::listing::Position;

type Lines = Option<Rc<[String]>>;
type Fetch<'a> = dyn Fn(&str) -> Option<String> + 'a;

pub struct Sources<'a> {
    fetch: Box<Fetch<'a>>,
    files: RefCell<HashMap<String, Lines>>,
}

impl<'a> Sources<'a> {
    pub fn new(fetch: impl Fn(&str) -> Option<String> + 'a) -> Self {
        Self { fetch: Box::new(fetch), files: RefCell::default() }
    }

    pub fn file(&self, name: &str) -> Lines {
        let read = || (self.fetch)(name).map(|text| text.lines().map(str::to_owned).collect());
        self.files.borrow_mut().entry(name.to_owned()).or_insert_with(read).clone()
    }

    /// A line without its indentation, or words that say that it is not to be had.
    pub fn quote(&self, position: &Position) -> String {
        let file = self.file(&position.file);
        let line = file.as_ref().and_then(|lines| lines.get((position.line as usize).checked_sub(1)?));
        line.map_or("(source not available)".to_owned(), |line| line.trim().replace(char::is_control, " "))
    }
}
