//! Remembers a few accesses to each word of memory during one launch, and finds those that a new one races with.
//!
//! A word has four slots, as in ThreadSanitizer. A record gives way to one that happens after it and conflicts with all
//! that it does. If the slots are still full, one is lost, which may hide a race but never invents one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use amdocl_abi::check::Item;

use super::order::{Order, Space, Stamp};
use super::table::Table;

const SLOTS: usize = 4;

/// A record has 3 bits for its kind, 4 for its bytes and 16 for its site. Its author and its clock share the rest.
const STAMP_BITS: u32 = 41;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    /// A write of the value that was there already. No read can tell whether it came first.
    Rewrite,
    AtomicRead,
    AtomicWrite,
}

impl Kind {
    /// One bit for each kind that races with this one.
    #[inline]
    fn conflicts(self) -> u8 {
        let (write, atomic_write) = (Kind::Write.bit(), Kind::AtomicWrite.bit());
        match self {
            Kind::Write => u8::MAX,
            Kind::Read | Kind::Rewrite => write | atomic_write,
            Kind::AtomicRead => write,
            Kind::AtomicWrite => write | Kind::Read.bit() | Kind::Rewrite.bit(),
        }
    }

    #[inline]
    fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// An access to one word.
#[derive(Clone, Copy)]
pub struct Record {
    pub kind: Kind,
    /// One bit for each byte that it touches, and so never 0.
    pub bytes: u8,
    pub site: u16,
    pub stamp: Stamp,
}

impl Record {
    /// Whether all that would race with `other` at this moment would race with this.
    #[inline]
    fn covers(self, other: Record) -> bool {
        other.bytes & !self.bytes == 0 && other.kind.conflicts() & !self.kind.conflicts() == 0
    }
}

/// The access that a work-item is making.
pub struct Visit<'a> {
    pub order: &'a Order<'a>,
    pub item: Item,
    pub space: Space,
    pub address: u64,
}

pub struct History {
    words: Table<[AtomicU64; SLOTS]>,
    author_bits: u32,
}

impl History {
    pub fn new(author_bits: u32) -> History {
        History { words: Table::default(), author_bits: author_bits.min(STAMP_BITS) }
    }

    /// Whether a record has room for `stamp`.
    #[inline]
    pub fn can_hold(&self, stamp: Stamp) -> bool {
        u64::from(stamp.clock) >> (STAMP_BITS - self.author_bits) == 0 && stamp.clock < u32::MAX
    }

    /// Records `new`, and shows `race` each record that it races with.
    ///
    /// `store` makes a write, and returns whether it left the word as it was. The value of every write on record is in
    /// memory by then, so work-items that write the same value are seen to agree whichever threads they are on.
    #[inline]
    pub fn add(
        &self,
        visit: &Visit<'_>,
        word: u64,
        mut new: Record,
        store: impl FnOnce(&mut Record) -> bool,
        mut race: impl FnMut(Record),
    ) {
        let slots = self.words.entry(word);
        let mut seen = slots.each_ref().map(|slot| slot.load(Acquire));
        let mut agrees = store(&mut new);
        let packed = self.pack(new);
        while !seen.contains(&packed) {
            let Some((slot, outdated)) = self.judge(visit, new, seen, agrees, &mut race) else { return };
            if slots[slot].compare_exchange(seen[slot], packed, AcqRel, Acquire).is_ok() {
                for other in (0..SLOTS).filter(|&other| other != slot && outdated >> other & 1 == 1) {
                    _ = slots[other].compare_exchange(seen[other], 0, AcqRel, Acquire);
                }
                return;
            }
            // If the thread that came between has written, its value can no longer be compared.
            (seen, agrees) =
                (slots.each_ref().map(|slot| slot.load(Acquire)), matches!(new.kind, Kind::Write | Kind::Rewrite));
        }
    }

    /// Returns the slot for `new` and a mask of those that it makes needless, unless it is needless itself.
    #[inline]
    fn judge(
        &self,
        visit: &Visit<'_>,
        new: Record,
        seen: [u64; SLOTS],
        agrees: bool,
        race: &mut impl FnMut(Record),
    ) -> Option<(usize, u8)> {
        let &Visit { order, item, space, .. } = visit;
        let (mut empty, mut outdated, mut is_known) = (0u8, 0u8, false);
        // Unordered records that cover this one, in the group and in all.
        let (mut peers_in_group, mut peers) = (0, 0);
        for (slot, packed) in seen.into_iter().enumerate() {
            let old = self.unpack(packed);
            // Each group has local memory of its own, though at the same addresses.
            if packed == 0 || (space == Space::Local && !order.is_in_group(old.stamp)) {
                empty |= 1 << slot;
            } else if old.bytes & new.bytes == 0 {
                continue;
            } else if order.precedes(old.stamp, item, space) {
                is_known |=
                    old.covers(new) && (old.stamp.author, old.stamp.clock) == (new.stamp.author, new.stamp.clock);
                outdated |= u8::from(new.covers(old)) << slot;
            } else if agrees && matches!(old.kind, Kind::Write | Kind::Rewrite) {
                // Both may go on to read the value that they wrote.
                outdated |= u8::from(old.bytes & !new.bytes == 0) << slot;
            } else if new.kind.conflicts() & old.kind.bit() != 0 {
                if !is_harmless(old, visit) {
                    race(old);
                }
            } else if old.covers(new) {
                (peers_in_group, peers) = (peers_in_group + u8::from(order.is_in_group(old.stamp)), peers + 1);
            }
        }
        // Of two work-items in this group, or three in all, one is unordered with any access that this one is.
        if is_known || (outdated == 0 && (peers_in_group >= 2 || peers >= 3)) {
            return None;
        }
        let lesser = || (0..SLOTS).rfind(|&slot| self.unpack(seen[slot]).kind != Kind::Write);
        let free = [outdated, empty].into_iter().find(|&slots| slots != 0).map(|slots| slots.trailing_zeros() as usize);
        Some((free.or_else(lesser).unwrap_or(item as usize % SLOTS), outdated))
    }

    #[inline]
    fn pack(&self, Record { kind, bytes, site, stamp }: Record) -> u64 {
        let stamp = u64::from(stamp.clock) << self.author_bits | stamp.author;
        stamp << 23 | u64::from(site) << 7 | u64::from(bytes) << 3 | kind as u64
    }

    #[inline]
    fn unpack(&self, packed: u64) -> Record {
        use Kind::*;
        let kind = [Read, Write, Rewrite, AtomicRead, AtomicWrite, Read, Read, Read][packed as usize % 8];
        let stamp = packed >> 23;
        let stamp = Stamp { author: stamp & ((1 << self.author_bits) - 1), clock: (stamp >> self.author_bits) as u32 };
        Record { kind, bytes: (packed >> 3) as u8 % 16, site: (packed >> 7) as u16, stamp }
    }
}

/// Whether every device orders `old` before the visit, though the specification does not.
fn is_harmless(old: Record, &Visit { order, item, space, address }: &Visit<'_>) -> bool {
    // A read has nothing to flush, so it is over at a barrier whatever that fences.
    (matches!(old.kind, Kind::Read | Kind::AtomicRead) && order.has_barrier_since(old.stamp))
        || (matches!(old.kind, Kind::AtomicRead | Kind::AtomicWrite)
            && space == Space::Global
            && order.may_follow_atomics_at(address, item))
}
