//! Making queues, and the ring's protocol.

use crate::client::*;
use crate::harness::{passes, reports, stops};

fn create(change: impl FnOnce(&Gpu, &mut QueueRequest)) -> Result<()> {
    let gpu = Gpu::open();
    let mut request = QueueRequest::new(&gpu);
    change(&gpu, &mut request);
    request.create(&gpu).map(drop)
}

#[test]
fn failure_01_queue_buffers() {
    type Mistake = fn(&Gpu, &mut QueueRequest);
    let mistakes: [(&str, Mistake); 6] = [
        ("the ring", |gpu, request| request.ring = gpu.buffer(8192, COHERENT).address),
        ("the write pointer at", |gpu, request| request.fields = gpu.buffer(8192, COHERENT).address),
        ("not in GTT", |gpu, request| request.fields = gpu.page(USER).address),
        ("the EOP buffer", |gpu, request| request.eop = gpu.buffer(8192, VRAM).address + 4096),
        ("the control stack", |_, request| request.control_stack_size += 4096),
        ("the save area has", |_, request| request.save_area_size -= 4096),
    ];
    for (phrase, mistake) in mistakes {
        for options in ["kernel=exact", "kernel=atleast"] {
            reports(options, &[phrase], || assert_eq!(create(mistake), Err(libc::EINVAL)));
        }
        passes("kernel=lax", || create(mistake).unwrap());
    }
    let larger: Mistake = |gpu, request| {
        request.save_area = gpu.buffer(0x2c0_3000, COHERENT).address;
        request.save_area_size += 4096;
    };
    reports("kernel=exact", &["the kernel wants 0x2bea000"], || assert_eq!(create(larger), Err(libc::EINVAL)));
    passes("kernel=atleast", || {
        assert_eq!(property("nodes/1", "cwsr_size"), Some(0x2be_a000));
        create(larger).unwrap();
    });
}

#[test]
fn failure_08_publishing() {
    stops("", "changed after its header was published", || {
        let gpu = Gpu::open();
        let queue = Queue::new(&gpu);
        let (index, signal) = queue.write(Packet::of_type(3));
        // Two trips through another queue: the GPU has looked at every ring in between.
        let other = Queue::new(&gpu);
        (0..3).for_each(|_| other.run(Packet::of_type(3)));
        poke(queue.slot(index) + 48, 1_u32);
        queue.ring(index);
        signal.wait();
    });
    stops("", "ring the last packet's index", || {
        let gpu = Gpu::open();
        let queue = Queue::new(&gpu);
        let (index, signal) = queue.write(Packet::of_type(3));
        queue.ring(index + 1);
        signal.wait();
    });
    passes("", || {
        let gpu = Gpu::open();
        let queue = Queue::new(&gpu);
        let [(_, first), (index, second)] = [(); 2].map(|()| queue.write(Packet::of_type(3)));
        queue.ring(index - 1);
        first.wait();
        linger();
        assert_eq!(second.value(), 1);
        queue.ring(index);
        second.wait();
    });
}

#[test]
fn failure_11_full_ring() {
    let flood = |waits_for_room: bool| {
        let gpu = Gpu::open();
        let queue = QueueRequest { ring_size: 1024, ..QueueRequest::new(&gpu) }.create(&gpu).unwrap();
        let signal = gpu.signal();
        signal.set(40);
        for index in 0..40 {
            eventually(|| !waits_for_room || index - queue.read_index() < 16);
            queue.submit(Packet::of_type(3).with_address(14, signal.0));
        }
        signal.wait();
    };
    passes("stall=20", || flood(true));
    stops("stall=1000", "overran the ring of 16 slots", || flood(false));
}

#[test]
fn failure_10_missing_order() {
    /// Counts the rounds in which a reader overtakes its writer. `submit` gets both, and returns their signals.
    fn overtaken(submit: impl Fn(&Gpu, [&Queue; 2], [Packet; 2]) -> [Signal; 2]) -> usize {
        let gpu = Gpu::open();
        let (first, second, fill, add) = (Queue::new(&gpu), Queue::new(&gpu), gpu.kernel("fill"), gpu.kernel("add"));
        let round = |_: &u32| {
            let (middle, out) = (gpu.page(COHERENT), gpu.page(COHERENT));
            let packets =
                [Packet::dispatch(&gpu, fill, middle, middle, 5), Packet::dispatch(&gpu, add, out, middle, 1)];
            submit(&gpu, [&first, &second], packets).into_iter().for_each(Signal::wait);
            out.get(0) != 6
        };
        (0..32).filter(round).count()
    }
    let together = |queue: &Queue, packets: [Packet; 2]| {
        let [(_, first), (index, second)] = packets.map(|packet| queue.write(packet));
        queue.ring(index);
        [first, second]
    };
    passes("", || assert_eq!(overtaken(|_, [queue, _], packets| together(queue, packets)), 0));
    passes("", || assert!(overtaken(|_, [queue, _], packets| together(queue, packets.map(Packet::unordered))) > 0));

    let across = |gpu: &Gpu, [first, second]: [&Queue; 2], [writer, reader]: [Packet; 2], waits: bool| {
        let start = gpu.signal();
        first.submit(Packet::wait_for(start));
        let written = first.submit(writer);
        second.submit(Packet::wait_for(if waits { written } else { start }));
        let read = second.submit(reader);
        std::thread::sleep(std::time::Duration::from_millis(2));
        start.set(0);
        [written, read]
    };
    passes("", || assert_eq!(overtaken(|gpu, queues, packets| across(gpu, queues, packets, true)), 0));
    passes("", || assert!(overtaken(|gpu, queues, packets| across(gpu, queues, packets, false)) > 0));
}

#[test]
fn unknown_packets_stop_it() {
    stops("", "packet 0 is unknown", || Queue::new(&Gpu::open()).run(Packet::of_type(9)));
    stops("", "unknown PM4 command 0x37", || {
        let gpu = Gpu::open();
        let packet = Packet::invalidate(&gpu, COHERENT);
        poke(pair(packet.0[2], packet.0[3]), 0xc006_3700_u32);
        Queue::new(&gpu).run(packet);
    });
    stops("", "SDMA packet at byte 0 is unknown", || Sdma::new(&Gpu::open()).run(&[0x77]));
}

#[test]
fn a_spinning_kernel_blocks_neither_other_queues_nor_its_own_destruction() {
    passes("", || {
        let gpu = Gpu::open();
        let (stuck, free, flag, out) = (Queue::new(&gpu), Queue::new(&gpu), gpu.page(COHERENT), gpu.page(COHERENT));
        let spin = Packet::dispatch(&gpu, gpu.kernel("spin"), out, flag, 3);
        let released = stuck.submit(spin);
        free.run(Packet::dispatch(&gpu, gpu.kernel("fill"), flag, flag, 1));
        released.wait();
        assert_eq!(out.get(0), 3);

        flag.set(0, 0);
        let abandoned = stuck.submit(spin);
        eventually(|| stuck.read_index() == 2);
        gpu.ioctl(0x03, [stuck.id]).unwrap();
        flag.set(0, 1);
        free.run(Packet::of_type(3));
        assert_eq!(abandoned.value(), 1);
    });
}
