//! Writing to the application's standard output without losing a byte.
//!
//! C's streams throw away what they hold when a write is interrupted or would block. So the text goes straight to the
//! descriptor, under the stream's lock and behind what the application has printed.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;

use libc::FILE;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};

use crate::{log, process};

unsafe extern "C" {
    static mut stdout: *mut FILE;
    fn flockfile(stream: *mut FILE);
    fn funlockfile(stream: *mut FILE);
    fn __fpending(stream: *mut FILE) -> usize;
}

pub fn write(text: &[u8]) {
    // SAFETY: the C library keeps `stdout` a valid stream, whose lock keeps its descriptor from `fclose`, and
    // `text` has this length.
    let outcome = unsafe {
        let stream = stdout;
        flockfile(stream);
        let outcome = match libc::fileno(stream) {
            // The application has put a stream in memory there, or one with functions of its own.
            -1 => {
                let is_whole = libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream) == text.len();
                if is_whole && libc::fflush(stream) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
            }
            descriptor => {
                let descriptor = BorrowedFd::borrow_raw(descriptor);
                if __fpending(stream) > 0 {
                    await_room(descriptor);
                    process::with_signals_blocked(|| libc::fflush(stream));
                }
                write_all(descriptor, text)
            }
        };
        funlockfile(stream);
        outcome
    };
    outcome.unwrap_or_else(|error| log!("standard output does not take what a kernel printed: {error}"));
}

fn write_all(descriptor: BorrowedFd<'_>, mut text: &[u8]) -> io::Result<()> {
    while !text.is_empty() {
        match rustix::io::write(descriptor, text) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => text = &text[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => await_room(descriptor),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Also returns if the descriptor is broken, which the next write then tells.
fn await_room(descriptor: BorrowedFd<'_>) {
    let _ = retry_on_intr(|| poll(&mut [PollFd::new(&descriptor, PollFlags::OUT)], None));
}
