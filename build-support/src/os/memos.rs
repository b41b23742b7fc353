//! Values of any type that the threads of one build share.

use std::any::Any;
use std::sync::{Arc, Mutex};

use super::threads::locked;

#[derive(Default)]
pub struct Memos {
    values: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Memos {
    /// The one value of this type, which starts as its default.
    pub fn of_type<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut values = locked(&self.values);
        if let Some(known) = values.iter().find_map(|value| value.clone().downcast().ok()) {
            return known;
        }
        let value = Arc::new(T::default());
        values.push(value.clone());
        value
    }
}
