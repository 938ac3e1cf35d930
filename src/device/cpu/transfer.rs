//! Copies and fills, in blocks that threads can share out.

use std::ops::Range;
use std::ptr;

use amdocl_abi::check::Checks;

use super::check::allocations;
use super::host;
use super::pool::Split;
use crate::device::Place;
use crate::settings;

/// A multiple of every pattern's length.
const BLOCK_BYTES: usize = 64 << 10;

/// Below this, one core is done before another could help.
const LEAST_SHARED_BYTES: usize = 512 << 10;

fn split(bytes: usize) -> Split {
    let count = bytes.div_ceil(BLOCK_BYTES) as u64;
    Split { count, grain: if bytes < LEAST_SHARED_BYTES { count } else { 1 }, in_order: false }
}

fn bytes_of(blocks: Range<u64>, total: usize) -> Range<usize> {
    blocks.start as usize * BLOCK_BYTES..total.min(blocks.end as usize * BLOCK_BYTES)
}

/// How bytes are stored. What would not stay in the cache anyway goes round it, which saves reading the destination.
#[derive(Clone, Copy)]
enum Stores {
    Cached,
    Streaming,
}

impl Stores {
    fn choose(touched_bytes: usize, cache_bytes: u64) -> Stores {
        if touched_bytes as u64 > cache_bytes { Stores::Streaming } else { Stores::Cached }
    }

    /// # Safety
    /// As for `ptr::copy_nonoverlapping`.
    unsafe fn copy(self, from: *const u8, to: *mut u8, bytes: usize) {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                Stores::Cached => ptr::copy_nonoverlapping(from, to, bytes),
                Stores::Streaming => host::copy_streaming(from, to, bytes),
            }
        }
    }

    fn finish(self) {
        if let Stores::Streaming = self {
            host::finish_streaming();
        }
    }
}

pub struct Transfer {
    from: Place,
    to: Place,
    extent: [usize; 3],
    stores: Stores,
}

impl Transfer {
    pub fn new(from: Place, to: Place, [x, y, z]: [usize; 3], cache_bytes: u64) -> Transfer {
        let is_dense = |place: Place| (y == 1 || place.row_pitch == x) && (z == 1 || place.slice_pitch == x * y);
        let extent = if is_dense(from) && is_dense(to) { [x * y * z, 1, 1] } else { [x, y, z] };
        Transfer { from, to, extent, stores: Stores::choose(2 * x * y * z, cache_bytes) }
    }

    pub fn split(&self) -> Split {
        split(self.extent.iter().product())
    }

    /// # Safety
    /// Both sides are alive.
    pub unsafe fn run(&self, blocks: Range<u64>) {
        let is_checked = settings::get().cpu_checks == Checks::All;
        each_run(blocks, self.extent, usize::MAX, |at, bytes| {
            if is_checked {
                allocations::note_copy(at(&self.from) as u64, at(&self.to) as u64, bytes);
            }
            // SAFETY: this is part of one row of each side, and the sides do not overlap.
            unsafe { self.stores.copy(at(&self.from), at(&self.to), bytes) }
        });
        self.stores.finish();
    }
}

pub struct Fill {
    to: Place,
    extent: [usize; 3],
    /// The pattern, repeated.
    line: [u8; 128],
    stores: Stores,
}

impl Fill {
    pub fn new(address: u64, bytes: usize, pattern: &[u8], cache_bytes: u64) -> Fill {
        Fill::of_rows(
            Place { address, row_pitch: 0, slice_pitch: 0, on_host: false },
            [bytes, 1, 1],
            pattern,
            cache_bytes,
        )
    }

    /// A row's length is a multiple of the pattern's period, so blocks and rows alike start where the pattern does.
    pub fn of_rows(to: Place, extent: [usize; 3], pattern: &[u8], cache_bytes: u64) -> Fill {
        let line = std::array::from_fn(|index| pattern[index & (pattern.len() - 1)]);
        Fill { to, extent, line, stores: Stores::choose(extent.iter().product(), cache_bytes) }
    }

    pub fn split(&self) -> Split {
        split(self.extent.iter().product())
    }

    /// # Safety
    /// The memory is alive.
    pub unsafe fn run(&self, blocks: Range<u64>) {
        let page = [self.line; 32];
        let page = page.as_flattened();
        each_run(blocks, self.extent, page.len(), |at, bytes| {
            allocations::note_set(at(&self.to) as u64, bytes);
            // SAFETY: the destination lies within one of the caller's rows.
            unsafe { self.stores.copy(page.as_ptr(), at(&self.to), bytes) }
        });
        self.stores.finish();
    }
}

/// Visits the part of a box that is in `blocks`, in runs of up to `most` bytes of one row. `visit` gets a function
/// that finds the run on a side, and its length.
fn each_run(blocks: Range<u64>, extent: [usize; 3], most: usize, visit: impl Fn(&dyn Fn(&Place) -> *mut u8, usize)) {
    let [row_bytes, rows, slices] = extent;
    let Range { start: mut done, end } = bytes_of(blocks, row_bytes * rows * slices);
    while done < end {
        let (row, x) = (done / row_bytes, done % row_bytes);
        let at = |side: &Place| side.address as usize + row / rows * side.slice_pitch + row % rows * side.row_pitch + x;
        let bytes = (row_bytes - x).min(end - done).min(most);
        visit(&|side| at(side) as *mut u8, bytes);
        done += bytes;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_copy_moves_its_rows_and_nothing_else(
            [x, y, z] in [1..3000usize, 1..30, 1..4], gaps in [0..2usize, 0..2, 0..2, 0..2], cache_bytes in 0..100_000u64
        ) {
            let source: Vec<u8> = (0..(x + 1) * (y + 1) * z).map(|index| (index % 251) as u8).collect();
            let (mut copied, mut expected) = (vec![255; source.len()], vec![255; source.len()]);
            let place = |address, row_pitch, rows| Place { address, row_pitch, slice_pitch: row_pitch * rows, on_host: true };
            let from = place(source.as_ptr() as u64, x + gaps[0], y + gaps[1]);
            let to = place(copied.as_mut_ptr() as u64, x + gaps[2], y + gaps[3]);
            for (row, slice) in (0..z).flat_map(|slice| (0..y).map(move |row| (row, slice))) {
                let at = |side: Place| row * side.row_pitch + slice * side.slice_pitch;
                expected[at(to)..][..x].copy_from_slice(&source[at(from)..][..x]);
            }
            let transfer = Transfer::new(from, to, [x, y, z], cache_bytes);
            // SAFETY: both vectors hold the largest of these shapes.
            (0..transfer.split().count).for_each(|block| unsafe { transfer.run(block..block + 1) });
            prop_assert!(copied == expected);
        }

        #[test]
        fn a_fill_repeats_its_pattern_and_stops(
            size in 0..8u32, repeats in 1..2000usize, start in 0..70usize, cache_bytes in 0..10_000u64
        ) {
            let pattern: Vec<u8> = (1..=1 << size).collect();
            let expected = [vec![0; start], pattern.repeat(repeats), vec![0; 200]].concat();
            let mut filled = vec![0; expected.len()];
            let fill = Fill::new((filled.as_mut_ptr() as usize + start) as u64, repeats << size, &pattern, cache_bytes);
            // SAFETY: the range lies within the vector.
            (0..fill.split().count).for_each(|block| unsafe { fill.run(block..block + 1) });
            prop_assert!(filled == expected);
        }
    }
}
