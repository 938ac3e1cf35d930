//! Widens loads and stores of OpenCL vectors, such as `float4`.
//!
//! A *packed* vector moves in one piece. One whose components are used one by one is *transposed*: each lane's vector
//! moves in pieces of 128 bits, since every instruction set loads those into any part of a register and shuffles within
//! them cheaply. Four `float4` pieces, one from each of four lanes, are a square to transpose.

use super::memory::{owns_surroundings, stride_of};
use super::{Wide, Widener};
use crate::cpu::route::{PIECE_BYTES, PackedRoute, Route};
use crate::llvm::{Opcode, Type, Value};

impl Widener<'_> {
    /// Stores the packed value `stored`, or else loads one.
    pub(super) fn transfer_packed(&self, ty: Type, address: &Wide, stored: Option<Value>) -> Option<Value> {
        let (builder, layout, stride) = (self.builder, self.analysis.layout, stride_of(address));
        match PackedRoute::choose(ty, stride, stored.is_some(), layout).expect("a type that moves whole") {
            PackedRoute::Integer(integer) => {
                // A component that was never set must not poison its neighbours.
                let as_integers =
                    |whole| builder.cast(Opcode::BitCast, builder.freeze(whole), integer.vector(self.width));
                let stored = stored.map(|whole| [as_integers(whole)]);
                let route = Route::choose(stride, layout.size(ty), 1);
                let loaded = self.transfer_piece(integer, address, 0, route, stored.as_ref().map(|one| &one[..]));
                loaded.first().map(|&lanes| builder.cast(Opcode::BitCast, lanes, self.packed_type(ty)))
            }
            PackedRoute::Shared => Some(self.packed(&Wide::Uniform(builder.load_aligned(ty, address.line().0, 1)))),
            PackedRoute::Contiguous => {
                let contiguous = |mask: Option<Value>| -> Vec<Value> {
                    let mask = mask.map(|mask| self.for_each_element(mask, ty.lanes().expect("a vector")));
                    self.contiguous(self.packed_type(ty), address.line().0, mask, stored).into_iter().collect()
                };
                if owns_surroundings(address.line().0, layout.size(self.packed_type(ty))) {
                    return contiguous(self.mask).pop();
                }
                let each_lane = || self.each_lane(ty, address, stored).into_iter().collect();
                self.under_mask(layout.size(ty.scalar()), stored.is_some(), contiguous, each_lane).pop()
            }
            PackedRoute::EachLane => self.each_lane(ty, address, stored),
        }
    }

    fn each_lane(&self, ty: Type, address: &Wide, stored: Option<Value>) -> Option<Value> {
        let (builder, count) = (self.builder, ty.lanes().expect("a vector"));
        let transfer = |addresses: &[Value]| {
            let Some(stored) = stored else {
                let loaded: Vec<_> = addresses.iter().map(|&place| builder.load_aligned(ty, place, 1)).collect();
                return vec![self.concatenate(&loaded)];
            };
            for (&place, lane) in addresses.iter().zip(0..) {
                builder.store_aligned(self.rearranged(stored, lane * count..(lane + 1) * count), place, 1);
            }
            Vec::new()
        };
        self.with_lane_addresses(address, transfer).pop()
    }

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
