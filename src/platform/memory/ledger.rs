//! Which bytes of a storage are valid in which domain, as of all the commands submitted so far.
//!
//! It runs ahead of the devices, so it also keeps what they have yet to make true: the transfers on their way to a
//! domain, which are taken back if they fail, and the commands that still write there, which a transfer must follow.

use std::ops::Range;
use std::sync::{Arc, Weak};

use super::ranges::Ranges;
use crate::device::{Point, Timeline};
use crate::platform::Result;
use crate::platform::domain::DomainId;
use crate::platform::queue::Points;

/// A transfer mostly fails through another command's fault, so it is tried again. Its own would recur without end.
const MOST_FAILURES_IN_A_ROW: u32 = 3;

pub struct Ledger {
    /// One for each domain.
    holdings: Vec<Holding>,
    failures_in_a_row: u32,
}

#[derive(Default)]
struct Holding {
    valid: Ranges,
    /// Transfers that may not have delivered their part of `valid` yet.
    arrivals: Vec<Arrival>,
    /// Commands that may not have written their part of `valid` yet.
    writers: Vec<Writer>,
}

pub struct Arrival {
    pub from: DomainId,
    /// The domain whose device runs the transfer.
    pub runner: DomainId,
    pub parts: Vec<Range<usize>>,
    pub point: Point,
}

struct Writer {
    range: Range<usize>,
    /// Weak, so that a buffer keeps nothing of a queue that is gone.
    timeline: Weak<dyn Timeline>,
    value: u64,
}

impl Ledger {
    pub fn new(domains: usize) -> Ledger {
        Ledger { holdings: (0..domains).map(|_| Holding::default()).collect(), failures_in_a_row: 0 }
    }

    /// Forgets the transfers that are over, and gives the bytes of a failed one back to the domain that they came from.
    ///
    /// Whatever has written them since in the failed transfer's target waited for it, and so has failed with it.
    pub fn settle(&mut self) -> Result<()> {
        let mut last_fault = None;
        for to in 0..self.holdings.len() {
            let arrivals = self.holdings[to].arrivals.extract_if(.., |arrival| arrival.point.is_reached());
            for Arrival { from, parts, point, .. } in arrivals.collect::<Vec<_>>() {
                let Some(fault) = point.timeline.fault(point.value) else {
                    self.failures_in_a_row = 0;
                    continue;
                };
                let claimed: Vec<_> = parts.iter().flat_map(|part| self.holdings[to].valid.within(part)).collect();
                for part in &claimed {
                    self.holdings[to].valid.remove(part);
                    self.holdings[from.0].valid.insert(part);
                }
                last_fault = Some(fault);
            }
        }
        let Some(fault) = last_fault else { return Ok(()) };
        self.failures_in_a_row = (self.failures_in_a_row + 1) % MOST_FAILURES_IN_A_ROW;
        if self.failures_in_a_row == 0 { Err(fault.into()) } else { Ok(()) }
    }

    /// The parts of `range` that `domain` lacks.
    pub fn missing(&self, domain: DomainId, range: &Range<usize>) -> Vec<Range<usize>> {
        let valid = &self.holdings[domain.0].valid;
        if valid.covers(range) { Vec::new() } else { valid.gaps(range) }
    }

    /// The parts of `wanted` that `from` has and `to` lacks, in order.
    pub fn transferable(&self, from: DomainId, to: DomainId, wanted: &[Range<usize>]) -> Vec<Range<usize>> {
        let offered = wanted.iter().flat_map(|range| self.holdings[from.0].valid.within(range));
        offered.flat_map(|range| self.missing(to, &range)).collect()
    }

    /// Adds the arrivals in `domain` that `waiter` runs itself to `after`, and returns one of the others.
    pub fn await_arrivals(&self, domain: DomainId, waiter: Option<DomainId>, after: &mut Points) -> Option<Point> {
        for Arrival { runner, point, .. } in &self.holdings[domain.0].arrivals {
            if Some(*runner) != waiter {
                return Some(point.clone());
            }
            after.add(point.clone());
        }
        None
    }

    /// A transfer that is still bringing some of `parts` to `domain`.
    pub fn arrival_of(&self, domain: DomainId, parts: &[Range<usize>]) -> Option<Point> {
        let brings_some = |arrival: &&Arrival| arrival.parts.iter().any(|part| overlaps(part, parts));
        self.holdings[domain.0].arrivals.iter().find(brings_some).map(|arrival| arrival.point.clone())
    }

    /// The unfinished commands that write some of `parts` in `domain`.
    pub fn writers_of(&self, domain: DomainId, parts: &[Range<usize>]) -> Points {
        let mut points = Points::default();
        let writers = self.holdings[domain.0].writers.iter().filter(|writer| overlaps(&writer.range, parts));
        writers.filter_map(Writer::unreached).for_each(|point| points.add(point));
        points
    }

    pub fn note_transfer(&mut self, to: DomainId, arrival: Arrival) {
        let holding = &mut self.holdings[to.0];
        arrival.parts.iter().for_each(|part| holding.valid.insert(part));
        holding.arrivals.push(arrival);
    }

    /// Makes `domain` the only one that has `range`, once `writer` is reached if there is one.
    pub fn note_write(&mut self, domain: DomainId, range: &Range<usize>, writer: Option<&Point>) {
        for (index, holding) in self.holdings.iter_mut().enumerate() {
            if index == domain.0 { holding.valid.insert(range) } else { holding.valid.remove(range) }
        }
        writer.into_iter().for_each(|point| self.holdings[domain.0].add_writer(range, point));
    }

    pub fn wait_for_arrivals(&self) {
        for Arrival { point, .. } in self.holdings.iter().flat_map(|holding| &holding.arrivals) {
            point.timeline.wait(point.value);
        }
    }
}

impl Holding {
    fn add_writer(&mut self, range: &Range<usize>, point: &Point) {
        if let Some(last) = self.writers.last_mut()
            && last.range == *range
            && std::ptr::addr_eq(last.timeline.as_ptr(), Arc::as_ptr(&point.timeline))
        {
            last.value = point.value;
            return;
        }
        // Asking a device for its progress is slow, so that is left until the list would have to grow.
        if self.writers.len() == self.writers.capacity() {
            self.writers.retain(|writer| writer.unreached().is_some());
            self.writers.reserve(self.writers.len());
        }
        self.writers.push(Writer {
            range: range.clone(),
            timeline: Arc::downgrade(&point.timeline),
            value: point.value,
        });
    }
}

impl Writer {
    fn unreached(&self) -> Option<Point> {
        Some(Point { timeline: self.timeline.upgrade()?, value: self.value }).filter(|point| !point.is_reached())
    }
}

/// `parts` are in order.
fn overlaps(range: &Range<usize>, parts: &[Range<usize>]) -> bool {
    parts.get(parts.partition_point(|part| part.end <= range.start)).is_some_and(|part| part.start < range.end)
}
