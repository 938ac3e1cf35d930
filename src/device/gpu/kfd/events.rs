//! Sleeping until the GPU has news.

use std::io;
use std::time::Duration;

use super::memory::{GPU_PAGE, Kind, Memory};
use super::{AddressSpace, Kfd, Obstacle, TRAP_BEACON, ioctl};
use crate::device::gpu::quirks::{Quirk, Quirks};
use crate::sync::Mutex;

const EVENT_PAGE_BYTES: u64 = 0x8000;

const KFD_IOC_EVENT_SIGNAL: u32 = 0;
const KFD_IOC_EVENT_HW_EXCEPTION: u32 = 3;
const KFD_IOC_EVENT_MEMORY: u32 = 8;

const KFD_IOC_WAIT_RESULT_COMPLETE: u32 = 0;

/// Something after which none of the process's queues on the GPU runs again.
#[derive(Debug)]
pub enum Disaster {
    PageFault { address: u64, access: &'static str },
    Other(&'static str),
}

/// Where the GPU writes an event's id before it interrupts.
#[derive(Clone, Copy)]
pub(super) struct Mailbox {
    pub address: u64,
    pub event_id: u32,
}

/// The events of one GPU. Only one thread may wait on them: with two, one could take a wake-up that both need.
pub struct Alarm {
    space: &'static AddressSpace,
    quirks: Quirks,
    page: u64,
    completion: Event,
    attention: Event,
    exceptions: Mutex<Exceptions>,
}

/// The kernel tells every listener about every GPU's exceptions, and has no way to clear such an event.
struct Exceptions {
    page_fault: Event,
    reset: Event,
}

enum News {
    Nothing,
    OfAnotherGpu,
    Ours(Disaster),
}

impl Alarm {
    pub(super) fn new(
        space: &'static AddressSpace,
        quirks: Quirks,
        shared_page: &mut Option<Memory>,
    ) -> io::Result<Alarm> {
        let (completion, page) = match shared_page {
            Some(page) => {
                page.map_to(space.gpu_id)?;
                (Event::new(space.kfd, KFD_IOC_EVENT_SIGNAL, 0)?, page.address())
            }
            None => {
                let page = Memory::allocate(space, Kind::Coherent, EVENT_PAGE_BYTES, GPU_PAGE)?;
                let first =
                    Event::new(space.kfd, KFD_IOC_EVENT_SIGNAL, page.handle()).map_err(|error| match error.kind() {
                        io::ErrorKind::InvalidInput => io::Error::other(Obstacle::Taken),
                        _ => error,
                    })?;
                (first, shared_page.insert(page).address())
            }
        };
        Ok(Alarm {
            space,
            quirks,
            page,
            completion,
            attention: Event::new(space.kfd, KFD_IOC_EVENT_SIGNAL, 0)?,
            exceptions: Mutex::new(Exceptions::new(space.kfd)?),
        })
    }

    /// For finished work.
    pub(super) fn completion(&self) -> Mailbox {
        self.mailbox(&self.completion)
    }

    /// For a queue that has stopped.
    pub(super) fn attention(&self) -> Mailbox {
        self.mailbox(&self.attention)
    }

    fn mailbox(&self, event: &Event) -> Mailbox {
        Mailbox { address: self.page + 8 * u64::from(event.slot), event_id: event.id }
    }

    /// Ends the current or the next `wait`.
    pub fn interrupt(&self) -> io::Result<()> {
        ioctl::ask(self.space.kfd, ioctl::SetEvent { event_id: self.attention.id, pad: 0 }).map(drop)
    }

    /// Sleeps until a queue stops, disaster strikes, the time is up or, if asked for, any signal completes. What
    /// happened since the last call counts, and the call may also return for no reason.
    pub fn wait(&self, for_completions: bool, timeout: Duration) -> io::Result<Option<Disaster>> {
        let mut exceptions = self.exceptions.lock();
        let mut news = self.listen(&exceptions, for_completions, timeout)?;
        if let News::OfAnotherGpu = news {
            // The old events hear what comes before the new ones exist.
            let fresh = Exceptions::new(self.space.kfd)?;
            news = self.listen(&exceptions, false, Duration::ZERO)?;
            *exceptions = fresh;
        }
        Ok(if let News::Ours(disaster) = news { Some(disaster) } else { None })
    }

    fn listen(&self, exceptions: &Exceptions, for_completions: bool, timeout: Duration) -> io::Result<News> {
        let events = [&exceptions.page_fault, &exceptions.reset, &self.attention, &self.completion];
        let mut records = events.map(|event| ioctl::EventRecord { event_id: event.id, ..Default::default() });
        let has_fired = self.wait_for_any(&mut records[..if for_completions { 4 } else { 3 }], timeout)?;
        if has_fired && self.quirks.has(Quirk::EmptyResetRecord) && self.was_reset_unnamed(&mut records[1])? {
            // Nothing says which GPU it was, and to wait for one that was reset would be to wait for ever.
            return Ok(News::Ours(Disaster::Other("was reset, or another GPU was")));
        }

        let [_, cause, _, reset_gpu, ..] = records[1].data;
        if reset_gpu == self.space.gpu_id {
            let reason = if cause == 0 { "was reset after a hang" } else { "was reset after a memory error" };
            return Ok(News::Ours(Disaster::Other(reason)));
        }
        let [_, read_only, no_execute, _, low, high, faulty_gpu, hardware_error] = records[0].data;
        if faulty_gpu != self.space.gpu_id {
            // An id of 0 means that the event did not fire.
            return Ok(if [reset_gpu, faulty_gpu] == [0; 2] { News::Nothing } else { News::OfAnotherGpu });
        }
        Ok(News::Ours(match u64::from(high) << 32 | u64::from(low) {
            _ if hardware_error != 0 => Disaster::Other("reported a hardware error"),
            TRAP_BEACON => Disaster::Other("hit a trap or an illegal instruction"),
            address if read_only != 0 => Disaster::PageFault { address, access: "a write" },
            address if no_execute != 0 => Disaster::PageFault { address, access: "an instruction fetch" },
            address => Disaster::PageFault { address, access: "an access" },
        }))
    }

    /// Whether the event of a reset is set, though the kernel has left its record empty.
    fn was_reset_unnamed(&self, record: &mut ioctl::EventRecord) -> io::Result<bool> {
        // One wait can end for no reason, and losing the GPU cannot be undone.
        for _ in 0..2 {
            if !self.wait_for_any(std::slice::from_mut(record), Duration::ZERO)? {
                return Ok(false);
            }
        }
        Ok(record.data == [0; 8])
    }

    /// Returns whether one of the events has fired.
    fn wait_for_any(&self, records: &mut [ioctl::EventRecord], timeout: Duration) -> io::Result<bool> {
        let request = ioctl::WaitEvents {
            records: records.as_mut_ptr() as u64,
            count: records.len() as u32,
            timeout_ms: timeout.as_millis() as u32,
            ..Default::default()
        };
        // SAFETY: `records` has `count` elements, and outlives the call.
        Ok(unsafe { ioctl::call(self.space.kfd, request) }?.result == KFD_IOC_WAIT_RESULT_COMPLETE)
    }
}

impl Exceptions {
    fn new(kfd: &'static Kfd) -> io::Result<Exceptions> {
        Ok(Exceptions {
            page_fault: Event::new(kfd, KFD_IOC_EVENT_MEMORY, 0)?,
            reset: Event::new(kfd, KFD_IOC_EVENT_HW_EXCEPTION, 0)?,
        })
    }
}

struct Event {
    kfd: &'static Kfd,
    id: u32,
    slot: u32,
}

impl Event {
    fn new(kfd: &'static Kfd, kind: u32, page_handle: u64) -> io::Result<Event> {
        // An exception stays set, or its record would be lost if it came just as a wait timed out.
        let auto_reset = (kind == KFD_IOC_EVENT_SIGNAL).into();
        let made = ioctl::ask(kfd, ioctl::CreateEvent { page_handle, kind, auto_reset, ..Default::default() })?;
        Ok(Event { kfd, id: made.event_id, slot: made.slot })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Err(error) = ioctl::ask(self.kfd, ioctl::DestroyEvent { event_id: self.id, pad: 0 }) {
            crate::log!("{error}");
        }
    }
}
