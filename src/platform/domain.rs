//! A context's memory domains: the sets of devices that see the same memory at the same addresses.

use std::sync::Arc;

use super::memory::making_room;
use super::track::Track;
use super::{Device, Platform, Result};
use crate::device::{Allocation, Command, Hints, MemoryRequest, Observe, Place, Placement, Point, Stream};
use crate::sync::Mutex;

/// A position in [`Domains`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DomainId(pub usize);

/// Every context has this domain, since mapping needs it even where no CPU device does.
pub const HOST: DomainId = DomainId(0);

pub struct Domains(Vec<Domain>);

pub struct Domain {
    pub device: Arc<Device>,
    /// For transfers that belong to no queue of this domain.
    stream: Mutex<Option<Box<dyn Stream>>>,
}

impl Domains {
    pub fn of(devices: &[Arc<Device>]) -> Domains {
        // A lone sub-device places memory on its own NUMA node. Between several, the root is neutral.
        let host = match devices.iter().filter(|device| device.info().memory_domain == 0).collect::<Vec<_>>()[..] {
            [only] => only,
            _ => Platform::get().cpu(),
        };
        let mut domains = Domains(Vec::new());
        for device in [host].into_iter().chain(devices) {
            if domains.find(device).is_none() {
                domains.0.push(Domain { device: device.clone(), stream: Mutex::new(None) });
            }
        }
        domains
    }

    pub fn find(&self, device: &Device) -> Option<DomainId> {
        self.0.iter().position(|domain| domain.device.info().memory_domain == device.info().memory_domain).map(DomainId)
    }

    /// `device` is in the context.
    pub fn of_device(&self, device: &Device) -> DomainId {
        self.find(device).expect("each of a context's devices has a domain")
    }

    /// Whether copies in one GPU's domain can read the memory of another's.
    pub fn can_read(&self, reader: DomainId, owner: DomainId) -> bool {
        self[reader].device.backend.can_read_from(self[owner].device.info().memory_domain)
    }

    /// As [`crate::device::Device::borrow`]. Returns whether it worked.
    pub fn borrow(&self, reader: DomainId, owner: DomainId, address: u64) -> bool {
        let borrowed = self[reader].device.backend.borrow(self[owner].device.info().memory_domain, address);
        borrowed.inspect_err(|error| crate::log!("bytes go through the host: {error:?}")).is_ok()
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = DomainId> + use<> {
        (0..self.0.len()).map(DomainId)
    }
}

impl std::ops::Index<DomainId> for Domains {
    type Output = Domain;

    fn index(&self, id: DomainId) -> &Domain {
        &self.0[id.0]
    }
}

impl Domain {
    /// May wait for released memory, so the caller holds no queue's lock.
    pub fn allocate(&self, bytes: usize, alignment: usize) -> Result<Box<dyn Allocation>> {
        Ok(making_room(|placement| self.device.backend.allocate(&MemoryRequest { bytes, alignment, placement }))?)
    }

    pub fn allocate_without_waiting(&self, bytes: usize, alignment: usize) -> Result<Box<dyn Allocation>> {
        Ok(self.device.backend.allocate(&MemoryRequest { bytes, alignment, placement: Placement::Device })?)
    }

    /// # Safety
    /// As for [`Stream::submit`].
    pub unsafe fn submit(&self, work: &[Command<'_>], after: &[Point], observe: Observe) -> Result<Point> {
        let mut slot = self.stream.lock();
        let stream = match &mut *slot {
            Some(stream) => stream,
            None => {
                let stream = self.device.backend.open_stream(Hints::default())?;
                slot.insert(Track::attach_to_transfers(stream, &self.device))
            }
        };
        // SAFETY: passed on to the caller.
        let value = unsafe { stream.submit(work, after, observe) }?;
        Ok(Point { timeline: stream.timeline().clone(), value })
    }

    /// Writes `content` at `address` and `zeros` bytes of zero behind it, and waits.
    ///
    /// # Safety
    /// All those bytes are in an allocation of this domain that nothing else uses yet.
    pub unsafe fn initialize(&self, address: u64, content: &[u8], zeros: usize) -> Result<()> {
        let copy = copy_run(content.as_ptr() as u64, true, address, false, content.len());
        let fill = Command::Fill { address: address + content.len() as u64, bytes: zeros, pattern: &[0] };
        let work: Vec<_> =
            [(!content.is_empty()).then_some(copy), (zeros > 0).then_some(fill)].into_iter().flatten().collect();
        // SAFETY: passed on to the caller.
        unsafe { self.run(&work) }
    }

    /// Runs work that waits for nothing, and waits for it.
    ///
    /// # Safety
    /// The memory that `work` names is alive during the call.
    pub unsafe fn run(&self, work: &[Command<'_>]) -> Result<()> {
        // SAFETY: the memory outlives the wait.
        wait_for(&unsafe { self.submit(work, &[], Observe { blocking: true, ..Observe::default() }) }?)
    }

    /// Returns once all that finished work has printed is on standard output.
    pub fn flush_output(&self) {
        self.stream.lock().iter_mut().for_each(|stream| stream.flush_output());
    }
}

fn wait_for(point: &Point) -> Result<()> {
    point.timeline.wait(point.value);
    point.timeline.fault(point.value).map_or(Ok(()), |fault| Err(fault.into()))
}

/// A copy of consecutive bytes.
pub fn copy_run(from: u64, from_host: bool, to: u64, to_host: bool, bytes: usize) -> Command<'static> {
    let place = |address, on_host| Place { address, row_pitch: bytes, slice_pitch: bytes, on_host };
    Command::Copy { from: place(from, from_host), to: place(to, to_host), extent: [bytes, 1, 1] }
}
