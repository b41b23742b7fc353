//! What all the steps of one build share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use kdump_cache::{Hash, Usage};

use super::cache::Cache;
use super::costs::Costs;
use super::observer::{Aspect, Observer, Sighting};
use super::slots::Slots;
use super::trace::Trace;
use super::{Built, deliver, in_parallel};
use crate::Result;
use crate::environment::Environment;
use crate::event::{Event, Listener};
use crate::record::Outcome;
use crate::request::Request;
use crate::route::Plan;

pub struct Session<'a> {
    pub environment: &'a Environment,
    pub cache: Cache,
    pub observer: Observer,
    pub slots: Slots,
    pub listener: Listener<'a>,
    pub only_checking: bool,
    pub trace: Option<Trace>,
    /// The sizes of the sources that are known to be in the store.
    pub kept_sources: Mutex<HashMap<Hash, u64>>,
}

impl<'a> Session<'a> {
    pub fn new(environment: &'a Environment, cache: Cache, listener: Listener<'a>, in_cargo: bool) -> Result<Self> {
        let (slots, observer) = (Slots::new(environment, in_cargo)?, Observer::default());
        Ok(Self {
            environment,
            cache,
            observer,
            slots,
            listener,
            only_checking: false,
            trace: None,
            kept_sources: Mutex::default(),
        })
    }

    pub fn look(&self, aspect: Aspect, path: &Path) -> Arc<Sighting> {
        self.observer.look(aspect, path, &self.cache)
    }

    /// Builds and delivers units, the slowest first. The result is in the order of the plans.
    pub fn build_all(&self, plans: &[Plan], request: &Request, costs: &Costs) -> Result<Vec<Built>> {
        (self.listener)(Event::Planned { units: plans.len() });
        let mut order: Vec<_> = plans.iter().enumerate().collect();
        order.sort_by_key(|(_, plan)| std::cmp::Reverse(costs.urgency(plan)));
        let mut units = in_parallel(&order, self.slots.limit, |&(position, plan)| -> Result<_> {
            let mut built = self.build_unit(plan, request, costs.peak_bytes(plan))?;
            if built.unit.failure.is_none() && !self.only_checking {
                built.deliveries = deliver::deliver(&built, plan, request, &self.cache)?;
            }
            self.trace.iter().for_each(|trace| self.emit_trace(trace, &mut built, request));
            if !plan.needs_linking(request) {
                built.files.clear();
            }
            if built.listed.outcome != Outcome::Hit {
                // Counted at once, so that a build that is killed later does not hide this from the cap.
                self.cache.count(|_| {});
            }
            (self.listener)(built.finished());
            Ok((position, built))
        })?;
        units.sort_by_key(|&(position, _)| position);
        Ok(units.into_iter().map(|(_, built)| built).collect())
    }

    pub fn close(&self, change: impl FnOnce(&mut Usage)) {
        if !self.only_checking {
            close(&self.cache, change, self.listener);
        }
    }
}

/// Updates the cache's counters and evicts. Trouble with the cache is told once in a process's life.
pub fn close(cache: &Cache, change: impl FnOnce(&mut Usage), listener: Listener<'_>) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if let Some(trouble) = cache.close(change).filter(|_| !HAS_WARNED.swap(true, Ordering::Relaxed)) {
        listener(Event::Warning(trouble));
    }
}
