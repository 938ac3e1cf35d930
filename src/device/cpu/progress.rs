//! How far a stream has got, and who wants to know.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use crate::device::{Fault, Watcher};
use crate::process::contain_panic;
use crate::sync::{AtomicBool, AtomicU64, Condvar, Mutex};

pub struct Progress {
    reached: AtomicU64,
    /// The least value that is watched, so that reaching any other takes no lock.
    next_watched: AtomicU64,
    watchers: Mutex<BTreeMap<u64, Vec<Arc<dyn Watcher>>>>,
    has_faults: AtomicBool,
    faults: Mutex<BTreeMap<u64, Fault>>,
}

impl Default for Progress {
    fn default() -> Progress {
        Progress {
            reached: 0.into(),
            next_watched: u64::MAX.into(),
            watchers: Mutex::default(),
            has_faults: false.into(),
            faults: Mutex::default(),
        }
    }
}

impl Progress {
    pub fn reached(&self) -> u64 {
        self.reached.load(Acquire)
    }

    /// Finishes one more submission.
    pub fn advance(&self) {
        let reached = self.reached.fetch_add(1, SeqCst) + 1;
        if self.next_watched.load(SeqCst) <= reached {
            self.tell_watchers();
        }
    }

    pub fn watch(&self, value: u64, watcher: Arc<dyn Watcher>) {
        let mut watchers = self.watchers.lock();
        watchers.entry(value).or_default().push(watcher);
        self.next_watched.fetch_min(value, SeqCst);
        drop(watchers);
        if self.reached.load(SeqCst) >= value {
            self.tell_watchers();
        }
    }

    pub fn sleep_until(&self, value: u64) {
        let alarm = Arc::new(Alarm::default());
        self.watch(value, alarm.clone());
        drop(alarm.bell.wait_while(alarm.has_rung.lock(), |has_rung| !*has_rung));
    }

    fn tell_watchers(&self) {
        while let Some(due) = self.take_due() {
            due.into_iter().for_each(|watcher| _ = contain_panic(move || watcher.wake()));
        }
    }

    fn take_due(&self) -> Option<Vec<Arc<dyn Watcher>>> {
        let mut watchers = self.watchers.lock();
        let due = watchers.first_entry().filter(|first| *first.key() <= self.reached.load(SeqCst))?.remove();
        self.next_watched.store(watchers.keys().next().copied().unwrap_or(u64::MAX), SeqCst);
        Some(due)
    }

    /// Marks the submission that is running as failed.
    pub fn fail(&self, fault: Fault) {
        self.faults.lock().entry(self.reached() + 1).or_insert(fault);
        self.has_faults.store(true, Relaxed);
    }

    pub fn fault(&self, value: u64) -> Option<Fault> {
        self.has_faults.load(Relaxed).then(|| self.faults.lock().get(&value).cloned())?
    }
}

#[derive(Default)]
struct Alarm {
    has_rung: Mutex<bool>,
    bell: Condvar,
}

impl Watcher for Alarm {
    fn wake(&self) {
        *self.has_rung.lock() = true;
        self.bell.notify_all();
    }
}
