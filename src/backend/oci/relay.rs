//! Reaches an engine behind SSH or TLS through the user's own `docker` command, which holds the keys.

use std::sync::{Arc, Mutex, PoisonError};

use super::address::Address;

/// A private socket. Each connection to it is handed to a `docker system dial-stdio` of its own.
pub struct Relay {
    url: String,
    complaint: Arc<Mutex<Option<String>>>,
    folder: tempfile::TempDir,
}

impl Relay {
    /// `None` if the address can be reached directly.
    pub fn for_address(address: &Address) -> Result<Option<Self>, String> {
        if !address.tls && !address.url.starts_with("ssh://") {
            return Ok(None);
        }
        if address.origin == "CONTAINER_HOST" || cfg!(not(unix)) {
            return Err("SSH and TLS are not supported here, so forward the engine's socket with `ssh -L`".to_owned());
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir().map_err(|error| error.to_string())?;
        let url = format!("unix://{}", folder.path().join(SOCKET).display());
        let relay = Self { url, complaint: Arc::default(), folder };
        #[cfg(unix)]
        relay.listen().map_err(|error| error.to_string())?;
        Ok(Some(relay))
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// What `docker` said when it last failed.
    pub fn complaint(&self) -> Option<String> {
        self.complaint.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

const SOCKET: &str = "engine";

#[cfg(unix)]
mod unix {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Output};

    use super::*;

    impl Relay {
        /// On threads of its own, so that containers can still be removed while the scheduler shuts down.
        pub(super) fn listen(&self) -> std::io::Result<()> {
            let listener = UnixListener::bind(self.folder.path().join(SOCKET))?;
            let complaint = Arc::downgrade(&self.complaint);
            std::thread::spawn(move || {
                for connection in listener.incoming().flatten() {
                    let Some(complaint) = complaint.upgrade() else { return };
                    std::thread::spawn(move || {
                        let said = match dial(&connection) {
                            Ok(output) if output.status.success() => return,
                            Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
                            Err(error) => format!("SSH and TLS need the `docker` command ({error})"),
                        };
                        *complaint.lock().unwrap_or_else(PoisonError::into_inner) = Some(said);
                    });
                }
            });
            Ok(())
        }
    }

    fn dial(connection: &UnixStream) -> std::io::Result<Output> {
        let end = || connection.try_clone().map(OwnedFd::from);
        // In a group of its own, Ctrl-C does not cut a request short.
        Command::new("docker").args(["system", "dial-stdio"]).stdin(end()?).stdout(end()?).process_group(0).output()
    }

    impl Drop for Relay {
        /// Wakes the listening thread, which then finds that nobody is left to serve.
        fn drop(&mut self) {
            self.complaint = Arc::default();
            let _ = UnixStream::connect(self.folder.path().join(SOCKET));
        }
    }
}
