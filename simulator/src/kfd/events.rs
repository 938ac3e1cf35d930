//! Events: how a client sleeps until the GPU interrupts.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::{EINVAL, Errno, Result, abi, require};
use crate::chip::PAGE;
use crate::gpu::{Interrupts, PageFault, Refusal};
use crate::memory::{Allocation, Flags, Frame};
use crate::options::Failure;
use crate::{counters, options, quirks, topology};

const SIGNAL: u32 = 0;
const HARDWARE_EXCEPTION: u32 = 3;
const DEBUG: u32 = 5;
const MEMORY: u32 = 8;

/// Signal events have ids below this, which are also their slots in the event page. Id 0 is reserved.
const SLOTS: u32 = 4096;
const FIRST_OTHER_ID: u32 = 1 << 30;
const IDLE_SLOT: [u8; 8] = [0xff; 8];

const FIRED: u32 = 0;
const TIMED_OUT: u32 = 1;
const FAILED: u32 = 2;

#[derive(Default)]
pub struct Events {
    table: Mutex<Table>,
    changed: Condvar,
    runtime_enabled: AtomicBool,
}

#[derive(Default)]
struct Table {
    events: BTreeMap<u32, Event>,
    page: Option<Arc<Allocation>>,
    /// A signal event came before any page, so the kernel uses one of its own, which the GPU cannot reach.
    kernel_page: bool,
}

struct Event {
    kind: u32,
    auto_reset: bool,
    signaled: bool,
    /// One more than the number of times that it was set.
    age: u64,
    sleepers: u32,
    /// What a waiter is told about an exception.
    data: [u64; 4],
}

impl Event {
    fn set(&mut self) {
        self.signaled = !self.auto_reset || self.sleepers == 0;
        self.age += 1;
    }
}

impl Table {
    /// The page of a mailbox, and its offset there.
    fn slot(&self, id: u32) -> Option<(Frame, usize)> {
        let (page, offset) = (self.page.as_ref().filter(|_| id < SLOTS)?, u64::from(id) * 8);
        Some((Frame::new(page.clone(), page.address + offset), (offset % PAGE) as usize))
    }

    /// Fires the event if its mailbox was written.
    fn collect(&mut self, id: u32) -> bool {
        let Some(((frame, offset), event)) = self.slot(id).zip(self.events.get_mut(&id)) else { return false };
        let written = frame.atomic(offset, 8, &|_| u64::MAX).to_le_bytes() != IDLE_SLOT;
        if written {
            event.set();
        }
        written
    }

    fn signal_event(&mut self, id: u32) -> Result<&mut Event> {
        self.events.get_mut(&id).filter(|event| event.kind == SIGNAL).ok_or(EINVAL)
    }
}

