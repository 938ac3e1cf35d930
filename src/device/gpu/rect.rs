//! The geometry of a copy: rows and slices, and cutting them into pieces.

use crate::device::Place;

/// A copy of `extent[0]` bytes from each of `extent[1]` rows in `extent[2]` slices.
#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub from: Place,
    pub to: Place,
    pub extent: [usize; 3],
}

/// One side of a copy of a single row.
pub fn linear(address: u64, on_host: bool) -> Place {
    Place { address, row_pitch: 0, slice_pitch: 0, on_host }
}

fn shifted(place: Place, [x, row, slice]: [usize; 3]) -> Place {
    Place { address: place.address + (x + row * place.row_pitch + slice * place.slice_pitch) as u64, ..place }
}

impl Rect {
    /// Joins rows, and then slices, that touch on both sides.
    pub fn new(mut from: Place, mut to: Place, [mut width, mut rows, mut slices]: [usize; 3]) -> Rect {
        for _ in 0..2 {
            if rows == 1 || (from.row_pitch == width && to.row_pitch == width) {
                (width, rows, slices) = (width * rows, slices, 1);
                (from.row_pitch, to.row_pitch) = (from.slice_pitch, to.slice_pitch);
            }
        }
        Rect { from, to, extent: [width, rows, slices] }
    }

    pub fn bytes(&self) -> usize {
        self.extent.iter().product()
    }

    pub fn is_linear(&self) -> bool {
        self.extent[1..] == [1, 1]
    }

    /// From the first byte of one side to past its last.
    pub fn span(&self, side: Place) -> u64 {
        let [width, rows, slices] = self.extent;
        shifted(side, [width, rows - 1, slices - 1]).address - side.address
    }

    /// Parts of at most `bytes` each: whole slices if they fit, else whole rows, else parts of a row.
    pub fn pieces(self, bytes: usize) -> impl Iterator<Item = Rect> {
        let [width, rows, slices] = self.extent;
        let most = [bytes, (bytes / width).max(1), (bytes / (width * rows)).max(1)];
        let starts = move |count: usize, axis: usize| (0..count).step_by(most[axis]);
        let origins = starts(slices, 2)
            .flat_map(move |slice| starts(rows, 1).flat_map(move |row| starts(width, 0).map(move |x| [x, row, slice])));
        origins.map(move |origin| Rect {
            from: shifted(self.from, origin),
            to: shifted(self.to, origin),
            extent: [0, 1, 2].map(|axis| most[axis].min(self.extent[axis] - origin[axis])),
        })
    }

    /// The two halves of this copy when it passes, tightly packed, through a buffer.
    pub fn through(self, address: u64) -> (Rect, Rect) {
        let [width, rows, _] = self.extent;
        let buffer = Place { address, row_pitch: width, slice_pitch: width * rows, on_host: false };
        (Rect { to: buffer, ..self }, Rect { from: buffer, ..self })
    }

    /// # Safety
    /// The CPU may read the one side and write the other, and they do not overlap.
    pub unsafe fn run_on_host(&self) {
        let [width, rows, slices] = self.extent;
        for origin in (0..slices).flat_map(|slice| (0..rows).map(move |row| [0, row, slice])) {
            let (from, to) = (shifted(self.from, origin).address, shifted(self.to, origin).address);
            // SAFETY: passed on to the caller.
            unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, width) };
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn staging_piece_by_piece_equals_one_plain_copy(
            extent in [1..9usize, 1..5usize, 1..5usize],
            gaps in [0..2usize, 0..2usize, 0..2usize, 0..2usize],
            staging_bytes in 1..80usize,
        ) {
            let side = |address: *mut u8, row_gap: usize, slice_gap: usize| {
                let row_pitch = extent[0] + row_gap;
                let slice_pitch = row_pitch * extent[1] + slice_gap;
                Place { address: address as u64, row_pitch, slice_pitch, on_host: true }
            };
            let mut source: Vec<u8> = (1..=200).collect();
            let (mut plain, mut staged, mut staging) = ([0; 200], [0; 200], vec![0u8; staging_bytes]);
            let from = side(source.as_mut_ptr(), gaps[0], gaps[1]);
            // SAFETY: the arrays are larger than any of these shapes.
            unsafe { Rect { from, to: side(plain.as_mut_ptr(), gaps[2], gaps[3]), extent }.run_on_host() };
            for piece in Rect::new(from, side(staged.as_mut_ptr(), gaps[2], gaps[3]), extent).pieces(staging_bytes) {
                prop_assert!(piece.bytes() <= staging_bytes);
                let (inward, onward) = piece.through(staging.as_mut_ptr() as u64);
                // SAFETY: as above, and the piece fits the staging buffer.
                [inward, onward].iter().for_each(|half| unsafe { half.run_on_host() });
            }
            prop_assert_eq!(plain, staged);
        }
    }
}
