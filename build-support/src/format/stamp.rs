//! The stamp: a copy of the build record in `OUT_DIR`, which Cargo watches. Marking it makes the script run again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use kdump_cache::Record;

use super::build::BuildRecord;
use super::time::millis_since_epoch;
use crate::Result;
use crate::error::At;
use crate::model::cargo_layout;
use crate::model::request::{DELIVERIES, Request};
use crate::os::files::write_if_changed;

const FILE: &str = "stamp";
const MARK: &[u8] = b"stale\n";

pub struct Stamp {
    pub path: PathBuf,
}

impl Stamp {
    pub fn of(request: &Request) -> Self {
        Self::within(&request.delivery_folder())
    }

    /// The stamps that build scripts left, of every profile and target.
    pub fn all_in(build_folder: &Path) -> Vec<Self> {
        let mut stamps = Vec::new();
        for out_dir in cargo_layout::out_dirs(build_folder) {
            let Ok(folders) = out_dir.join(DELIVERIES).read_dir() else { continue };
            stamps.extend(folders.flatten().map(|folder| Self::within(&folder.path())));
        }
        stamps.retain(|stamp| stamp.path.is_file());
        stamps
    }

    pub fn within(delivery_folder: &Path) -> Self {
        Self { path: delivery_folder.join(FILE) }
    }

    pub(crate) fn write(&self, record: &BuildRecord) -> Result<()> {
        write_if_changed(&self.path, record.to_record().encode().as_bytes())?;
        backdate(File::options().write(true).open(&self.path)).at("set the time of", &self.path)
    }

    pub fn record(&self) -> Option<BuildRecord> {
        let bytes = fs::read(&self.path).ok()?;
        BuildRecord::from_record(&Record::decode(bytes.strip_suffix(MARK).unwrap_or(&bytes))?)
    }

    pub fn is_marked(&self) -> bool {
        fs::read(&self.path).is_ok_and(|bytes| bytes.ends_with(MARK))
    }

    /// It is written to, and not merely dated, so that its time comes from the same clock as Cargo's files.
    pub fn mark(&self) -> io::Result<()> {
        if self.is_marked() { Ok(()) } else { File::options().append(true).open(&self.path)?.write_all(MARK) }
    }
}

/// Whether a build's script has run since without making that build, as Cargo's copy of the script's output shows.
pub fn is_retired(build: &BuildRecord) -> bool {
    let Some(out_dir) = build.request.cargo_out_dir() else { return false };
    let Some(output) = cargo_layout::script_output(out_dir) else { return false };
    let Ok(written) = output.metadata().and_then(|output| output.modified()) else { return false };
    if millis_since_epoch(written) <= build.started {
        return false;
    }
    let stamp = Stamp::of(&build.request).path;
    let stamp = stamp.strip_prefix(out_dir).unwrap_or(&stamp).to_string_lossy();
    fs::read(&output).is_ok_and(|text| !String::from_utf8_lossy(&text).contains(&*stamp))
}

/// Makes a file that the script has just written look older than the script's run.
pub(crate) fn backdate(file: io::Result<File>) -> io::Result<()> {
    file?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000))
}
