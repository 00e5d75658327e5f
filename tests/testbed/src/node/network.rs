//! Carrying TCP connections between the host's network namespace and the node's.
//!
//! This uses threads, because it outlives the runtime of any one test.

use std::fs::File;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::{io, thread};

/// A network namespace.
#[derive(Clone)]
pub(super) struct Network(Arc<File>);

impl Network {
    pub(super) fn own() -> io::Result<Self> {
        Self::of(std::process::id())
    }

    pub(super) fn of(pid: u32) -> io::Result<Self> {
        Ok(Self(Arc::new(File::open(format!("/proc/{pid}/ns/net"))?)))
    }

    /// Listens in this namespace, and carries each connection to a loopback port of the other.
    pub(super) fn forward(&self, from: (&'static str, u16), other: &Self, port: u16) -> io::Result<()> {
        let own = self.clone();
        // A socket stays in the namespace of the thread that made it.
        let listen = thread::spawn(move || own.enter().and_then(|()| TcpListener::bind(from)));
        let listener = listen.join().expect("listening does not panic")?;
        let other = other.clone();
        thread::spawn(move || {
            other.enter().expect("enter a network namespace");
            for client in listener.incoming().flatten() {
                thread::spawn(move || carry(&client, port));
            }
        });
        Ok(())
    }

    /// Moves the calling thread here, with the threads that it starts later.
    fn enter(&self) -> io::Result<()> {
        // SAFETY: `setns` takes no pointers, and the descriptor is open.
        match unsafe { libc::setns(self.0.as_raw_fd(), libc::CLONE_NEWNET) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

fn carry(client: &TcpStream, port: u16) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        to.set_nodelay(true)?;
        let copied = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Write).and(copied).map(drop)
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(client, &server));
        copy(&server, client)
    })
}
