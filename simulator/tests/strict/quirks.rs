//! What the faults of particular chips and kernels do to a client that ignores them.

use crate::client::*;
use crate::harness::{passes, reports, stops};

#[test]
fn cached_system_memory_hides_the_hosts_writes_from_an_agent_scope_acquire() {
    for (machine, seen) in [("", 2), ("inject=cached", 1)] {
        passes(machine, || {
            let gpu = Gpu::open();
            let (queue, input, out) = (Queue::new(&gpu), gpu.page(COHERENT), gpu.page(COHERENT));
            let add = Packet::dispatch(&gpu, gpu.kernel("add"), out, input, 0).fences(AGENT, SYSTEM);
            for value in [1, 2] {
                input.set(0, value);
                queue.run(add);
            }
            assert_eq!(out.get(0), seen);
        });
    }
}

#[test]
fn an_sdma_poll_ends_early_on_vega_and_mi100() {
    for (chip, passed) in [("gfx900", 3), ("gfx908", 3), ("gfx90a", 2), ("gfx1100", 2)] {
        passes(chip, || {
            let gpu = Gpu::open();
            let (sdma, data) = (Sdma::new(&gpu), gpu.page(COHERENT));
            for turn in 1..=3 {
                let poll = Sdma::packet(0xb000_0008, data.address, &[turn, u32::MAX, 0xfff_0004]);
                sdma.submit(&[poll, Sdma::packet(5, data.address + 4, &[turn])].concat());
            }
            // The third condition never holds.
            for turn in 1..=2 {
                eventually(|| counter("doorbells") > 0);
                linger();
                data.set(0, turn);
                eventually(|| data.get(1) >= turn);
            }
            linger();
            eventually(|| data.get(1) == passed);
        });
    }
}

#[test]
fn sdma0_of_gfx90a_only_uploads() {
    let download_on = |engine: usize| {
        let gpu = Gpu::open();
        let queues = [Sdma::new(&gpu), Sdma::new(&gpu)];
        queues[engine].run(&Sdma::copy(gpu.page(VRAM).address, gpu.page(COHERENT).address, 4));
    };
    stops("gfx90a", "must not copy to the host", || download_on(0));
    passes("gfx90a", || download_on(1));
}

#[test]
fn dirty_lines_outlive_their_buffer_where_an_unmap_does_not_flush() {
    let free_after = |release| {
        let gpu = Gpu::open();
        let (queue, out) = (Queue::new(&gpu), gpu.page(VRAM));
        queue.run(Packet::dispatch(&gpu, gpu.kernel("fill"), out, out, 5).fences(SYSTEM, release));
        gpu.unmap(out).and_then(|()| gpu.free(out)).unwrap();
        queue.run(Packet::of_type(3));
    };
    stops("linux=5.15", "freed with dirty lines", || free_after(AGENT));
    passes("linux=5.15", || free_after(SYSTEM));
    passes("", || free_after(AGENT));
}

#[test]
fn the_read_index_lags_on_gfx942() {
    for (chip, index) in [("gfx942", 0), ("gfx90a", 1)] {
        passes(&format!("{chip},kernel=lax"), || {
            let gpu = Gpu::open();
            let (queue, gate) = (Queue::new(&gpu), gpu.signal());
            let (_, first) = queue.write(Packet::of_type(3));
            let second = queue.submit(Packet::wait_for(gate));
            first.wait();
            assert_eq!(queue.read_index(), index);
            gate.set(0);
            second.wait();
            assert_eq!(queue.read_index(), 2);
        });
    }
}

#[test]
fn a_suspended_card_does_not_answer_when_the_runtime_is_enabled() {
    reports("gfx1103,gfx1201", &["MES failed to respond: GPU 1"], || Gpu::open().enable_runtime().unwrap());
    passes("gfx1103,gfx1030", || Gpu::open().enable_runtime().unwrap());
}

#[test]
fn the_record_of_a_reset_is_empty_before_linux_6_8() {
    for (linux, is_empty) in [("6.7", true), ("6.8", false)] {
        reports(&format!("linux={linux},inject=reset"), &["was reset"], || {
            let gpu = Gpu::open();
            let (queue, event, out) = (Queue::new(&gpu), gpu.event(3, 0).unwrap(), gpu.page(VRAM));
            queue.submit(Packet::dispatch(&gpu, gpu.kernel("fill"), out, out, 0));
            assert_eq!(gpu.wait(event, 0, 60_000).unwrap().unwrap()[..4] == [0; 4], is_empty);
        });
    }
}
