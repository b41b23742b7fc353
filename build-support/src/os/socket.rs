//! The calling end of a connection to another process on this machine.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use super::interrupt::Withdrawal;

#[cfg(unix)]
type Stream = std::os::unix::net::UnixStream;
#[cfg(windows)]
type Stream = std::net::TcpStream;

/// Reading and writing fail soon after Ctrl-C, or once the work that they serve is withdrawn.
#[derive(Clone, Copy)]
pub struct Waiting<'a> {
    socket: &'a Socket,
    withdrawal: &'a Withdrawal,
}

pub struct Socket(Stream);

impl Socket {
    #[cfg(unix)]
    pub fn connect(path: &Path) -> io::Result<Self> {
        let polling_time = Some(std::time::Duration::from_millis(50));
        let stream = Stream::connect(path)?;
        stream.set_read_timeout(polling_time)?;
        stream.set_write_timeout(polling_time)?;
        Ok(Self(stream))
    }

    /// The file holds a port on the loopback address, and a password that only this user can read.
    #[cfg(windows)]
    pub fn connect(path: &Path) -> io::Result<Self> {
        let text = std::fs::read_to_string(path)?;
        let (port, password) = text.split_once(' ').ok_or(ErrorKind::InvalidData)?;
        let mut stream = Stream::connect((std::net::Ipv4Addr::LOCALHOST, port.parse().map_err(io::Error::other)?))?;
        stream.set_nodelay(true)?;
        stream.write_all(password.as_bytes())?;
        // Here a socket is of no more use once it has timed out.
        stream.set_nonblocking(true)?;
        Ok(Self(stream))
    }

    pub fn until<'a>(&'a self, withdrawal: &'a Withdrawal) -> Waiting<'a> {
        Waiting { socket: self, withdrawal }
    }
}

impl Waiting<'_> {
    fn repeat(self, mut attempt: impl FnMut(&Stream) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            self.withdrawal.check().map_err(io::Error::other)?;
            match attempt(&self.socket.0) {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                    std::thread::sleep(std::time::Duration::from_millis(1));
                }
                outcome => return outcome,
            }
        }
    }
}

impl Read for Waiting<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.repeat(|mut stream| stream.read(buffer))
    }
}

impl Write for Waiting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.repeat(|mut stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
