//! The driver's own threads, which start even when the heap is exhausted, or fail to with an error.
//!
//! glibc ends the process if it cannot allocate a thread's copy of a loaded library's thread-local data, or the record
//! of a thread-local destructor. A thread of the standard library needs both before it runs any code of ours. So the
//! driver's data is placed where no allocation is needed, and its threads come straight from `pthread_create`.

use std::ffi::{CString, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::ptr;

use super::{contain_panic, with_signals_blocked};

/// The stack of a thread that runs no kernels.
const USUAL_STACK_BYTES: usize = 2 << 20;

// One TLS descriptor makes the dynamic linker put all of the library's thread-local data in the block that every
// thread is born with. If other libraries have taken the spare room there, it falls back to the heap, whereas with the
// initial-exec model the driver would fail to load. The code is never run, and the flag R keeps it from being dropped.
// AArch64 needs none, since it reaches all thread-local data through descriptors.
#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".pushsection .tbss.amdocl_anchor, \"awT\", @nobits",
    "amdocl_anchor: .zero 1",
    ".popsection",
    ".pushsection .text.amdocl_anchor, \"axR\", @progbits",
    "leaq amdocl_anchor@tlsdesc(%rip), %rax",
    "call *amdocl_anchor@tlscall(%rax)",
    ".popsection",
    options(att_syntax)
);

struct Start {
    name: CString,
    body: Box<dyn FnOnce() + Send>,
}

/// Starts a detached thread that never takes a signal meant for the host.
pub fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn_thread_with_stack(name, USUAL_STACK_BYTES, body)
}

pub fn spawn_thread_with_stack(name: &str, stack_bytes: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let start = Box::into_raw(Box::new(Start { name: CString::new(name)?, body: Box::new(body) }));
    // The host's thread-local data is carved from the stack, which is refused as invalid if it cannot hold that.
    let mut outcomes = (0..8).map(|doublings| with_signals_blocked(|| create(stack_bytes << doublings, start)));
    match outcomes.find(|&code| code != libc::EINVAL).unwrap_or(libc::EINVAL) {
        0 => Ok(()),
        code => {
            // SAFETY: no thread was started to take the box.
            drop(unsafe { Box::from_raw(start) });
            Err(io::Error::from_raw_os_error(code))
        }
    }
}

/// Returns 0, after which the new thread owns `start`, or an error number.
fn create(stack_bytes: usize, start: *mut Start) -> libc::c_int {
    extern "C" fn run(start: *mut c_void) -> *mut c_void {
        // SAFETY: this thread owns the box.
        let Start { name, body } = *unsafe { Box::from_raw(start.cast::<Start>()) };
        // SAFETY: the name is a C string, of which Linux keeps the first 15 bytes.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
        contain_panic(body);
        ptr::null_mut()
    }

    let mut attributes = MaybeUninit::uninit();
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are initialized before they are used, which in glibc cannot fail.
    unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setstacksize(attributes, stack_bytes);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        let code = libc::pthread_create(&mut 0, attributes, run, start.cast());
        libc::pthread_attr_destroy(attributes);
        code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_threads_block_signals_and_the_caller_does_not() {
        fn blocks_interrupt() -> bool {
            let mut mask = MaybeUninit::uninit();
            // SAFETY: `pthread_sigmask` fills in the set that `sigismember` reads.
            unsafe {
                libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), mask.as_mut_ptr());
                libc::sigismember(mask.as_ptr(), libc::SIGINT) == 1
            }
        }
        let (sender, receiver) = std::sync::mpsc::channel();
        spawn_thread("test", move || sender.send(blocks_interrupt()).unwrap()).unwrap();
        assert!(receiver.recv().unwrap());
        assert!(!blocks_interrupt());
    }
}
