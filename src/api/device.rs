//! Sub-devices, references to devices, and their clocks.

use super::pointers::store_all;
use super::prelude::*;
use crate::device::{AffinityDomains, Scheme};
use crate::process;

pub unsafe extern "C" fn clCreateSubDevices(
    device: cl_device_id,
    properties: *const cl_device_partition_property,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    status(device, || {
        let parent = Device::from_argument("in_device", device)?;
        let children = parent.partition(&read_scheme(properties, &parent)?)?;
        if devices.is_null() {
            store(count, children.len() as cl_uint);
            return Ok(());
        }
        let made = children.len();
        ensure!(
            made <= capacity as usize,
            CL_INVALID_VALUE,
            "`num_devices` is {capacity}, and the partition has {made}"
        );
        store_all(&children.into_iter().map(Device::into_handle).collect::<Vec<_>>(), capacity, devices, count);
        Ok(())
    })
}

unsafe fn read_scheme(properties: *const cl_device_partition_property, parent: &Device) -> Result<Scheme> {
    ensure!(!properties.is_null(), CL_INVALID_VALUE, "`properties` is NULL");
    let limit = parent.info().max_sub_devices as usize;
    ensure!(limit > 0, CL_INVALID_VALUE, "`in_device` cannot be partitioned");
    let word = |index| properties.add(index).read();
    match word(0) {
        CL_DEVICE_PARTITION_EQUALLY => {
            ensure!(word(1) > 0, CL_INVALID_VALUE, "`properties` asks for sub-devices of {} compute units", word(1));
            Ok(Scheme::Equally(word(1) as usize))
        }
        CL_DEVICE_PARTITION_BY_COUNTS => {
            let counts = (1..).map(word).take_while(|&count| count != CL_DEVICE_PARTITION_BY_COUNTS_LIST_END);
            let counts = counts.take(limit + 1).map(usize::try_from).collect::<std::result::Result<_, _>>();
            counts
                .map(Scheme::ByCounts)
                .map_err(|_| error!(CL_INVALID_DEVICE_PARTITION_COUNT, "a count in `properties` is negative"))
        }
        CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN => {
            let domain = AffinityDomains::from_bits(word(1) as u64).filter(|domain| domain.bits().is_power_of_two());
            domain
                .map(Scheme::ByAffinity)
                .ok_or_else(|| error!(CL_INVALID_VALUE, "{:#x} in `properties` is not one affinity domain", word(1)))
        }
        other => Err(error!(CL_INVALID_VALUE, "{other:#x} in `properties` is not a kind of partition")),
    }
}

/// The inverse of [`read_scheme`].
pub fn scheme_words(scheme: &Scheme) -> Vec<cl_device_partition_property> {
    match scheme {
        Scheme::Equally(units) => vec![CL_DEVICE_PARTITION_EQUALLY, *units as isize, 0],
        Scheme::ByCounts(counts) => {
            let counts = counts.iter().map(|&count| count as isize);
            [CL_DEVICE_PARTITION_BY_COUNTS]
                .into_iter()
                .chain(counts)
                .chain([CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0])
                .collect()
        }
        Scheme::ByAffinity(domain) => vec![CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, domain.bits() as isize, 0],
    }
}

/// Root devices are not counted.
pub unsafe extern "C" fn clRetainDevice(device: cl_device_id) -> cl_int {
    status(device, || Device::from_handle(device)?.parent().map_or(Ok(()), |_| retain::<Device>(device)))
}

pub unsafe extern "C" fn clReleaseDevice(device: cl_device_id) -> cl_int {
    status(device, || {
        let is_root = Device::from_handle(device)?.parent().is_none();
        if is_root { Ok(()) } else { Device::release(device) }
    })
}

/// Every device reports its times on the host's clock.
pub unsafe extern "C" fn clGetDeviceAndHostTimer(
    device: cl_device_id,
    device_time: *mut cl_ulong,
    host_time: *mut cl_ulong,
) -> cl_int {
    status(device, || read_clock(device, &[("device", device_time), ("host", host_time)]))
}

pub unsafe extern "C" fn clGetHostTimer(device: cl_device_id, host_time: *mut cl_ulong) -> cl_int {
    status(device, || read_clock(device, &[("host", host_time)]))
}

unsafe fn read_clock(device: cl_device_id, outs: &[(&str, *mut cl_ulong)]) -> Result<()> {
    Device::from_handle(device)?;
    for (side, out) in outs {
        ensure!(!out.is_null(), CL_INVALID_VALUE, "`{side}_timestamp` is NULL");
    }
    let now = process::now_ns();
    outs.iter().for_each(|&(_, out)| store(out, now));
    Ok(())
}
