//! The farm's settings, and one step's way through it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use kdump_build::internal::broker::{Made, Order};
use kdump_build::internal::settings::Environment;
use tokio::sync::{Mutex, Semaphore};
use tonic::{Code, Status};

use super::outputs;
use super::task::task_for;
use super::tool_files::Toolboxes;
use crate::network::{Runtime, Timeout};
use crate::remote_api::{Action, Endpoint, Operation, Server, pairs_in};

const DEFAULT_JOBS: usize = 64;
/// Each step in flight has two threads here and one in its build.
const MAX_JOBS: usize = 1024;

pub struct Farm {
    pub runtime: Runtime,
    pub timeout: Timeout,
    /// How many steps it may have at once.
    pub jobs: usize,
    server: Arc<Server>,
    platform: Vec<(String, String)>,
    places: Semaphore,
    /// Builds start their longest steps first, and a farm serves the first to come. So steps keep their order, by
    /// queueing for these two locks: before they are packed, and before they are started.
    packing_turn: Mutex<()>,
    starting_turn: Mutex<()>,
    toolboxes: Toolboxes,
}

pub enum Outcome {
    /// `worked` is for how long a worker has just been busy with it.
    Made { made: Made, worked: Duration },
    /// The tool has failed, in the way that the text says.
    ToolFailed(String),
    /// Its tools cannot run elsewhere.
    Unsuitable(anyhow::Error),
}

impl Farm {
    pub const VARIABLE: &str = "KDUMP_EXECUTOR";

    /// Reads the settings, and connects to nothing yet.
    pub fn open(environment: &Environment) -> Result<Self> {
        let runtime = Runtime::start()?;
        let timeout = Timeout::read(environment)?;
        let jobs = match environment.text("KDUMP_EXECUTOR_JOBS") {
            Some(text) => parse_jobs(&text)?,
            None => DEFAULT_JOBS,
        };
        Ok(Self {
            server: Server::new(Endpoint::read(Self::VARIABLE, environment)?, timeout),
            platform: pairs_in("KDUMP_EXECUTOR_PLATFORM", environment)?,
            places: Semaphore::new(jobs),
            packing_turn: Mutex::default(),
            starting_turn: Mutex::default(),
            toolboxes: Toolboxes::default(),
            runtime,
            timeout,
            jobs,
        })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.server.endpoint
    }

    /// `on_miss` is called once it is clear that the step has to run. If the future is dropped, call [`Farm::cancel`].
    pub async fn run(&self, order: Order, operation: &mut Operation, on_miss: impl FnOnce()) -> Result<Outcome> {
        let since = Instant::now();
        let allows_cached = order.allows_cached;
        let packing_turn = self.packing_turn.lock().await;
        let action = match self.toolboxes.for_order(&order) {
            Ok(toolbox) => Action::of(task_for(order, &toolbox, &self.platform)),
            Err(cause) => return Ok(Outcome::Unsuitable(cause)),
        };
        let _place = self.places.acquire().await?;
        drop(packing_turn);

        let look_up_or_send = async {
            let cached = if allows_cached { self.cached(&action).await? } else { None };
            if cached.is_none() {
                on_miss();
                self.server.upload(&action.blobs).await?;
            }
            Ok(cached)
        };
        // Uploads run side by side, but the steps start in the order in which they came.
        let (starting_turn, cached) = tokio::join!(biased; self.starting_turn.lock(), look_up_or_send);
        drop(starting_turn);
        let outcome = match cached {
            Ok(Some(made)) => Ok(Outcome::Made { made, worked: Duration::ZERO }),
            Ok(None) => match self.execute(&action, operation, since).await {
                Err(failure) if is_lost_output(&failure) => self.execute(&action, operation, since).await,
                outcome => outcome,
            },
            Err(failure) => Err(failure),
        };
        outcome.map_err(|failure| self.server.explain(&failure))
    }

    /// It does nothing if the step is not running.
    pub async fn cancel(&self, operation: Operation) {
        self.server.cancel(operation).await;
    }

    async fn cached(&self, action: &Action) -> Result<Option<Made>, Status> {
        let cached = self.server.cached_result(&action.digest).await?;
        // Some servers keep failures too.
        let Some(result) = cached.filter(|result| result.exit_code == 0) else { return Ok(None) };
        match outputs::fetch(&self.server, &result).await {
            Ok(made) => Ok(Some(Made { is_cached: true, ..made })),
            Err(failure) if is_lost_output(&failure) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// `ordered` is when the build asked for the step.
    async fn execute(&self, action: &Action, operation: &mut Operation, ordered: Instant) -> Result<Outcome, Status> {
        let started = Instant::now();
        let result = self.server.execute(action, operation).await?;
        if result.exit_code != 0 {
            return Ok(Outcome::ToolFailed(outputs::describe_failure(&self.server, &result).await));
        }
        // A server need not tell how long the worker took.
        let worked = outputs::time_on_worker(&result).unwrap_or(started.elapsed());
        let queued = ordered.elapsed().saturating_sub(worked);
        let mut made = outputs::fetch(&self.server, &result).await?;
        if made.millis == 0 {
            made.millis = worked.as_millis() as u64;
        }
        made.queued_millis = queued.as_millis() as u64;
        Ok(Outcome::Made { made, worked })
    }
}

fn is_lost_output(failure: &Status) -> bool {
    matches!(failure.code(), Code::NotFound | Code::DataLoss)
}

fn parse_jobs(text: &str) -> Result<usize> {
    let problem = || format!("KDUMP_EXECUTOR_JOBS is `{text}`, but must be a number from 1 to {MAX_JOBS}");
    let jobs = text.parse().ok().with_context(problem)?;
    ensure!((1..=MAX_JOBS).contains(&jobs), problem());
    Ok(jobs)
}
