//! The ways in which a vector of work-items can load or store a value, and which of them an address's stride allows.
//!
//! The widener emits a route and the cost model prices it. `prepare/coalesce.rs` joins accesses only if that gives them a
//! better one.

use super::ir::{is_packable, is_regular, leaves};
use crate::llvm::{Layout, Type};

/// The widest spacing of lanes, in elements, at which a window still beats a gather when most of it is gaps.
const SPARSEST_WINDOW: u64 = 4;

/// How scalars move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// One scalar access for all lanes.
    Shared,
    /// One access to a run of memory in which each lane's `count` elements start `pitch` elements after the last lane's.
    Window { pitch: i64, count: u32 },
    /// An address for each lane.
    Scattered,
}

impl Route {
    /// The route for `count` adjacent elements of `size` bytes.
    pub fn choose(stride: Option<i64>, size: u64, count: u32) -> Route {
        let Some(stride) = stride else { return Route::Scattered };
        let pitch = stride / size as i64;
        let fits = u64::from(count)..=SPARSEST_WINDOW.max(u64::from(count).next_power_of_two());
        match stride {
            0 => Route::Shared,
            _ if stride % size as i64 == 0 && fits.contains(&pitch.unsigned_abs()) => Route::Window { pitch, count },
            _ => Route::Scattered,
        }
    }

    /// The pieces in which a value of type `ty` is moved, as element type, offset and route.
    pub fn plan(ty: Type, stride: Option<i64>, layout: Layout) -> Vec<(Type, u64, Route)> {
        if let Some(count) = ty.lanes() {
            let whole = Route::choose(stride, layout.size(ty.scalar()), count);
            if matches!(whole, Route::Window { .. }) {
                return vec![(ty.scalar(), 0, whole)];
            }
        }
        let piece = |(leaf, offset)| (leaf, offset, Route::choose(stride, layout.size(leaf), 1));
        leaves(ty, layout).into_iter().map(piece).collect()
    }

    /// How many scalars of each lane the route moves.
    pub fn leaves(self) -> usize {
        if let Route::Window { count, .. } = self { count as usize } else { 1 }
    }
}

/// The size of a `long16`.
pub const LARGEST_VECTOR_BYTES: u64 = 128;

/// How OpenCL vectors move if each stays in one piece.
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

/// An OpenCL vector whose components are used one by one moves in pieces of this size, which are then transposed.
pub const PIECE_BYTES: u64 = 16;

/// Whether `width` lanes of the OpenCL vector `ty` make whole squares of such pieces.
pub fn can_transpose(ty: Type, width: u32, layout: Layout) -> bool {
    let element = layout.size(ty.scalar());
    element >= 4 && layout.size(ty).is_multiple_of(PIECE_BYTES) && u64::from(width) >= PIECE_BYTES / element
}
