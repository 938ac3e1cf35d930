//! The driver's `sync`, made of loom's types.

use std::ops::Deref;
use std::sync::atomic::Ordering::SeqCst;

pub use loom::sync::MutexGuard;
pub use loom::thread::yield_now;

#[derive(Debug, Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Mutex<T> {
        Mutex(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }

    /// For the included unit tests, which are compiled but not run.
    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap()
    }
}

#[derive(Default)]
pub struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub fn wait_while<'a, T>(&self, mut guard: MutexGuard<'a, T>, waits: impl Fn(&mut T) -> bool) -> MutexGuard<'a, T> {
        while waits(&mut guard) {
            guard = self.0.wait(guard).unwrap();
        }
        guard
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// loom keeps a `SeqCst` load from reading a `SeqCst` store that a later one has replaced, which is all that the pool's
/// wake-ups rely on. But it does not count an atomic's first value as such a store, so these atomics store it again.
macro_rules! atomics {
    ($($name:ident($value:ty)),*) => {$(
        pub struct $name(loom::sync::atomic::$name);

        impl $name {
            pub fn new(value: $value) -> $name {
                let atomic = loom::sync::atomic::$name::new(value);
                atomic.store(value, SeqCst);
                $name(atomic)
            }
        }

        impl From<$value> for $name {
            fn from(value: $value) -> $name {
                $name::new(value)
            }
        }

        impl Default for $name {
            fn default() -> $name {
                $name::new(Default::default())
            }
        }

        impl Deref for $name {
            type Target = loom::sync::atomic::$name;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}

atomics!(AtomicBool(bool), AtomicU8(u8), AtomicU32(u32), AtomicU64(u64), AtomicUsize(usize));
