//! What firmware and waves do with a dispatch.

use std::collections::HashSet;

use crate::client::*;
use crate::harness::{passes, reports, stops};

const ENGINES: u32 = 6;
const NEEDS_SCRATCH: i64 = 0x400;

/// The units of 256 bytes that a wave of `packet` needs.
fn scratch_units(packet: Packet) -> u32 {
    (packet.0[6] * 32).div_ceil(256)
}

fn scratch(gpu: &Gpu, units: u32, waves: u32) -> Buffer {
    gpu.buffer((units * 256 * waves).into(), VRAM)
}

/// Submits `packet`, and answers the stall with `answer`.
fn stall(queue: &Queue, packet: Packet, answer: impl FnOnce()) -> Signal {
    let done = queue.submit(packet);
    eventually(|| queue.inactive.value() == NEEDS_SCRATCH);
    answer();
    queue.inactive.set(0);
    done
}

#[test]
fn failure_12_scratch() {
    fn with_stack(body: impl FnOnce(&Gpu, &Queue, Packet, u32, Buffer)) {
        let gpu = Gpu::open();
        let out = gpu.page(COHERENT);
        let packet = Packet::dispatch(&gpu, gpu.kernel("stack"), out, out, 3);
        body(&gpu, &Queue::new(&gpu), packet, scratch_units(packet), out);
    }
    // A size in units of 1024 bytes is too small, and the queue asks again.
    passes("", || {
        with_stack(|gpu, queue, packet, units, out| {
            let backing = scratch(gpu, units, 32 * ENGINES);
            let done = stall(queue, packet, || queue.set_scratch(backing, units.div_ceil(4), 32));
            eventually(|| queue.inactive.value() == NEEDS_SCRATCH);
            queue.set_scratch(backing, units, 32);
            queue.inactive.set(0);
            done.wait();
            assert_eq!((out.get(31), counter("scratch_stalls")), (93, 2));
        })
    });
    // A count of the whole device's waves runs past the backing, though one wave is launched.
    reports("", &["is not mapped"], || {
        with_stack(|gpu, queue, packet, units, _| {
            let backing = scratch(gpu, units, 32 * ENGINES);
            gpu.fault_of(|| _ = stall(queue, packet, || queue.set_scratch(backing, units, 32 * ENGINES)));
        })
    });
    // Firmware goes on using the fields that it has read.
    reports("", &["is not mapped"], || {
        with_stack(|gpu, queue, packet, units, _| {
            let [old, new] = [(); 2].map(|()| scratch(gpu, units, 32 * ENGINES));
            stall(queue, packet, || queue.set_scratch(old, units, 32)).wait();
            queue.set_scratch(new, units, 32);
            gpu.unmap(old).unwrap();
            assert_eq!(gpu.fault_of(|| _ = queue.submit(packet)).1, old.address);
        })
    });
    stops("", "a group of 2 waves would wait for ever", || {
        with_stack(|gpu, queue, packet, units, _| {
            stall(queue, packet.group(64), || queue.set_scratch(scratch(gpu, units, ENGINES), units, 1)).wait();
        })
    });
    // Scratch lent for one dispatch is handed back.
    passes("", || {
        with_stack(|gpu, queue, packet, units, _| {
            poke(queue.request.fields + 180, 0b10010_u32);
            stall(queue, packet, || queue.set_scratch(scratch(gpu, units, ENGINES), units, 1)).wait();
            eventually(|| queue.inactive.value() == 512);
        })
    });
}

#[test]
fn failure_16_nothing_starts_as_zero() {
    for name in ["unset_private", "unset_local", "unset_registers"] {
        passes("", || {
            let gpu = Gpu::open();
            let (queue, out) = (Queue::new(&gpu), gpu.page(COHERENT));
            let packet = Packet::dispatch(&gpu, gpu.kernel(name), out, out, 0);
            match scratch_units(packet) {
                0 => queue.run(packet),
                units => stall(&queue, packet, || queue.set_scratch(scratch(&gpu, units, ENGINES), units, 1)).wait(),
            }
            assert!((0..32).all(|item| out.get(item) != 0));
        });
    }
}

