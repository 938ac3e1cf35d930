//! Simulated GPUs, and contexts that mix devices.

use std::os::fd::IntoRawFd;

use crate::addresses::{ADDRESS, FIXED, set_address};
use crate::external::{self, DEVICES, DMA_BUF, OPAQUE};
use crate::support::cl::*;
use crate::support::*;
use crate::svm::{self, COARSE, FINE, Svm};
use crate::usm::{self, DEVICE, HOST};
use crate::{KERNELS, NULL, buffer_with, words};

/// Two GPUs and the CPU, with a queue for each.
fn all_devices() -> (Vec<Device>, Context, Vec<Queue>) {
    let devices = Device::all(CL_DEVICE_TYPE_ALL);
    let context = Context::new(&Vec::from_iter(&devices));
    let queues = devices.iter().map(|device| context.queue(device, 0)).collect();
    (devices, context, queues)
}

#[test]
fn every_other_test_passes_on_the_gpu() {
    repeat_all_on_simulated_gpu();
}

#[test]
fn one_address_serves_two_gpus_and_the_cpu() {
    simulated("gfx1100,gfx1103", &[], || {
        let (_, context, queues) = all_devices();
        let kernel = context.build(KERNELS, "").kernel("fold");
        for flags in [COARSE, FINE] {
            let (svm, mut wanted) = (Svm::new(&context, flags, 1500), 1);
            let mut last = svm::fill(&queues[0], svm.start, wanted, 6000).unwrap();
            for (k, device) in (0..).zip([1, 0, 2, 1, 2, 0, 1]) {
                last = queues[device].launch(svm::point(&kernel, svm.start, k), &[1500], &[&last]);
                wanted = fold(wanted, k);
            }
            last.wait();
            assert_eq!(svm.read(&queues[0]), [wanted; 1500]);
        }
    });
}

#[test]
fn coarse_memory_needs_no_mapping_to_be_the_hosts_side_of_a_read_or_a_write() {
    simulated("gfx1100", &[], || {
        let (_, context, queues) = all_devices();
        let (kernel, buffer) = (context.build(KERNELS, "").kernel("fold"), context.buffer(&[0u32; 8]));
        for queue in &queues {
            let svm = Svm::new(&context, COARSE, 8);
            let on_gpu = |k| queues[0].launch(svm::point(&kernel, svm.start, k), &[8], &[]).wait();
            svm::fill(&queues[0], svm.start, 1, 32).unwrap();
            on_gpu(2);
            let (raw, memory, pointer) = (queue.raw(), buffer.raw(), svm.start.cast());
            let write = |count, waits, event| unsafe {
                clEnqueueWriteBuffer(raw, memory, CL_FALSE, 0, 32, pointer, count, waits, event)
            };
            queue.try_enqueue(&[], write).unwrap().wait();
            assert_eq!(queue.read(&buffer), [fold(1, 2); 8]);

            queue.write(&buffer, 0, &[9; 8]);
            let read = |count, waits, event| unsafe {
                clEnqueueReadBuffer(raw, memory, CL_FALSE, 0, 32, pointer, count, waits, event)
            };
            queue.try_enqueue(&[], read).unwrap().wait();
            on_gpu(3);
            assert_eq!(svm.read(&queues[0]), [fold(9, 3); 8]);
        }
    });
}

#[test]
fn a_buffer_follows_its_address_from_device_to_device() {
    simulated("gfx1100,gfx1100", &[], || {
        let (_, context, queues) = all_devices();
        let (kernel, buffer) =
            (context.build(KERNELS, "").kernel("fold"), buffer_with(&context, &FIXED, 0, 8, NULL).unwrap());
        queues[2].write(&buffer, 0, &[1; 8]);
        kernel.try_set(1, &1u32).unwrap();
        for (queue, address) in queues.iter().zip(buffer.memory.try_info(ADDRESS).unwrap()) {
            set_address(&kernel, 0, address).unwrap();
            queue.launch(&kernel, &[8], &[]).wait();
        }
        assert_eq!(queues[0].read(&buffer), [40; 8]);
    });
}

#[test]
fn any_queue_copies_any_devices_memory_but_only_its_own_works_on_it() {
    simulated("gfx1100,gfx1100", &[], || {
        let (devices, context, queues) = all_devices();
        let [a, b, c, d] = [0, 0, 1, 2].map(|device| usm::allocate(&context, DEVICE, &devices[device], 300));
        let coarse = Svm::new(&context, COARSE, 300);
        for (seed, queue) in (1..).zip(&queues) {
            let (mut sent, mut received) = (Vec::from_iter((0..300).map(|index| index * seed)), vec![0; 300]);
            for pair in
                [sent.as_mut_ptr(), coarse.start, a, b, c, d, a, coarse.start, c, received.as_mut_ptr()].windows(2)
            {
                usm::copy(queue, pair[1], pair[0], 300).unwrap();
            }
            queue.finish();
            assert_eq!(received, sent);
        }
        assert_eq!([1, 2].map(|other| usm::fill(&queues[other], a, 0, 1).err()), [Some(CL_INVALID_VALUE); 2]);
        let kernel = context.build(KERNELS, "").kernel("fold");
        let launch = |other: usize| queues[other].try_launch(svm::point(&kernel, a, 0), None, &[1], None, &[]).err();
        assert_eq!([1, 2].map(launch), [Some(CL_INVALID_OPERATION); 2]);
        assert_eq!(svm::map(&queues[0], CL_MAP_READ, a, 4), Err(CL_INVALID_VALUE));
        assert_eq!(buffer_with(&context, &[], CL_MEM_COPY_HOST_PTR, 1, a).err(), Some(CL_INVALID_HOST_PTR));
    });
}

