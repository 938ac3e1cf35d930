//! How the CPU device calls a kernel.

use serde::{Deserialize, Serialize};

/// The largest work-group that generated code supports.
pub const MAX_GROUP_SIZE: u32 = 8192;

/// The most private memory that one work-group may need. A kernel over it with a group of one is refused.
pub const MAX_GROUP_PRIVATE_BYTES: u64 = 64 << 20;

/// The alignment of the `local` and `private` areas given to an [`Entry`].
pub const AREA_ALIGNMENT: usize = 4096;

/// A kernel may read this much before and behind the `local` area, and write back what it has read.
pub const LOCAL_MARGIN_BYTES: usize = 1024;

/// Runs the work-groups `first..end`, numbered with x varying fastest, on the calling thread.
///
/// `local` holds the group's local memory and `private` [`Needs::private_bytes`]. Both belong to the calling thread and
/// need no initial content. The caller sets the floating-point mode: round to nearest, all exceptions masked,
/// and denormals as [`Needs::flushes_denormals`] says.
pub type Entry = unsafe extern "C" fn(
    arguments: *const u8,
    launch: *const Launch,
    local: *mut u8,
    private: *mut u8,
    first: u64,
    end: u64,
);

/// The symbol of a kernel's [`Entry`]. The prefix keeps kernel names apart from the C library's.
pub fn entry_symbol(kernel: &str) -> String {
    format!("cl.{kernel}")
}

/// What every work-group of a launch shares. Unused dimensions have size 1 and offset 0.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch {
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    /// The last group along a dimension is smaller when this does not divide the global size.
    pub group_size: [u64; 3],
    /// The number of groups along each axis, with a smaller last group included.
    pub group_count: [u64; 3],
    pub dimensions: u64,
    /// The size of the `local` area.
    pub local_bytes: u64,
    /// The address of the program's variables.
    pub variables: u64,
    /// The address of a [`crate::printf::CpuHeader`].
    pub printf_buffer: u64,
    /// See [`crate::enqueue::ALIGNMENT`].
    pub nursery: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needs {
    /// Work-items in a vector.
    pub width: u32,
    /// The dimension along which they lie.
    pub axis: u8,
    /// If the device regroups the work-items, a group must be a multiple of this, or reach to the grid's edge.
    pub tile_step: [u32; 3],
    /// Private arrays and values saved across barriers, for one vector of work-items.
    pub vector_bytes: u64,
    /// With barriers, or sub-groups that wait for each other, all the vectors of a group are alive at once.
    pub has_barriers: bool,
    /// The most stack that the entry uses.
    pub stack_bytes: u64,
    /// The kernel cannot tell how its work-items are grouped, so the device may group them as it likes, with up to
    /// [`MAX_GROUP_SIZE`] along each axis and with partial groups.
    pub regroupable: bool,
    /// The kernel has atomic, volatile or fenced accesses to global memory, so its groups must start in rising order.
    pub sees_group_order: bool,
    /// The kernel was built with `-cl-denorms-are-zero`, and takes denormal floats and doubles for zeros.
    pub flushes_denormals: bool,
    /// A rough count of cycles for one vector of work-items, or `None` if loops make it unknowable.
    pub item_cost: Option<u32>,
}

impl Needs {
    /// The largest group that fits whatever its shape. One with rows of a single work-item has a vector for each.
    pub fn largest_group(&self) -> u32 {
        match MAX_GROUP_PRIVATE_BYTES / self.vector_bytes.max(1) {
            0 => 0,
            vectors if self.has_barriers => 1 << vectors.min(MAX_GROUP_SIZE.into()).ilog2(),
            _ => MAX_GROUP_SIZE,
        }
    }

    /// The size of the `private` area for groups of at most this size.
    #[inline]
    pub fn private_bytes(&self, group_size: [u64; 3]) -> u64 {
        let live_vectors = if self.has_barriers { self.vectors(group_size) } else { 1 };
        live_vectors * self.vector_bytes
    }

    /// The most vectors that it takes to cover work-items of this extent.
    #[inline]
    pub fn vectors(&self, [x, y, z]: [u64; 3]) -> u64 {
        let (along, rows) = match self.axis {
            0 => (x, y * z),
            1 => (y, x * z),
            _ => (z, x * y),
        };
        along.div_ceil(self.width.into()) * rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_memory_lowers_the_group_size_and_then_refuses_the_kernel() {
        let needs = Needs { width: 8, vector_bytes: 3 << 20, has_barriers: true, ..Needs::default() };
        assert_eq!(needs.largest_group(), 16);
        assert!(needs.private_bytes([1, 4, 4]) <= MAX_GROUP_PRIVATE_BYTES);
        assert_eq!(Needs { has_barriers: false, ..needs }.largest_group(), MAX_GROUP_SIZE);
        assert_eq!(Needs { vector_bytes: 65 << 20, ..needs }.largest_group(), 0);
    }
}
