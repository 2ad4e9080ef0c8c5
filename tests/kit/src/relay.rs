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
    is_down: AtomicBool,
    is_silent: AtomicBool,
}

impl Relay {
    pub fn start(to_port: u16, round_trip: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            let mut unanswered = Vec::new();
            for near in listener.incoming().flatten() {
                if state.is_silent.load(SeqCst) {
                    unanswered.push(near);
                    continue;
                } else if state.is_down.load(SeqCst) {
                    continue;
                }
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

    /// Closes the present connections, and each new one until [`Self::come_back`].
    pub fn go_down(&self) {
        self.state.is_down.store(true, SeqCst);
        self.cut();
    }

    /// Stalls the present connections, and never answers one that is made before [`Self::come_back`].
    pub fn go_silent(&self) {
        self.state.is_silent.store(true, SeqCst);
        self.stall();
    }

    pub fn come_back(&self) {
        self.state.is_down.store(false, SeqCst);
        self.state.is_silent.store(false, SeqCst);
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
