//! Widens loads and stores of OpenCL vectors, each of which moves in one piece.

use super::memory::{owns_surroundings, stride_of};
use super::{Route, Wide, Widener};
use crate::cpu::ir::{is_packable, is_regular};
use crate::llvm::{Layout, Opcode, Type, Value};

/// The size of a `long16`.
pub const LARGEST_VECTOR_BYTES: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackedRoute {
    /// As an integer of this type, by the routes that scalars take.
    Integer(Type),
    /// One load for all lanes.
    Shared,
    Contiguous,
    EachLane,
}

impl PackedRoute {
    /// `None` for a type that moves component by component.
    pub fn choose(ty: Type, stride: Option<i64>, stores: bool, layout: Layout) -> Option<PackedRoute> {
        let bytes = (is_packable(ty) && is_regular(ty.scalar(), layout)).then(|| layout.size(ty))?;
        Some(match stride {
            _ if bytes > LARGEST_VECTOR_BYTES => return None,
            _ if bytes <= 8 => PackedRoute::Integer(Type::int(bytes as u32 * 8)),
            Some(0) if !stores => PackedRoute::Shared,
            Some(stride) if stride == bytes as i64 => PackedRoute::Contiguous,
            _ => PackedRoute::EachLane,
        })
    }
}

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
}
