//! Lets one thread run a job while others of its process wait for the reply.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use amdocl_abi::protocol::Reply;

use super::cache::Key;
use crate::process::PerProcess;
use crate::sync::{Condvar, Mutex};

static JOBS: PerProcess<Mutex<HashMap<Key, Arc<UnderWay>>>> = PerProcess::new(Mutex::default);

#[derive(Default)]
pub struct UnderWay {
    is_awaited: AtomicBool,
    /// The outer `Some` says that the job has ended.
    outcome: Mutex<Option<Option<Reply>>>,
    has_ended: Condvar,
}

/// The duty to run a job. Those that wait for it are woken when this is dropped.
pub struct Duty {
    key: Key,
    job: Arc<UnderWay>,
    reply: Option<Reply>,
}

/// The error is the same job, which another thread is running.
pub fn take_on(key: Key) -> Result<Duty, Arc<UnderWay>> {
    match JOBS.get().lock().entry(key) {
        Entry::Occupied(other) => Err(other.get().clone()),
        Entry::Vacant(slot) => Ok(Duty { key, job: slot.insert(Arc::default()).clone(), reply: None }),
    }
}

impl UnderWay {
    /// `None` if the job ended without a reply to share.
    pub fn wait(&self) -> Option<Reply> {
        self.is_awaited.store(true, Relaxed);
        self.has_ended.wait_while(self.outcome.lock(), |outcome| outcome.is_none()).clone().flatten()
    }
}

impl Duty {
    pub fn is_awaited(&self) -> bool {
        self.job.is_awaited.load(Relaxed)
    }

    pub fn share(mut self, reply: &Reply) {
        self.reply = self.is_awaited().then(|| reply.clone());
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        JOBS.get().lock().remove(&self.key);
        *self.job.outcome.lock() = Some(self.reply.take());
        self.job.has_ended.notify_all();
    }
}
