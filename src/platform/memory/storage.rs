//! The bytes behind a buffer and its sub-buffers, and their coherence between memory domains.
//!
//! A [`Ledger`] says which bytes are valid where. They move between a device and the host, by a copy that the device
//! runs; between two devices they take both steps, unless the target can read the source's memory. A copy follows the
//! commands that still write its source, so devices that write one buffer with no event between them take turns, and
//! neither loses what it wrote.
//!
//! An APU may use the host's replica *in place*. The ledger then tracks its cache, and a fence does for each copy.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Arc, OnceLock};

use rustix::param::page_size;

use super::External;
use super::ledger::{Arrival, Ledger};
use super::released::{Listing, making_room};
use crate::device::cpu::checked;
use crate::device::{Allocation, Mirror, Observe, Point, Stream};
use crate::platform::domain::{DomainId, Domains, HOST, copy_run};
use crate::platform::queue::Points;
use crate::platform::{Context, Result};
use crate::sync::Mutex;

/// A GPU needs only one TLB entry for an aligned piece of memory of this size.
const GPU_HUGE_PAGE: usize = 2 << 20;

pub struct Storage {
    bytes: usize,
    /// Set if every replica has the address of the host's.
    mirror: Option<Mirror>,
    in_place: Option<InPlace>,
    domains: Arc<Domains>,
    replicas: Box<[OnceLock<Replica>]>,
    /// Held while a mirror is made, since two cannot have one address.
    mirroring: Mutex<()>,
    /// Bytes that exist only once need none.
    ledger: Option<Mutex<Ledger>>,
    pub(super) external: Option<External>,
    /// The memory objects on these bytes that the application has not released.
    owners: AtomicUsize,
    /// Set once only commands keep the bytes. Declared last, so that it is dropped when they are free.
    released: OnceLock<Listing>,
}

/// Whose memory it is that the host and a GPU both use.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InPlace {
    Drivers,
    Applications,
}

struct Replica {
    address: u64,
    /// `None` for the application's own memory, and for external memory.
    _allocation: Option<Box<dyn Allocation>>,
}

impl From<Box<dyn Allocation>> for Replica {
    fn from(allocation: Box<dyn Allocation>) -> Replica {
        Replica { address: allocation.address(), _allocation: Some(allocation) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// By a kernel that shows no write, but is allowed one through a pointer that it has from elsewhere. Other domains
    /// lose their copies, but need not wait for it to get new ones.
    LikelyRead,
    /// May read and write any of the bytes.
    Update,
    /// Makes every byte's old value irrelevant.
    Overwrite,
}

/// Where a command is about to be submitted. Transfers that its own device runs go just ahead of it.
pub struct Route<'a> {
    pub domain: DomainId,
    pub stream: &'a mut dyn Stream,
    pub after: &'a mut Points,
}

impl Storage {
    /// The size of `long16`, the largest type.
    pub const ALIGNMENT: usize = 128;

    /// Has no memory until [`Storage::address`] is asked for.
    pub fn new(domains: Arc<Domains>, bytes: usize) -> Storage {
        let replicas = domains.ids().map(|_| OnceLock::new()).collect();
        let ledger = (domains.ids().len() > 1).then(|| Mutex::new(Ledger::new(domains.ids().len())));
        let (mirroring, owners, released) = Default::default();
        Storage {
            bytes,
            mirror: None,
            in_place: None,
            domains,
            replicas,
            mirroring,
            ledger,
            external: None,
            owners,
            released,
        }
    }

