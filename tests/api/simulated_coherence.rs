//! Buffers that move between the host and simulated GPUs, whatever the program's flags and order.

use crate::support::cl::*;
use crate::support::*;

fn read_only(context: &Context, content: &[u32]) -> Buffer<u32> {
    let (flags, pointer) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, content.as_ptr().cast_mut().cast());
    let made = create(|code| unsafe { clCreateBuffer(context.raw(), flags, size_of_val(content), pointer, code) });
    unsafe { Buffer::from_raw(made.unwrap(), content.len()) }
}

#[test]
fn a_write_to_a_read_only_buffer_is_seen_however_the_pointer_gets_there() {
    simulated("gfx1100", &[], || {
        let source = "typedef struct { global uint *p; } Box;
            global uint *second(global uint *p) { return p + 1; }
            kernel void direct(global uint *a) { a[0]++; }
            kernel void returned(global uint *a) { second(a)[-1]++; }
            kernel void atomic(global uint *a) { atomic_inc(a); }
            kernel void stored(global uint *a) { vstore2((uint2)(a[0] + 1, 0), 0, a); }
            kernel void boxed(global uint *a) { Box box = {a}; box.p[0]++; }
            kernel void numbered(global uint *a) { ++*(global uint *)(size_t)a; }
            kernel void cast(global const uint *a) { ++*(global uint *)a; }";
        let session = Session::new();
        let (program, data) = (session.build(source, ""), read_only(&session.context, &[0; 2]));
        for (turn, name) in (1..).zip(["direct", "returned", "atomic", "stored", "boxed", "numbered", "cast"]) {
            session.run(&program.kernel(name), &[&data], &[1], None);
            assert_eq!(session.queue.mapped(&data, CL_MAP_READ, |words| words[0]), turn, "{name}");
        }
    });
}

#[test]
fn a_read_only_buffer_that_lacks_const_still_crosses_once() {
    simulated("gfx1100", &[("AMDOCL_GPU_SDMA", "1")], || {
        let session = Session::new();
        let source = "uint at(global uint *p, int i) { global uint *q = i ? p + i : p; return vload2(0, q).x; }
            kernel void k(global uint *in, global uint *out) { *out += at(in, 1) + in[0]; }";
        let (kernel, input) = (session.build(source, "").kernel("k"), read_only(&session.context, &[3; 4]));
        let sum = session.zeroed::<u32>(1);
        let round = || {
            session.run(&kernel, &[&input, &sum], &[1], None);
            assert_eq!(session.queue.mapped(&input, CL_MAP_READ, |words| words[0]), 3);
        };
        round();
        assert_eq!(growth(["sdma_copies"], round), [0]);
        assert_eq!(session.read(&sum), [12]);
    });
}

/// Long enough to be running still when the next launch is enqueued.
const SLOW_ADD: &str = "kernel void add(global uint *a, uint rounds) {
    uint noise = 0;
    for (uint i = 0; i < rounds; i++) noise = noise * noise + i;
    a[get_global_id(0)] += 1 + (noise == 0xdeadbeef);
}";

#[test]
fn devices_that_write_parts_of_one_buffer_with_no_event_between_them_lose_nothing() {
    simulated("gfx1100,gfx1100,stall=20", &[], || {
        let devices = Device::all(CL_DEVICE_TYPE_ALL);
        let context = Context::new(&Vec::from_iter(&devices));
        let (program, whole) = (context.build(SLOW_ADD, ""), context.buffer(&[0u32; 96]));
        let queues = Vec::from_iter(devices.iter().map(|device| context.queue(device, 0)));
        let parts = [0, 32, 64].map(|first| whole.try_part(first..first + 32, 0).unwrap());
        let mut expected = 0;
        // Which device goes first, and which of them are given only their own part.
        for (first, have_parts) in [(0, 0b000), (2, 0b000), (1, 0b101), (2, 0b010), (0, 0b111)] {
            for index in (first..first + 3).map(|index| index % 3) {
                let (buffer, offset) =
                    if have_parts >> index & 1 == 1 { (&parts[index], 0) } else { (&whole, 32 * index) };
                let kernel = program.kernel("add");
                kernel.set_all(&[buffer, if devices[index].is_gpu() { &10u32 } else { &10_000_000u32 }]);
                queues[index].try_launch(&kernel, Some(&[offset]), &[32], None, &[]).unwrap();
            }
            queues.iter().for_each(Queue::finish);
            expected += 1;
            assert_eq!(queues[first].read(&whole), [expected; 96], "{first} first, {have_parts:b}");
        }
    });
}

