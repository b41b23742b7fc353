//! A build's use of the farm: which steps go there, when a build stops waiting for one, and what the user hears.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use kdump_build::internal::broker::{Made, Order, Reply, Request};
use kdump_build::internal::os::locked;
use tokio::sync::Notify;

use super::notices::Notices;
use super::patience::Patience;
use crate::execute::{Farm, Outcome, tool_names};
use crate::os::listener::Connection;
use crate::remote_api::Operation;
use crate::text::quantities::{count, duration};

/// One failure may be a single worker's.
const MAX_FAILURES_IN_A_ROW: usize = 3;

pub struct Dispatcher {
    pub farm: Farm,
    patience: Patience,
    failures_in_a_row: AtomicUsize,
    tally: Mutex<Tally>,
    notices: Arc<Notices>,
}

#[derive(Default)]
struct Tally {
    ran: usize,
    cached: usize,
    longest_queue_millis: u64,
    /// Steps that were overdue, and then done here first.
    overtaken: usize,
}

impl Dispatcher {
    pub fn new(farm: Farm, notices: Arc<Notices>) -> Self {
        let patience = Patience::new(farm.timeout.0);
        Self { farm, patience, failures_in_a_row: AtomicUsize::new(0), tally: Mutex::default(), notices }
    }

    pub fn has_failed(&self) -> bool {
        self.failures_in_a_row.load(Ordering::Relaxed) >= MAX_FAILURES_IN_A_ROW
    }

    /// It returns once the build has hung up. If the step is still on the farm by then, it is cancelled.
    pub fn serve(&self, order: Order, connection: &Connection) {
        let name = format!("{} {} for {}", tool_names(&order), order.branch, order.title);
        let hung_up = Notify::new();
        std::thread::scope(|scope| {
            let listen = || {
                let last_word = Request::read(connection);
                hung_up.notify_one();
                matches!(last_word, Some(Request::SucceededHere))
            };
            let Ok(listener) = std::thread::Builder::new().spawn_scoped(scope, listen) else { return };
            let outcome = self.farm.runtime.block_on(self.follow(order, connection, &hung_up));

            let mut has_made = false;
            // These are the farm's fault only if the build does better by itself.
            let suspicion = match outcome {
                None => {
                    if listener.join().unwrap_or(false) {
                        locked(&self.tally).overtaken += 1;
                    }
                    return;
                }
                Some(Ok(Outcome::ToolFailed(how))) => format!("{name} has failed only there, with {how}"),
                Some(Ok(Outcome::Made { made, .. })) => {
                    self.report(&name, &made);
                    let _ = Reply::Made(made).write(connection);
                    has_made = true;
                    format!("{name} has left no usable result")
                }
                Some(Ok(Outcome::Unsuitable(cause))) => {
                    self.warn(&format!("some steps cannot use the farm: {cause:#}"));
                    let _ = Reply::Nothing.write(connection);
                    return;
                }
                Some(Err(cause)) => return self.note_failure(&format!("{cause:#}"), connection),
            };
            let _ = Reply::Nothing.write(connection);
            if listener.join().unwrap_or(false) {
                self.note_failure(&suspicion, connection);
            } else if has_made {
                self.failures_in_a_row.store(0, Ordering::Relaxed);
            }
        });
    }

    /// `None` if the build has hung up first.
    async fn follow(&self, order: Order, connection: &Connection, hung_up: &Notify) -> Option<Result<Outcome>> {
        // If a reply cannot be written, the build has hung up.
        let reply = |reply: Reply| drop(reply.write(connection));
        let mut operation = Operation::default();
        let wait = self.patience.begin_wait();
        let stop_waiting = async {
            self.patience.exhausted().await;
            reply(Reply::Overdue);
            std::future::pending().await
        };
        self.notices.progress.count_step_on_farm(1);
        let outcome = tokio::select! {
            outcome = self.farm.run(order, &mut operation, || reply(Reply::Accepted)) => Some(outcome),
            () = hung_up.notified() => None,
            () = stop_waiting => None,
        };
        self.notices.progress.count_step_on_farm(-1);
        match &outcome {
            Some(Ok(Outcome::Made { worked, .. })) => wait.end_well(*worked),
            _ => drop(wait),
        }
        self.farm.cancel(operation).await;
        outcome
    }

    pub fn summarize(&self) {
        let tally = locked(&self.tally);
        // Until the end, a farm that is too slow cannot be told from one that has long steps to do.
        if tally.overtaken > 0 && self.patience.left().is_zero() {
            self.warn_of_failure(&self.farm.timeout.exceeded().to_string());
        }
        let mut parts = Vec::new();
        if tally.ran > 0 {
            parts.push(format!("{} ran there, queued for {} at most", tally.ran, duration(tally.longest_queue_millis)));
        }
        if tally.cached > 0 {
            parts.push(format!("{} from its cache", tally.cached));
        }
        if !parts.is_empty() {
            let steps = count(tally.ran + tally.cached, "step");
            self.notices.status("Farm", &format!("{steps} on {}: {}", self.farm.endpoint(), parts.join("; ")));
        }
    }

    fn report(&self, name: &str, made: &Made) {
        let mut tally = locked(&self.tally);
        let text = if made.is_cached {
            tally.cached += 1;
            format!("{name} from its cache")
        } else {
            tally.ran += 1;
            tally.longest_queue_millis = tally.longest_queue_millis.max(made.queued_millis);
            let worker = if made.worker.is_empty() { "a worker" } else { &made.worker };
            format!("{name} ran on {worker} in {}, queued for {}", duration(made.millis), duration(made.queued_millis))
        };
        if self.notices.terminal.verbose {
            self.notices.status("Farm", &text);
        }
    }

    fn note_failure(&self, cause: &str, connection: &Connection) {
        self.failures_in_a_row.fetch_add(1, Ordering::Relaxed);
        self.warn_of_failure(cause);
        let _ = Reply::Nothing.write(connection);
    }

    fn warn_of_failure(&self, cause: &str) {
        self.warn(&format!("compiling here in place of the farm {}: {cause}", self.farm.endpoint()));
    }

    fn warn(&self, text: &str) {
        self.notices.warn_once_of(&self.farm.endpoint().url, text);
    }
}
