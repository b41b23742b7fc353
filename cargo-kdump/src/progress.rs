//! Showing a build's events as they come.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use kdump_build::internal::{Event, Outcome, locked, printable};
use serde::Serialize;

use crate::terminal::Terminal;
use crate::view::format::{count, duration};

#[derive(Clone, Debug, Serialize)]
pub struct Finished {
    pub unit: String,
    pub outcome: &'static str,
    pub millis: u64,
    pub messages: String,
}

#[derive(Default)]
struct State {
    planned: usize,
    compiling: Vec<String>,
    finished: Vec<Finished>,
    /// The lines of the messages that were shown.
    shown: HashSet<String>,
    /// Cargo's own progress bar, shown while no kernel is being compiled.
    cargo_bar: String,
}

pub struct Progress {
    terminal: Terminal,
    bar: ProgressBar,
    state: Mutex<State>,
}

impl Progress {
    pub fn new(terminal: Terminal) -> Self {
        let bar = if terminal.shows_progress() { ProgressBar::no_length() } else { ProgressBar::hidden() };
        bar.set_style(ProgressStyle::with_template("{wide_msg}").unwrap_or_else(|_| ProgressStyle::default_spinner()));
        bar.enable_steady_tick(Duration::from_millis(200));
        Self { terminal, bar, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub fn show(&self, event: Event) {
        let (mut state, terminal) = (self.state(), self.terminal);
        self.bar.suspend(|| match event {
            Event::Planned { units } => state.planned += units,
            Event::Compiling { unit } if !state.compiling.contains(&unit) => {
                terminal.status("Compiling", &unit);
                state.compiling.push(unit);
            }
            Event::Compiling { .. } => {}
            Event::Waiting { unit } => terminal.status("Blocking", &format!("waiting for another build of {unit}")),
            Event::Warning(text) if state.shown.insert(text.clone()) => terminal.warning(&text),
            Event::Warning(_) => {}
            Event::Trace { to_stderr, text } => terminal.trace(&text, to_stderr),
            Event::Finished { unit, outcome, millis, messages } => {
                if terminal.verbose && outcome != Outcome::Failed {
                    let verb = match outcome {
                        Outcome::Hit => "Cached",
                        Outcome::Moved => "Moved",
                        _ => "Compiled",
                    };
                    terminal.status(verb, &format!("{unit} in {}", duration(millis)));
                }
                if !messages.is_empty() {
                    terminal.quote(&messages);
                }
                state.shown.extend(printable(&messages).lines().map(|line| line.trim().to_owned()));
                state.compiling.retain(|other| *other != unit);
                state.finished.push(Finished { unit, outcome: outcome.name(), millis, messages });
            }
        });
        self.redraw(&state);
    }

    pub fn set_cargo_bar(&self, line: &str) {
        let mut state = self.state();
        line.clone_into(&mut state.cargo_bar);
        self.redraw(&state);
    }

    fn redraw(&self, state: &State) {
        const WIDTH: usize = 25;
        if state.compiling.is_empty() {
            return self.bar.set_message(state.cargo_bar.clone());
        }
        let (done, planned) = (state.finished.len(), state.planned.max(1));
        let style = if self.terminal.has_colour() { clap_cargo::style::LITERAL } else { anstyle::Style::new() };
        let arrow = format!("{}>", "=".repeat((done * WIDTH / planned).min(WIDTH - 1)));
        let names: Vec<_> = state
            .compiling
            .iter()
            .map(|unit| unit.rsplit_once(" (").map_or(unit.as_str(), |(source, _)| source))
            .collect();
        self.bar.set_message(format!(
            "{style}{:>12}{style:#} [{arrow:WIDTH$}] {done}/{planned}: {}",
            "Kernels",
            printable(&names.join(", "))
        ));
    }

    /// Writes something else without tearing the bar.
    pub fn interject(&self, write: impl FnOnce()) {
        self.bar.suspend(write);
    }

    pub fn has_shown(&self, line: &str) -> bool {
        self.state().shown.contains(line.trim())
    }

    /// Takes the bar away, prints a summary if any unit was built, and gives them all.
    pub fn finish(&self) -> Vec<Finished> {
        self.bar.finish_and_clear();
        let finished = std::mem::take(&mut self.state().finished);
        let tally = |&outcome: &Outcome| {
            let units = finished.iter().filter(|unit| unit.outcome == outcome.name()).count();
            (units > 0).then(|| {
                format!(
                    "{units} {}",
                    match outcome {
                        Outcome::Hit => "from the cache",
                        Outcome::Moved => "with moved lines",
                        _ => outcome.name(),
                    }
                )
            })
        };
        if !finished.is_empty() {
            let tallies: Vec<_> = Outcome::ALL.iter().filter_map(tally).collect();
            self.terminal.status("Kernels", &format!("{}: {}", count(finished.len(), "unit"), tallies.join(", ")));
        }
        finished
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
