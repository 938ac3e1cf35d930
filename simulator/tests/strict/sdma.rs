//! SDMA packets, and time.

use crate::client::*;
use crate::harness::{passes, stops};

#[test]
fn failure_20_field_widths() {
    const SIZE: u32 = (4 << 20) + 8;
    for (chip, last) in [("gfx906", 0), ("gfx1010", 0), ("gfx90a", 2), ("gfx1100", 2)] {
        passes(chip, || {
            let gpu = Gpu::open();
            let [source, target] = [(); 2].map(|()| gpu.buffer(SIZE.into(), COHERENT));
            source.set(0, 1);
            source.set(u64::from(SIZE / 4 - 1), 2);
            Sdma::new(&gpu).run(&Sdma::copy(source.address, target.address, SIZE));
            assert_eq!([target.get(0), target.get(u64::from(SIZE / 4 - 1))], [1, last]);
        });
    }
    stops("", "in the middle of SDMA packet", || Sdma::new(&Gpu::open()).run(&[1, 0, 0, 0]));
    stops("", "both count bytes", || {
        let sdma = Sdma::new(&Gpu::open());
        poke(sdma.doorbell, 7_u64);
        eventually(|| false);
    });
    stops("gfx906", "unknown to gfx906", || Sdma::new(&Gpu::open()).run(&[0x111, 0, 0, 0, 0]));
    stops("", "overran the ring", || Sdma::new(&Gpu::open()).run(&[0; 1024]));
}

#[test]
fn failure_20_ticks_are_not_nanoseconds() {
    passes("", || {
        let gpu = Gpu::open();
        let clocks = || gpu.ioctl(0x05, [0, 0, 0, 0, gpu.id.into()]).unwrap();
        let (queue, stamp) = (Queue::new(&gpu), gpu.page(COHERENT).address);
        poke(queue.request.fields + 180, 0b1010_u32);
        let [outer_start, start] = [clocks(), clocks()];
        let signal = queue.submit(Packet::of_type(3));
        signal.wait();
        Sdma::new(&gpu).run(&Sdma::packet(0x20d, stamp, &[]));
        linger();
        let [end, outer_end] = [clocks(), clocks()];
        assert!([start[0], peek(signal.0 + 32), peek(signal.0 + 40), peek(stamp), end[0]].is_sorted());
        assert!(start[0] > 1 << 50 && end[3] == 1_000_000_000);
        // A tick is 10 ns, and a little less.
        let ticks = (end[0] - start[0]) as f64;
        assert!(ticks * 9.999 < (outer_end[1] - outer_start[1]) as f64);
        assert!((outer_end[0] - outer_start[0]) as f64 * 10.0 > (end[1] - start[1]) as f64);
    });
}

#[test]
fn packets_poll_fill_add_and_wrap() {
    passes("", || {
        let gpu = Gpu::open();
        let (sdma, data) = (Sdma::new(&gpu), gpu.page(COHERENT));
        let poll = Sdma::packet(0xb000_0008, data.address, &[1, u32::MAX, 0xfff_0004]);
        let end = sdma.submit(&[poll, Sdma::packet(0x8000_000b, data.address + 16, &[7, 4])].concat());
        linger();
        assert_eq!(sdma.read_pointer(), 0);
        data.set(0, 1);
        eventually(|| sdma.read_pointer() == end);
        assert_eq!([3, 4, 5, 6].map(|index| data.get(index)), [0, 7, 7, 0]);

        let add = Sdma::packet(0x5e00_000a, data.address + 64, &[3, 0, 0, 0, 0]);
        (0..3).for_each(|_| sdma.run(&add.repeat(100)));
        assert_eq!(data.get(16), 900);
    });
}

#[test]
fn failure_19_no_pcie_atomics() {
    passes("pcie-atomics=off", || {
        assert_eq!(property("nodes/1/io_links/0", "flags"), Some(0b1101));
        let gpu = Gpu::open();
        let vram = gpu.page(VRAM);
        Queue::new(&gpu).run(Packet::dispatch(&gpu, gpu.kernel("count"), vram, vram, 1));
    });
    stops("pcie-atomics=off", "no PCIe atomics", || {
        let gpu = Gpu::open();
        Sdma::new(&gpu).run(&Sdma::packet(0x5e00_000a, gpu.signal().0 + 8, &[1, 0, 0, 0, 0]));
    });
    stops("pcie-atomics=off", "no PCIe atomics", || {
        let gpu = Gpu::open();
        let host = gpu.page(COHERENT);
        Queue::new(&gpu).run(Packet::dispatch(&gpu, gpu.kernel("count"), host, host, 1));
    });
}
