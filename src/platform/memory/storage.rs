//! The bytes behind a buffer and its sub-buffers, and their coherence between memory domains.
//!
//! A ledger says which bytes are valid in which domain, as of all the commands submitted so far. That is enough,
//! because a command is submitted only once those that it depends on in other domains are complete. Bytes move between
//! a device and the host, by a copy that the device runs; between two devices they take both steps.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::ranges::Ranges;
use crate::device::{Allocation, Observe, Point, Stream};
use crate::platform::Result;
use crate::platform::domain::{DomainId, Domains, HOST, copy_run};
use crate::platform::queue::Points;
use crate::platform::sync::Mutex;

pub struct Storage {
    bytes: usize,
    domains: Arc<Domains>,
    replicas: Box<[OnceLock<Replica>]>,
    /// One holding for each domain. A context with nothing but the host needs none.
    ledger: Option<Mutex<Vec<Holding>>>,
}

struct Replica {
    address: u64,
    /// `None` for the application's own memory.
    _allocation: Option<Box<dyn Allocation>>,
}

#[derive(Default)]
struct Holding {
    valid: Ranges,
    /// Transfers that may not have delivered their part of `valid` yet, each with the domain that runs it.
    arrivals: Vec<(DomainId, Point)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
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
        let ledger = (domains.ids().len() > 1).then(|| Mutex::new(domains.ids().map(|_| Holding::default()).collect()));
        Storage { bytes, domains, replicas, ledger }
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
        let allocation = self.domains[domain].allocate(self.bytes, Storage::ALIGNMENT)?;
        Ok(slot.get_or_init(|| Replica { address: allocation.address(), _allocation: Some(allocation) }).address)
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
        let Some(ledger) = &self.ledger else { return Ok(None) };
        let mut ledger = ledger.lock();
        if access != Access::Overwrite && !ledger[domain.0].valid.covers(range) {
            let missing = ledger[domain.0].valid.gaps(range);
            let downloads = self.domains.ids().skip(1).filter(|&source| source != domain).map(|source| (source, HOST));
            for (from, to) in downloads.chain((domain != HOST).then_some((HOST, domain))) {
                if let Some(obstacle) = self.transfer(&mut ledger, from, to, &missing, route)? {
                    return Ok(Some(obstacle));
                }
            }
        }
        Ok(ledger[domain.0].await_arrivals(route.domain, route.after))
    }

    /// A command that writes `range` in `domain` has been submitted.
    pub fn note_write(&self, domain: DomainId, range: &Range<usize>) {
        let Some(ledger) = &self.ledger else { return };
        for (id, holding) in self.domains.ids().zip(ledger.lock().iter_mut()) {
            if id == domain { holding.valid.insert(range) } else { holding.valid.remove(range) }
        }
    }

    /// Copies the parts of `wanted` that `from` has and `to` lacks. One of the two is the host.
    fn transfer(
        &self,
        ledger: &mut [Holding],
        from: DomainId,
        to: DomainId,
        wanted: &[Range<usize>],
        route: &mut Route<'_>,
    ) -> Result<Option<Point>> {
        let offered = wanted.iter().flat_map(|range| ledger[from.0].valid.within(range));
        let parts: Vec<_> = offered.flat_map(|range| ledger[to.0].valid.gaps(&range)).collect();
        if parts.is_empty() {
            return Ok(None);
        }
        let runner = if from == HOST { to } else { from };
        let mut after = if runner == route.domain { route.after.clone() } else { Points::default() };
        if let Some(obstacle) = [from, to].iter().find_map(|side| ledger[side.0].await_arrivals(runner, &mut after)) {
            return Ok(Some(obstacle));
        }
        let (source, target) = (self.address(from)?, self.address(to)?);
        let copy = |part: &Range<usize>| {
            copy_run(source + part.start as u64, from == HOST, target + part.start as u64, to == HOST, part.len())
        };
        let copies: Vec<_> = parts.iter().map(copy).collect();
        let point = if runner == route.domain {
            // SAFETY: `after` has only the runner's points, and dropping the storage waits for its arrivals.
            let value = unsafe { route.stream.submit(&copies, &after, Observe::default()) }?;
            Point { timeline: route.stream.timeline().clone(), value }
        } else {
            // SAFETY: as above.
            unsafe { self.domains[runner].submit(&copies, &after, Observe::default()) }?
        };
        parts.iter().for_each(|part| ledger[to.0].valid.insert(part));
        ledger[to.0].arrivals.push((runner, point));
        Ok(None)
    }
}

impl Holding {
    /// Adds the unfinished arrivals that `waiter` runs itself to `after`, and returns one of the others.
    fn await_arrivals(&mut self, waiter: DomainId, after: &mut Points) -> Option<Point> {
        self.arrivals.retain(|(_, point)| !point.is_reached());
        for (runner, point) in &self.arrivals {
            if *runner != waiter {
                return Some(point.clone());
            }
            after.add(point.clone());
        }
        None
    }
}

impl Drop for Storage {
    /// A command outlasts its transfers, unless it failed after they had started.
    fn drop(&mut self) {
        let Some(ledger) = &self.ledger else { return };
        for (_, point) in ledger.lock().iter().flat_map(|holding| &holding.arrivals) {
            point.timeline.wait(point.value);
        }
    }
}
