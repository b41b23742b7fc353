//! How many tools may run at once: Cargo's job tokens, `KDUMP_JOBS`, and memory.

use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use jobserver::{Acquired, Client, HelperThread};

use super::{interrupt, locked, memory};
use crate::Result;
use crate::environment::Environment;
use crate::error::error;
use crate::parse::size;

#[derive(Default)]
struct State {
    running: usize,
    /// The memory that the running tools are expected to need.
    reserved: u64,
    /// A process owns one token from its start, so these are the second and later ones.
    tokens: Vec<Acquired>,
    /// How many threads lack nothing but a token, and whether one has been asked for.
    wanting: usize,
    requested: bool,
}

impl State {
    fn return_spare_tokens(&mut self) {
        self.tokens.truncate((self.running + self.wanting).saturating_sub(1));
    }
}

pub struct Slots {
    pub limit: usize,
    /// The memory that all tools together may need.
    budget: u64,
    shared: Arc<(Mutex<State>, Condvar)>,
    jobserver: Option<HelperThread>,
}

/// The right to run one tool.
pub struct Slot<'a> {
    slots: &'a Slots,
    bytes: u64,
}

impl Slots {
    pub fn new(environment: &Environment, in_cargo: bool) -> Result<Self> {
        let jobs = |name: &str| {
            let parse = |text: String| {
                text.parse()
                    .ok()
                    .filter(|&jobs: &usize| jobs > 0)
                    .ok_or_else(|| error!("{name} is `{text}`, but must be 1 or more"))
            };
            environment.text(name).map(parse).transpose()
        };
        let cargo_jobs = jobs("NUM_JOBS").ok().flatten().filter(|_| in_cargo);
        let limit = jobs("KDUMP_JOBS")?.into_iter().chain(cargo_jobs).min();
        let limit = limit.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let budget = environment.text("KDUMP_MAX_MEMORY").map(|text| size::parse(&text)).transpose();
        let budget = budget.map_err(|cause| error!("cannot use KDUMP_MAX_MEMORY: {cause}"))?;
        let budget = budget.into_iter().chain(memory::available()).min().unwrap_or(u64::MAX);

        let shared = Arc::<(Mutex<State>, Condvar)>::default();
        let for_helper = shared.clone();
        let receive = move |token: std::io::Result<Acquired>| {
            // After an error no other token is asked for, and the one that the process owns has to do.
            let Ok(token) = token else { return };
            let mut state = locked(&for_helper.0);
            state.requested = false;
            state.tokens.push(token);
            state.return_spare_tokens();
            for_helper.1.notify_all();
        };
        let jobserver =
            in_cargo.then(cargo_jobserver).flatten().and_then(|client| client.into_helper_thread(receive).ok());
        Ok(Self { limit, budget, shared, jobserver })
    }

    /// Waits until a tool that needs this much memory may run. One tool always may, so this cannot deadlock.
    pub fn acquire(&self, bytes: u64) -> Result<Slot<'_>> {
        let mut state = locked(&self.shared.0);
        loop {
            interrupt::check()?;
            // The second test sees what other processes have taken since the build began.
            let fits = || {
                state.reserved.saturating_add(bytes) <= self.budget
                    && memory::available().is_none_or(|free| bytes <= free)
            };
            let has_room = state.running == 0 || (state.running < self.limit && fits());
            if has_room && (self.jobserver.is_none() || state.running <= state.tokens.len()) {
                state.running += 1;
                state.reserved = state.reserved.saturating_add(bytes);
                return Ok(Slot { slots: self, bytes });
            }
            state.wanting += usize::from(has_room);
            state.return_spare_tokens();
            if let Some(jobserver) = self.jobserver.as_ref().filter(|_| has_room && !state.requested) {
                state.requested = true;
                jobserver.request_token();
            }
            state =
                self.shared.1.wait_timeout(state, Duration::from_millis(100)).unwrap_or_else(PoisonError::into_inner).0;
            state.wanting -= usize::from(has_room);
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = locked(&self.slots.shared.0);
        state.running -= 1;
        state.reserved = state.reserved.saturating_sub(self.bytes);
        state.return_spare_tokens();
        self.slots.shared.1.notify_all();
    }
}

fn cargo_jobserver() -> Option<Client> {
    static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
    // SAFETY: Cargo leaves the descriptors that it names open for a build script, and they are checked to be pipes.
    CLIENT.get_or_init(|| unsafe { Client::from_env_ext(true) }.client.ok()).clone()
}
