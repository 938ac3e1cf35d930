//! Cutting a launch into work-groups, and running some of them.

use std::any::Any;
use std::ops::Range;
use std::ptr::NonNull;

use amdocl_abi::check::Catalog;
use amdocl_abi::cpu::{self as abi, AREA_ALIGNMENT, Entry, LOCAL_MARGIN_BYTES, Needs};
use amdocl_abi::variant::Buffers;

use super::check;
use super::host::FloatMode;
use super::kernel::Kernel;
use super::pool::Split;
use super::tiles::Tiling;
use super::variants::{Observed, Tuner};
use crate::device::{Fault, Launch};
use crate::settings::{self, Variants};

/// Below this, a launch is over before other threads could join in and their caches be warm.
const LEAST_SHARED_CYCLES: u64 = 40_000;

/// The least work that is worth a thread taking at once.
const GRAIN_CYCLES: u64 = 4_000;

/// Spare groups let threads that finish early take over from the others.
const GROUPS_PER_UNIT: usize = 16;

/// With barriers, a whole group's values are alive at once, and should stay in the first-level cache.
const SUGGESTED_WITH_BARRIERS: usize = 256;

/// No variant could make up for the cost of watching a launch that is shorter.
const LEAST_TUNED_CYCLES: u64 = 4_000;

/// A trial cuts tiles this many times smaller, so that each entrant gets several.
const TRIAL_DIVISOR: usize = 4;

/// A variant that is compiled during a launch can join in if the scratch memory has room for it, and tiles have the rows.
const SPARE_PRIVATE_BYTES: usize = 128 << 10;
const SPARE_ROWS: usize = 4;

/// Runs units of work on a pool's threads, each with scratch memory of the size given.
pub type Lead<'a> = dyn FnMut(Split, usize, &(dyn Fn(Range<u64>, *mut u8) + Sync)) -> Result<(), Fault> + 'a;

#[derive(Clone, Copy)]
pub struct Groups {
    entry: Entry,
    shared: abi::Launch,
    private_offset: usize,
    flushes_denormals: bool,
    is_regrouped: bool,
    buffers: Buffers,
    /// These live as long as the kernel, which the command keeps.
    tuner: Option<NonNull<Tuner>>,
    catalog: Option<NonNull<Catalog>>,
    pub scratch_bytes: usize,
    pub stack_bytes: u64,
    pub split: Split,
    pub prints: bool,
}

// SAFETY: the tuner and the catalog are only ever shared, and are `Sync`.
unsafe impl Send for Groups {}
// SAFETY: as for `Send`.
unsafe impl Sync for Groups {}

impl Groups {
    pub fn new(launch: &Launch<'_>, compute_units: usize) -> Groups {
        let kernel: &dyn Any = &**launch.kernel;
        let Kernel { entry, needs, tuner, catalog, .. } =
            kernel.downcast_ref().expect("a backend is only given its own kernels");
        let grid = &launch.grid;
        let is_tiny = estimate_cycles(needs, grid.size).is_some_and(|cycles| cycles < LEAST_TUNED_CYCLES);
        let is_tuned = !is_tiny || settings::get().cpu_variants == Variants::All;
        let uncut = Groups {
            entry: *entry,
            shared: abi::Launch {
                global_offset: grid.offset.map(|offset| offset as u64),
                global_size: grid.size.map(|size| size as u64),
                group_size: grid.group_size.map(|size| size as u64),
                group_count: [0; 3],
                dimensions: grid.dimensions.into(),
                local_bytes: launch.local_bytes as u64,
                variables: launch.variables,
                printf_buffer: super::printf::header_address(),
                nursery: launch.nursery,
            },
            private_offset: if launch.local_bytes == 0 {
                0
            } else {
                (launch.local_bytes + LOCAL_MARGIN_BYTES).next_multiple_of(AREA_ALIGNMENT)
            },
            flushes_denormals: needs.flushes_denormals,
            is_regrouped: needs.regroupable,
            buffers: launch.buffers,
            tuner: tuner.as_deref().filter(|_| is_tuned).map(NonNull::from),
            catalog: catalog.as_ref().map(NonNull::from),
            scratch_bytes: 0,
            stack_bytes: needs.stack_bytes,
            split: Split { count: 0, grain: 1, in_order: needs.sees_group_order },
            prints: launch.prints,
        };
        uncut.for_code(*entry, needs, compute_units)
    }

    /// The same launch, cut as suits one code of its kernel.
    #[inline(always)]
    pub fn for_code(&self, entry: Entry, needs: &Needs, compute_units: usize) -> Groups {
        Groups { entry, ..self.cut(needs, Tiling::of(needs), compute_units) }
    }

