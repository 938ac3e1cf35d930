use std::ptr::null_mut;

use crate::support::cl::*;
use crate::support::*;
use crate::{FOLD, fold};

const EQUALLY: isize = CL_DEVICE_PARTITION_EQUALLY as isize;
const BY_COUNTS: isize = CL_DEVICE_PARTITION_BY_COUNTS as isize;

#[test]
fn every_core_query_has_an_answer() {
    let device = Device::under_test();
    for name in CL_DEVICE_TYPE..=0x1072 {
        assert!(device.try_info::<u8>(name).is_ok(), "{name:#x}");
    }
    assert_eq!(device.try_info::<u8>(0x0fff), Err(CL_INVALID_VALUE));
    assert!(device.info::<cl_uint>(CL_DEVICE_MAX_CLOCK_FREQUENCY) > 0);
}

#[test]
fn a_short_answer_buffer_is_refused_untouched() {
    let mut name = [0xffu8; 2];
    let code =
        unsafe { clGetDeviceInfo(Device::under_test().raw(), CL_DEVICE_NAME, 1, name.as_mut_ptr().cast(), null_mut()) };
    assert_eq!((code, name), (CL_INVALID_VALUE, [0xff; 2]));
}

#[test]
fn the_default_device_is_the_first() {
    let all = Device::all(CL_DEVICE_TYPE_ALL);
    assert_eq!(Device::all(CL_DEVICE_TYPE_DEFAULT), all[..1]);
    assert_eq!(all.last(), Some(&Device::cpu()));
}

#[test]
fn source_sees_every_advertised_feature() {
    const CL_DEVICE_OPENCL_C_FEATURES: cl_uint = 0x106f;
    let session = Session::new();
    let features = session.device.try_info::<[u8; 68]>(CL_DEVICE_OPENCL_C_FEATURES).unwrap();
    let names =
        features.iter().map(|entry| std::ffi::CStr::from_bytes_until_nul(&entry[4..]).unwrap().to_str().unwrap());
    let source: String = names.map(|name| format!("#ifndef {name}\n#error {name}\n#endif\n")).collect();
    assert!(source.contains("__opencl_c_fp64"));
    session.build(source + FOLD, "-cl-std=CL3.0");
}

#[test]
fn sub_devices_know_their_origin_and_run_their_parents_programs() {
    let cpu = Device::cpu();
    let units = cpu.info::<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS) as usize;
    if units == 1 {
        return assert!(cpu.try_partition(&[EQUALLY, 2]).is_err());
    }
    let children = cpu.try_partition(&[EQUALLY, 1]).unwrap();
    assert_eq!(children.len(), units);
    assert_eq!(children[0].info::<cl_device_id>(CL_DEVICE_PARENT_DEVICE), cpu.raw());
    assert_eq!(children[0].try_info(CL_DEVICE_PARTITION_TYPE), Ok(vec![EQUALLY, 1, 0]));

    let context = Context::new(&[&cpu]);
    let (kernel, buffer) = (context.build(FOLD, "").kernel("fold"), context.buffer(&[1u32; 64]));
    kernel.set_all(&[&buffer, &2u32]);
    let [first, second] = [0, 1].map(|index| context.queue(&children[index], 0));
    second.launch(&kernel, &[64], &[&first.launch(&kernel, &[64], &[])]);
    assert_eq!(second.read(&buffer), [fold(fold(1, 2), 2); 64]);
}

#[test]
fn building_for_a_device_builds_for_its_sub_devices() {
    let cpu = Device::cpu();
    let Ok(children) = cpu.try_partition(&[EQUALLY, 1]) else {
        return assert_eq!(cpu.info::<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    };
    let program = Context::new(&[&children[0], &cpu]).program(FOLD);
    check(unsafe { clBuildProgram(program.raw(), 1, &cpu.raw(), c"".as_ptr(), None, null_mut()) }).unwrap();
    assert_eq!(program.build_info::<cl_int>(CL_PROGRAM_BUILD_STATUS), [CL_BUILD_SUCCESS as cl_int]);
}

#[test]
fn a_partition_writes_no_more_handles_than_there_is_room_for() {
    let cpu = Device::cpu();
    let units = cpu.info::<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
    let mut handles = vec![null_mut(); units as usize];
    let code =
        unsafe { clCreateSubDevices(cpu.raw(), [EQUALLY, 1, 0].as_ptr(), units - 1, handles.as_mut_ptr(), null_mut()) };
    assert_eq!(code, CL_INVALID_VALUE);
    assert!(handles.iter().all(|handle| handle.is_null()));
    if units > 1 {
        for counts in [[isize::MAX, isize::MAX], [-1, 1], [units as isize, 1]] {
            assert_eq!(
                cpu.try_partition(&[BY_COUNTS, counts[0], counts[1], 0]),
                Err(CL_INVALID_DEVICE_PARTITION_COUNT)
            );
        }
    }
}
