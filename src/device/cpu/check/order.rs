//! Decides whether an earlier access *happens before* what a work-item does now.
//!
//! One thread runs a whole group, and the group has one clock. An access is stamped with its work-item and the clock,
//! and a barrier or a fence moves the clock on. So within a group, an access is ordered if its stamp is older than the
//! last barrier of the group, or of a sub-group that has both work-items.
//!
//! Atomics order any two work-items, and vector clocks for a million of them would cost too much. Instead the launch
//! counts its releases. A release *publishes* what its work-item did before its last fence, and what its sub-group and
//! its group did before their last barriers, and leaves its count at the atomic's address. Who reads that address has
//! *acquired* the count, and is taken to follow all that its authors published who had begun by then. Every true chain
//! of releases and acquires passes this test. So does some work that was published through another address, which may
//! hide a race but never invents one.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use amdocl_abi::check::Item;

use super::table::Table;

/// `memory_order_relaxed`.
const RELAXED: u32 = 0;

/// The memories that a barrier orders separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Local,
    Global,
}

impl Space {
    /// `CLK_LOCAL_MEM_FENCE`, or `CLK_GLOBAL_MEM_FENCE` and `CLK_IMAGE_MEM_FENCE`, since images are in global memory.
    fn flags(self) -> u32 {
        match self {
            Space::Local => 1,
            Space::Global => 2 | 4,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Stamp {
    /// The work-item's number in the launch: that of its group, and then its linear local id.
    pub author: u64,
    pub clock: u32,
}

/// How many of the low bits of an author's number tell work-items apart within a sub-group, and within a group.
#[derive(Clone, Copy)]
pub struct Shape {
    pub sub_group_bits: u32,
    pub group_bits: u32,
}

/// What the groups of a launch tell each other.
#[derive(Default)]
pub struct Releases {
    count: AtomicU64,
    /// For each word of memory, the count at its latest release.
    at_word: Table<AtomicU32>,
    /// For work-items, sub-groups and groups.
    published: [Table<Published>; 3],
}

#[derive(Default)]
struct Published {
    /// The count at the first release, or 0.
    since: AtomicU32,
    /// Accesses with earlier stamps are published.
    before: AtomicU32,
}

/// A work-item, a sub-group or a group.
#[derive(Clone, Copy, Default)]
struct Party {
    /// The clock at its last fence, or at its last barrier (a group's on global memory), or 0.
    fenced: u32,
    acquired: u32,
}

/// The order within the group that a thread is running.
pub struct Order<'a> {
    releases: &'a Releases,
    shape: Shape,
    /// The number of the group's first work-item.
    first: u64,
    now: u32,
    /// Whether any access has the present stamp. The clock has few bits, so it moves only then.
    is_stamped: bool,
    /// The clock at the last barrier that fenced each [`Space`], and at the last of any kind.
    barriers: [u32; 2],
    last_barrier: u32,
    /// The flags of the fences since then, which make up for those that a barrier lacks.
    flags: u32,
    /// With the address of each one's latest atomic.
    items: Vec<(Party, u64)>,
    sub_groups: Vec<Party>,
    acquired: u32,
    acquired_by_any: u32,
}

impl<'a> Order<'a> {
    pub fn new(releases: &'a Releases, shape: Shape, group: u64, items: usize) -> Order<'a> {
        Order {
            releases,
            shape,
            first: group << shape.group_bits,
            now: 1,
            is_stamped: false,
            barriers: [0; 2],
            last_barrier: 0,
            flags: 0,
            items: vec![Default::default(); items],
            sub_groups: vec![Party::default(); items.div_ceil(1 << shape.sub_group_bits)],
            acquired: 0,
            acquired_by_any: 0,
        }
    }

    pub fn author(&self, item: Item) -> u64 {
        self.first | u64::from(item)
    }

    #[inline]
    pub fn stamp(&mut self, item: Item) -> Stamp {
        self.is_stamped = true;
        Stamp { author: self.author(item), clock: self.now }
    }

    /// Returns a time that is later than every stamp so far.
    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(std::mem::take(&mut self.is_stamped).into());
        self.now
    }

    #[inline]
    pub fn is_in_group(&self, stamp: Stamp) -> bool {
        (stamp.author ^ self.first) >> self.shape.group_bits == 0
    }

    #[inline]
    pub fn precedes(&self, earlier: Stamp, item: Item, space: Space) -> bool {
        let difference = earlier.author ^ self.author(item);
        difference == 0
            || (self.is_in_group(earlier) && earlier.clock < self.barriers[space as usize])
            || (difference >> self.shape.sub_group_bits == 0 && earlier.clock < self.sub_group(item).fenced)
            || (self.acquired_by_any > 0 && self.is_published_to(earlier, item))
    }

    /// Whether a barrier has come since `earlier`, whatever it fenced.
    pub fn has_barrier_since(&self, earlier: Stamp) -> bool {
        self.is_in_group(earlier) && earlier.clock < self.last_barrier
    }

    /// Atomics at one address have an order among themselves. A work-item that has taken part in that, or has heard
    /// from others, may know that it is the last, as when it resets a counter of finished groups.
    pub fn may_follow_atomics_at(&self, address: u64, item: Item) -> bool {
        self.items[item as usize].1 == address || self.acquired_by(item) > 0
    }

    fn is_published_to(&self, earlier: Stamp, item: Item) -> bool {
        let acquired = self.acquired_by(item);
        self.releases.published.iter().zip(self.parties(earlier.author)).any(|(table, party)| {
            table
                .get(party)
                .is_some_and(|it| earlier.clock < it.before.load(Acquire) && it.since.load(Acquire) <= acquired)
        })
    }

    fn parties(&self, author: u64) -> [u64; 3] {
        [0, self.shape.sub_group_bits, self.shape.group_bits].map(|bits| author >> bits)
    }

    fn sub_group(&self, item: Item) -> &Party {
        &self.sub_groups[(item >> self.shape.sub_group_bits) as usize]
    }

    fn acquired_by(&self, item: Item) -> u32 {
        self.items[item as usize].0.acquired.max(self.sub_group(item).acquired).max(self.acquired)
    }

    pub fn fence(&mut self, item: Item, flags: u32, order: u32) {
        if order != RELAXED {
            self.flags |= flags;
            self.items[item as usize].0.fenced = self.tick();
        }
    }

    pub fn pass_barrier(&mut self, flags: u32) {
        (self.last_barrier, self.acquired) = (self.tick(), self.acquired_by_any);
        let flags = flags | std::mem::take(&mut self.flags);
        for space in [Space::Local, Space::Global].into_iter().filter(|space| flags & space.flags() != 0) {
            self.barriers[space as usize] = self.now;
        }
    }

    pub fn meet_sub_group(&mut self, item: Item) {
        let party = Party { fenced: self.tick(), acquired: self.acquired_by(item) };
        self.sub_groups[(item >> self.shape.sub_group_bits) as usize] = party;
    }

    /// Comes before an atomic write, which releases only what a fence or a barrier has gone behind.
    pub fn release(&mut self, item: Item, address: u64) {
        let fenced =
            [self.items[item as usize].0.fenced, self.sub_group(item).fenced, self.barriers[Space::Global as usize]];
        if fenced == [0; 3] {
            return;
        }
        // Once the count has run out, all that is published seems to have been acquired.
        let count = (self.releases.count.fetch_add(1, AcqRel) + 1).try_into().unwrap_or(u32::MAX);
        let parties = self.releases.published.iter().zip(self.parties(self.author(item)));
        for ((table, party), fenced) in parties.zip(fenced).filter(|&(_, fenced)| fenced > 0) {
            let published = table.entry(party);
            if published.since.load(Acquire) == 0 {
                published.since.store(count, Release);
            }
            published.before.store(fenced, Release);
        }
        self.releases.at_word.entry(address / 4).fetch_max(count, AcqRel);
    }

    /// Comes after an atomic read. Even a relaxed one acquires, since code for OpenCL 1.x has no other kind.
    pub fn acquire(&mut self, item: Item, address: u64) {
        let count = self.releases.at_word.get(address / 4).map_or(0, |count| count.load(Acquire));
        let (party, latest) = &mut self.items[item as usize];
        (party.acquired, *latest) = (party.acquired.max(count), address);
        self.acquired_by_any = self.acquired_by_any.max(count);
    }
}
