//! Waking up, and what must wake a client that would otherwise wait for ever.

use crate::client::*;
use crate::harness::{passes, reports};

#[test]
fn failure_13_lost_wake_up() {
    passes("", || {
        let gpu = Gpu::open();
        let (queue, signal, (event, mailbox)) = (Queue::new(&gpu), gpu.signal(), gpu.first_signal_event());
        poke(signal.0 + 16, [mailbox, event.into()]);
        queue.submit(Packet::of_type(3).with_address(14, signal.0));
        assert!(gpu.wait(event, 0, 60_000).unwrap().is_some());
        // That waiter consumed the event. A second one sleeps through it, unless it gives an age.
        assert_eq!(gpu.wait(event, 0, 10), Ok(None));
        assert_eq!(gpu.wait(event, 1, 10).unwrap().unwrap()[0], 2);
        assert_eq!(gpu.wait(event, 2, 10), Ok(None));
    });
    // An interrupt counts only if the mailbox was written.
    passes("", || {
        let gpu = Gpu::open();
        let (sdma, (event, mailbox)) = (Sdma::new(&gpu), gpu.first_signal_event());
        sdma.run(&[6, event]);
        assert_eq!(gpu.wait(event, 0, 0), Ok(None));
        sdma.run(&[Sdma::packet(0x3_0005, mailbox, &[event]), vec![6, event]].concat());
        assert!(gpu.wait(event, 0, 0).unwrap().is_some());
        assert_eq!(peek::<u64>(mailbox), u64::MAX);
    });
    passes("inject=lost-interrupt", || {
        let gpu = Gpu::open();
        let (sdma, (event, mailbox)) = (Sdma::new(&gpu), gpu.first_signal_event());
        sdma.run(&[Sdma::packet(0x3_0005, mailbox, &[event]), vec![6, event]].concat());
        assert_eq!(gpu.wait(event, 0, 0), Ok(None));
    });
}

#[test]
fn failure_13_interrupted_spurious_and_exhausted() {
    passes("inject=eintr@2", || {
        let gpu = Gpu::open();
        assert_eq!([gpu.ioctl(0x01, [0]), gpu.ioctl(0x01, [0])], [Err(libc::EINTR), Ok([pair(1, 17)])]);
    });
    passes("inject=spurious", || {
        let gpu = Gpu::open();
        let (event, _) = gpu.first_signal_event();
        assert_eq!([(); 2].map(|()| gpu.wait(event, 0, 1).unwrap().is_some()), [true, false]);
    });
    passes("", || {
        let gpu = Gpu::open();
        gpu.first_signal_event();
        assert_eq!(std::iter::repeat_with(|| gpu.event(0, 0)).position(|event| event == Err(libc::ENOSPC)), Some(4094));
    });
}

#[test]
fn failure_14_nothing_completes_after_a_fault_or_a_reset() {
    for (options, kind, phrase) in [("inject=fault@1", 8, "page fault"), ("inject=reset@1", 3, "was reset")] {
        reports(options, &[phrase], || {
            let gpu = Gpu::open();
            let (guilty, innocent, out) = (Queue::new(&gpu), Queue::new(&gpu), gpu.page(COHERENT));
            let [right, wrong] = [kind, 11 - kind].map(|kind| gpu.event(kind, 0).unwrap());
            let first = guilty.submit(Packet::dispatch(&gpu, gpu.kernel("fill"), out, out, 1));
            assert!(gpu.wait(right, 0, 60_000).unwrap().is_some());
            let second = innocent.submit(Packet::of_type(3));
            assert_eq!(gpu.wait(wrong, 0, 100), Ok(None));
            assert_eq!([first.value(), second.value()], [1, 1]);
        });
    }
}

#[test]
fn failure_14_traps() {
    // The kernel's own code reports an abort.
    reports("", &["kernel 'abort': abort: work-item (5, 0, 0)"], || {
        let gpu = Gpu::open();
        gpu.enable_runtime().unwrap();
        let (queue, out) = (Queue::new(&gpu), gpu.page(COHERENT));
        let (word, event) = queue.watch_errors();
        let done = queue.submit(Packet::dispatch(&gpu, gpu.kernel("abort"), out, out, 5));
        gpu.wait(event, 0, 60_000).unwrap().unwrap();
        assert_eq!((peek::<u64>(word), done.value()), (1, 1));
        Queue::new(&gpu).run(Packet::of_type(3));
    });
    // Without a trap handler, an exception parks the wave and tells the client nothing.
    reports("", &["kernel 'illegal': illegal instruction"], || {
        let gpu = Gpu::open();
        gpu.enable_runtime().unwrap();
        let (queue, out) = (Queue::new(&gpu), gpu.page(COHERENT));
        let (_, event) = queue.watch_errors();
        let done = queue.submit(Packet::dispatch(&gpu, gpu.kernel("illegal"), out, out, 0));
        eventually(|| counter("faults") == 1);
        assert_eq!((gpu.wait(event, 0, 100), done.value()), (Ok(None), 1));
    });
}
