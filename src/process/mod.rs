//! Living in someone else's process: its forks, its signals, its descriptors, its threads and its clock.

mod background;
mod descriptor;
mod thread;

use std::mem::MaybeUninit;
use std::ops::{Deref, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;
use rustix::time::{ClockId, clock_gettime};

pub use background::Background;
pub use descriptor::Kept;
pub use thread::{spawn_thread, spawn_thread_with_stack};

static GENERATION: AtomicU32 = AtomicU32::new(0);
/// The forks under way, and the calls that [`between_forks`] has let in.
static FORKS: AtomicU32 = AtomicU32::new(0);
static CALLS: AtomicU32 = AtomicU32::new(0);

const FORK_POLL: Duration = Duration::from_micros(100);
/// A fork from a library's initializer holds the very lock that such a call waits for.
const LONGEST_FORK_DELAY: Duration = Duration::from_secs(2);

/// A number that is different in a forked child, where the threads and connections of the parent do not exist.
#[inline]
pub fn generation() -> u32 {
    static WATCHING: AtomicBool = AtomicBool::new(false);

    // Registering twice is harmless, whereas a `Once` caught by a fork would hang the child.
    if !WATCHING.load(Ordering::Acquire) {
        // SAFETY: the handlers are async-signal-safe, and the library is never unloaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        WATCHING.store(true, Ordering::Release);
    }
    GENERATION.load(Ordering::Relaxed)
}

/// Runs `call` while no thread forks. A child inherits a lock of the dynamic linker's as it was, and would wait for ever
/// at its first `dlopen` if one of the parent's threads was loading or unloading an object.
pub fn between_forks<T>(call: impl FnOnce() -> T) -> T {
    generation();
    loop {
        CALLS.fetch_add(1, Ordering::SeqCst);
        if FORKS.load(Ordering::SeqCst) == 0 {
            let result = call();
            CALLS.fetch_sub(1, Ordering::SeqCst);
            return result;
        }
        CALLS.fetch_sub(1, Ordering::SeqCst);
        std::thread::sleep(FORK_POLL);
    }
}

extern "C" fn before_fork() {
    FORKS.fetch_add(1, Ordering::SeqCst);
    let start = Instant::now();
    while CALLS.load(Ordering::SeqCst) != 0 && start.elapsed() < LONGEST_FORK_DELAY {
        std::thread::sleep(FORK_POLL);
    }
}

extern "C" fn in_parent() {
    FORKS.fetch_sub(1, Ordering::SeqCst);
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    FORKS.store(0, Ordering::SeqCst);
    CALLS.store(0, Ordering::SeqCst);
}

/// A value made on first use, and again in a forked child.
///
/// The child leaks the parent's value, whose locks may be held for ever. Threads that race to make the value each make
/// one and all but one are dropped, so making it should be cheap and start nothing.
pub struct PerProcess<T> {
    current: AtomicPtr<(u32, T)>,
    make: fn() -> T,
}

impl<T: Send + Sync> PerProcess<T> {
    pub const fn new(make: fn() -> T) -> PerProcess<T> {
        PerProcess { current: AtomicPtr::new(ptr::null_mut()), make }
    }

    pub fn get(&self) -> &T {
        let generation = generation();
        loop {
            let seen = self.current.load(Ordering::Acquire);
            // SAFETY: a published value is freed only when `self` is dropped.
            if let Some((_, value)) = unsafe { seen.as_ref() }.filter(|(made_in, _)| *made_in == generation) {
                return value;
            }
            let fresh = Box::into_raw(Box::new((generation, (self.make)())));
            if self.current.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: `fresh` was never published.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let current = *self.current.get_mut();
        // SAFETY: the pointer is null or came from `Box::into_raw`, and nothing borrows `self` any more.
        unsafe {
            if current.as_ref().is_some_and(|(made_in, _)| *made_in == generation()) {
                drop(Box::from_raw(current));
            }
        }
    }
}

/// A value made on first use, which a forked child may go on using.
///
/// No thread waits for another to make it, since after a fork that other thread would never finish. Threads that race
/// each make one and all but one are dropped, so making it should start nothing.
pub struct Lazy<T, F = fn() -> T> {
    value: OnceBox<T>,
    make: F,
}

impl<T, F> Lazy<T, F> {
    pub const fn new(make: F) -> Lazy<T, F> {
        Lazy { value: OnceBox::new(), make }
    }

    pub fn if_made(&self) -> Option<&T> {
        self.value.get()
    }
}

impl<T, F: Fn() -> T> Deref for Lazy<T, F> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.get_or_init(|| Box::new((self.make)()))
    }
}

/// `None` if `body` panicked, which the panic hook has logged.
pub fn contain_panic<T>(body: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(body)).ok()
}

/// Threads and processes started in `body` inherit the mask. Faults stay open, for debuggers and the host's handlers.
pub fn with_signals_blocked<T>(body: impl FnOnce() -> T) -> T {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initializes the first set before it is used, and `pthread_sigmask` the second.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let result = body();
    // SAFETY: `before` was filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

/// The addresses of the calling thread's stack, or an empty range if they cannot be told.
pub fn stack_of_this_thread() -> Range<usize> {
    let (mut attributes, mut lowest, mut bytes) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once `pthread_getattr_np` has initialized them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut bytes);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    lowest.addr()..lowest.addr() + bytes
}

/// Nanoseconds of `CLOCK_MONOTONIC_RAW`, the clock of profiling.
pub fn now_ns() -> u64 {
    let time = clock_gettime(ClockId::MonotonicRaw);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// How often the calling thread has waited for Linux to map a page.
pub fn page_faults_of_this_thread() -> libc::c_long {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: zeros are a valid `rusage`, should a sandbox refuse the call.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init()
    };
    usage.ru_minflt + usage.ru_majflt
}

/// Whether `check` holds in a forked child.
#[cfg(test)]
pub fn holds_in_child(check: impl FnOnce() -> bool) -> bool {
    // SAFETY: the child runs only `check`, under an alarm, and leaves without unwinding into the test harness.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(30);
            libc::_exit(i32::from(contain_panic(check) != Some(true)));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::Mutex;

    #[test]
    fn touching_a_new_page_counts_as_a_fault() {
        let mut untouched = vec![0u8; 64 << 20];
        let before = page_faults_of_this_thread();
        untouched[32 << 20] = 1;
        std::hint::black_box(&untouched);
        assert!(page_faults_of_this_thread() > before);
    }

    #[test]
    fn a_child_gets_its_own_value_though_the_parent_holds_the_lock() {
        static VALUE: PerProcess<Mutex<u32>> = PerProcess::new(Mutex::default);
        let mut held = VALUE.get().lock();
        *held = 7;
        assert!(holds_in_child(|| *VALUE.get().lock() == 0));
        drop(held);
        assert_eq!(*VALUE.get().lock(), 7);
    }

    #[test]
    fn a_child_makes_the_value_that_a_thread_of_its_parent_was_still_making() {
        let (parent, meeting) = (std::process::id(), std::sync::Barrier::new(2));
        let value = Lazy::new(|| {
            if std::process::id() == parent {
                meeting.wait();
                meeting.wait();
            }
            7
        });
        let held = std::thread::scope(|scope| {
            scope.spawn(|| *value);
            meeting.wait();
            let held = holds_in_child(|| *value == 7);
            meeting.wait();
            held
        });
        assert!(held && value.if_made() == Some(&7));
    }
}
