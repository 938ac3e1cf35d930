//! Bytes that are used where they are: by an APU in the host's memory, and by one GPU in another's.

use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::{Buffer, Context, Device, Session, check, create, simulated};
use crate::transfers::{start_read, start_write};
use crate::{LOG, STAGE_ALL, assert_said, counter, fold, fold_kernel, growth, noise, on_machines};

const WORDS: usize = 1 << 18;
const COPIES: [&str; 2] = ["dispatches", "sdma_copies"];

fn over(session: &Session, host: &mut [u32]) -> Buffer<u32> {
    let (context, bytes, pointer) = (session.context.raw(), size_of_val(host), host.as_mut_ptr().cast());
    let handle = create(|code| unsafe { clCreateBuffer(context, CL_MEM_USE_HOST_PTR, bytes, pointer, code) });
    unsafe { Buffer::from_raw(handle.unwrap(), host.len()) }
}

/// Host and kernel take turns at the buffer. Returns how many copies that took.
fn take_turns(session: &Session, buffer: &Buffer<u32>) -> u64 {
    let (queue, kernel) = (&session.queue, fold_kernel(session, buffer, 1));
    let [dispatches, sdma_copies] = growth(COPIES, || {
        for seed in 0..3 {
            let sent = noise(seed, buffer.len);
            // What this leaves in the GPU's cache must not land on what the host writes next.
            queue.launch(&kernel, &[64], &[]);
            queue.mapped(buffer, CL_MAP_WRITE_INVALIDATE_REGION, |words| words.copy_from_slice(&sent));
            queue.launch(&kernel, &[64], &[]);
            let wanted = sent.iter().enumerate().map(|(index, &word)| if index < 64 { fold(word, 1) } else { word });
            assert!(queue.mapped(buffer, CL_MAP_READ, |words| words.iter().copied().eq(wanted)));
        }
    });
    dispatches + sdma_copies - 6
}

#[test]
fn a_map_on_an_apu_copies_nothing() {
    simulated("gfx1103", &[], || {
        let session = Session::new();
        for (flags, words) in [(0, 64), (0, WORDS), (CL_MEM_ALLOC_HOST_PTR, WORDS)] {
            assert_eq!(take_turns(&session, &session.context.try_buffer(flags, words).unwrap()), 0);
        }
        let content = noise(9, WORDS);
        let [copies, bytes] = growth(["dispatches", "allocated_bytes"], || std::mem::forget(session.buffer(&content)));
        assert_eq!([copies, bytes], [0, 4 * WORDS as u64]);
    });
}

#[test]
fn an_apu_works_on_the_programs_own_memory() {
    simulated("gfx1103", &[], || {
        let (session, mut host) = (Session::new(), vec![0; WORDS + 4]);
        let buffer = over(&session, &mut host[4..]);
        assert_eq!(take_turns(&session, &buffer), 0);
        // Programs look without a map, and free the memory before they release the buffer.
        session.queue.fill(&buffer, 7, &[]).wait();
        assert_eq!([host[3], host[4], host[WORDS + 3]], [0, 7, 7]);
        let pins = counter("pins");
        drop(buffer);
        assert_eq!(counter("pins"), pins - 1);
    });
}

