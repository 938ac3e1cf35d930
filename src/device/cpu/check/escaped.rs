//! From the value of a pointer that has been through memory, back to the object that it came from.
//!
//! Where one value could have come from several objects, as the end of one array is the start of the next, the answer
//! covers them all. So it is sometimes too wide, and never too narrow.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use amdocl_abi::check::Extent;

use super::allocations::{self, Allocation};
use crate::sync::Mutex;

/// A pointer below this is null plus an offset. No host has a smaller page, and the first is never mapped.
const NULL_PAGE_BYTES: u64 = 4096;

/// Bounds the memory of a launch in which every work-item stores another pointer that is outside its object.
const MOST_STRAYS: usize = 1 << 18;

/// What has escaped during one launch.
#[derive(Default)]
pub struct Escaped(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// Starts and ends. Objects that overlap have become one.
    objects: BTreeMap<u64, u64>,
    /// Pointers that were outside their objects when they escaped.
    strays: HashMap<u64, Range<u64>>,
}

impl Escaped {
    pub fn note(&self, pointer: u64, origin: Extent) {
        if origin.bytes == 0 || origin == Extent::UNKNOWN {
            return;
        }
        let mut object = origin.start..origin.start + origin.bytes;
        let Known { objects, strays } = &mut *self.0.lock();
        if !(object.start..=object.end).contains(&pointer) && strays.len() < MOST_STRAYS {
            strays.entry(pointer).and_modify(|known| *known = hull(known, &object)).or_insert(object.clone());
        }
        while let Some(other) = last_before(objects, object.end).filter(|other| other.end > object.start) {
            objects.remove(&other.start);
            object = hull(&object, &other);
        }
        objects.insert(object.start, object.end);
    }

    pub fn extent_of(&self, pointer: u64) -> Extent {
        if pointer < NULL_PAGE_BYTES {
            return Extent { start: 0, bytes: 0 };
        }
        let (escaped, next) = (self.0.lock(), pointer.saturating_add(1));
        if escaped.strays.len() == MOST_STRAYS {
            return Extent::UNKNOWN;
        }
        // The host or an earlier launch may have stored the pointer.
        let allocation = || {
            let Allocation { extent, is_freed, .. } = allocations::find(pointer)?;
            Some(if is_freed { extent.start..extent.start } else { extent })
        };
        let candidates = [
            last_before(&escaped.objects, next).filter(|object| object.contains(&pointer)).or_else(allocation),
            last_before(&escaped.objects, pointer).filter(|object| object.end == pointer),
            escaped.strays.get(&pointer).cloned(),
        ];
        let all = candidates.into_iter().flatten().reduce(|a, b| hull(&a, &b));
        all.map_or(Extent::UNKNOWN, |all| Extent { start: all.start, bytes: all.end - all.start })
    }
}

/// The range that starts last, of those that start before `address`.
fn last_before(ranges: &BTreeMap<u64, u64>, address: u64) -> Option<Range<u64>> {
    ranges.range(..address).next_back().map(|(&start, &end)| start..end)
}

fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: Extent = Extent { start: 0x10000, bytes: 16 };
    const B: Extent = Extent { start: 0x10010, bytes: 16 };
    const BOTH: Extent = Extent { start: 0x10000, bytes: 32 };

    #[test]
    fn a_value_gets_every_object_that_it_may_have_come_from() {
        let objects = Escaped::default();
        objects.note(A.start, A);
        objects.note(B.start + 4, B);
        assert_eq!([4, 16, 20, 32].map(|offset| objects.extent_of(A.start + offset)), [A, BOTH, B, B]);
        assert_eq!(objects.extent_of(A.start - 4), Extent::UNKNOWN);
        objects.note(A.start - 4, A);
        objects.note(B.start + 4, A);
        assert_eq!([A.start - 4, B.start + 4].map(|pointer| objects.extent_of(pointer)), [A, BOTH]);
        objects.note(A.start + 8, Extent { start: A.start + 8, bytes: 16 });
        assert_eq!(objects.extent_of(A.start), BOTH);
    }

    #[test]
    fn too_many_strays_end_the_checks_and_not_the_memory() {
        let objects = Escaped::default();
        (0..=MOST_STRAYS as u64).for_each(|stray| objects.note(B.start + 1 + stray, A));
        assert_eq!(objects.0.lock().strays.len(), MOST_STRAYS);
        assert_eq!(objects.extent_of(A.start), Extent::UNKNOWN);
    }
}
