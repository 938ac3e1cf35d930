//! Moves OpenCL vectors whose components are used one by one.
//!
//! Each lane's vector moves in pieces of 128 bits, since every instruction set loads those into any part of a register
//! and shuffles within them cheaply. Four `float4` pieces, one from each of four lanes, are a square to transpose.

use super::{Wide, Widener};
use crate::llvm::{Layout, Type, Value};

pub const PIECE_BYTES: u64 = 16;

pub fn fits(ty: Type, width: u32, layout: Layout) -> bool {
    let element = layout.size(ty.scalar());
    element >= 4 && layout.size(ty).is_multiple_of(PIECE_BYTES) && u64::from(width) >= PIECE_BYTES / element
}

impl Widener<'_> {
    /// Stores `stored`, which has a vector for each component, or else loads such vectors.
    pub(super) fn transfer_transposed(&self, ty: Type, address: &Wide, stored: Option<&[Value]>) -> Vec<Value> {
        let builder = self.builder;
        let side = (PIECE_BYTES / self.analysis.layout.size(ty.scalar())) as u32;
        let pieces = ty.lanes().expect("a vector") / side;
        self.with_lane_addresses(address, |addresses| {
            let mut loaded = Vec::new();
            for piece in 0..pieces {
                // Row `i` of every square comes from lanes `i`, `i + side` and so on.
                let places = |row: u32| {
                    let lanes = addresses[row as usize..].iter().step_by(side as usize);
                    lanes.map(move |&start| builder.offset(start, Value::i64(i64::from(piece) * PIECE_BYTES as i64)))
                };
                if let Some(stored) = stored {
                    let rows = self.transpose(&stored[(piece * side) as usize..][..side as usize]);
                    let places: Vec<Vec<_>> = (0..side).map(|row| places(row).collect()).collect();
                    // Where lanes overlap, the last one wins.
                    for lane in 0..self.width {
                        let (row, square) = ((lane % side) as usize, lane / side);
                        let own = self.rearranged(rows[row], square * side..(square + 1) * side);
                        builder.store_aligned(own, places[row][square as usize], 1);
                    }
                } else {
                    let load = |place| builder.load_aligned(ty.scalar().vector(side), place, 1);
                    let row = |row| self.concatenate(&places(row).map(load).collect::<Vec<_>>());
                    loaded.extend(self.transpose(&(0..side).map(row).collect::<Vec<_>>()));
                }
            }
            loaded
        })
    }

    /// Transposes each square of `rows`, by rounds of the interleaving shuffles that x86 calls "unpack".
    fn transpose(&self, rows: &[Value]) -> Vec<Value> {
        let (side, mut rows) = (rows.len() as u32, rows.to_vec());
        for _ in 0..side.ilog2() {
            let interleave = |row: u32| {
                let (first, half) = ((row / 2) as usize, row % 2 * side / 2);
                let pick = |i: u32| Some(i % 2 * self.width + i / side * side + half + i % side / 2);
                self.builder.shuffle(rows[first], rows[first + side as usize / 2], (0..self.width).map(pick))
            };
            rows = (0..side).map(interleave).collect();
        }
        rows
    }
}
