//! Fences, caches and the HDP.

use crate::client::*;
use crate::harness::passes;

#[test]
fn failure_04_missing_release() {
    passes("", || {
        let gpu = Gpu::open();
        let (queue, sdma, fill) = (Queue::new(&gpu), Sdma::new(&gpu), gpu.kernel("fill"));
        let (host, vram, copy) = (gpu.page(CACHED), gpu.page(VRAM), gpu.page(COHERENT));
        let look = || {
            sdma.run(&Sdma::copy(vram.address, copy.address, 4));
            [host.get(0), copy.get(0)]
        };
        for out in [host, vram] {
            queue.run(Packet::dispatch(&gpu, fill, out, out, 5).fences(SYSTEM, AGENT));
        }
        assert_eq!(look(), [0, 0xa5a5_a5a5]);
        // The rest of the page remains the host's.
        host.set(32, 8);
        queue.run(Packet::of_type(3).fences(NONE, SYSTEM));
        assert_eq!((look(), host.get(32), counter("system_releases")), ([5, 5], 8, 1));

        queue.run(Packet::dispatch(&gpu, fill, vram, vram, 6).fences(AGENT, AGENT));
        sdma.run(&[0x111, 0, 0x8040_0000, 0, 0]);
        assert_eq!(look()[1], 6);
    });
}

#[test]
fn failure_05_missing_acquire() {
    // Of what the host wrote.
    passes("", || {
        let gpu = Gpu::open();
        let (queue, input, out) = (Queue::new(&gpu), gpu.page(CACHED), gpu.page(COHERENT));
        let add = Packet::dispatch(&gpu, gpu.kernel("add"), out, input, 0);
        for (value, scope, seen) in [(1, SYSTEM, 1), (2, AGENT, 1), (3, SYSTEM, 3)] {
            input.set(0, value);
            queue.run(add.fences(scope, SYSTEM));
            assert_eq!(out.get(0), seen);
        }
    });
    // Of arguments, though their memory is coherent.
    passes("", || {
        let gpu = Gpu::open();
        let (queue, out) = (Queue::new(&gpu), gpu.page(COHERENT));
        let fill = Packet::dispatch(&gpu, gpu.kernel("fill"), out, out, 0);
        for (value, scope, seen) in [(1, AGENT, 1), (2, NONE, 1), (3, AGENT, 3)] {
            poke::<u32>(fill.arguments() + 16, value);
            queue.run(fill.fences(scope, SYSTEM));
            assert_eq!(out.get(0), seen);
        }
    });
    // Of what another kernel wrote.
    passes("", || {
        let gpu = Gpu::open();
        let (queue, middle, out) = (Queue::new(&gpu), gpu.page(VRAM), gpu.page(COHERENT));
        let (fill, add) = (gpu.kernel("fill"), gpu.kernel("add"));
        for (value, release, acquire, seen) in [(1, AGENT, AGENT, 1), (2, AGENT, NONE, 1), (3, NONE, AGENT, 2)] {
            queue.run(Packet::dispatch(&gpu, fill, middle, middle, value).fences(AGENT, release));
            queue.run(Packet::dispatch(&gpu, add, out, middle, 0).fences(acquire, AGENT));
            assert_eq!(out.get(0), seen);
        }
    });
}

#[test]
fn failure_06_new_code_at_an_old_address() {
    passes("", || {
        let gpu = Gpu::open();
        let (queue, out, fill, seven) = (Queue::new(&gpu), gpu.page(COHERENT), gpu.kernel("fill"), gpu.kernel("seven"));
        let packet = Packet::dispatch(&gpu, fill, out, out, 1);
        queue.run(packet);
        poke(fill.entry(), peek::<[u8; 256]>(seven.entry()));
        queue.run(packet);
        assert_eq!(out.get(0), 1);
        queue.run(Packet::invalidate(&gpu, COHERENT));
        queue.run(packet);
        assert_eq!(out.get(0), 7);
    });
}

#[test]
fn failure_07_undrained_hdp() {
    passes("bar=large", || {
        let gpu = Gpu::open();
        let (queue, vram, out) = (Queue::new(&gpu), gpu.page(VRAM | PUBLIC), gpu.page(COHERENT));
        let (mmio, sdma) = (gpu.allocate(4096, 0x9400_0010).unwrap(), Sdma::new(&gpu));
        let add = Packet::dispatch(&gpu, gpu.kernel("add"), out, vram, 0);
        let seen = || {
            queue.run(add);
            out.get(0)
        };
        vram.set(0, 1);
        assert_ne!(seen(), 1);
        mmio.set(0, 1);
        assert_eq!(seen(), 1);
        vram.set(0, 2);
        assert_eq!(seen(), 1);
        sdma.run(&[8, 0, 0x8000_0000, 0, 0, 0]);
        assert_eq!(seen(), 2);

        queue.run(Packet::dispatch(&gpu, gpu.kernel("fill"), vram, vram, 3));
        mmio.set(0, 1);
        assert_eq!([vram.get(0), seen()], [3, 3]);
    });
}

#[test]
fn a_write_outlives_another_pin_of_its_page() {
    passes("", || {
        const CACHED_USER: u32 = 0xc000_0004;
        let gpu = Gpu::open();
        let (queue, first, address) = (Queue::new(&gpu), gpu.page(CACHED_USER), reserve(4096));
        let handle = gpu.ioctl(0x16, [address, 4096, 0, first.address, pair(gpu.id, CACHED_USER)]).unwrap()[2];
        let second = Buffer { address, handle };
        gpu.map(second).unwrap();
        queue.run(Packet::dispatch(&gpu, gpu.kernel("add"), second, first, 4).fences(SYSTEM, AGENT));
        gpu.unmap(first).and_then(|()| gpu.free(first)).unwrap();
        queue.run(Packet::of_type(3));
        assert_eq!(first.get(0), 4);
    });
}

#[test]
fn writes_that_overflow_the_cache_all_arrive() {
    passes("", || {
        const PAGES: u64 = 160 * 32;
        let gpu = Gpu::open();
        let (queue, scatter, out) = (Queue::new(&gpu), gpu.kernel("scatter"), gpu.buffer(PAGES * 4096, CACHED));
        for first in (0..PAGES).step_by(256) {
            let part = Buffer { address: out.address + first * 4096, ..out };
            queue.submit(Packet::dispatch(&gpu, scatter, part, part, 1024).group(256).fences(AGENT, AGENT));
        }
        queue.run(Packet::of_type(3));
        assert!((0..PAGES).all(|page| [out.get(page * 1024), out.get(page * 1024 + 1)] == [1, 0]));
    });
}