#[test]
fn kernels_on_shared_memory_cost_no_copy_and_no_flush() {
    simulated("gfx1100", &[], || {
        let Session { context, queue, device } = Session::new();
        let kernel = context.build(KERNELS, "").kernel("fold");
        let before = ["vram_bytes", "pins"].map(counter);
        let both = [COARSE, FINE].map(|flags| Svm::new(&context, flags, 1024));
        assert_eq!(["vram_bytes", "pins"].map(counter), [before[0] + 4096, before[1] + 1]);
        let own = usm::allocate(&context, DEVICE, &device, 1024);
        for at in [both[0].start, both[1].start, own] {
            queue.launch(svm::point(&kernel, at, 0), &[64], &[]).wait();
            let names = ["dispatches", "system_acquires", "system_releases"];
            let launches = || (0..10).for_each(|_| queue.launch(&kernel, &[64], &[]).wait());
            assert_eq!(growth(names, launches), [10, 0, 0]);
        }
        let [vram, pins] = ["vram_bytes", "pins"].map(counter);
        drop(both);
        assert_eq!(["vram_bytes", "pins"].map(counter), [vram - 4096, pins - 1]);
    });
}

#[test]
fn coarse_memory_spills_when_vram_is_full() {
    simulated("gfx1100,vram=64", &[], || {
        let Session { context, queue, .. } = Session::new();
        let (kernel, len) = (context.build(KERNELS, "").kernel("fold"), 10 << 20);
        for svm in &[(); 2].map(|()| Svm::new(&context, COARSE, len)) {
            let (end, mut received) = (svm.at(len - 4), [0; 4]);
            svm::copy(&queue, end, [1; 4].as_ptr(), 16).unwrap();
            queue.launch(svm::point(&kernel, end, 2), &[4], &[]);
            svm::copy(&queue, received.as_mut_ptr(), end, 16).unwrap();
            assert_eq!(received, [5; 4]);
        }
    });
}

#[test]
fn a_gpu_whose_link_has_no_atomics_offers_no_fine_memory() {
    simulated("gfx1100,pcie-atomics=off", &[], || {
        let Session { context, device, .. } = Session::new();
        assert_eq!(device.info::<cl_bitfield>(CL_DEVICE_SVM_CAPABILITIES), CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
        assert_eq!(device.info::<cl_bitfield>(0x4190), 0b0101);
        assert!(unsafe { clSVMAlloc(context.raw(), FINE, 4, 0) }.is_null());
    });
}

#[test]
fn the_cpu_has_shared_memory_beside_a_gpu_that_cannot_be_opened() {
    simulated("gfx1100,inject=busy", &[], || {
        let (cpu, gpu) = (Device::cpu(), Device::gpu());
        let context = Context::new(&[&gpu, &cpu]);
        let data = usm::allocate(&context, HOST, &cpu, 4);
        usm::fill(&context.queue(&cpu, 0), data, 3, 4).unwrap().wait();
        assert_eq!(words(data, 4), [3; 4]);
        assert!(unsafe { clSVMAlloc(Context::new(&[&gpu]).raw(), FINE, 4, 0) }.is_null());
    });
}

#[test]
fn every_device_takes_its_turn_at_every_devices_export() {
    simulated("gfx1100,gfx1103", &[], || {
        let (devices, context, queues) = all_devices();
        let kernel = context.build(KERNELS, "").kernel("fold");
        for home in &devices {
            let own = external::exportable(&context, home, 500);
            let both = [external::import(&context, OPAQUE, external::export(&own, OPAQUE).unwrap(), 500), own];
            for turn in 0..6 {
                external::take_turn(&queues[turn % 3], &kernel, &both[turn % 2], turn as u32);
            }
            let found = external::holding(&queues[2], both[0].raw(), || queues[2].read(&both[0]));
            assert_eq!(found, [(0..6).fold(0, fold); 500]);
        }
        let list = [DEVICES, devices[1].raw() as u64, 0, OPAQUE, external::memory_file(&[0; 4]).into_raw_fd() as u64];
        let buffer = buffer_with(&context, &list, 0, 1, NULL).unwrap();
        assert_eq!(external::acquire(&queues[0], buffer.raw()).err(), Some(CL_INVALID_COMMAND_QUEUE));
    });
}

#[test]
fn a_gpu_uses_a_dma_buf_in_place_and_fences_only_to_hand_it_over() {
    simulated("gfx1100", &[], || {
        let Session { context, queue, device } = Session::new();
        let kernel = context.build(KERNELS, "").kernel("fold");
        let file = external::export(&external::exportable(&context, &device, 64), DMA_BUF).unwrap();
        let buffer = external::import(&context, DMA_BUF, file, 64);
        external::take_turn(&queue, &kernel, &buffer, 1);
        let names = ["dispatches", "system_acquires", "system_releases"];
        let launches = || (0..10).for_each(|_| _ = queue.launch(&kernel, &[64], &[]));
        assert_eq!(growth(names, || external::holding(&queue, buffer.raw(), launches)), [10, 1, 1]);
        let allocations = counter("allocations");
        queue.finish();
        drop(buffer);
        assert_eq!(counter("allocations"), allocations - 1);
    });
}
