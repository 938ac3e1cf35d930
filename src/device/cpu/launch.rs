//! Cutting a launch into work-groups, and running some of them.

use std::any::Any;
use std::ops::Range;

use amdocl_abi::cpu::{self as abi, AREA_ALIGNMENT, Entry, MAX_GROUP_SIZE, Needs};

use super::kernel::Kernel;
use super::pool::Split;
use super::x86::FloatMode;
use crate::device::Launch;

/// Below this, a launch is over before other threads could join in and their caches be warm.
const LEAST_SHARED_CYCLES: u64 = 40_000;

/// The least work worth taking from a job at once.
const GRAIN_CYCLES: u64 = 4_000;

/// Spare groups let threads that finish early take over from the others.
const GROUPS_PER_UNIT: usize = 16;

/// With barriers, a whole group's values are alive at once, and should stay in the first-level cache.
const SUGGESTED_WITH_BARRIERS: usize = 256;

pub struct Groups {
    entry: Entry,
    shared: abi::Launch,
    private_offset: usize,
    flushes_denormals: bool,
    pub scratch_bytes: usize,
    pub stack_bytes: u64,
    pub split: Split,
    pub prints: bool,
}

impl Groups {
    pub fn new(launch: &Launch<'_>, compute_units: usize) -> Groups {
        let kernel: &dyn Any = &**launch.kernel;
        let Kernel { entry, needs, .. } = kernel.downcast_ref().expect("a backend is only given its own kernels");
        let grid = &launch.grid;
        let cycles = estimate_cycles(needs, grid.size);
        let threads = if cycles.is_some_and(|cycles| cycles < LEAST_SHARED_CYCLES) { 1 } else { compute_units };
        let group_size = if needs.regroupable { rows(needs, grid.size, threads) } else { grid.group_size };
        let shared = abi::Launch {
            global_offset: grid.offset.map(|offset| offset as u64),
            global_size: grid.size.map(|size| size as u64),
            group_size: group_size.map(|size| size as u64),
            group_count: [0, 1, 2].map(|axis| grid.size[axis].div_ceil(group_size[axis]) as u64),
            dimensions: grid.dimensions.into(),
            local_bytes: launch.local_bytes as u64,
            variables: launch.variables,
            printf_buffer: super::printf::header_address(),
            nursery: launch.nursery,
        };
        let count: u64 = shared.group_count.iter().product();
        let grain = match cycles {
            _ if threads == 1 => count,
            Some(cycles) => count.div_ceil(cycles / GRAIN_CYCLES),
            None => 1,
        };
        let private_offset = launch.local_bytes.next_multiple_of(AREA_ALIGNMENT);
        Groups {
            entry: *entry,
            private_offset,
            flushes_denormals: needs.flushes_denormals,
            scratch_bytes: private_offset + needs.private_bytes(shared.group_size) as usize,
            stack_bytes: needs.stack_bytes,
            split: Split { count, grain, in_order: needs.sees_group_order },
            prints: launch.prints,
            shared,
        }
    }

    /// # Safety
    /// The kernel and what its `arguments` name are alive, and `scratch` is this thread's and large enough.
    pub unsafe fn run(&self, groups: Range<u64>, arguments: *const u8, scratch: *mut u8) {
        let private = scratch.wrapping_add(self.private_offset);
        if self.flushes_denormals {
            FloatMode::FLUSHING.apply();
        }
        // SAFETY: passed on from the caller.
        unsafe { (self.entry)(arguments, &self.shared, scratch, private, groups.start, groups.end) };
        if self.flushes_denormals {
            FloatMode::KERNEL.apply();
        }
    }
}

fn estimate_cycles(needs: &Needs, size: [usize; 3]) -> Option<u64> {
    Some(needs.vectors(size.map(|size| size as u64)).saturating_mul(needs.item_cost?.max(1).into()))
}

