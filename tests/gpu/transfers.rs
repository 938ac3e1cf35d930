//! Blits, SDMA, staging and pinning.

use crate::support::cl::*;
use crate::support::{Buffer, Event, Queue, Session, simulated};
use crate::{Gate, NO_SELF_TEST, STAGE_ALL, counter, fold, fold_kernel, growth, noise, on_machines};

/// Three pieces, the last of them short.
pub const LARGE: usize = (4 << 20) / 4 + 1001;

pub fn start_write(queue: &Queue, buffer: &Buffer<u32>, host: *const u32, after: &[&Event]) -> Event {
    let written = queue.try_enqueue(after, |count, waits, event| unsafe {
        clEnqueueWriteBuffer(queue.raw(), buffer.raw(), CL_FALSE, 0, 4 * buffer.len, host.cast(), count, waits, event)
    });
    written.unwrap()
}

pub fn start_read(queue: &Queue, buffer: &Buffer<u32>, host: *mut u32) -> Event {
    let read = queue.try_enqueue(&[], |count, waits, event| unsafe {
        clEnqueueReadBuffer(queue.raw(), buffer.raw(), CL_FALSE, 0, 4 * buffer.len, host.cast(), count, waits, event)
    });
    read.unwrap()
}

/// Data passes from kernel to host to kernel, on two queues, with nothing waiting on the host in between.
pub fn relay(words: usize) {
    let session = Session::new();
    let other = session.context.queue(&session.device, 0);
    let [first, second] = [(); 2].map(|()| session.context.try_buffer::<u32>(CL_MEM_READ_WRITE, words).unwrap());
    let (mut model, mut between) = (noise(1, words), vec![0; words + 1]);
    // Not at the start of a page.
    let between = between[1..].as_mut_ptr();
    let kernel = fold_kernel(&session, &first, 1);
    let source = model.clone();
    let mut last = start_write(&session.queue, &first, source.as_ptr(), &[]);
    for (from, to, queue) in [(&first, &second, &other), (&second, &first, &session.queue)].repeat(2) {
        kernel.set_all(&[from, &1u32]);
        session.queue.launch(&kernel, &[64], &[&last]);
        model[..64].iter_mut().for_each(|value| *value = fold(*value, 1));
        last = start_write(queue, to, between, &[&start_read(&session.queue, from, between)]);
    }
    assert!(session.read(&first) == model);
}

on_machines! { || { relay(100); assert_eq!(counter("sdma_copies"), 0) };
    small_transfers_use_kernels: "gfx1100,stall=5";
}

on_machines! { || { relay(LARGE); assert_eq!(counter("sdma_copies"), 10 * 3) };
    large_transfers_use_sdma_through_staging: "gfx1100,stall=5", "AMDOCL_GPU_PIN_SIZE" = "1G";
    sdma_needs_no_pcie_atomics: "gfx1100,pcie-atomics=off,seed=5", "AMDOCL_GPU_PIN_SIZE" = "1G";
}

// One more carries the kernel's code.
on_machines! { || { relay(100); assert_eq!(counter("sdma_copies"), 10 + 1) };
    a_setting_forces_sdma: "gfx1100,stall=5", "AMDOCL_GPU_SDMA" = "1", "AMDOCL_GPU_SELF_TEST" = "0";
}

on_machines! { || { relay(LARGE); assert_eq!(counter("sdma_copies"), 0) };
    a_setting_forces_kernels: "gfx1100", "AMDOCL_GPU_SDMA" = "0";
    kernels_move_staged_pieces: "gfx1100", "AMDOCL_GPU_SDMA" = "0", "AMDOCL_GPU_PIN_SIZE" = "1G";
}

#[test]
fn large_transfers_pin_the_host_memory_only_while_they_run() {
    simulated("gfx1100,stall=200", &[], || {
        let session = Session::new();
        let (sent, mut received) = (noise(2, LARGE), vec![0; LARGE]);
        let buffer = session.buffer(&sent);
        assert!(session.read(&buffer) == sent);
        let pins = counter("pins");
        let read = start_read(&session.queue, &buffer, received.as_mut_ptr());
        assert!(counter("pins") == pins + 1 || read.status() == CL_COMPLETE);
        read.wait();
        assert_eq!(counter("pins"), pins);
        assert!(received == sent);
    });
}

on_machines! { || { relay(LARGE); assert_eq!(counter("sdma_copies"), 10 * 2) };
    pinned_transfers_keep_their_order: "gfx1100,stall=5";
}

#[test]
fn memory_that_cannot_be_pinned_is_staged() {
    // The first two are the ring and save area of the driver's own queue.
    let output = simulated("gfx1100,inject=userptr@3", &[crate::LOG], || {
        let (session, sent) = (Session::new(), noise(3, LARGE));
        let buffer = session.buffer(&sent);
        assert!(session.read(&buffer) == sent);
    });
    crate::assert_said(output, &["staged instead of pinned"]);
}