#[test]
fn threads_that_write_halves_of_one_buffer_on_two_devices_lose_nothing() {
    simulated("gfx1100", &[], || {
        let devices = [Device::cpu(), Device::gpu()];
        let context = Context::new(&devices.each_ref());
        let (program, whole) = (context.build(SLOW_ADD, ""), context.buffer(&[0u32; 64]));
        std::thread::scope(|scope| {
            for (index, device) in devices.iter().enumerate() {
                let (kernel, queue) = (program.kernel("add"), context.queue(device, 0));
                kernel.set_all(&[&whole, &0u32]);
                scope.spawn(move || {
                    (0..200)
                        .for_each(|_| queue.try_launch(&kernel, Some(&[32 * index]), &[32], None, &[]).unwrap().wait())
                });
            }
        });
        assert_eq!(context.queue(&devices[0], 0).read(&whole), [200; 64]);
    });
}

#[test]
fn devices_that_only_read_one_buffer_run_side_by_side() {
    simulated("gfx1100", &[], || {
        let devices = [Device::cpu(), Device::gpu()];
        let context = Context::new(&devices.each_ref());
        let source = "kernel void meet(global uint *in, global atomic_uint *arrived) {
            atomic_fetch_add_explicit(arrived, *in, memory_order_relaxed, memory_scope_all_svm_devices);
            while (atomic_load_explicit(arrived, memory_order_relaxed, memory_scope_all_svm_devices) < 2) {}
        }";
        let (kernel, input) = (context.build(source, "-cl-std=CL2.0").kernel("meet"), context.buffer(&[1u32]));
        let arrived = unsafe { clSVMAlloc(context.raw(), CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 4, 0) };
        unsafe { arrived.cast::<u32>().write(0) };
        kernel.set_all(&[&input]);
        assert_eq!(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 1, arrived) }, CL_SUCCESS);
        let events = devices.each_ref().map(|device| context.queue(device, 0).launch(&kernel, &[1], &[]));
        let has_met = (0..6000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            events.iter().all(|event| event.status() == CL_COMPLETE)
        });
        assert!(has_met);
    });
}

/// A context with the CPU, so that buffers start on the host, and a kernel that fails what is behind it on the GPU.
fn with_a_trap(variables: &[(&str, &str)], body: impl FnOnce(Session, Queue, Kernel)) {
    simulated("gfx1100,stall=200", variables, || {
        let (device, cpu) = (Device::gpu(), Device::cpu());
        let context = Context::new(&[&device, &cpu]);
        let source = "kernel void trap() {\n#ifdef __AMDGCN__\n__builtin_trap();\n#endif\n}";
        let (trap, on_cpu) = (context.build(source, "").kernel("trap"), context.queue(&cpu, 0));
        body(Session { queue: context.queue(&device, 0), context, device }, on_cpu, trap)
    });
}

fn a_failed_upload_is_repeated(session: Session, _: Queue, trap: Kernel) {
    let (data, other) = (session.buffer(&[1u32; 64]), session.context.queue(&session.device, 0));
    let (kernel, copy) = (fold_kernel(&session, &data, 2), session.zeroed::<u32>(64));
    session.queue.launch(&trap, &[1], &[]);
    let behind = session.queue.launch(&kernel, &[64], &[]);
    // Another hardware queue, which survives, and so would copy what never arrived.
    let beside = other.copy(&data, &copy, &[]);
    // If this ran on the GPU behind the upload, it would spoil the host's bytes.
    let map = other.try_enqueue(&[], |count, waits, event| unsafe {
        let mut code = 0;
        clEnqueueMapBuffer(other.raw(), data.raw(), CL_FALSE, CL_MAP_READ, 0, 256, count, waits, event, &mut code);
        code
    });
    let _ = map.unwrap().try_wait();
    // Only a machine that is slower than the stall lets them succeed.
    let folds = usize::from(behind.try_wait().is_ok());
    assert!(beside.try_wait().is_err() || session.read(&copy).iter().all(|word| [1, fold(1, 2)].contains(word)));
    session.queue.launch(&kernel, &[64], &[]).wait();
    assert_eq!(session.read(&data), [(0..=folds).fold(1, |value, _| fold(value, 2)); 64]);
}

#[test]
fn a_failed_upload_by_a_kernel_is_repeated() {
    with_a_trap(&[("AMDOCL_GPU_SDMA", "0")], a_failed_upload_is_repeated);
}

#[test]
fn a_failed_upload_by_sdma_is_repeated() {
    with_a_trap(&[("AMDOCL_GPU_SDMA", "1")], a_failed_upload_is_repeated);
}

#[test]
fn a_failed_download_is_repeated() {
    with_a_trap(&[("AMDOCL_GPU_QUEUES", "1")], |session, on_cpu, trap| {
        let data = session.buffer(&[1u32; 64]);
        session.queue.launch(&fold_kernel(&session, &data, 2), &[64], &[]).wait();
        session.queue.launch(&trap, &[1], &[]);
        assert_eq!(on_cpu.read(&data), [fold(1, 2); 64]);
    });
}
