//! The server or folder that `KDUMP_REMOTE` names, behind calls that block for a bounded time.

use std::error::Error;
use std::fmt;
use std::io::{self, Cursor, Read};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use kdump_build::internal::settings::Environment;
use kdump_build::internal::text::printable;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use reqwest::{StatusCode, Url};
use tokio::runtime::Runtime;

use super::access::{Client, remote_url};
use super::http_status::{ErrorResponse, StoreError, with_status};
use crate::portable::format::MAX_TOTAL;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TIMEOUT_SECONDS: u64 = 24 * 60 * 60;
/// A transfer gets one more second for each time that it has this many bytes.
const SLOWEST_BYTES_PER_SECOND: u64 = 100_000;
/// The folder that holds all objects of this format.
const VERSION_FOLDER: &str = "v1";
const MAX_LISTED_OBJECTS: usize = 200_000;
/// How many characters of a server's or the library's text a message quotes.
const MAX_QUOTED: usize = 300;

pub struct Remote {
    url: Url,
    client: Client,
    /// It is `None` only while the remote is being dropped.
    runtime: Option<Runtime>,
    timeout: Duration,
    /// The time by which all requests must have ended.
    deadline: Option<Instant>,
}

enum RequestError {
    TimedOut,
    Failed(StoreError),
}

impl Remote {
    /// Reads the settings, and connects to nothing yet.
    pub fn open(environment: &Environment) -> Result<Self> {
        let url = remote_url(environment)?;
        let timeout = match environment.text("KDUMP_REMOTE_TIMEOUT") {
            Some(text) => parse_timeout(&text)?,
            None => DEFAULT_TIMEOUT,
        };
        let client = Client::new(&url, environment)?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        Ok(Self { url, client, runtime: Some(runtime), timeout, deadline: None })
    }

    /// From now on, the timeout applies to all requests together as well as to each one.
    pub fn start_deadline(&mut self) {
        self.deadline = Some(Instant::now() + self.timeout);
    }

    /// Whether [`Remote::list`] works. A plain HTTP server cannot list its objects.
    pub fn can_list(&self) -> bool {
        !self.url.scheme().starts_with("http")
    }

    /// Checks that a `file:` remote is usable. Its folder may be missing, since the first push makes it. But if the
    /// parent is missing too, a network share is probably not mounted.
    pub fn require_reachable(&self) -> Result<()> {
        if self.url.scheme() != "file" {
            return Ok(());
        }
        let Ok(folder) = self.url.to_file_path() else { return Ok(()) };
        let can_be_made = !folder.exists() && folder.parent().is_some_and(|parent| parent.is_dir());
        ensure!(folder.is_dir() || can_be_made, "there is no such folder");
        Ok(())
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        match self.wait(self.timeout, self.client.store.head(&self.path(name))) {
            Ok(_) => Ok(true),
            Err(RequestError::TimedOut) => Err(self.explain(RequestError::TimedOut)),
            Err(RequestError::Failed(error)) if error.is_not_found() => Ok(false),
            // Not every server knows HEAD, and only the answer to GET says why access is refused.
            Err(RequestError::Failed(_)) => Ok(self.get(name, u64::MAX)?.is_some()),
        }
    }