/// The size at which every thread gets several groups of whole vectors, or failing that, at least some work-items.
fn fair_group_size(needs: &Needs, [x, y, z]: [usize; 3], threads: usize) -> usize {
    let items = x * y * z;
    if threads == 1 {
        return items;
    }
    let fair = (items / (threads * GROUPS_PER_UNIT)).max(needs.width as usize).min(items.div_ceil(threads));
    if fair < needs.width as usize { fair } else { 1 << fair.ilog2() }
}

/// Groups for a kernel that cannot see them: runs along x, as long as sharing the work allows.
fn rows(needs: &Needs, size: [usize; 3], threads: usize) -> [usize; 3] {
    [fair_group_size(needs, size, threads).min(size[0]).min(MAX_GROUP_SIZE as usize), 1, 1]
}

pub fn suggest_group_size(kernel: &Kernel, size: [usize; 3], must_divide: bool) -> [usize; 3] {
    let Kernel { needs, compute_units, max_group_size, .. } = kernel;
    let limit = if needs.has_barriers { SUGGESTED_WITH_BARRIERS.min(*max_group_size) } else { *max_group_size };
    let is_small = estimate_cycles(needs, size).is_some_and(|cycles| cycles < LEAST_SHARED_CYCLES);
    let target = fair_group_size(needs, size, if is_small { 1 } else { *compute_units }).min(limit).max(1);
    let (width, longest) = (needs.width as usize, target.min(size[0]));
    let x = match largest_divisor(size[0], longest, width) {
        Some(whole_vectors) => whole_vectors,
        None if must_divide => largest_divisor(size[0], longest, 1).unwrap_or(1),
        None => longest,
    };
    let y = largest_divisor(size[1], target / x, 1).unwrap_or(1);
    [x, y, largest_divisor(size[2], target / (x * y), 1).unwrap_or(1)]
}

/// Among the multiples of `step` up to `limit`.
fn largest_divisor(number: usize, limit: usize, step: usize) -> Option<usize> {
    (1..=limit.min(number) / step).rev().map(|steps| steps * step).find(|&divisor| number.is_multiple_of(divisor))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::tests::{NEEDS, each_item, kernel};
    use super::*;

    #[test]
    fn rows_are_long_but_leave_work_for_every_thread() {
        assert_eq!(rows(&NEEDS, [1 << 24, 1, 1], 4), [8192, 1, 1]);
        assert_eq!(rows(&NEEDS, [1000, 1000, 1], 4), [1000, 1, 1]);
        assert_eq!(rows(&NEEDS, [5000, 1, 1], 4), [64, 1, 1]);
        assert_eq!(rows(&NEEDS, [4, 1, 1], 4), [1, 1, 1]);
        assert_eq!(rows(&NEEDS, [5000, 1, 1], 1), [5000, 1, 1]);
    }

    #[test]
    fn suggestions_prefer_whole_vectors() {
        let kernel = kernel(each_item, NEEDS);
        assert_eq!(suggest_group_size(&kernel, [1 << 20, 1, 1], true), [1024, 1, 1]);
        assert_eq!(suggest_group_size(&kernel, [900_000, 1, 1], true), [1000, 1, 1]);
        assert_eq!(suggest_group_size(&kernel, [64, 4096, 1], true), [64, 16, 1]);
        assert_eq!(suggest_group_size(&kernel, [1_000_003, 1, 1], true), [1, 1, 1]);
        assert_eq!(suggest_group_size(&kernel, [1_000_003, 1, 1], false), [1024, 1, 1]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn suggestions_are_legal(size in [1..5000usize, 1..70, 1..9], limit in 1..300usize, must_divide: bool) {
            let kernel = Kernel { max_group_size: limit, ..kernel(each_item, NEEDS) };
            let group = suggest_group_size(&kernel, size, must_divide);
            prop_assert!((1..=limit).contains(&group.iter().product()));
            prop_assert!(!must_divide || (0..3).all(|axis| size[axis] % group[axis] == 0));
        }
    }
}
