//! How much memory buffers may take. Linux would grant more than there is, and kill the host when it touched it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sysinfo::System;

use super::cgroup::Limit;
use crate::device::{Error, Result};

/// Left to the program and the compiler: a quarter of the memory, up to this.
const MOST_SPARED_BYTES: u64 = 1 << 30;

/// A cgroup is looked at again whenever this fraction of its limit has been allocated.
const LOOKS: u64 = 64;

pub struct Budget {
    /// What all buffers together may take.
    pub bytes: u64,
    allocated: AtomicU64,
    /// The cgroups' limits that are less than the machine has.
    limits: Vec<Limit>,
    since_look: AtomicU64,
}

impl Budget {
    pub fn of_process() -> Budget {
        let machine = machine_bytes().unwrap_or(1 << 30);
        let limits = Limit::all_under(machine);
        let total = limits.iter().map(|limit| limit.bytes).fold(machine, u64::min);
        Budget { limits, ..Budget::of(total - (total / 4).min(MOST_SPARED_BYTES)) }
    }

    pub fn of(bytes: u64) -> Budget {
        Budget { bytes, allocated: AtomicU64::new(0), limits: Vec::new(), since_look: AtomicU64::new(0) }
    }

    /// All other memory in a cgroup counts against it too. The margin covers what is allocated between two looks.
    fn has_room_in_cgroup(&self, bytes: u64) -> bool {
        let Some(cap) = self.limits.iter().map(|limit| limit.bytes).min() else { return true };
        if self.since_look.fetch_add(bytes, Relaxed) + bytes < cap / LOOKS {
            return true;
        }
        let has_room = self.limits.iter().all(|limit| limit.used_bytes() + bytes + 4 * (cap / LOOKS) <= limit.bytes);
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

fn machine_bytes() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    Some(system.total_memory())
}
