//! The server or folder that `KDUMP_REMOTE` names, behind calls that block for a bounded time.

use std::fmt;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use futures_util::{StreamExt, TryStreamExt};
use kdump_build::internal::{Environment, printable};
use object_store::http::HttpBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientOptions, Error, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use reqwest::Url;
use tokio::runtime::Runtime;

use super::access::{bearer, s3};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// A transfer gets one more second for this many bytes.
const SLOWEST_RATE: u64 = 100_000;
/// The folder of this format.
const VERSION: &str = "v1";
const MOST_LISTED: usize = 200_000;

pub struct Remote {
    url: Url,
    store: Box<dyn ObjectStore>,
    prefix: Path,
    /// What to do if access is refused.
    advice: &'static str,
    runtime: Option<Runtime>,
    timeout: Duration,
    deadline: Option<Instant>,
}

impl Remote {
    /// Reads the settings, and connects to nothing yet.
    pub fn open(environment: &Environment) -> Result<Self> {
        const FORMS: &str = "s3://BUCKET/PREFIX, https://HOST/PATH or file:///FOLDER";
        let text = environment.text("KDUMP_REMOTE").with_context(|| format!("set KDUMP_REMOTE to {FORMS}"))?;
        // The text is not repeated, since it could hold a password.
        let mut url = Url::parse(&text).map_err(|cause| anyhow!("KDUMP_REMOTE must be {FORMS}: {cause}"))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some() {
            bail!("KDUMP_REMOTE may hold no user, password or query; use KDUMP_REMOTE_TOKEN or the AWS variables");
        }
        url.path_segments_mut().iter_mut().for_each(|path| _ = path.pop_if_empty());
        let timeout = environment.text("KDUMP_REMOTE_TIMEOUT").map(|text| parse_timeout(&text)).transpose()?;

        #[allow(deprecated, reason = "it only lacks post-quantum key exchange, and aws-lc takes long to compile")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let retry = RetryConfig { max_retries: 2, retry_timeout: CONNECT_TIMEOUT, ..RetryConfig::default() };
        let options =
            ClientOptions::new().with_allow_http(true).with_timeout_disabled().with_connect_timeout(CONNECT_TIMEOUT);
        let (store, prefix, advice): (Box<dyn ObjectStore>, _, _) = match url.scheme() {
            "s3" => {
                let (builder, advice) = s3(&url, environment, options)?;
                (Box::new(builder.with_retry(retry).build()?), Path::from_url_path(url.path())?, advice)
            }
            "http" | "https" => {
                let options = options.with_default_headers(bearer(environment)?);
                let builder = HttpBuilder::new().with_url(url.as_str()).with_client_options(options);
                (Box::new(builder.with_retry(retry).build()?), Path::default(), "check KDUMP_REMOTE_TOKEN")
            }
            "file" => {
                let folder = url.to_file_path().ok().context("KDUMP_REMOTE must name a folder as file:///FOLDER")?;
                (Box::new(LocalFileSystem::new()), Path::from_absolute_path(folder)?, "check the folder's permissions")
            }
            other => bail!("KDUMP_REMOTE must be {FORMS}, and not {other}:"),
        };
        let runtime = Some(tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?);
        Ok(Self { url, store, prefix, advice, runtime, timeout: timeout.unwrap_or(DEFAULT_TIMEOUT), deadline: None })
    }

    /// From now on, all requests together get no more time than one silent request would.
    pub fn start_clock(&mut self) {
        self.deadline = Some(Instant::now() + self.timeout);
    }

    /// A plain HTTP server cannot.
    pub fn can_list(&self) -> bool {
        !self.url.scheme().starts_with("http")
    }

    /// A folder is made by the first push. If its parent is missing too, a share is probably not mounted.
    pub fn require_reachable(&self) -> Result<()> {
        let folder: Option<PathBuf> = self.url.to_file_path().ok().filter(|_| self.url.scheme() == "file");
        let is_there = |folder: PathBuf| {
            folder.is_dir() || (!folder.exists() && folder.parent().is_some_and(|parent| parent.is_dir()))
        };
        ensure!(folder.is_none_or(is_there), "there is no such folder");
        Ok(())
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain([VERSION].into_iter().chain(name.split('/')).map(Into::into)).collect()
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        match self.wait(0, None, self.store.head(&self.path(name)))? {
            Ok(_) => Ok(true),
            Err(cause) if self.is_absence(&cause) => Ok(false),
            // Not every server knows HEAD, and only the answer to GET says why access is refused.
            Err(_) => Ok(self.get(name, u64::MAX)?.is_some()),
        }
    }

