//! Collecting what a tool prints, through a pipe. Written to a file, it would be cut off in silence on a full disk.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::Stdio;
use std::thread::JoinHandle;

use super::search::find;

/// kdump writes this once the tool has ended. The pipe itself may stay open: a wrapper can leave a server behind.
const END_MARK: &[u8] = b"\0kdump: the tool has ended 5f0c9a7e41d3\0";

/// A pipe, and a thread that drains it so that the tool never blocks on it.
pub struct Capture {
    writer: PipeWriter,
    reading_thread: JoinHandle<io::Result<Vec<u8>>>,
}

impl Capture {
    pub fn begin() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let reading_thread = std::thread::Builder::new().spawn(move || read_to_mark(reader))?;
        Ok(Self { writer, reading_thread })
    }

    /// A stream for the tool to write to.
    pub fn stream(&self) -> io::Result<Stdio> {
        Ok(self.writer.try_clone()?.into())
    }

    /// All that was written. The tool must have ended.
    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        self.writer.write_all(END_MARK)?;
        match self.reading_thread.join() {
            Ok(output) => output,
            Err(_) => Err(io::Error::other("the reading thread failed")),
        }
    }
}

fn read_to_mark(mut pipe: PipeReader) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = match pipe.read(&mut buffer) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(length) => length,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Err(cause) => return Err(cause),
        };
        // The mark may have begun in the previous read.
        let search_start = bytes.len().saturating_sub(END_MARK.len());
        bytes.extend_from_slice(&buffer[..length]);
        if let Some(offset) = find(&bytes[search_start..], END_MARK) {
            bytes.truncate(search_start + offset);
            return Ok(bytes);
        }
    }
}
