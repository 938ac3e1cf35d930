//! Translation, permissions and lifetimes.

use crate::client::*;
use crate::harness::{passes, reports, segfaults, stops};

const NOT_PRESENT: [bool; 3] = [true, false, false];
const READ_ONLY: [bool; 3] = [false, true, false];
const NO_EXECUTE: [bool; 3] = [false, false, true];

/// The fault of running `fill` on `out`.
fn fault_of_filling(gpu: &Gpu, out: Buffer) -> ([bool; 3], u64) {
    gpu.fault_of(|| _ = Queue::new(gpu).submit(Packet::dispatch(gpu, gpu.kernel("fill"), out, out, 1)))
}

#[test]
fn failure_02_host_memory_that_was_never_mapped() {
    reports("", &["kernel 'fill'", "is not mapped"], || {
        let gpu = Gpu::open();
        let out = gpu.allocate(4096, USER).unwrap();
        assert_eq!(fault_of_filling(&gpu, out), (NOT_PRESENT, out.address));
        assert_eq!(out.get(0), 0);
    });
    reports("", &["the firmware of queue 0"], || {
        let (gpu, signal) = (Gpu::open(), reserve(64));
        let fault = gpu.fault_of(|| _ = Queue::new(&gpu).submit(Packet::of_type(3).with_address(14, signal)));
        assert_eq!(fault, (NOT_PRESENT, signal));
    });
    passes("", || {
        let gpu = Gpu::open();
        let out = gpu.page(USER);
        Queue::new(&gpu).run(Packet::dispatch(&gpu, gpu.kernel("fill"), out, out, 9));
        assert_eq!([out.get(31), out.get(32)], [9, 0]);
    });
}

#[test]
fn a_bad_access_names_kernel_work_item_and_address() {
    reports(
        "",
        &["kernel 'scatter'", "bad write to 0x", "work-item (11, 0, 0)", "304 bytes past the 4096 bytes"],
        || {
            let gpu = Gpu::open();
            let out = gpu.page(VRAM);
            gpu.fault_of(|| _ = Queue::new(&gpu).submit(Packet::dispatch(&gpu, gpu.kernel("scatter"), out, out, 100)));
        },
    );
}

#[test]
fn failure_03_vram_beyond_the_bar() {
    segfaults("", || Gpu::open().page(VRAM).set(0, 1));
    passes("", || {
        assert_eq!(property("nodes/1/mem_banks/0", "heap_type"), Some(2));
        assert_eq!(Gpu::open().allocate(4096, VRAM | PUBLIC).unwrap_err(), libc::EINVAL);
    });
    for options in ["bar=large", "gfx1103"] {
        passes(options, || {
            assert_eq!(property("nodes/1/mem_banks/0", "heap_type"), Some(1));
            Gpu::open().page(VRAM | PUBLIC).set(0, 1);
        });
    }
}

#[test]
fn failure_09_reuse_while_in_flight() {
    // The slot is retired before the kernel has run, or even read its input.
    passes("", || {
        let gpu = Gpu::open();
        let (queue, flag, out) = (Queue::new(&gpu), gpu.page(COHERENT), gpu.page(COHERENT));
        let done = queue.submit(Packet::dispatch(&gpu, gpu.kernel("spin"), out, flag, 1));
        eventually(|| queue.read_index() == 1);
        assert_eq!(done.value(), 1);
    });
    // Arguments are read late.
    passes("stall=500", || {
        let gpu = Gpu::open();
        let (queue, out) = (Queue::new(&gpu), gpu.page(COHERENT));
        let packet = Packet::dispatch(&gpu, gpu.kernel("fill"), out, out, 1);
        let done = queue.submit(packet);
        poke(packet.arguments() + 16, 2_u32);
        done.wait();
        assert_eq!(out.get(0), 2);
    });
    reports("", &["kernel 'spin'", "is not mapped"], || {
        let gpu = Gpu::open();
        let (queue, flag) = (Queue::new(&gpu), gpu.page(COHERENT));
        queue.submit(Packet::dispatch(&gpu, gpu.kernel("spin"), flag, flag, 1));
        eventually(|| queue.read_index() == 1);
        assert_eq!(gpu.free(flag), Err(libc::EBUSY));
        let fault = gpu.fault_of(|| gpu.unmap(flag).and_then(|()| gpu.free(flag)).unwrap());
        assert_eq!(fault, (NOT_PRESENT, flag.address));
    });
    stops("", "its memory has been reused", || {
        let gpu = Gpu::open();
        let (queue, start) = (Queue::new(&gpu), gpu.signal());
        let done = queue.submit(Packet::wait_for(start));
        poke(done.0, 0x1234_u64);
        start.set(0);
        done.wait();
    });
}

