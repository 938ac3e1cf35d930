//! The API on simulated GPUs, and contexts that mix devices.

use crate::ordering::run_random_graph;
use crate::support::cl::*;
use crate::support::*;
use crate::{FOLD, fold};

#[test]
fn every_other_test_passes_on_the_gpu() {
    repeat_all_on_simulated_gpu();
}

#[test]
fn a_random_graph_keeps_its_order_across_the_cpu_and_a_gpu() {
    simulated("gfx1100", &[], || {
        (1..4).for_each(|seed| run_random_graph(&[&Device::cpu(), &Device::gpu()], 400, seed))
    });
}

#[test]
fn a_random_graph_keeps_its_order_across_two_gpus() {
    simulated("gfx1100,gfx1100", &[], || {
        let devices = Device::all(CL_DEVICE_TYPE_ALL);
        run_random_graph(&[&devices[0], &devices[1]], 400, 1);
        run_random_graph(&[&devices[0], &devices[1], &devices[2]], 400, 2);
    });
}

#[test]
fn devices_write_their_own_sub_buffers_side_by_side() {
    simulated("gfx1100", &[], || {
        let devices = [Device::cpu(), Device::gpu()];
        let context = Context::new(&devices.each_ref());
        let (kernel, whole) = (context.build(FOLD, "").kernel("fold"), context.buffer(&[1u32; 96]));
        let queues = devices.each_ref().map(|device| context.queue(device, 0));
        let parts = [0..32, 64..96].map(|range| whole.try_part(range, 0).unwrap());
        for turn in 0..4 {
            let launches = [0, 1].map(|part| {
                kernel.set_all(&[&parts[part], &(part as u32)]);
                queues[(part + turn) % 2].launch(&kernel, &[32], &[])
            });
            launches.iter().for_each(Event::wait);
        }
        let after = |k| [k; 4].into_iter().fold(1, fold);
        queues
            .iter()
            .for_each(|queue| assert_eq!(queue.read(&whole), [[after(0); 32], [1; 32], [after(1); 32]].concat()));
    });
}

#[test]
fn a_buffer_that_is_only_read_crosses_once() {
    simulated("gfx1100", &[("AMDOCL_GPU_SDMA", "1")], || {
        let devices = [Device::cpu(), Device::gpu()];
        let context = Context::new(&devices.each_ref());
        let queues = devices.each_ref().map(|device| context.queue(device, 0));
        let kernel =
            context.build("kernel void k(constant uint *in, global uint *out) { *out += in[5]; }", "").kernel("k");
        let (input, sums) = (context.buffer(&[3u32; 4096]), [(); 2].map(|()| context.buffer(&[0u32])));
        let round = || {
            for (queue, sum) in queues.iter().zip(&sums) {
                kernel.set_all(&[&input, sum]);
                queue.launch(&kernel, &[1], &[]).wait();
            }
            counter("sdma_copies")
        };
        let first = round();
        assert!(first > 0);
        assert_eq!([round(), round()], [first; 2]);
        assert_eq!(sums.each_ref().map(|sum| queues[0].read(sum)), [[9]; 2]);
    });
}

#[test]
fn the_cpu_works_in_a_context_whose_gpu_cannot_be_opened() {
    simulated("gfx1100,inject=busy", &[], || {
        let (cpu, gpu) = (Device::cpu(), Device::gpu());
        let context = Context::new(&[&gpu, &cpu]);
        assert!(context.try_queue(&gpu, &[0]).is_err());
        let (kernel, buffer) = (context.build(FOLD, "").kernel("fold"), context.buffer(&[1u32; 8]));
        kernel.set_all(&[&buffer, &2u32]);
        let queue = context.queue(&cpu, 0);
        queue.launch(&kernel, &[8], &[]);
        assert_eq!(queue.read(&buffer), [fold(1, 2); 8]);
    });
}

#[test]
fn gpus_of_one_model_have_different_uuids() {
    simulated("gfx1100,gfx1100", &[], || {
        const CL_DEVICE_UUID: cl_uint = 0x106a;
        let uuids: Vec<[u8; 16]> = Device::all(CL_DEVICE_TYPE_GPU).iter().map(|gpu| gpu.info(CL_DEVICE_UUID)).collect();
        assert_ne!(uuids[0], uuids[1]);
    });
}
