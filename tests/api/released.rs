//! Buffers that are released while commands still use them make room for new ones.

use crate::support::cl::*;
use crate::support::*;

/// It touches two words of each buffer, so the tests take addresses but hardly any memory.
const ADVANCE: &str = "kernel void advance(global const uint *last, global uint *next, uint rounds) {
    uint noise = last[1];
    for (uint i = 0; i < rounds; i++) noise = noise * noise + i;
    next[0] = last[0] + 1;
    next[1] = noise;
}";

/// A process in which `body` has the device's memory to itself.
fn alone(body: impl FnOnce(Session, Kernel, usize)) {
    let mut variables = vec![("AMDOCL_GPU_SPILL", "0")];
    let machine = std::env::var("AMDOCL_SIM").map(|chip| format!("{chip},vram=128,stall=50"));
    variables.extend(machine.as_deref().map(|machine| ("AMDOCL_SIM", machine)));
    isolated(&variables, || {
        let session = Session::new();
        let eighth = session.device.info::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE) as usize / 8;
        let kernel = session.build(ADVANCE, "").kernel("advance");
        body(session, kernel, eighth)
    });
}

fn rounds(session: &Session) -> u32 {
    if session.device.is_gpu() { 100 } else { 10_000_000 }
}

#[test]
fn a_loop_that_never_waits_may_go_through_more_memory_than_there_is() {
    alone(|session, kernel, eighth| {
        let mut last = session.zeroed::<u32>(32);
        for step in 0..20 {
            let next = session.context.try_buffer::<u32>(0, eighth / 4).unwrap_or_else(|code| panic!("{step}: {code}"));
            // The parent goes at once, and its memory with the sub-buffer.
            let next = if step % 2 == 0 { next.try_part(0..32, 0).unwrap() } else { next };
            kernel.set_all(&[&last, &next, &rounds(&session)]);
            session.queue.launch(&kernel, &[1], &[]);
            last = next;
        }
        assert_eq!(session.read(&last.try_part(0..1, 0).unwrap()), [20]);
    });
}

#[test]
fn svm_that_a_command_frees_makes_room_too() {
    alone(|session, kernel, eighth| {
        let seed = session.zeroed::<u32>(2);
        for step in 0..20 {
            let pointer = unsafe { clSVMAlloc(session.context.raw(), CL_MEM_READ_WRITE, eighth, 0) };
            assert!(!pointer.is_null(), "{step}");
            kernel.set_all(&[&seed, &seed, &rounds(&session)]);
            assert_eq!(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 1, pointer) }, CL_SUCCESS);
            session.queue.launch(&kernel, &[1], &[]);
            let free = |count, waits, event| unsafe {
                clEnqueueSVMFree(session.queue.raw(), 1, (&raw const pointer).cast(), None, NULL, count, waits, event)
            };
            session.queue.try_enqueue(&[], free).unwrap();
        }
        session.queue.finish();
    });
}

#[test]
fn memory_behind_a_user_event_is_not_waited_for_until_the_event_is_set() {
    alone(|session, kernel, eighth| {
        let (seed, gate) = (session.zeroed::<u32>(2), session.context.user_event());
        let launch_on_new_buffer = || {
            kernel.set_all(&[&seed, &seed, &rounds(&session)]);
            let buffer = session.context.try_buffer::<u8>(0, eighth)?;
            kernel.try_set(1, &buffer)?;
            session.queue.try_launch(&kernel, None, &[1], None, &[&gate])
        };
        // An APU reports half of the system's memory, and may get nearly all of it.
        let is_apu = session.device.is_gpu() && session.device.info::<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
        let too_many = if is_apu { 17 } else { 9 };
        assert_eq!((0..too_many).find_map(|_| launch_on_new_buffer().err()), Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        gate.try_set_status(CL_COMPLETE).unwrap();
        let elsewhere = Session::new();
        let buffers: Result<Vec<_>> = (0..6).map(|_| elsewhere.context.try_buffer::<u8>(0, eighth)).collect();
        assert_eq!(buffers.err(), None);
    });
}