#[test]
fn memory_that_an_apu_cannot_use_in_place_is_copied() {
    simulated("gfx1103", &[], || {
        let (session, mut host) = (Session::new(), vec![0; WORDS + 1]);
        assert!(take_turns(&session, &over(&session, &mut host[1..])) > 0);

        let (access, kind) = (libc::PROT_READ, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let read_only = unsafe { libc::mmap(null_mut(), 4 * WORDS, access, kind, -1, 0) };
        let buffer = over(&session, unsafe { std::slice::from_raw_parts_mut(read_only.cast(), WORDS) });
        assert!(session.read(&buffer) == vec![0; WORDS]);
    });
}

#[test]
fn what_a_kernel_left_in_the_cache_does_not_land_in_the_next_buffer() {
    simulated("gfx1103", &[], || {
        let session = Session::new();
        for round in 0..100 {
            let buffer = session.buffer(&[round; 64]);
            assert_eq!(session.read(&buffer), [round; 64]);
            session.queue.fill(&buffer, !0, &[]).wait();
        }
    });
}

/// The usual way to get pinned memory: a buffer that stays mapped, and is only ever the host's side of transfers.
fn a_mapped_buffer_serves_as_pinned_memory() {
    let session = Session::new();
    let (queue, data) = (&session.queue, session.zeroed::<u32>(WORDS));
    let pinned = session.context.try_buffer::<u32>(CL_MEM_ALLOC_HOST_PTR, WORDS).unwrap();
    let kernel = fold_kernel(&session, &data, 1);
    let round_trip = |host: &mut [u32], seed| {
        host.copy_from_slice(&noise(seed, WORDS));
        start_write(queue, &data, host.as_ptr(), &[]);
        queue.launch(&kernel, &[1], &[]);
        start_read(queue, &data, host.as_mut_ptr()).wait();
        assert!(host[0] == fold(noise(seed, 1)[0], 1) && host[1..] == noise(seed, WORDS)[1..]);
    };
    queue.mapped(&pinned, CL_MAP_WRITE, |host| {
        round_trip(host, 1);
        // The host's memory is read by the GPU itself, with no staging buffer between.
        let [dispatches, sdma_copies] = growth(COPIES, || round_trip(host, 2));
        assert_eq!(dispatches + sdma_copies, 3);
        let ioctls = || counter("ioctls") - counter("waits");
        let before = ioctls();
        let write = || unsafe {
            clEnqueueWriteBuffer(
                queue.raw(),
                data.raw(),
                CL_FALSE,
                0,
                4 * WORDS,
                host.as_ptr().cast(),
                0,
                null(),
                null_mut(),
            )
        };
        check(write()).unwrap();
        assert_eq!(ioctls(), before, "the memory is not pinned again");
    });
    queue.finish();
}

on_machines! { a_mapped_buffer_serves_as_pinned_memory;
    a_card_transfers_straight_from_a_mapped_buffer: "gfx1100";
    an_apu_transfers_straight_from_a_mapped_buffer: "gfx1103";
}

/// A buffer goes back and forth between two GPUs. Returns how many copies each of the last two crossings took.
fn crossings() -> u64 {
    let gpus = Device::all(CL_DEVICE_TYPE_GPU);
    let context = Context::new(&[&gpus[0], &gpus[1]]);
    let queues = [0, 1].map(|index| context.queue(&gpus[index], 0));
    let session = Session { queue: context.queue(&gpus[0], 0), device: Device::gpu(), context };
    let (mut model, before) = (noise(1, WORDS), counter("allocations"));
    let buffer = session.buffer(&model);
    let kernel = fold_kernel(&session, &buffer, 1);
    let mut last = queues[0].marker(&[]);
    let mut there_and_back = || {
        for queue in &queues {
            last = queue.launch(&kernel, &[64], &[&last]);
            model[..64].iter_mut().for_each(|word| *word = fold(*word, 1));
        }
        last.wait();
    };
    (0..2).for_each(|_| there_and_back());
    let [dispatches, sdma_copies] = growth(COPIES, there_and_back);
    assert!(session.read(&buffer) == model && counter("allocations") > before);
    queues.iter().for_each(|queue| queue.finish());
    let with_buffer = counter("allocations");
    drop((kernel, last, buffer));
    assert_eq!(counter("allocations"), with_buffer - 2);
    (dispatches + sdma_copies - 2) / 2
}

#[test]
fn gpus_that_reach_each_other_copy_directly() {
    simulated("gfx1100,gfx1101,bar=large", &[STAGE_ALL], || assert_eq!(crossings(), 1));
}

#[test]
fn gpus_behind_small_bars_copy_through_the_host() {
    simulated("gfx1100,gfx1101", &[STAGE_ALL], || assert_eq!(crossings(), 2));
}

#[test]
fn a_link_that_loses_data_is_not_used() {
    let output = simulated("gfx1100,gfx1101,bar=large,inject=peer", &[STAGE_ALL, LOG], || assert_eq!(crossings(), 2));
    assert_said(output, &["a trial copy gave wrong bytes"]);
}