    /// Starts to download the first `limit` bytes of an object. Returns `None` if there is no such object.
    pub fn get(&self, name: &str, limit: u64) -> Result<Option<impl Read + use<'_>>> {
        let object = match self.wait(self.timeout, self.client.store.get(&self.path(name))) {
            Ok(object) => object,
            Err(RequestError::Failed(error)) if error.is_not_found() => return Ok(None),
            Err(error) => return Err(self.explain(error)),
        };
        let size = object.meta.size.min(limit).min(MAX_TOTAL);
        let download = Download {
            remote: self,
            deadline: Instant::now() + self.time_allowed_for(size),
            chunks: object.into_stream().map_ok(Vec::from).boxed(),
            current_chunk: Cursor::default(),
        };
        Ok(Some(download.take(limit)))
    }

    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let time_allowed = self.time_allowed_for(bytes.len() as u64);
        let path = self.path(name);
        self.wait(time_allowed, self.client.store.put(&path, bytes.into())).map_err(|error| self.explain(error))?;
        Ok(())
    }

    /// Lists the objects in and below a folder.
    pub fn list(&self, folder: &str) -> Result<Vec<ObjectMeta>> {
        let mut stream = self.client.store.list(Some(&self.path(folder))).take(MAX_LISTED_OBJECTS);
        let mut objects = Vec::new();
        while let Some(object) = self.wait(self.timeout, stream.try_next()).map_err(|error| self.explain(error))? {
            objects.push(object);
        }
        Ok(objects)
    }

    fn path(&self, name: &str) -> Path {
        let mut parts: Vec<_> = self.client.prefix.parts().collect();
        parts.push(VERSION_FOLDER.into());
        parts.extend(name.split('/').map(Into::into));
        Path::from_iter(parts)
    }

    fn time_allowed_for(&self, bytes: u64) -> Duration {
        self.timeout + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND)
    }

    /// Blocks until `call` ends, `time_allowed` is over or the remote's deadline passes.
    fn wait<T>(
        &self,
        time_allowed: Duration,
        call: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, RequestError> {
        let mut end = Instant::now() + time_allowed;
        if let Some(deadline) = self.deadline {
            end = end.min(deadline);
        }
        if end <= Instant::now() {
            return Err(RequestError::TimedOut);
        }
        let runtime = self.runtime.as_ref().expect("only `drop` takes the runtime");
        // The timer is made inside the block, since it needs the runtime.
        match runtime.block_on(async { tokio::time::timeout_at(end.into(), with_status(call)).await }) {
            Ok(result) => result.map_err(RequestError::Failed),
            Err(_) => Err(RequestError::TimedOut),
        }
    }

    fn explain(&self, error: RequestError) -> anyhow::Error {
        match error {
            RequestError::TimedOut => {
                anyhow!("it timed out; KDUMP_REMOTE_TIMEOUT is {}", humantime::format_duration(self.timeout))
            }
            RequestError::Failed(StoreError { response: Some(response), .. }) => self.explain_response(&response),
            RequestError::Failed(StoreError { cause, response: None }) => {
                // The library wraps a cause in many layers, each of which repeats it.
                let cause = anyhow::Error::new(cause);
                anyhow!(one_short_line(&cause.root_cause().to_string()))
            }
        }
    }

    fn explain_response(&self, response: &ErrorResponse) -> anyhow::Error {
        let mut message = format!("the server answered {}", response.status);
        if let Some(code) = &response.s3_code {
            message += &format!(" ({})", one_short_line(code));
        }
        if matches!(response.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            message += &format!("; {}", self.client.access_advice);
        }
        anyhow!(message)
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

impl Drop for Remote {
    /// The runtime's threads are not waited for, since a name lookup or a file system may hang.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Reads a time with its unit, or a bare number of seconds.
fn parse_timeout(text: &str) -> Result<Duration> {
    let parsed = match text.parse() {
        Ok(seconds) => Ok(Duration::from_secs(seconds)),
        Err(_) => humantime::parse_duration(text),
    };
    match parsed {
        Ok(timeout) if !timeout.is_zero() && timeout.as_secs() <= MAX_TIMEOUT_SECONDS => Ok(timeout),
        _ => bail!("KDUMP_REMOTE_TIMEOUT is `{text}`, but must be a time such as 30s or 2m, up to a day"),
    }
}

fn one_short_line(text: &str) -> String {
    printable(text).replace('\n', " ").chars().take(MAX_QUOTED).collect()
}

/// An object's content as a blocking reader.
struct Download<'a> {
    remote: &'a Remote,
    /// The time by which the whole object must have arrived.
    deadline: Instant,
    chunks: BoxStream<'static, object_store::Result<Vec<u8>>>,
    current_chunk: Cursor<Vec<u8>>,
}

impl Download<'_> {
    fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, Interrupted> {
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let chunk = self.remote.wait(time_left.min(self.remote.timeout), self.chunks.try_next());
        chunk.map_err(|error| Interrupted(self.remote.explain(error)))
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current_chunk.position() == self.current_chunk.get_ref().len() as u64 {
            let Some(chunk) = self.next_chunk().map_err(io::Error::other)? else { return Ok(0) };
            self.current_chunk = Cursor::new(chunk);
        }
        self.current_chunk.read(buffer)
    }
}

/// The connection failed during a download. This type tells that apart from an error of the decompressor that reads it.
#[derive(Debug)]
pub struct Interrupted(anyhow::Error);

impl Interrupted {
    pub fn is_cause_of(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a transfer broke off: {:#}", self.0)
    }
}

impl Error for Interrupted {}

#[cfg(test)]
#[test]
fn a_timeout_is_positive_and_at_most_a_day() {
    assert_eq!(parse_timeout("5").unwrap(), Duration::from_secs(5));
    assert_eq!(parse_timeout("2m").unwrap(), Duration::from_secs(120));
    for text in ["0", "2d", "soon"] {
        assert!(parse_timeout(text).is_err(), "{text}");
    }
}
