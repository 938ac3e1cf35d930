//! Works out which of a launch's buffers overlap, which lets the CPU device keep their elements in registers.

use std::ops::Range;

use amdocl_abi::variant::{Buffers, SMALL_BUFFER_BYTES};
use smallvec::SmallVec;

#[derive(Default)]
pub(super) struct Extents {
    /// The addresses that each pointer argument may reach, with the argument's index.
    ranges: SmallVec<[(Range<u64>, usize); 16]>,
    /// Some argument's buffer is not known to be small.
    pub has_large: bool,
}

impl Extents {
    pub fn add(&mut self, argument: usize, start: u64, bytes: usize) {
        self.ranges.push((start..start + bytes as u64, argument));
        self.has_large |= bytes as u64 > SMALL_BUFFER_BYTES;
    }

    /// For a pointer to memory that the driver did not allocate.
    pub fn add_unknown(&mut self, argument: usize) {
        self.ranges.push((0..u64::MAX, argument));
        self.has_large = true;
    }

    pub fn facts(&mut self) -> Buffers {
        self.ranges.sort_unstable_by_key(|(range, _)| range.start);
        let (mut buffers, mut reached) = (Buffers::default(), 0);
        for (place, (range, argument)) in self.ranges.iter().enumerate() {
            let bit = 1u64.checked_shl(*argument as u32).unwrap_or(0);
            if reached <= range.start && self.ranges.get(place + 1).is_none_or(|(next, _)| range.end <= next.start) {
                buffers.separate |= bit;
            }
            if range.end - range.start <= SMALL_BUFFER_BYTES {
                buffers.small |= bit;
            }
            reached = reached.max(range.end);
        }
        buffers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_separate_only_if_no_other_argument_can_reach_it() {
        let mut extents = Extents::default();
        for (argument, start, bytes) in
            [(0, 100, 900), (1, 1000, 10), (2, 200, 10), (3, 990, 10), (5, 5000, 2 << 30), (64, 10, 10)]
        {
            extents.add(argument, start, bytes);
        }
        assert_eq!(extents.facts(), Buffers { separate: 0b100010, small: 0b001111 });
        extents.add_unknown(4);
        assert_eq!(extents.facts(), Buffers { separate: 0, small: 0b001111 });
    }
}
