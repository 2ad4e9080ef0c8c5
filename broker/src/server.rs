//! A private Unix socket, with a thread for each client.

use std::collections::HashMap;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use reach_transport::{Cancel, lock};
use tempfile::TempDir;

/// How long clients' threads get to cancel their commands when the server ends.
const WIND_DOWN: Duration = Duration::from_secs(2);

/// Dropping it hangs up on every client, and removes the socket.
pub struct Server {
    path: PathBuf,
    shared: Arc<(Mutex<Clients>, Condvar)>,
    _folder: TempDir,
}

struct Clients {
    connected: HashMap<usize, Arc<UnixStream>>,

    closed: bool,
}

impl Server {
    pub fn start(serve: impl Fn(&UnixStream) + Send + Sync + 'static) -> io::Result<Self> {
        let folder = reach_transport::socket_dir()?;
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path)?;
        let clients = Clients { connected: HashMap::new(), closed: false };
        let shared = Arc::new((Mutex::new(clients), Condvar::new()));
        let server = Self { path, shared: shared.clone(), _folder: folder };
        thread::spawn(move || {
            thread::scope(|scope| {
                for (id, client) in listener.incoming().enumerate() {
                    if client.is_err() {
                        // Out of descriptors, most likely, until a command ends.
                        thread::sleep(Duration::from_millis(50));
                    }
                    let mut clients = lock(&shared.0);
                    let client = match client {
                        _ if clients.closed => break,
                        Ok(client) if is_owner(&client) => Arc::new(client),
                        _ => continue,
                    };
                    clients.connected.insert(id, client.clone());
                    let (serve, shared) = (&serve, &shared);
                    scope.spawn(move || {
                        // One client's panic must not leave it waiting, or end the others.
                        let _ = catch_unwind(AssertUnwindSafe(|| serve(&client)));
                        let mut clients = lock(&shared.0);
                        clients.connected.remove(&id);

                        shared.1.notify_all();
                    });
                }
            });
        });
        Ok(server)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `work`, and cancels it if the client hangs up first. The client may send nothing more.
    pub fn until_hang_up<T>(mut client: &UnixStream, work: impl FnOnce(&Cancel) -> T) -> T {
        let (cancel, is_done) = (Cancel::default(), Cancel::default());
        thread::scope(|scope| {
            let (cancel, is_done, socket) = (&cancel, &is_done, client);
            scope.spawn(move || {
                let _ = client.read_exact(&mut [0]);
                if !is_done.is_cancelled() {
                    cancel.cancel();
                }
            });
            // The scope waits for the watcher, so that has to end after a panic too.
            let result = catch_unwind(AssertUnwindSafe(|| work(cancel)));
            is_done.cancel();
            let _ = socket.shutdown(Shutdown::Read);
            result.unwrap_or_else(|panic| resume_unwind(panic))
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut clients = lock(&self.shared.0);
        clients.closed = true;
        for client in clients.connected.values() {
            let _ = client.shutdown(Shutdown::Both);
        }
        drop(
            self.shared
                .1
                .wait_timeout_while(clients, WIND_DOWN, |clients| !clients.connected.is_empty()),
        );
        // Wakes the accepting thread.
        let _ = UnixStream::connect(&self.path);
    }
}

/// The folder's mode already keeps others out; where the system names the peer, check that too.
fn is_owner(_client: &UnixStream) -> bool {
    #[cfg(target_os = "linux")]
    return rustix::net::sockopt::socket_peercred(_client)
        .is_ok_and(|peer| peer.uid == rustix::process::geteuid());
    #[cfg(not(target_os = "linux"))]
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_hangs_up_on_its_client() {
        let server = Server::start(|client| Server::until_hang_up(client, |_| panic!("a bug")));
        let server = server.unwrap();
        let mut client = UnixStream::connect(server.path()).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(5))).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
    }
}
