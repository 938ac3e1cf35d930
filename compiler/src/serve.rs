//! `amdocl-compiler --serve`: the loop that reads the driver's requests from a socket and answers them.

use std::ffi::OsStr;
use std::io::{self, BufReader};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::Duration;

use amdocl_abi::protocol::{self, Reply, Request};
use rustix::event::{PollFd, PollFlags, poll};

use crate::{fatal, job};

/// How long the compiler waits for another request before it gives its memory back.
const IDLE_LIMIT: Duration = Duration::from_secs(60);

pub fn run() -> ExitCode {
    fatal::guard(fatal::Outlet { descriptor: io::stdin().as_raw_fd(), encode: encode_failure });
    // A panic's message goes into the reply.
    std::panic::set_hook(Box::new(|_| ()));
    fatal::spawn(|| {
        if let Err(error) = answer_requests() {
            eprintln!("amdocl-compiler: standard input must be a socket: {error}");
            leave(1);
        }
        leave(0)
    });
    // Watched from here, so that a long job does not outlive the host that asked for it.
    while poll(&mut [PollFd::new(&io::stdin(), PollFlags::empty())], None).is_err() {}
    leave(0)
}

/// Skips LLVM's destructors, which the other thread may be relying on.
fn leave(status: i32) -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(status) }
}

/// Returns when the host has gone or has been silent for too long.
fn answer_requests() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.set_read_timeout(Some(IDLE_LIMIT))?;
    let mut requests = BufReader::new(&socket);
    while let Ok(request) = protocol::receive::<Request>(&mut requests) {
        // If the host's folder is gone, relative paths must not resolve in that of an earlier request.
        if std::env::set_current_dir(OsStr::from_bytes(&request.folder)).is_err() {
            std::env::set_current_dir("/")?;
        }
        let reply = if request.is_ahead { run_at_lowest_priority(request) } else { job::run(&request) };
        if protocol::send(&socket, &reply).is_err() {
            break;
        }
    }
    Ok(())
}

/// On Linux a priority belongs to a thread, and can never be raised again. So the job gets a thread of its own.
fn run_at_lowest_priority(request: Request) -> Reply {
    let work = move || {
        let _ = rustix::process::setpriority_process(None, 19);
        job::run(&request)
    };
    fatal::spawn(work).join().expect("a job catches its own panics")
}

fn encode_failure(log: String) -> Vec<u8> {
    let mut bytes = Vec::new();
    protocol::send(&mut bytes, &Reply { product: None, log, inputs: None }).expect("plain data encodes");
    bytes
}
