//! A socket that only this user's processes on this machine can reach.

use std::io;
use std::path::PathBuf;

const FOLDER_PREFIX: &str = "kdump-broker-";

#[cfg(unix)]
pub type Connection = std::os::unix::net::UnixStream;
#[cfg(windows)]
pub type Connection = std::net::TcpStream;

/// The socket can be reached for as long as this exists.
pub struct Address {
    folder: tempfile::TempDir,
}

impl Address {
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("socket")
    }
}

/// Calls `serve` on a thread of its own for each connection.
#[cfg(unix)]
pub fn listen(serve: impl Fn(Connection) + Clone + Send + 'static) -> io::Result<Address> {
    // A socket's path may have only about a hundred bytes.
    let (address, listener) = bind_in(std::env::temp_dir()).or_else(|_| bind_in("/tmp".into()))?;
    serve_each(move || Ok(listener.accept()?.0), serve)?;
    Ok(address)
}

#[cfg(unix)]
fn bind_in(parent: PathBuf) -> io::Result<(Address, std::os::unix::net::UnixListener)> {
    use std::os::unix::fs::PermissionsExt;
    let private = std::fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).permissions(private).tempdir_in(parent)?;
    let address = Address { folder };
    let listener = std::os::unix::net::UnixListener::bind(address.path())?;
    Ok((address, listener))
}

/// Any user can reach a port on the loopback address. So a caller must start with the password, which stands after the
/// port in a file in this user's temporary folder.
#[cfg(windows)]
pub fn listen(serve: impl Fn(Connection) + Clone + Send + 'static) -> io::Result<Address> {
    use std::io::Read;
    let listener = std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
    let password = uuid::Uuid::new_v4().to_string();
    let address = Address { folder: tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir()? };
    std::fs::write(address.path(), format!("{} {password}", listener.local_addr()?.port()))?;

    let admit = move |mut connection: Connection| {
        let mut given = vec![0; password.len()];
        if connection.read_exact(&mut given).is_ok() && given == password.as_bytes() {
            let _ = connection.set_nodelay(true);
            serve(connection);
        }
    };
    serve_each(move || Ok(listener.accept()?.0), admit)?;
    Ok(address)
}

fn serve_each(
    accept: impl Fn() -> io::Result<Connection> + Send + 'static,
    serve: impl Fn(Connection) + Clone + Send + 'static,
) -> io::Result<()> {
    std::thread::Builder::new().spawn(move || {
        loop {
            let Ok(connection) = accept() else {
                // The process has run out of files, until another connection ends.
                std::thread::sleep(std::time::Duration::from_millis(50));
                continue;
            };
            let serve = serve.clone();
            // With no thread to serve it, the connection is closed.
            let _ = std::thread::Builder::new().spawn(move || serve(connection));
        }
    })?;
    Ok(())
}
