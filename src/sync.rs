//! Locks that outlive a panic and a fork.
//!
//! These are the standard library's, because they are bare futexes. `parking_lot` links sleeping threads into a global
//! table, where a forked child would find threads that it does not have.
//!
//! The CPU device's pool and streams take their atomics from here too, so that `tests/ordering` can give them loom's.

pub use std::sync::MutexGuard;
pub use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{self, PoisonError, TryLockError, WaitTimeoutResult};
pub use std::thread::yield_now;
use std::time::Duration;

/// Ignores poisoning: a panic fails the call that it happened in, and must not fail every later one.
#[derive(Debug, Default)]
pub struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Mutex<T> {
        Mutex(sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    #[cfg(test)]
    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug, Default)]
pub struct Condvar(sync::Condvar);

impl Condvar {
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_while<'a, T>(&self, guard: MutexGuard<'a, T>, waits: impl FnMut(&mut T) -> bool) -> MutexGuard<'a, T> {
        self.0.wait_while(guard, waits).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_timeout_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        patience: Duration,
        waits: impl FnMut(&mut T) -> bool,
    ) -> (MutexGuard<'a, T>, WaitTimeoutResult) {
        self.0.wait_timeout_while(guard, patience, waits).unwrap_or_else(PoisonError::into_inner)
    }

    /// A system call even when nobody waits, so callers keep track of that.
    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
