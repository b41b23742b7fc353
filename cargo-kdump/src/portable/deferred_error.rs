//! Keeping a stream's errors apart from those of the store that it is copied into.

use std::io::{self, Read};

/// A reader that turns an error into the end of the stream, and reports it later from [`DeferredError::finish`].
///
/// The store would otherwise report a damaged archive or a broken connection as its own failure.
pub struct DeferredError<R> {
    stream: R,
    first_error: Option<io::Error>,
}

impl<R> DeferredError<R> {
    pub fn new(stream: R) -> Self {
        Self { stream, first_error: None }
    }

    pub fn finish(self) -> io::Result<()> {
        match self.first_error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

impl<R: Read> Read for DeferredError<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.stream.read(buffer) {
            Ok(length) => Ok(length),
            Err(error) => {
                if self.first_error.is_none() {
                    self.first_error = Some(error);
                }
                Ok(0)
            }
        }
    }
}
