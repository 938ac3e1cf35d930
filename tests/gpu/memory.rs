//! Regions, the slab allocator, and running out.

use crate::support::cl::*;
use crate::support::{Buffer, Device, Result, Session, simulated};
use crate::{LOG, assert_said, assert_works, counter, eventually, growth, on_machines};

const MIB: usize = 1 << 20;

/// A buffer that the GPU has had to find memory for.
fn resident(session: &Session, bytes: usize, mark: u32) -> Result<Buffer<u32>> {
    let buffer = session.context.try_buffer::<u32>(CL_MEM_READ_WRITE, bytes / 4)?;
    let written = session.queue.try_enqueue(&[], |count, waits, event| unsafe {
        let (queue, source) = (session.queue.raw(), (&raw const mark).cast());
        clEnqueueWriteBuffer(queue, buffer.raw(), CL_TRUE, bytes - 4, 4, source, count, waits, event)
    });
    written.map(|_| buffer)
}

fn mark(session: &Session, buffer: &Buffer<u32>) -> u32 {
    let (mut mark, last) = (0u32, buffer.len * 4 - 4);
    let read = session.queue.try_enqueue(&[], |count, waits, event| unsafe {
        clEnqueueReadBuffer(
            session.queue.raw(),
            buffer.raw(),
            CL_TRUE,
            last,
            4,
            (&raw mut mark).cast(),
            count,
            waits,
            event,
        )
    });
    read.map(|_| mark).unwrap()
}

#[test]
fn small_buffers_share_slabs_without_overlap_and_give_them_back() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        assert_works(&session);
        let before = counter("allocations");
        let buffers: Vec<_> = (0..1500).map(|n| resident(&session, 4 << (n % 10), n).unwrap()).collect();
        assert!(counter("allocations") - before < 12);
        assert!(buffers.iter().zip(0..).all(|(buffer, n)| mark(&session, buffer) == n));
        drop(buffers);
        eventually(|| counter("allocations") - before <= 5);
        let churn = || (0..50).for_each(|n| drop(resident(&session, 1000, n)));
        assert_eq!(growth(["allocations"], churn), [0]);
    });
}

#[test]
fn buffers_go_to_system_memory_when_vram_is_full() {
    let output = simulated("gfx1100,vram=64", &[LOG], || {
        let session = Session::new();
        let buffers: Vec<_> = (0..6).map(|n| resident(&session, 20 * MIB, n).unwrap()).collect();
        assert!(buffers.iter().zip(0..).all(|(buffer, n)| mark(&session, buffer) == n));
        assert!(counter("vram_bytes") >= 40 << 20);
    });
    assert_said(output, &["VRAM is full"]);
}

#[test]
fn released_buffers_make_room_before_one_goes_to_system_memory() {
    let output = simulated("gfx1100,vram=64,stall=50", &[LOG], || {
        let session = Session::new();
        for _ in 0..8 {
            let buffer = session.context.try_buffer::<u32>(0, 5 * MIB).unwrap();
            session.queue.fill(&buffer.try_part(0..1, 0).unwrap(), 1, &[]);
        }
        session.queue.finish();
    });
    output.inspect(|output| assert!(!String::from_utf8_lossy(&output.stderr).contains("VRAM is full"), "{output:?}"));
}

#[test]
fn running_out_of_vram_is_an_error_that_leaks_and_loses_nothing() {
    simulated("gfx1100,vram=64", &[("AMDOCL_GPU_SPILL", "0")], || {
        let session = Session::new();
        let first = resident(&session, 40 * MIB, 1).unwrap();
        let fail = || assert_eq!(resident(&session, 40 * MIB, 2).err(), Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        fail();
        assert_eq!(growth(["allocations", "allocated_bytes"], fail), [0, 0]);
        assert_eq!(mark(&session, &first), 1);
        drop(first);
        assert_eq!(mark(&session, &resident(&session, 40 * MIB, 3).unwrap()), 3);
    });
}

#[test]
fn a_buffer_that_cannot_be_made_resident_is_rolled_back() {
    simulated("gfx1100,inject=map@60+map@61", &[("AMDOCL_GPU_SPILL", "0")], || {
        let session = Session::new();
        assert_works(&session);
        let before = counter("allocations");
        let results: Vec<_> = (0..60).map(|n| resident(&session, MIB, n)).collect();
        let errors: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
        assert_eq!(errors, [&CL_MEM_OBJECT_ALLOCATION_FAILURE]);
        drop(results);
        eventually(|| counter("allocations") <= before);
    });
}

#[test]
fn a_setting_changes_the_largest_allocation() {
    simulated("gfx1100", &[("AMDOCL_GPU_MAX_ALLOCATION", "300M")], || {
        assert_eq!(Device::gpu().info::<u64>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), 300 << 20);
        assert_eq!(resident(&Session::new(), 301 * MIB, 0).err(), Some(CL_INVALID_BUFFER_SIZE));
    });
}

on_machines! { || { assert_works(&Session::new()); assert_eq!(counter("hdp_drains"), 0) };
    a_kernel_writes_code_behind_a_small_bar: "gfx1100,bar=small";
    a_kernel_writes_code_behind_a_large_bar_too: "gfx1100,bar=large";
}