    /// The first `limit` bytes of an object. `None` if there is none.
    pub fn get(&self, name: &str, limit: u64) -> Result<Option<impl Read + use<'_>>> {
        let object = match self.wait(0, None, self.store.get(&self.path(name)))? {
            Err(cause) if self.is_absence(&cause) => return Ok(None),
            other => other.map_err(|cause| self.explain(&cause))?,
        };
        let end = Instant::now() + self.allowance(object.meta.size.min(limit).min(super::MAX_TOTAL));
        let mut chunks = object.into_stream();
        let next = move || {
            let chunk = self.wait(0, Some(end), chunks.try_next())?;
            Ok(chunk.map_err(|cause| self.explain(&cause))?.map(Vec::from))
        };
        Ok(Some(Download { next, chunk: io::Cursor::default() }.take(limit)))
    }

    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let sent = self.wait(bytes.len() as u64, None, self.store.put(&self.path(name), bytes.into()))?;
        sent.map(drop).map_err(|cause| self.explain(&cause))
    }

    /// The objects in and below a folder.
    pub fn list(&self, folder: &str) -> Result<Vec<ObjectMeta>> {
        let (mut objects, mut listed) = (self.store.list(Some(&self.path(folder))).take(MOST_LISTED), Vec::new());
        while let Some(object) = self.wait(0, None, objects.next())? {
            listed.push(object.map_err(|cause| self.explain(&cause))?);
        }
        Ok(listed)
    }

    fn allowance(&self, bytes: u64) -> Duration {
        self.timeout + Duration::from_secs(bytes / SLOWEST_RATE)
    }

    fn wait<T>(&self, bytes: u64, end: Option<Instant>, work: impl Future<Output = T>) -> Result<T> {
        let end = end.into_iter().chain(self.deadline).fold(Instant::now() + self.allowance(bytes), Instant::min);
        let runtime = self.runtime.as_ref().filter(|_| Instant::now() < end);
        runtime
            .and_then(|runtime| runtime.block_on(async { tokio::time::timeout_at(end.into(), work).await.ok() }))
            .with_context(|| {
                format!("it timed out; KDUMP_REMOTE_TIMEOUT is {}", humantime::format_duration(self.timeout))
            })
    }

    /// The library takes a method that is not allowed for a missing object.
    fn is_absence(&self, error: &Error) -> bool {
        matches!(error, Error::NotFound { .. }) && !self.explain(error).to_string().contains("answered 405")
    }

    /// The library wraps a cause in many layers, each of which repeats it.
    fn explain(&self, error: &Error) -> anyhow::Error {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
        let text = causes.last().map(ToString::to_string).unwrap_or_default();
        let Some(answer) = text.strip_prefix("Server returned non-2xx status code: ") else {
            return anyhow!("{}", brief(&text));
        };
        let (status, body) = answer.split_once(':').unwrap_or((answer, ""));
        // The rest of S3's answer repeats the request, with its key and token.
        let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next());
        let code = code.map(|code| format!(" ({})", brief(code))).unwrap_or_default();
        let advice =
            if matches!(status.get(..3), Some("401" | "403")) { format!("; {}", self.advice) } else { String::new() };
        anyhow!("the server answered {status}{code}{advice}")
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

impl Drop for Remote {
    /// A name lookup or a file system that hangs must not keep the process.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn parse_timeout(text: &str) -> Result<Duration> {
    let timeout = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text)).ok();
    let timeout = timeout.filter(|timeout| !timeout.is_zero() && timeout.as_secs() <= 24 * 60 * 60);
    timeout
        .with_context(|| format!("KDUMP_REMOTE_TIMEOUT is `{text}`, but must be a time such as 30s or 2m, up to a day"))
}

fn brief(text: &str) -> String {
    printable(text).replace('\n', " ").chars().take(300).collect()
}

/// A failure of the connection, among the errors of whatever reads from it.
#[derive(Debug)]
pub struct Interrupted(anyhow::Error);

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a transfer broke off: {:#}", self.0)
    }
}

impl std::error::Error for Interrupted {}

struct Download<F> {
    next: F,
    chunk: io::Cursor<Vec<u8>>,
}

impl<F: FnMut() -> Result<Option<Vec<u8>>>> Read for Download<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let Some(chunk) = (self.next)().map_err(|cause| io::Error::other(Interrupted(cause)))? else {
                return Ok(0);
            };
            self.chunk = io::Cursor::new(chunk);
        }
        self.chunk.read(buffer)
    }
}
