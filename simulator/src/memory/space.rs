//! A GPU's page tables.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use super::Allocation;

#[derive(Default)]
pub struct AddressSpace {
    mappings: Mutex<BTreeMap<u64, Arc<Allocation>>>,
    generation: AtomicU64,
}

impl AddressSpace {
    fn mappings(&self) -> MutexGuard<'_, BTreeMap<u64, Arc<Allocation>>> {
        self.mappings.lock().expect("a panic ends the process")
    }

    /// The last allocation that starts at or before `address`.
    pub fn nearest(&self, address: u64) -> Option<Arc<Allocation>> {
        self.mappings().range(..=address).next_back().map(|(_, allocation)| allocation.clone())
    }

    pub fn find(&self, address: u64) -> Option<Arc<Allocation>> {
        self.nearest(address).filter(|allocation| address < allocation.end())
    }

    pub fn holds(&self, allocation: &Arc<Allocation>) -> bool {
        self.mappings().get(&allocation.address).is_some_and(|mapped| Arc::ptr_eq(mapped, allocation))
    }

    /// Maps `allocation`, unless something is in its way.
    pub fn map(&self, allocation: &Arc<Allocation>) -> bool {
        let mut mappings = self.mappings();
        let vacant = mappings.range(..allocation.end()).next_back().is_none_or(|(_, m)| m.end() <= allocation.address);
        if vacant {
            mappings.insert(allocation.address, allocation.clone());
        }
        vacant
    }

    pub fn unmap(&self, allocation: &Allocation) {
        self.mappings().remove(&allocation.address);
        self.flush();
    }

    /// Tells the GPU to forget its translations, and whatever it holds of freed memory.
    pub fn flush(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }

    /// Changes with each flush.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }
}