    /// The same launch, cut so that any of several codes can run any group, and with luck one that is yet to come.
    pub fn for_trial<'a>(&self, entrants: impl Iterator<Item = &'a Needs> + Clone, compute_units: usize) -> Groups {
        let mut tiling = entrants.clone().map(Tiling::of).reduce(Tiling::with).expect("a trial has entrants");
        let [x, y, z] = self.shared.global_size.map(|size| size as usize);
        if !self.split.in_order && y * z >= SPARE_ROWS * GROUPS_PER_UNIT * compute_units && x > 1 {
            tiling.step[1] = tiling.step[1].max(SPARE_ROWS);
        }
        tiling.divisor = if entrants.clone().count() > 1 { TRIAL_DIVISOR } else { 1 };
        let groups = self.cut(entrants.clone().next().expect("a trial has entrants"), tiling, compute_units);
        let private = entrants.map(|needs| needs.private_bytes(groups.shared.group_size) as usize).max().unwrap_or(0);
        let spare = if private + self.private_offset > 0 { SPARE_PRIVATE_BYTES } else { 0 };
        Groups { scratch_bytes: (self.private_offset + private + spare).max(self.scratch_bytes), ..groups }
    }

    // As a call, this spends a twentieth of a small launch's time on copying `Groups` in and out.
    #[inline(always)]
    fn cut(&self, needs: &Needs, tiling: Tiling, compute_units: usize) -> Groups {
        let (mut shared, size) = (self.shared, self.shared.global_size.map(|size| size as usize));
        let cycles = estimate_cycles(needs, size);
        let threads = if cycles.is_some_and(|cycles| cycles < LEAST_SHARED_CYCLES) { 1 } else { compute_units };
        if self.is_regrouped {
            let items = (fair_group_size(needs, size, threads) / tiling.divisor).max(1);
            shared.group_size = tiling.tile(size, items).map(|size| size as u64);
        }
        shared.group_count = [0, 1, 2].map(|axis| shared.global_size[axis].div_ceil(shared.group_size[axis]));
        let count: u64 = shared.group_count.iter().product();
        let grain = match cycles {
            _ if threads == 1 => count,
            Some(cycles) => count.div_ceil(cycles / GRAIN_CYCLES),
            None => 1,
        };
        let scratch_bytes = self.private_offset + needs.private_bytes(shared.group_size) as usize;
        Groups { shared, scratch_bytes, split: Split { count, grain, ..self.split }, ..*self }
    }

    pub fn grid(&self) -> &abi::Launch {
        &self.shared
    }

    /// Whether code with these needs can run the groups as they are cut.
    pub fn suits(&self, needs: &Needs) -> bool {
        let abi::Launch { group_size, global_size, .. } = self.shared;
        let fits = |axis: usize| {
            group_size[axis] >= global_size[axis] || group_size[axis].is_multiple_of(needs.tile_step[axis].into())
        };
        (!self.is_regrouped || (0..3).all(fits))
            && self.private_offset + needs.private_bytes(group_size) as usize <= self.scratch_bytes
    }

    /// The work-items in some groups, of which those at the grid's edges may be partial.
    pub fn items_in(&self, groups: Range<u64>) -> u64 {
        let abi::Launch { group_size, group_count: [columns, rows, _], global_size, .. } = self.shared;
        let before = |group: u64| {
            let id = [group % columns, group / columns % rows, group / columns / rows];
            let start = [0, 1, 2].map(|axis| (id[axis] * group_size[axis]).min(global_size[axis]));
            let [_, height, depth] = [0, 1, 2].map(|axis| group_size[axis].min(global_size[axis] - start[axis]));
            start[2] * global_size[1] * global_size[0] + depth * (start[1] * global_size[0] + height * start[0])
        };
        before(groups.end) - before(groups.start)
    }

    /// Runs the launch with the best code that its kernel has for it.
    ///
    /// # Safety
    /// The kernel and what its `arguments` name are alive.
    pub unsafe fn perform(&self, arguments: &[u8], lead: &mut Lead<'_>) -> Result<(), Fault> {
        let launch = Observed { grid: &self.shared, arguments, buffers: self.buffers, is_regrouped: self.is_regrouped };
        // SAFETY: passed on from the caller.
        unsafe {
            match (self.tuner.filter(|_| launch.may_have_variants()), self.catalog) {
                (Some(tuner), _) => tuner.as_ref().run(self, &launch, lead),
                (None, Some(catalog)) => check::run(self, catalog.as_ref(), arguments, lead),
                (None, None) => self.run_all(arguments, lead),
            }
        }
    }

    /// # Safety
    /// As for [`Groups::perform`].
    pub unsafe fn run_all(&self, arguments: &[u8], lead: &mut Lead<'_>) -> Result<(), Fault> {
        // SAFETY: passed on from the caller, and `lead` gives scratch memory of the size that it was asked for.
        lead(self.split, self.scratch_bytes, &|some, scratch| unsafe { self.run(some, arguments.as_ptr(), scratch) })
    }

    /// # Safety
    /// The kernel and what its `arguments` name are alive, and `scratch` is this thread's and large enough.
    pub unsafe fn run(&self, groups: Range<u64>, arguments: *const u8, scratch: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe { self.run_with(self.entry, groups, arguments, scratch) }
    }

    /// # Safety
    /// As for [`Groups::run`], and `entry` is code of the same kernel that these groups suit.
    pub unsafe fn run_with(&self, entry: Entry, groups: Range<u64>, arguments: *const u8, scratch: *mut u8) {
        let private = scratch.wrapping_add(self.private_offset);
        if self.flushes_denormals {
            FloatMode::FLUSHING.apply();
        }
        // SAFETY: passed on from the caller.
        unsafe { entry(arguments, &self.shared, scratch, private, groups.start, groups.end) };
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
        let tile = |size, threads| Tiling::of(&NEEDS).tile(size, fair_group_size(&NEEDS, size, threads));
        assert_eq!(tile([1 << 24, 1, 1], 4), [8192, 1, 1]);
        assert_eq!(tile([1000, 1000, 1], 4), [1000, 8, 1]);
        assert_eq!(tile([5000, 1, 1], 4), [64, 1, 1]);
        assert_eq!(tile([4, 1, 1], 4), [1, 1, 1]);
        assert_eq!(tile([5000, 1, 1], 1), [5000, 1, 1]);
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