impl Events {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().expect("a panic ends the process")
    }

    pub fn has_runtime(&self) -> bool {
        self.runtime_enabled.load(Relaxed)
    }

    pub fn set_runtime_enabled(&self, enabled: bool) {
        self.runtime_enabled.store(enabled, Relaxed);
    }

    pub fn is_page(&self, allocation: &Arc<Allocation>) -> bool {
        self.table().page.as_ref().is_some_and(|page| Arc::ptr_eq(page, allocation))
    }

    pub fn set_page(&self, page: Arc<Allocation>) -> Result {
        let mut table = self.table();
        require(table.page.is_none() && !table.kernel_page, EINVAL)?;
        require(page.flags.contains(Flags::GTT) && page.size >= u64::from(SLOTS) * 8, EINVAL)?;
        table.page = Some(page);
        (0..SLOTS).filter_map(|id| table.slot(id)).for_each(|(frame, offset)| frame.write(offset, &IDLE_SLOT));
        Ok(())
    }

    pub fn create(&self, request: &mut abi::CreateEvent) -> Result {
        const ENOSPC: Errno = Errno(libc::ENOSPC);
        let mut table = self.table();
        let has_slot = matches!(request.kind, SIGNAL | DEBUG);
        let mut ids = if has_slot { 1..SLOTS } else { FIRST_OTHER_ID..u32::MAX };
        let id = ids.find(|id| !table.events.contains_key(id)).ok_or(ENOSPC)?;
        if has_slot {
            require(!Failure::Event.strikes(), ENOSPC)?;
            match table.slot(id) {
                Some((frame, offset)) => frame.write(offset, &IDLE_SLOT),
                None => table.kernel_page = true,
            }
            (request.page, request.slot) = (abi::mmap_offset(abi::MMAP_EVENTS, 0), id);
        }
        (request.id, request.trigger) = (id, id);
        let (kind, auto_reset) = (request.kind, request.auto_reset != 0);
        table.events.insert(id, Event { kind, auto_reset, signaled: false, age: 1, sleepers: 0, data: [0; 4] });
        counters::EVENTS.count();
        Ok(())
    }

    pub fn destroy(&self, id: u32) -> Result {
        self.table().events.remove(&id).ok_or(EINVAL)?;
        counters::EVENTS.subtract(1);
        self.changed.notify_all();
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result {
        self.table().signal_event(id)?.set();
        self.changed.notify_all();
        Ok(())
    }

    pub fn reset(&self, id: u32) -> Result {
        self.table().signal_event(id)?.signaled = false;
        Ok(())
    }

    pub fn wait(&self, records: &mut [abi::EventRecord], request: &mut abi::WaitEvents) -> Result {
        counters::WAITS.count();
        request.result = FAILED;
        let mut table = self.table();
        require(records.iter().all(|record| table.events.contains_key(&record.id)), EINVAL)?;
        if Failure::Spurious.strikes() {
            request.result = FIRED;
            return Ok(());
        }
        let tracks_age = |event: &Event, record: &abi::EventRecord| {
            event.kind == SIGNAL && record.data[0] != 0 && options::get().abi >= 14
        };

        // For each record, the event's age when the waiter began to sleep on it; none if it had fired already.
        let mut asleep_since = Vec::with_capacity(records.len());
        for record in records.iter() {
            let event = table.events.get_mut(&record.id).expect("checked above");
            let fired = event.signaled || tracks_age(event, record) && event.age != record.data[0];
            event.signaled &= !event.auto_reset;
            event.sleepers += u32::from(!fired);
            asleep_since.push((!fired).then_some(event.age));
        }
        let outcome = |table: &Table| {
            let mut fired = 0;
            for (record, since) in records.iter().zip(&asleep_since) {
                let Some(event) = table.events.get(&record.id) else { return FAILED };
                fired += usize::from(*since != Some(event.age));
            }
            if fired == records.len() || fired > 0 && request.wait_for_all == 0 { FIRED } else { TIMED_OUT }
        };
        let limit = match request.milliseconds {
            u32::MAX => Duration::MAX,
            milliseconds => Duration::from_millis(milliseconds.into()),
        };
        let waited = self.changed.wait_timeout_while(table, limit, |table| outcome(table) == TIMED_OUT);
        let (mut table, _) = waited.expect("a panic ends the process");
        request.result = outcome(&table);

        for (record, since) in records.iter_mut().zip(asleep_since) {
            let Some(event) = table.events.get_mut(&record.id) else { continue };
            event.sleepers = event.sleepers.saturating_sub(since.is_some().into());
            if request.result == FIRED && since != Some(event.age) {
                if tracks_age(event, record) {
                    record.data[0] = event.age;
                } else if event.kind == MEMORY
                    || event.kind == HARDWARE_EXCEPTION && !quirks::leaves_reset_record_empty()
                {
                    record.data = event.data;
                }
            }
        }
        require(request.result != FAILED, Errno(libc::EIO))
    }

    fn raise(&self, kind: u32, data: [u64; 4]) {
        for event in self.table().events.values_mut().filter(|event| event.kind == kind) {
            event.data = data;
            event.set();
        }
        self.changed.notify_all();
    }
}

impl Interrupts for Events {
    fn signal(&self, id: u32) {
        counters::INTERRUPTS.count();
        if Failure::LostInterrupt.strikes() {
            return;
        }
        let mut table = self.table();
        if !table.collect(id) {
            // Firmware does not always say which event it means, so the kernel then looks at every mailbox.
            let ids: Vec<_> = table.events.range(..SLOTS).map(|(&id, _)| id).collect();
            ids.into_iter().for_each(|id| _ = table.collect(id));
        }
        drop(table);
        self.changed.notify_all();
    }

    fn runtime_is_enabled(&self) -> bool {
        self.has_runtime() && options::get().firmware_exceptions
    }

    fn queue_error(&self, event: u32) {
        // The kernel ignores an id that names no signal event.
        let _ = self.set(event);
    }

    fn page_fault(&self, gpu: usize, fault: PageFault) {
        let [first, second] = match fault.refusal {
            Refusal::NotPresent => [1, 0],
            Refusal::ReadOnly => [1 << 32, 0],
            Refusal::NoExecute => [0, 1],
        };
        self.raise(MEMORY, [first, second, fault.address / PAGE * PAGE, topology::gpu_id(gpu).into()]);
    }

    fn gpu_reset(&self, gpu: usize) {
        const MEMORY_LOST: u64 = 1;
        self.raise(HARDWARE_EXCEPTION, [0, u64::from(topology::gpu_id(gpu)) << 32 | MEMORY_LOST, 0, 0]);
    }
}
