//! One connection from the far side of a link.

use std::fs::File;
use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use super::Handle;

pub(crate) struct Tunnel {
    pub reader: File,
    pub writer: File,
    /// The tunnel lasts no longer than this.
    pub _handle: Option<Arc<dyn Handle>>,
}

impl Tunnel {
    /// Copies both ways, until both have ended.
    pub fn join(self, near: &TcpStream) {
        let Self { mut reader, mut writer, _handle } = self;
        let _ = (rustix::io::ioctl_fionbio(&writer, false), near.set_nodelay(true));
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let _ = copy(&mut { near }, &mut writer);
                // A pipe ends when it is dropped, and a socket has to be told.
                let _ = rustix::net::shutdown(&writer, rustix::net::Shutdown::Write);
            });
            let how = copy(&mut reader, &mut { near }).map_or(Shutdown::Both, |()| Shutdown::Write);
            let _ = near.shutdown(how);
        });
    }
}

/// `io::copy` would splice, and a splice that waits keeps the pipe's other end waiting too.
fn copy(from: &mut impl io::Read, to: &mut impl io::Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => to.write_all(&buffer[..length])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
