//! Ending the process with an explanation when clang or LLVM cannot go on.
//!
//! They recurse over the source's nesting and have no way to unwind, so running out of stack is an expected way for bad
//! input to be refused.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::thread::{self, JoinHandle};

use crate::llvm;

/// Only the pages that get used take memory.
const STACK_BYTES: usize = 256 << 20;

/// How far from the stack's end a fault still counts as an overflow.
const OVERFLOW_SLACK: usize = 1 << 20;

/// Where the explanation goes, and in what form.
pub struct Outlet {
    pub descriptor: c_int,
    pub encode: fn(log: String) -> Vec<u8>,
}

struct LastWords {
    outlet: Outlet,
    // Encoded beforehand, since a signal handler cannot allocate.
    on_overflow: Vec<u8>,
    on_crash: Vec<u8>,
}

static LAST_WORDS: OnceLock<LastWords> = OnceLock::new();

thread_local! {
    static STACK_END: Cell<usize> = const { Cell::new(0) };
}

/// Has every fatal error explained through `outlet`.
pub fn guard(outlet: Outlet) {
    let on_overflow = (outlet.encode)("error: the program is nested too deeply\n".into());
    let on_crash = (outlet.encode)("error: the compiler crashed on this program\n".into());
    LAST_WORDS.get_or_init(|| LastWords { outlet, on_overflow, on_crash });
    llvm::route_fatal_errors(stop);
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGTRAP, libc::SIGFPE, libc::SIGABRT] {
        // SAFETY: zero is a valid `sigaction`, and the handler is async-signal-safe. It runs on the spare stack that
        // Rust gives every thread.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Starts a thread that may compile. Only one does so at a time.
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let guarded = || {
        let top = 0u8;
        STACK_END.set((&raw const top).addr() - STACK_BYTES);
        work()
    };
    let spawned = thread::Builder::new().stack_size(STACK_BYTES).spawn(guarded);
    spawned.unwrap_or_else(|error| stop(&format!("the compiler cannot start its thread: {error}")))
}

fn stop(reason: &str) -> ! {
    let words = LAST_WORDS.wait();
    words.leave_with(&(words.outlet.encode)(format!("error: {reason}\n")))
}

impl LastWords {
    fn leave_with(&self, bytes: &[u8]) -> ! {
        // SAFETY: the pointer and length are a slice's.
        unsafe {
            libc::write(self.outlet.descriptor, bytes.as_ptr().cast(), bytes.len());
            libc::_exit(1)
        }
    }
}

extern "C" fn on_signal(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let words = LAST_WORDS.wait();
    // SAFETY: the kernel passes a valid `siginfo_t` to a handler with `SA_SIGINFO`.
    let address = unsafe { (*info).si_addr() }.addr();
    let overflowed = address.abs_diff(STACK_END.get()) < OVERFLOW_SLACK;
    words.leave_with(if overflowed { &words.on_overflow } else { &words.on_crash })
}
