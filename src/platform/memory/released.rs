//! Memory that the application has released and that commands still use.
//!
//! A loop like `x = x + 1` on arrays releases each buffer at once and never waits, so it may run ahead of its device by
//! more memory than there is. An allocation that finds no room therefore waits for such memory before it gives up.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use crate::device::{self, Placement};
use crate::platform::{Context, worker};
use crate::process::PerProcess;
use crate::sync::Mutex;

/// A kernel may be waiting for the very thread that allocates, so the wait ends if nothing comes free for this long.
const PATIENCE: Duration = Duration::from_secs(60);

const POLL: Duration = Duration::from_millis(2);

static RELEASED: PerProcess<Mutex<Released>> = PerProcess::new(Mutex::default);

#[derive(Default)]
struct Released {
    /// The context of each storage, by the number of its [`Listing`].
    contexts: BTreeMap<u64, Weak<Context>>,
    next_number: u64,
}

/// Lists a storage as released until it is dropped, which is after the storage's memory is free.
pub struct Listing(u64);

impl Listing {
    pub fn new(context: &Arc<Context>) -> Listing {
        let mut released = RELEASED.get().lock();
        let number = released.next_number;
        released.next_number += 1;
        released.contexts.insert(number, Arc::downgrade(context));
        Listing(number)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        RELEASED.get().lock().contexts.remove(&self.0);
    }
}

/// Calls `allocate` again each time that memory comes free which was released before this call. Only the last attempt
/// may settle for slower memory. The caller holds no queue's lock.
pub fn making_room<T>(mut allocate: impl FnMut(Placement) -> device::Result<T>) -> device::Result<T> {
    let (horizon, mut listed) = {
        let released = RELEASED.get().lock();
        (released.next_number, released.contexts.len())
    };
    while listed > 0 && !worker::is_ordering_thread() {
        match allocate(Placement::Fastest) {
            Err(device::Error::OutOfDeviceMemory) => listed = wait_for_fewer(listed, horizon).unwrap_or(0),
            outcome => return outcome,
        }
    }
    allocate(Placement::Device)
}

/// Returns how many listings below `horizon` are left, or `None` if it would take the application to free another.
fn wait_for_fewer(listed: usize, horizon: u64) -> Option<usize> {
    worker::require_ordering().ok()?;
    let (began, mut idle_looks) = (Instant::now(), 0);
    loop {
        let mut contexts = Vec::from_iter(RELEASED.get().lock().contexts.range(..horizon).map(|(_, it)| it.clone()));
        if contexts.len() < listed {
            return Some(contexts.len());
        }
        // One look is too few: a thread of the application's may have been about to free what it had retired.
        if idle_looks == 2 {
            return None;
        }
        contexts.sort_unstable_by_key(Weak::as_ptr);
        contexts.dedup_by_key(|context| context.as_ptr());
        // Retiring may call the application, which must not happen under the locks of the call that allocates.
        let (answer, is_busy) = mpsc::channel();
        worker::defer(Box::new(move || {
            contexts.iter().filter_map(Weak::upgrade).for_each(|context| context.retire_unprompted());
            let _ = answer.send(worker::has_work_ahead());
        }));
        idle_looks =
            if is_busy.recv_timeout(PATIENCE.checked_sub(began.elapsed())?).ok()? { 0 } else { idle_looks + 1 };
        std::thread::sleep(POLL);
    }
}
