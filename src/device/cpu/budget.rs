//! How much memory buffers may take. Linux would grant more than there is, and kill the host when it touched it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sysinfo::{CGroupLimits, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::device::{Error, Result};

/// Left to the program and the compiler: a quarter of the memory, up to this.
const MOST_SPARED_BYTES: u64 = 1 << 30;

/// A cgroup is looked at again whenever this fraction of its limit has been allocated.
const LOOKS: u64 = 64;

pub struct Budget {
    /// What all buffers together may take.
    pub bytes: u64,
    allocated: AtomicU64,
    /// The cgroup's limit, if it is less than the machine has.
    cap: Option<u64>,
    since_look: AtomicU64,
}

impl Budget {
    pub fn of_process() -> Budget {
        let (machine, group) = read_limits().unwrap_or((1 << 30, None));
        let cap = group.map(|group| group.total_memory).filter(|&cap| cap < machine);
        let total = cap.unwrap_or(machine);
        Budget { cap, ..Budget::of(total - (total / 4).min(MOST_SPARED_BYTES)) }
    }

    pub fn of(bytes: u64) -> Budget {
        Budget { bytes, allocated: AtomicU64::new(0), cap: None, since_look: AtomicU64::new(0) }
    }

    /// The program's own memory counts against a cgroup too. The margin covers what is allocated between two looks.
    fn has_room_in_cgroup(&self, bytes: u64) -> bool {
        let Some(cap) = self.cap else { return true };
        if self.since_look.fetch_add(bytes, Relaxed) + bytes < cap / LOOKS {
            return true;
        }
        let fits = |group: CGroupLimits| group.rss + bytes + 4 * (cap / LOOKS) <= group.total_memory;
        let has_room = read_limits().and_then(|(_, group)| group).is_none_or(fits);
        self.since_look.store(if has_room { 0 } else { cap }, Relaxed);
        has_room
    }
}

/// A share of the budget.
pub struct Charge {
    budget: Arc<Budget>,
    bytes: u64,
}

impl Charge {
    pub fn new(budget: &Arc<Budget>, bytes: usize) -> Result<Charge> {
        let bytes = bytes as u64;
        let add = |total: u64| total.checked_add(bytes).filter(|&sum| sum <= budget.bytes);
        budget.allocated.fetch_update(Relaxed, Relaxed, add).or(Err(Error::OutOfDeviceMemory))?;
        let charge = Charge { budget: budget.clone(), bytes };
        if budget.has_room_in_cgroup(bytes) { Ok(charge) } else { Err(Error::OutOfDeviceMemory) }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.allocated.fetch_sub(self.bytes, Relaxed);
    }
}

/// The machine's memory, and the cgroup's.
fn read_limits() -> Option<(u64, Option<CGroupLimits>)> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let this_process = sysinfo::Pid::from_u32(std::process::id());
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[this_process]), false, nothing);
    Some((system.total_memory(), system.process(this_process).and_then(|process| process.cgroup_limits())))
}
