use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// A TCP relay on loopback.
pub struct Relay {
    pub port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    sockets: Mutex<Vec<(TcpStream, Arc<AtomicBool>)>>,
    connections: AtomicUsize,
}

impl Relay {
    pub fn start(to_port: u16, round_trip: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", to_port)) else { continue };
                state.connections.fetch_add(1, SeqCst);
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let stalled = Arc::new(AtomicBool::new(false));
                    to.set_nodelay(true).unwrap();
                    state
                        .sockets
                        .lock()
                        .unwrap()
                        .push((from.try_clone().unwrap(), stalled.clone()));
                    forward(
                        from.try_clone().unwrap(),
                        to.try_clone().unwrap(),
                        round_trip / 2,
                        stalled,
                    );
                }
            }
        });
        relay
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }

    /// Closes the present connections. New ones work.
    pub fn cut(&self) {
        for (socket, _) in self.state.sockets.lock().unwrap().drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Makes the present connections lose everything, without closing.
    pub fn stall(&self) {
        self.state
            .sockets
            .lock()
            .unwrap()
            .iter()
            .for_each(|(_, stalled)| stalled.store(true, SeqCst));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, delay: Duration, stalled: Arc<AtomicBool>) {
    let (queue, queued) = mpsc::sync_channel::<(Instant, Vec<u8>)>(1024);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && queue.send((Instant::now() + delay, buffer[..length].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        for (due, bytes) in queued {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if !stalled.load(SeqCst) && to.write_all(&bytes).is_err() {
                break;
            }
        }
        if !stalled.load(SeqCst) {
            let _ = to.shutdown(Shutdown::Both);
        }
    });
}
