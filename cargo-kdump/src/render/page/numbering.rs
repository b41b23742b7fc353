//! The page's data refers to files and origins by number, so that each is written only once.

use std::collections::HashMap;
use std::hash::Hash;

/// Numbers distinct items from 0, in the order in which they are first seen.
pub struct Numbering<T> {
    numbers: HashMap<T, usize>,
    items: Vec<T>,
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    pub fn new() -> Self {
        Self { numbers: HashMap::new(), items: Vec::new() }
    }

    /// The item's number. An item that is new gets the next one.
    pub fn number(&mut self, item: T) -> usize {
        if let Some(&number) = self.numbers.get(&item) {
            return number;
        }
        let number = self.items.len();
        self.items.push(item.clone());
        self.numbers.insert(item, number);
        number
    }

    /// All items, each at the index that is its number.
    pub fn into_items(self) -> Vec<T> {
        self.items
    }
}