    /// Has one address on the host and on every device.
    pub fn mirrored(domains: Arc<Domains>, bytes: usize, alignment: usize, kind: Mirror) -> Result<Storage> {
        // A GPU maps whole pages of the host, and faster if they fill huge ones. It never gets the last, so that overruns
        // fault.
        let page = page_size();
        let (padded, alignment) = match domains.ids().len() {
            1 => (bytes, alignment),
            _ => (
                bytes.next_multiple_of(page) + page,
                alignment.max(if bytes < GPU_HUGE_PAGE { page } else { GPU_HUGE_PAGE }),
            ),
        };
        let pages = domains[HOST].allocate(padded, alignment)?;
        let mut storage = Storage::new(domains, bytes);
        (storage.mirror, storage.replicas[HOST.0]) = (Some(kind), Replica::from(pages).into());
        storage.ledger.take_if(|_| kind == Mirror::InPlace);
        Ok(storage)
    }

    /// Is only ever used in the domain that `allocation` is in.
    pub fn confined(domains: Arc<Domains>, bytes: usize, domain: DomainId, allocation: Box<dyn Allocation>) -> Storage {
        let mut storage = Storage::new(domains, bytes);
        (storage.ledger, storage.replicas[domain.0]) = (None, Replica::from(allocation).into());
        storage
    }

    /// Has the same memory on the host and in `gpu`. The host has it at `application_address` if that is given.
    pub fn in_place(
        domains: Arc<Domains>,
        bytes: usize,
        gpu: DomainId,
        allocation: Box<dyn Allocation>,
        application_address: Option<u64>,
    ) -> Storage {
        let mut storage = Storage::new(domains, bytes);
        let address = application_address.unwrap_or(allocation.address());
        storage.replicas[HOST.0] = Replica { address, _allocation: None }.into();
        storage.replicas[gpu.0] = Replica::from(allocation).into();
        storage.in_place = Some(application_address.map_or(InPlace::Drivers, |_| InPlace::Applications));
        storage
    }

    /// The host reaches `allocation` at its address.
    pub fn with_host_replica(domains: Arc<Domains>, bytes: usize, allocation: Box<dyn Allocation>) -> Storage {
        let mut storage = Storage::new(domains, bytes);
        storage.replicas[HOST.0] = Replica::from(allocation).into();
        storage
    }

    pub fn external(domains: Arc<Domains>, bytes: usize, external: External) -> Storage {
        let mut storage = Storage::new(domains, bytes);
        storage.replicas[external.home.0] = Replica { address: external.memory.address(), _allocation: None }.into();
        storage.note_write(external.home, &(0..bytes));
        storage.external = Some(external);
        storage
    }

    pub(super) fn add_owner(&self) {
        self.owners.fetch_add(1, AcqRel);
    }

    /// With `is_in_use`, something other than its owners may keep the storage.
    pub(super) fn remove_owner(&self, context: &Arc<Context>, is_in_use: bool) {
        if self.owners.fetch_sub(1, AcqRel) == 1 && is_in_use {
            self.released.get_or_init(|| Listing::new(context));
        }
    }

    /// Has the checking mode take the new bytes for unset.
    pub(super) fn watch(&self) {
        self.watched_address().inspect(|&address| checked::watch(address));
    }

    /// `None` beside a GPU, whose writes the checking mode would not see.
    pub(super) fn watched_address(&self) -> Option<u64> {
        self.replicas[HOST.0].get().filter(|_| self.replicas.len() == 1).map(|replica| replica.address)
    }

    /// Whether this is shared virtual memory.
    pub fn is_mirrored(&self) -> bool {
        self.mirror.is_some()
    }

    /// Whether a GPU works on the application's own memory. Programs read or free that as soon as a command is complete,
    /// so the command must leave none of it in the GPU's cache.
    pub fn is_applications_in_place(&self) -> bool {
        self.in_place == Some(InPlace::Applications)
    }

    /// Whether domains have copies of their own.
    pub fn is_replicated(&self) -> bool {
        self.ledger.is_some()
    }

    /// # Safety
    /// `address` is host memory of this size, which outlives the storage.
    pub unsafe fn adopt(&mut self, address: u64) {
        self.replicas[HOST.0] = OnceLock::from(Replica { address, _allocation: None });
        self.note_write(HOST, &(0..self.bytes));
    }

