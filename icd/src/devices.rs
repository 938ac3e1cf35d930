//! `amdocl devices`: lists the devices, and checks the result of a kernel on each.

use std::ffi::CStr;
use std::io::Write;

use anyhow::{Result, bail};
use opencl_sys::*;

use crate::opencl::{Device, Loader};
use crate::tree::Tree;

const ITEMS: usize = 4096;

/// Takes in a divergent loop, local memory and a barrier: each work-item counts the steps in which Collatz's rule brings
/// its number to 1, and each group reverses its counts.
const SOURCE: &CStr = c"
kernel void check(global uint *words) {
    local uint counts[64];
    uint steps = 0;
    for (uint n = words[get_global_id(0)]; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) steps++;
    counts[get_local_id(0)] = steps;
    barrier(CLK_LOCAL_MEM_FENCE);
    words[get_global_id(0)] = counts[63 - get_local_id(0)];
}";
const GROUP_SIZE: usize = 64;

/// Returns whether every device gave the right result.
pub fn list(tree: &Tree, out: &mut impl Write) -> Result<bool> {
    let mut all_right = true;
    for device in Loader::open(tree)?.devices()? {
        writeln!(out, "{}", describe(&device)?)?;
        let result = check(&device);
        all_right &= result.is_ok();
        match result {
            Ok(()) => writeln!(out, "     ran a kernel: all {ITEMS} results are right")?,
            Err(error) => writeln!(out, "     FAILED to run a kernel: {error:#}")?,
        }
    }
    Ok(all_right)
}

pub fn describe(device: &Device<'_>) -> Result<String> {
    let kind = if device.number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_GPU != 0 { "GPU" } else { "CPU" };
    let (name, version) = (device.text(CL_DEVICE_NAME)?, device.text(CL_DEVICE_VERSION)?);
    let (units, megahertz) =
        (device.number(CL_DEVICE_MAX_COMPUTE_UNITS)?, device.number(CL_DEVICE_MAX_CLOCK_FREQUENCY)?);
    let gibibytes = device.number(CL_DEVICE_GLOBAL_MEM_SIZE)? as f64 / f64::from(1 << 30);
    Ok(format!("{kind}  {name}: {units} compute units at {megahertz} MHz, {gibibytes:.1} GiB, {}", version.trim()))
}

pub fn check(device: &Device<'_>) -> Result<()> {
    let steps = |start: u32| {
        let next = |&n: &u32| (n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
        std::iter::successors(Some(start), next).count() as u32 - 1
    };
    let mut words: Vec<u32> = (1..=ITEMS as u32).collect();
    let expected: Vec<u32> = words.chunks(GROUP_SIZE).flat_map(|group| group.iter().rev().map(|&n| steps(n))).collect();
    device.run(SOURCE, &mut words, GROUP_SIZE)?;
    match words.iter().zip(&expected).position(|(got, wanted)| got != wanted) {
        Some(item) => bail!("work-item {item} gave {}, not {}", words[item], expected[item]),
        None => Ok(()),
    }
}
