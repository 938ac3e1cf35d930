//! `cl_ext_buffer_device_address`.

use crate::support::cl::*;
use crate::support::*;
use crate::svm::{COARSE, Svm};
use crate::{KERNELS, NULL, buffer_with, call, exec_info, fold};

pub const FIXED: [u64; 2] = [0x5000, 1];
pub const ADDRESS: cl_uint = 0x5001;
const DEVICE_POINTERS: cl_uint = 0x5002;

pub fn set_address(kernel: &Kernel, index: cl_uint, address: u64) -> Result<()> {
    check(call!(clSetKernelArgDevicePointerEXT(kernel.raw(), index, address)))
}

#[test]
fn a_buffer_that_is_given_by_address_is_kept_up_to_date() {
    let Session { context, queue, .. } = Session::new();
    let program = context.build(KERNELS, "");
    let (direct, indirect) = (program.kernel("fold"), program.kernel("fold_through"));
    let buffer = buffer_with(&context, &FIXED, 0, 64, NULL).unwrap();
    let address: u64 = buffer.memory.info(ADDRESS);
    assert_eq!(buffer.try_part(32..64, 0).unwrap().memory.info::<u64>(ADDRESS), address + 128);
    let link = context.buffer(&[address + 128]);
    direct.set_all(&[&link, &2u32]);
    set_address(&direct, 0, address + 128).unwrap();
    indirect.set_all(&[&link, &2u32]);
    exec_info(&indirect, DEVICE_POINTERS, &[address]).unwrap();
    for (value, kernel) in [(1, &direct), (7, &indirect)] {
        queue.mapped(&buffer, CL_MAP_WRITE, |all| all.fill(value));
        queue.launch(kernel, &[32], &[]);
        assert_eq!(
            queue.mapped(&buffer, CL_MAP_READ, |all| all.to_vec()),
            [[value; 32], [fold(value, 2); 32]].concat()
        );
    }
}

#[test]
fn over_shared_memory_the_address_is_the_pointer() {
    let context = Session::new().context;
    let svm = Svm::new(&context, COARSE, 64);
    let buffer = buffer_with(&context, &FIXED, CL_MEM_USE_HOST_PTR, 32, svm.at(32)).unwrap();
    assert_eq!(buffer.memory.info::<usize>(ADDRESS), svm.at(32).addr());
}

#[test]
fn bad_calls_are_refused() {
    let context = Session::new().context;
    for properties in [&[][..], &[FIXED[0], 0]] {
        let buffer = buffer_with(&context, properties, 0, 4, NULL).unwrap();
        assert_eq!(buffer.memory.try_info::<u64>(ADDRESS), Err(CL_INVALID_OPERATION));
    }
    for properties in [&[FIXED[0], 2][..], [FIXED; 2].as_flattened()] {
        assert_eq!(buffer_with(&context, properties, 0, 4, NULL).err(), Some(CL_INVALID_PROPERTY));
    }
    let kernel = context.build(KERNELS, "").kernel("fold");
    assert_eq!([1, 2].map(|index| set_address(&kernel, index, 0)), [Err(CL_INVALID_ARG_INDEX); 2]);
}