    pub fn initialize(&mut self, domain: DomainId, content: &[u8]) -> Result<()> {
        assert_eq!(content.len(), self.bytes);
        // SAFETY: the replica has this size, and `&mut self` shows that no command uses it.
        unsafe { self.domains[domain].initialize(self.address(domain)?, content, 0) }?;
        self.note_write(domain, &(0..self.bytes));
        Ok(())
    }

    pub fn address(&self, domain: DomainId) -> Result<u64> {
        let slot = &self.replicas[domain.0];
        if let Some(replica) = slot.get() {
            return Ok(replica.address);
        }
        let Some(kind) = self.mirror else {
            let allocation = self.domains[domain].allocate(self.bytes, Storage::ALIGNMENT)?;
            return Ok(slot.get_or_init(|| allocation.into()).address);
        };
        let (address, _alone) = (self.address(HOST)?, self.mirroring.lock());
        if slot.get().is_none() {
            let backend = &self.domains[domain].device.backend;
            let bytes = self.bytes.next_multiple_of(page_size());
            // SAFETY: `mirrored` took these pages, and they are dropped last.
            let allocation = making_room(|placement| unsafe { backend.mirror(address, bytes, kind, placement) })?;
            slot.get_or_init(|| allocation.into());
        }
        Ok(address)
    }

    /// Starts the transfers that a command needs before it can use `range` in `domain`, and adds those that its device
    /// can wait for to the route. Returns a point if the host has to wait for that first, and then ask again.
    pub fn prepare(
        &self,
        domain: DomainId,
        range: &Range<usize>,
        access: Access,
        route: &mut Route<'_>,
    ) -> Result<Option<Point>> {
        self.ledger
            .as_ref()
            .map_or(Ok(None), |ledger| self.supply(&mut ledger.lock(), domain, range, access, Some(route)))
    }

    /// As [`Storage::prepare`] and [`Storage::note_write`], for a use outside any queue. Waits for the transfers.
    pub fn use_now(&self, domain: DomainId, range: &Range<usize>, access: Access) -> Result<()> {
        let Some(ledger) = &self.ledger else { return Ok(()) };
        let obstacle = || self.supply(&mut ledger.lock(), domain, range, access, None);
        while let Some(point) = obstacle()? {
            point.timeline.wait(point.value);
        }
        if access != Access::Read {
            self.note_write(domain, range);
        }
        Ok(())
    }

    fn supply(
        &self,
        ledger: &mut Ledger,
        domain: DomainId,
        range: &Range<usize>,
        access: Access,
        mut route: Option<&mut Route<'_>>,
    ) -> Result<Option<Point>> {
        ledger.settle()?;
        // In place, what a GPU has yet to write back would land on the new bytes, so the old ones always matter.
        let needs_old_bytes = access != Access::Overwrite || self.in_place.is_some();
        let mut missing = if needs_old_bytes { ledger.missing(domain, range) } else { Vec::new() };
        if !missing.is_empty() && domain != HOST {
            for from in self.domains.ids().skip(1).filter(|&from| from != domain) {
                if !ledger.transferable(from, domain, &missing).is_empty() && self.can_pull(domain, from) {
                    if let Some(obstacle) = self.transfer(ledger, from, domain, &missing, route.as_deref_mut())? {
                        return Ok(Some(obstacle));
                    }
                    missing = ledger.missing(domain, range);
                }
            }
        }
        if !missing.is_empty() {
            let downloads = self.domains.ids().skip(1).filter(|&source| source != domain).map(|source| (source, HOST));
            for (from, to) in downloads.chain((domain != HOST).then_some((HOST, domain))) {
                if let Some(obstacle) = self.transfer(ledger, from, to, &missing, route.as_deref_mut())? {
                    return Ok(Some(obstacle));
                }
            }
        }
        Ok(match route {
            Some(route) => ledger.await_arrivals(domain, Some(route.domain), route.after),
            None => ledger.await_arrivals(domain, None, &mut Points::default()),
        })
    }

