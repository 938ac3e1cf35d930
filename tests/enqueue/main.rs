//! Pipes and device-side enqueue, from source and from SPIR-V.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is an OpenCL call that the test spells out")]

mod children;
mod device_queues;
mod events;
mod pipes;
mod spir_v;

use amdocl_test_support as support;
use support::cl::*;
use support::{Argument, Kernel, Queue, Result, Session};

const OPTIONS: &str = "-cl-std=CL3.0";

const ON_DEVICE: u64 = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
const DEFAULT: u64 = ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

/// Short names for the kernels of the tests.
const PRELUDE: &str = "
    #define ID get_global_id(0)
    #define Q get_default_queue()
    #define ONE ndrange_1D(1)
    #define ENQUEUE(...) enqueue_kernel(Q, CLK_ENQUEUE_FLAGS_NO_WAIT, __VA_ARGS__)\n";

fn try_device_queue(session: &Session, bits: u64, bytes: Option<u64>) -> Result<Queue> {
    let size = bytes.map_or([0; 2], |bytes| [CL_QUEUE_SIZE.into(), bytes]);
    session.context.try_queue(&session.device, &[CL_QUEUE_PROPERTIES.into(), bits, size[0], size[1], 0])
}

fn default_queue(session: &Session) -> Queue {
    try_device_queue(session, DEFAULT | CL_QUEUE_PROFILING_ENABLE, None).unwrap()
}

/// The kernel `k` of `source`.
fn kernel(session: &Session, source: &str, options: &str) -> Kernel {
    let program = session.build(format!("{PRELUDE}{source}"), &format!("{OPTIONS} {options}"));
    program.try_kernel("k").unwrap_or_else(|code| panic!("{code}: {}", program.log()))
}

/// What a kernel leaves in its first argument, which has `len` zeros.
fn results(session: &Session, kernel: &Kernel, others: &[&dyn Argument], work_items: usize, len: usize) -> Vec<i32> {
    let out = session.zeroed::<i32>(len);
    session.run(kernel, &[&[&out as &dyn Argument], others].concat(), &[work_items], None);
    session.read(&out)
}

/// The same for the kernel `k` of `source`, on a device with a default queue.
fn run(source: &str, options: &str, work_items: usize, len: usize) -> Vec<i32> {
    let session = Session::new();
    let _queue = default_queue(&session);
    results(&session, &kernel(&session, source, options), &[], work_items, len)
}

#[test]
fn all_on_a_simulated_gpu() {
    support::repeat_all_on_simulated_gpu();
}

#[test]
fn a_sample_on_each_simulated_family() {
    support::repeat_on_other_families(&["children::", "pipes::"]);
}
