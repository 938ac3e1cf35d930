//! The kernels of the `interpreter` benchmark, through the whole simulator: a queue, translation and the caches, with a
//! system-scope acquire and release around each dispatch.
//!
//! The time is the CPU time of the process, so that the figure is for one core even on a busy machine.

use amdocl_sim_test_support as support;
use support::client::{CACHED, Gpu, KERNELS, Packet, Queue, counter, poke};

const ITEMS: u32 = 1 << 18;
const LANES: f64 = 32.0;
const ROUNDS: usize = 3;

const DEFINITIONS: [&str; 5] = [
    "-cl-std=CL2.0",
    "-DLOCAL_ID=__builtin_amdgcn_workitem_id_x()",
    "-DGROUP_ID=__builtin_amdgcn_workgroup_id_x()",
    "-DID=(GROUP_ID * 64 + LOCAL_ID)",
    r#"-DBARRIER=(__builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"), __builtin_amdgcn_s_barrier())"#,
];

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// The best of several rounds, in millions of lane-instructions a second.
fn rate(gpu: &Gpu, queue: &Queue, kernel: &str) -> f64 {
    let arrays = [(); 3].map(|()| gpu.buffer(u64::from(ITEMS) * 4, CACHED));
    for (array, index) in arrays.into_iter().flat_map(|array| (0..ITEMS).map(move |index| (array, index))) {
        array.set(index.into(), (0.3 + (index % 97) as f32 / 400.0).to_bits());
    }
    let packet = Packet::dispatch(gpu, gpu.kernel(kernel), arrays[0], arrays[1], 0).group(64).with(3, ITEMS);
    poke(packet.arguments() + 16, arrays[2].address);
    let round = |_| {
        let (start, before) = (cpu_seconds(), counter("wave_instructions"));
        queue.run(packet);
        (counter("wave_instructions") - before) as f64 * LANES / (cpu_seconds() - start) / 1e6
    };
    (0..ROUNDS).map(round).fold(0.0, f64::max)
}

fn main() {
    if std::env::var_os(KERNELS).is_none() {
        let code = support::code_object("bench.hsaco", &support::source("../benches/interpreter.cl"), &DEFINITIONS);
        print!("{}", support::succeed(support::simulated("", std::env::current_exe().unwrap()).env(KERNELS, code)));
        return;
    }
    let gpu = Gpu::open();
    let queue = Queue::new(&gpu);
    println!("Millions of lane-instructions a second\n\n| Kernel | wave32 |\n|---|---|");
    for kernel in ["triad", "polynomial", "hash", "divergent", "divide", "reduce", "gather"] {
        println!("| {kernel} | {:.0} |", rate(&gpu, &queue, kernel));
    }
}
