//! Buffers between libssh2 and its socket.
//!
//! After a partial send, libssh2 must be given the same call again before any other, which
//! channels that share a session cannot promise. A send into memory is never partial. Reading the
//! socket here also shows when the link has closed or gone quiet, which libssh2 does not tell.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::io::{self, Read, Write};
use std::net::TcpStream;

const CALLBACK_SEND: c_int = 5;
const CALLBACK_RECV: c_int = 6;

unsafe extern "C" {
    // Part of libssh2's public API, but not of libssh2-sys.
    fn libssh2_session_callback_set(
        session: *mut libssh2_sys::LIBSSH2_SESSION,
        kind: c_int,
        callback: *mut c_void,
    ) -> *mut c_void;
}

#[derive(Default)]
struct Buffers {
    incoming: VecDeque<u8>,
    outgoing: VecDeque<u8>,
    closed: bool,
}

thread_local! {
    // Each session has a thread to itself.
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

unsafe extern "C" fn send(
    _: c_int,
    data: *const u8,
    length: usize,
    _: c_int,
    _: *mut c_void,
) -> isize {
    // SAFETY: libssh2 passes a buffer of `length` bytes.
    let data = unsafe { std::slice::from_raw_parts(data, length) };
    BUFFERS.with_borrow_mut(|buffers| buffers.outgoing.extend(data));
    length as isize
}

unsafe extern "C" fn receive(
    _: c_int,
    data: *mut u8,
    length: usize,
    _: c_int,
    _: *mut c_void,
) -> isize {
    // SAFETY: libssh2 passes a writable buffer of `length` bytes, which it zeroed on allocation.
    let data = unsafe { std::slice::from_raw_parts_mut(data, length) };
    BUFFERS.with_borrow_mut(|buffers| match buffers.incoming.read(data) {
        Ok(length @ 1..) => length as isize,
        _ if buffers.closed => -(libc::ECONNRESET as isize),
        _ => -(libc::EAGAIN as isize),
    })
}

pub(super) struct Wire {
    pub socket: TcpStream,
    chunk: Vec<u8>,
}

impl Wire {
    /// From now on, `session` may be used on this thread only.
    pub fn attach(session: &ssh2::Session, socket: TcpStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        session.set_blocking(false);
        let mut raw = session.raw();
        // SAFETY: the session is locked, and both functions have the signatures that libssh2 calls.
        unsafe {
            libssh2_session_callback_set(&mut *raw, CALLBACK_SEND, send as *mut c_void);
            libssh2_session_callback_set(&mut *raw, CALLBACK_RECV, receive as *mut c_void);
        }
        Ok(Self { socket, chunk: vec![0; 256 * 1024] })
    }

    /// Reads what has arrived, and says whether there was anything.
    pub fn fill(&mut self) -> io::Result<bool> {
        match self.socket.read(&mut self.chunk) {
            Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(length) => {
                BUFFERS.with_borrow_mut(|buffers| buffers.incoming.extend(&self.chunk[..length]));
                Ok(true)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        BUFFERS.with_borrow_mut(|buffers| {
            while !buffers.outgoing.is_empty() {
                match self.socket.write(buffers.outgoing.make_contiguous()) {
                    Ok(length) => drop(buffers.outgoing.drain(..length)),
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        })
    }

    pub fn unread(&self) -> usize {
        BUFFERS.with_borrow(|buffers| buffers.incoming.len())
    }

    pub fn unsent(&self) -> usize {
        BUFFERS.with_borrow(|buffers| buffers.outgoing.len())
    }

    /// Makes libssh2 stop waiting for answers, so that it can free its channels.
    pub fn close(&self) {
        BUFFERS.with_borrow_mut(|buffers| buffers.closed = true);
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
    }
}
