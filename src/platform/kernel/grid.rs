//! Turns the global size, local size and offset that the application gives into the grid that a device runs.

use amdocl_abi::variant::ID_LIMIT;
use opencl_sys::*;

use crate::device::Grid;
use crate::platform::Result;
use crate::platform::program::Loaded;

/// Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub size: [usize; 3],
    pub group_size: Option<[usize; 3]>,
}

impl NdRange {
    /// Whether all groups have one size. `None` if the device chooses it.
    pub(in crate::platform) fn is_uniform(&self) -> Option<bool> {
        self.group_size.map(|group_size| (0..3).all(|axis| self.size[axis].is_multiple_of(group_size[axis])))
    }

    pub(super) fn has_large_ids(&self) -> bool {
        (0..3).any(|axis| self.offset[axis].saturating_add(self.size[axis]) as u64 > ID_LIMIT)
    }

    /// `None` if there are no work-items.
    pub(super) fn to_grid(self, kernel: &Loaded) -> Result<Option<Grid>> {
        let NdRange { dimensions, offset, size, .. } = self;
        if size.contains(&0) {
            return Ok(None);
        }
        let shown = |sizes: [usize; 3]| sizes[..dimensions as usize].to_vec();
        ensure!(
            volume(size).is_some(),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "`global_work_size` {size:?} has too many work-items"
        );
        let fits = (0..3).all(|axis| offset[axis].checked_add(size[axis]).is_some());
        ensure!(fits, CL_INVALID_GLOBAL_OFFSET, "`global_work_offset` plus `global_work_size` overflows");

        let (name, limit, is_uniform) =
            (&kernel.signature.name, kernel.max_group_size, kernel.signature.uniform_groups);
        ensure!(limit > 0, CL_OUT_OF_RESOURCES, "`{name}` needs more private or local memory than the device has");
        let required = kernel.signature.required_group_size.map(|size| size.map(|extent| extent as usize));
        let sub_groups = kernel.signature.required_sub_groups.map(|count| count as usize);
        let one_row = || sub_groups.map(|count| [count * kernel.sub_group_size(), 1, 1]);
        let Some(group_size) = self.group_size.or(required).or_else(one_row) else {
            return Ok(Some(Grid {
                dimensions,
                offset,
                size,
                group_size: kernel.executable.suggest_group_size(size, is_uniform),
            }));
        };
        if let Some(required) = required {
            let matches = group_size == required && required[dimensions as usize..].iter().all(|&extent| extent == 1);
            ensure!(
                matches,
                CL_INVALID_WORK_GROUP_SIZE,
                "`local_work_size` is {:?}, but `{name}` requires groups of {required:?}",
                shown(group_size)
            );
        }
        ensure!(
            volume(group_size).is_some_and(|items| (1..=limit).contains(&items)),
            CL_INVALID_WORK_GROUP_SIZE,
            "`local_work_size` is {:?}, but a group of `{name}` has 1 to {limit} work-items",
            shown(group_size)
        );
        if let Some(count) = sub_groups {
            ensure!(
                group_size.iter().product::<usize>().div_ceil(kernel.sub_group_size()) == count,
                CL_INVALID_WORK_GROUP_SIZE,
                "`local_work_size` is {:?}, but `{name}` requires {count} sub-groups of {}",
                shown(group_size),
                kernel.sub_group_size()
            );
        }
        ensure!(
            !is_uniform || (0..3).all(|axis| size[axis].is_multiple_of(group_size[axis])),
            CL_INVALID_WORK_GROUP_SIZE,
            "`local_work_size` {:?} does not divide `global_work_size` {:?}, as it must for `{name}`",
            shown(group_size),
            shown(size)
        );
        Ok(Some(Grid { dimensions, offset, size, group_size }))
    }
}

fn volume([x, y, z]: [usize; 3]) -> Option<usize> {
    x.checked_mul(y)?.checked_mul(z)
}