    /// `range` has been written in `domain`.
    pub fn note_write(&self, domain: DomainId, range: &Range<usize>) {
        self.note_submitted_write(domain, range, None);
    }

    /// A command that writes `range` in `domain` has been submitted. A copy of those bytes has to follow `writer`.
    pub fn note_submitted_write(&self, domain: DomainId, range: &Range<usize>, writer: Option<&Point>) {
        self.ledger.iter().for_each(|ledger| ledger.lock().note_write(domain, range, writer));
    }

    /// Whether one GPU can copy straight from another's replica. Mirrors have one address, and so cannot be told apart.
    fn can_pull(&self, to: DomainId, from: DomainId) -> bool {
        self.mirror.is_none() && self.external.is_none() && self.domains.can_read(to, from)
    }

    /// Copies the parts of `wanted` that `from` has and `to` lacks. Between two GPUs it may copy nothing, and leave the
    /// bytes to go through the host.
    fn transfer(
        &self,
        ledger: &mut Ledger,
        from: DomainId,
        to: DomainId,
        wanted: &[Range<usize>],
        route: Option<&mut Route<'_>>,
    ) -> Result<Option<Point>> {
        let parts = ledger.transferable(from, to, wanted);
        if parts.is_empty() {
            return Ok(None);
        }
        // If the bytes fail to reach the source, this copy would overwrite the only good ones with what is there.
        if let Some(arrival) = ledger.arrival_of(from, &parts) {
            return Ok(Some(arrival));
        }
        let runner = if to == HOST { from } else { to };
        let route = route.filter(|route| route.domain == runner);
        let mut after = route.as_ref().map(|route| route.after.clone()).unwrap_or_default();
        for writer in ledger.writers_of(from, &parts).iter().cloned() {
            // The domain's own stream serves every queue, and so must not stand behind a kernel.
            if from != runner || route.is_none() {
                return Ok(Some(writer));
            }
            after.add(writer);
        }
        if let Some(obstacle) =
            [from, to].iter().find_map(|&side| ledger.await_arrivals(side, Some(runner), &mut after))
        {
            return Ok(Some(obstacle));
        }
        // Bytes on their way between two GPUs may be the first that the host has, and the queue is locked.
        if to == HOST && self.replicas[HOST.0].get().is_none() {
            let allocation = self.domains[HOST].allocate_without_waiting(self.bytes, Storage::ALIGNMENT)?;
            self.replicas[HOST.0].get_or_init(|| allocation.into());
        }
        let (source, target) = (self.address(from)?, self.address(to)?);
        if from != HOST && to != HOST && !self.domains.borrow(to, from, source) {
            return Ok(None);
        }
        let copy = |part: &Range<usize>| {
            copy_run(source + part.start as u64, from == HOST, target + part.start as u64, to == HOST, part.len())
        };
        let (copies, observe) = match self.in_place {
            None => (parts.iter().map(copy).collect(), Observe::default()),
            Some(_) => {
                (Vec::new(), Observe { host_visible: to == HOST, host_wrote: from == HOST, ..Observe::default() })
            }
        };
        let point = if let Some(route) = route {
            // SAFETY: `after` has only the runner's points, and dropping the storage waits for its arrivals.
            let value = unsafe { route.stream.submit(&copies, &after, observe) }?;
            Point { timeline: route.stream.timeline().clone(), value }
        } else {
            // SAFETY: as above.
            unsafe { self.domains[runner].submit(&copies, &after, observe) }?
        };
        ledger.note_transfer(to, Arrival { from, runner, parts, point });
        Ok(None)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // A command outlasts its transfers, unless it failed after they had started.
        if let Some(ledger) = &self.ledger {
            ledger.lock().wait_for_arrivals();
        }
        // The host's goes last, since it keeps anything else from taking the mirrors' address.
        self.replicas.reverse();
    }
}