#[test]
fn sdma_flushes_before_and_invalidates_only_after_writing() {
    simulated("gfx1100", &[STAGE_ALL], || {
        let (session, sent) = (Session::new(), noise(4, LARGE));
        let buffer = session.buffer(&sent);
        assert!(session.read(&buffer) == sent);
        let fences = ["system_releases", "system_acquires"];
        assert_eq!(growth(fences, || session.queue.write(&buffer, 0, &sent)), [1, 1]);
        assert_eq!(growth(fences, || drop(session.read(&buffer))), [1, 0]);
    });
}

#[test]
fn a_download_passes_an_upload_that_waits() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let queues = [(); 2].map(|()| session.context.queue(&session.device, 0));
        let (sent, [first, second]) = (noise(7, LARGE), [(); 2].map(|()| session.zeroed::<u32>(LARGE)));
        let gate = Gate::close(&session, &session.queue);
        let upload = start_write(&session.queue, &first, sent.as_ptr(), &[]);
        queues.iter().for_each(|queue| assert!(queue.read(&second) == vec![0; LARGE]));
        assert!(upload.status() > CL_COMPLETE);
        gate.open();
        assert!(session.read(&first) == sent);
    });
}

#[test]
fn the_sdma_ring_wraps() {
    // This chip pads each submission to 256 bytes, so its ring wraps soonest.
    simulated("gfx900", &[NO_SELF_TEST, ("AMDOCL_GPU_SDMA", "1")], || {
        let (session, sent) = (Session::new(), noise(5, 5000));
        let buffer = session.zeroed::<u32>(sent.len());
        for (index, word) in sent.iter().enumerate() {
            start_write(&session.queue, &buffer.try_part(0..1, 0).unwrap(), word, &[]);
            if index % 1000 == 999 {
                assert_eq!(session.read(&buffer)[0], *word);
            }
        }
    });
}

fn odd_copies_fills_and_rectangles() {
    let session = Session::new();
    let queue = &session.queue;
    let source: Vec<u8> = noise(6, 3000).iter().flat_map(|word| word.to_le_bytes()).collect();
    let (from, mut model) = (session.buffer(&source), vec![0u8; source.len()]);
    let to = session.buffer(&model);
    for (read, write, bytes) in [(0, 0, 4096), (1, 4099, 15), (7, 4200, 16), (3, 4301, 23), (2, 5003, 3001)] {
        let copied = queue.try_enqueue(&[], |count, waits, event| unsafe {
            clEnqueueCopyBuffer(queue.raw(), from.raw(), to.raw(), read, write, bytes, count, waits, event)
        });
        copied.unwrap();
        model[write..][..bytes].copy_from_slice(&source[read..][..bytes]);
    }
    for size in (0..8).map(|log| 1 << log) {
        let (start, bytes) = (8192 + 3 * size, 11 * size);
        let filled = queue.try_enqueue(&[], |count, waits, event| unsafe {
            clEnqueueFillBuffer(
                queue.raw(),
                to.raw(),
                source[size..].as_ptr().cast(),
                size,
                start,
                bytes,
                count,
                waits,
                event,
            )
        });
        filled.unwrap();
        model[start..][..bytes].copy_from_slice(&source[size..][..size].repeat(11));
        assert!(session.read(&to) == model, "a pattern of {size}");
    }

    // The pitch is beyond what SDMA's rectangle packets hold.
    let (wide, region, origin) = (session.context.try_buffer::<u8>(0, 12 << 20).unwrap(), [21, 3, 2], [5, 0, 0]);
    let (row, slice, mut back) = ((1 << 20) + 1, 5 * ((1 << 20) + 1), vec![0u8; 200]);
    let [zero, region, origin] = [&[0; 3], &region, &origin].map(|triple: &[usize; 3]| triple.as_ptr());
    let spread = queue.try_enqueue(&[], |count, waits, event| unsafe {
        clEnqueueCopyBufferRect(
            queue.raw(),
            from.raw(),
            wide.raw(),
            zero,
            origin,
            region,
            0,
            0,
            row,
            slice,
            count,
            waits,
            event,
        )
    });
    let gathered = queue.try_enqueue(&[&spread.unwrap()], |count, waits, event| unsafe {
        let host = back.as_mut_ptr().cast();
        clEnqueueReadBufferRect(
            queue.raw(),
            wide.raw(),
            CL_TRUE,
            origin,
            zero,
            region,
            row,
            slice,
            30,
            90,
            host,
            count,
            waits,
            event,
        )
    });
    gathered.unwrap();
    for (found, wanted) in back.chunks(30).zip(source[..6 * 21].chunks(21)) {
        assert_eq!(found, [wanted, &[0; 9]].concat());
    }
}

on_machines! { odd_copies_fills_and_rectangles;
    blits_take_any_alignment_and_pitch: "gfx1100";
    blits_stride_in_few_groups: "gfx1100", "AMDOCL_GPU_BLIT_GROUPS" = "1", "AMDOCL_GPU_WAVE_SIZE" = "64";
}
