//! `clGetKernelSubGroupInfo`. A sub-group is a run of consecutive linear local ids, of one size in each kernel.

use super::prelude::*;

pub use self::clGetKernelSubGroupInfo as clGetKernelSubGroupInfoKHR;

pub unsafe extern "C" fn clGetKernelSubGroupInfo(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_sub_group_info,
    input_size: usize,
    input: *const c_void,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(kernel, capacity, value, size_ret, |out| {
        let kernel = Kernel::from_handle(kernel)?;
        let loaded = super::kernel::loaded_on(&kernel, device)?;
        let size = loaded.sub_group_size();
        let most = loaded.max_group_size.div_ceil(size);
        let required = loaded.signature.required_group_size.map(|extents| extents.map(|extent| extent as usize));
        match name {
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => {
                read_product(input, input_size, 3).and_then(|_| out.put::<usize>(size))
            }
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => {
                out.put::<usize>(read_product(input, input_size, 3)?.div_ceil(size))
            }
            CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
                let count = read_product(input, input_size, 1)?;
                // The size of the answer is how the application says how many dimensions it wants.
                let dimensions = (capacity / size_of::<usize>()).clamp(1, 3);
                let group = required.unwrap_or([count.saturating_mul(size).min(loaded.max_group_size), 1, 1]);
                let items: usize = group[..dimensions].iter().product();
                let is_possible =
                    count > 0 && items.div_ceil(size) == count && items == group.iter().product::<usize>();
                out.put_all::<usize>(&if is_possible { group } else { [0; 3] }[..dimensions])
            }
            CL_KERNEL_MAX_NUM_SUB_GROUPS => out.put::<usize>(most),
            CL_KERNEL_COMPILE_NUM_SUB_GROUPS => {
                out.put::<usize>(loaded.signature.required_sub_groups.unwrap_or(0) as usize)
            }
            CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
                out.put::<usize>(loaded.signature.required_sub_group_size.unwrap_or(0) as usize)
            }
            _ => unknown(name),
        }
    })
}

/// Multiplies the sizes in `input_value`, of which there are one to `most`.
unsafe fn read_product(input: *const c_void, bytes: usize, most: usize) -> Result<usize> {
    let count = bytes / size_of::<usize>();
    let is_valid = !input.is_null() && bytes.is_multiple_of(size_of::<usize>()) && (1..=most).contains(&count);
    ensure!(
        is_valid,
        CL_INVALID_VALUE,
        "`input_value` must hold 1 to {most} sizes, and has {bytes} bytes at {input:p}"
    );
    Ok((0..count).map(|index| input.cast::<usize>().add(index).read_unaligned()).fold(1, usize::saturating_mul))
}