#[test]
fn a_live_queue_keeps_its_buffers_mapped() {
    passes("", || {
        let gpu = Gpu::open();
        let ring = gpu.page(COHERENT);
        let queue = QueueRequest { ring: ring.address, ..QueueRequest::new(&gpu) }.create(&gpu).unwrap();
        assert_eq!(gpu.unmap(ring), Err(libc::EBUSY));
        gpu.ioctl(0x03, [queue.id]).unwrap();
        gpu.unmap(ring).unwrap();
        gpu.free(ring).unwrap();
        assert_eq!(gpu.free(ring), Err(libc::EINVAL));
    });
}

#[test]
fn failure_15_permissions() {
    reports("", &["kernel 'fill'", "is not writable"], || {
        let gpu = Gpu::open();
        let out = gpu.page(COHERENT & !WRITABLE);
        assert_eq!(fault_of_filling(&gpu, out), (READ_ONLY, out.address));
    });
    let data = COHERENT & !EXECUTABLE;
    let mistakes: [&dyn Fn(&Gpu); 3] = [
        &|gpu| {
            let out = gpu.page(COHERENT);
            Queue::new(gpu).submit(Packet::dispatch(gpu, gpu.load("fill", data), out, out, 1));
        },
        &|gpu| _ = Queue::new(gpu).submit(Packet::invalidate(gpu, data)),
        &|gpu| {
            let request = QueueRequest { ring: gpu.page(data).address, ..QueueRequest::new(gpu) };
            request.create(gpu).unwrap().submit(Packet::of_type(3));
        },
    ];
    for mistake in mistakes {
        reports("", &["is not executable"], || {
            let gpu = Gpu::open();
            assert_eq!(gpu.fault_of(|| mistake(&gpu)).0, NO_EXECUTE);
        });
    }
}

#[test]
fn failure_19_user_pages_that_go_away() {
    reports("", &["user memory that the program has unmapped"], || {
        let gpu = Gpu::open();
        let (queue, out) = (Queue::new(&gpu), gpu.page(USER));
        let packet = Packet::dispatch(&gpu, gpu.kernel("fill"), out, out, 1).with_address(14, gpu.signal().0);
        // The first run leaves nothing to be loaded later, which could fill the hole.
        queue.run(packet);
        // SAFETY: nothing refers to the page.
        unsafe { libc::munmap(out.address as _, 4096) };
        assert_eq!(gpu.ioctl(0x16, [out.address, 4096, 0, out.address, pair(gpu.id, USER)]), Err(libc::EFAULT));
        assert_eq!(gpu.fault_of(|| _ = queue.submit(packet)), (NOT_PRESENT, out.address));
    });
}

#[test]
fn failure_19_no_memory() {
    passes("vram=8", || {
        let gpu = Gpu::open();
        let most = gpu.allocate(6 << 20, VRAM).unwrap();
        assert_eq!(gpu.ioctl(0x23, [0, gpu.id.into()]).unwrap()[0], 2 << 20);
        assert_eq!(gpu.allocate(4 << 20, VRAM).unwrap_err(), libc::ENOMEM);
        gpu.free(most).unwrap();
        gpu.allocate(4 << 20, VRAM).unwrap();
        assert_eq!([counter("allocations"), counter("vram_bytes")], [1, 4 << 20]);
    });
    passes("inject=alloc@2+map@1+userptr+mmio", || {
        let gpu = Gpu::open();
        let buffer = gpu.allocate(4096, COHERENT).unwrap();
        assert_eq!(gpu.allocate(4096, COHERENT).unwrap_err(), libc::ENOMEM);
        assert_eq!([gpu.map(buffer), gpu.map(buffer)], [Err(libc::ENOMEM), Ok(())]);
        assert_eq!(gpu.allocate(4096, USER).unwrap_err(), libc::EFAULT);
        assert_eq!(gpu.allocate(4096, 0x9400_0010).unwrap_err(), libc::ENOMEM);
    });
}

#[test]
fn another_gpu_reaches_vram_only_through_a_large_bar() {
    for (options, expected) in [("gfx1100,gfx90a", Err(libc::EINVAL)), ("gfx1100,gfx90a,bar=large", Ok(()))] {
        passes(options, || {
            let (first, second) = (Gpu::open(), Gpu::open_node(2).unwrap());
            assert_eq!(second.map(first.page(COHERENT)), Ok(()));
            assert_eq!(second.map(first.page(VRAM)), expected);
        });
    }
}