#[test]
fn failure_17_limits() {
    type Mistake = fn(Packet) -> Packet;
    let mistakes: [(&str, Mistake, u32, i64); 6] = [
        ("fill", |packet| packet.with(0, packet.0[0] & 0xffff), 16, 2),
        ("fill", |packet| packet.with(4, 0), 16, 2),
        ("fill", |packet| packet.with(7, 65537), 17, 4),
        ("fill", |packet| packet.with_address(8, 0), 18, 8),
        ("fill", |packet| packet.group(1025), 21, 64),
        ("greedy", |packet| packet.group(1024), 22, 128),
    ];
    for (kernel, mistake, code, inactive) in mistakes {
        for runtime in [true, false] {
            reports("", &["stops at dispatch packet 0"], || {
                let gpu = Gpu::open();
                if runtime {
                    gpu.enable_runtime().unwrap();
                }
                let (queue, out) = (Queue::new(&gpu), gpu.page(COHERENT));
                let (word, event) = queue.watch_errors();
                let done = queue.submit(mistake(Packet::dispatch(&gpu, gpu.kernel(kernel), out, out, 1)));
                if runtime {
                    gpu.wait(event, 0, 60_000).unwrap().unwrap();
                    assert_eq!(peek::<u64>(word), 1 << (code - 1));
                } else {
                    eventually(|| queue.inactive.value() == inactive);
                }
                assert_eq!(done.value(), 1);
            });
        }
    }
    stops("", "kernel 'unset_local' gives it 0 bytes of LDS, and it needs 256", || {
        let gpu = Gpu::open();
        let out = gpu.page(COHERENT);
        Queue::new(&gpu).run(Packet::dispatch(&gpu, gpu.kernel("unset_local"), out, out, 0).with(7, 0));
    });
    // The last group is partial.
    passes("", || {
        let gpu = Gpu::open();
        let out = gpu.page(COHERENT);
        Queue::new(&gpu).run(Packet::dispatch(&gpu, gpu.kernel("count"), out, out, 1).group(48).with(3, 100));
        assert_eq!(out.get(0), 100);
    });
}

#[test]
fn failure_18_approximate_math() {
    passes("", || {
        let gpu = Gpu::open();
        let (queue, input, out) = (Queue::new(&gpu), gpu.page(COHERENT), gpu.page(COHERENT));
        let value = |item: u64| 1.1 + item as f32;
        (0..256).for_each(|item| input.set(item, value(item).to_bits()));
        queue.run(Packet::dispatch(&gpu, gpu.kernel("reciprocal"), out, input, 0).group(256));
        let errors: HashSet<_> = (0..256).map(|item| out.get(item).abs_diff(value(item).recip().to_bits())).collect();
        assert_eq!(errors.into_iter().max(), Some(1));

        const DENORMALS_OF_FLOAT: u32 = 3 << 16;
        input.set(0, 1);
        for (mode, expected) in [(DENORMALS_OF_FLOAT, 2), (0, 0)] {
            let twice = gpu.kernel("twice");
            poke(twice.0 + 48, peek::<u32>(twice.0 + 48) & !DENORMALS_OF_FLOAT | mode);
            queue.run(Packet::dispatch(&gpu, twice, out, input, 2_f32.to_bits()));
            assert_eq!(out.get(0), expected);
        }
    });
}

#[test]
fn an_unknown_instruction_stops_it() {
    stops("", "image_get_resinfo", || {
        let gpu = Gpu::open();
        let out = gpu.page(COHERENT);
        Queue::new(&gpu).run(Packet::dispatch(&gpu, gpu.kernel("graphics"), out, out, 0));
    });
}
