//! Pipes.

use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::{Session, check, create, query};
use crate::{OPTIONS, kernel, results};

const CL_PIPE_PROPERTIES: u32 = 0x1122;

/// Work-item `i` of `put` writes `first + i`. Each kernel leaves -1 where it fails.
const SINGLES: &str = "
    kernel void put(global int *out, write_only pipe int p, int first) {
        int value = first + get_global_id(0);
        out[get_global_id(0)] = write_pipe(p, &value) == 0 ? value : -1;
    }
    kernel void get(global int *out, read_only pipe int p) {
        int value;
        out[get_global_id(0)] = read_pipe(p, &value) == 0 ? value : -1;
    }
    kernel void ask(global int *out, read_only pipe int p) {
        out[0] = get_pipe_num_packets(p);
        out[1] = get_pipe_max_packets(p);
    }";

fn successes(mut values: Vec<i32>) -> Vec<i32> {
    values.retain(|&value| value >= 0);
    values.sort_unstable();
    values
}

#[test]
fn a_pipe_takes_exactly_what_fits_and_gives_it_back_lap_after_lap() {
    let session = Session::new();
    let (program, pipe) = (session.build(SINGLES, OPTIONS), session.context.try_pipe(0, 4, 101).unwrap());
    let [put, get, ask] = ["put", "get", "ask"].map(|name| program.kernel(name));
    let (mut written, mut read, mut held) = (Vec::new(), Vec::new(), 0);
    for (lap, (writers, readers)) in (0..).zip([(70, 30), (150, 90), (33, 200), (300, 300)]) {
        let taken = successes(results(&session, &put, &[&pipe, &(lap * 1000i32)], writers, writers));
        assert_eq!(taken.len(), writers.min(101 - held));
        held += taken.len();
        assert_eq!(results(&session, &ask, &[&pipe], 1, 2), [held as i32, 101]);
        written.extend(taken);

        let given = successes(results(&session, &get, &[&pipe], readers, readers));
        assert_eq!(given.len(), readers.min(held));
        held -= given.len();
        read.extend(given);
        let laps = |values: &[i32]| values.iter().map(|value| value / 1000).collect::<Vec<_>>();
        assert_eq!(laps(&read), laps(&written[..read.len()]), "the oldest packets leave first");
    }
    assert_eq!(successes(read), written);
}

#[test]
fn nothing_is_lost_or_repeated_while_both_ends_are_in_use() {
    let source = "
        kernel void put(global int *counts, write_only pipe int2 p) {
            int i = get_global_id(0);
            int2 packet = (int2)(i, ~i);
            if (write_pipe(p, &packet) == 0) atomic_inc(&counts[i]);
        }
        kernel void get(global int *counts, read_only pipe int2 p) {
            int2 packet;
            if (read_pipe(p, &packet) == 0 && packet.x == ~packet.y) atomic_inc(&counts[packet.x]);
        }";
    let session = Session::new();
    let (items, launches) = if session.device.is_gpu() { (256, 4) } else { (20_000, 50) };
    let (program, pipe) = (session.build(source, OPTIONS), session.context.try_pipe(0, 8, 77).unwrap());
    let [put, get] = ["put", "get"].map(|name| {
        let (kernel, counts) = (program.kernel(name), session.zeroed::<i32>(items));
        kernel.set_all(&[&counts, &pipe]);
        (session.context.queue(&session.device, 0), kernel, counts)
    });
    for (queue, kernel, _) in [&put, &get].repeat(launches) {
        queue.launch(kernel, &[items], &[]);
    }
    let written = put.0.read(&put.2);
    get.0.launch(&get.1, &[items], &[]);
    assert!(written == get.0.read(&get.2) && written.iter().sum::<i32>() >= 77);
}

#[test]
fn a_reservation_is_one_run_of_packets_at_every_scope() {
    let source = "
        typedef struct { char tag; long3 place; } Packet;
        #define COPY(PREFIX, END, COUNT, INDEX, ...)                                     \\
            reserve_id_t id = PREFIX##reserve_##END##_pipe(p, COUNT);                    \\
            if (!is_valid_reserve_id(id)) return;                                        \\
            for (uint i = INDEX; i < COUNT; i += STEP) { __VA_ARGS__ }                   \\
            PREFIX##commit_##END##_pipe(p, id);
        #define PAIR(NAME, PREFIX, COUNT, INDEX, OWNER)                                  \\
            kernel void put_##NAME(write_only pipe Packet p) {                           \\
                COPY(PREFIX, write, COUNT, INDEX,                                        \\
                     Packet packet = {'x', (long3)(OWNER, i, 0)}; write_pipe(p, id, i, &packet);) \\
            }                                                                            \\
            kernel void get_##NAME(global int *out, read_only pipe Packet p) {           \\
                COPY(PREFIX, read, COUNT, INDEX,                                         \\
                     Packet packet, first; read_pipe(p, id, i, &packet); read_pipe(p, id, 0, &first); \\
                     if (packet.tag == 'x' && packet.place.x == first.place.x && packet.place.y == i \\
                         && read_pipe(p, id, COUNT, &packet) < 0) atomic_inc(out);)      \\
            }
        #define STEP 1
        PAIR(item, , 3, 0, get_global_id(0))
        #undef STEP
        #define STEP 1000
        PAIR(group, work_group_, 64, get_local_id(0), get_group_id(0))
        PAIR(sub, sub_group_, get_sub_group_size(), get_sub_group_local_id(), get_global_id(0) / get_sub_group_size())";
    let session = Session::new();
    let program = session.build(source, "-cl-std=CL2.0");
    for (name, packets) in [("item", 3 * 256), ("group", 256), ("sub", 256)] {
        // The second lap wraps around in the middle of a reservation.
        let (pipe, out) = (session.context.try_pipe(0, 64, packets + 7).unwrap(), session.zeroed::<i32>(1));
        for _ in 0..2 {
            session.run(&program.kernel(&format!("put_{name}")), &[&pipe], &[256], Some(&[64]));
            session.run(&program.kernel(&format!("get_{name}")), &[&out, &pipe], &[256], Some(&[64]));
        }
        assert_eq!(session.read(&out), [2 * packets as i32], "{name}");
    }
}

#[test]
fn a_reservation_that_fails_takes_nothing_from_one_that_fits() {
    let source = "kernel void k(global int *out, write_only pipe int p) {
        reserve_id_t id = reserve_write_pipe(p, ID % 8 == 7 ? 1 : ID % 2 ? 6 : UINT_MAX);
        if (!is_valid_reserve_id(id)) return;
        atomic_inc(&out[ID % 8 == 7]);
        commit_write_pipe(p, id);
        if (is_valid_reserve_id(CLK_NULL_RESERVE_ID)) out[0] = -1;
    }";
    let session = Session::new();
    let pipe = session.context.try_pipe(0, 4, 10).unwrap();
    assert_eq!(results(&session, &kernel(&session, source, ""), &[&pipe], 32, 2), [1, 4]);
}

#[test]
fn a_type_larger_than_the_packets_is_refused() {
    let source = "kernel void k(global int *out, write_only pipe long16 p) { long16 x = 1; *out = write_pipe(p, &x); }";
    let session = Session::new();
    assert_eq!(
        results(&session, &kernel(&session, source, ""), &[&session.context.try_pipe(0, 4, 1).unwrap()], 1, 1),
        [-1]
    );
}

#[test]
fn a_pipe_describes_itself_and_bad_ones_are_refused() {
    let session = Session::new();
    let pipe = session.context.try_pipe(0, 12, 34).unwrap();
    let info = |memory, name| query::<u32>(|size, value, ret| unsafe { clGetPipeInfo(memory, name, size, value, ret) });
    assert_eq!(info(pipe.raw(), CL_PIPE_PACKET_SIZE), Ok(vec![12]));
    assert_eq!(info(pipe.raw(), CL_PIPE_MAX_PACKETS), Ok(vec![34]));
    assert_eq!(info(pipe.raw(), CL_PIPE_PROPERTIES), Ok(vec![]));
    assert_eq!(info(pipe.raw(), CL_MEM_SIZE), Err(CL_INVALID_VALUE));
    assert_eq!(pipe.memory.info::<u32>(CL_MEM_TYPE), CL_MEM_OBJECT_PIPE);
    assert_eq!(pipe.memory.info::<u64>(CL_MEM_FLAGS), CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS);

    let largest = session.device.info::<u32>(CL_DEVICE_PIPE_MAX_PACKET_SIZE);
    for (flags, packet_bytes, packets, code) in [
        (CL_MEM_READ_ONLY, 4, 4, CL_INVALID_VALUE),
        (CL_MEM_ALLOC_HOST_PTR, 4, 4, CL_INVALID_VALUE),
        (0, 0, 4, CL_INVALID_PIPE_SIZE),
        (0, 4, 0, CL_INVALID_PIPE_SIZE),
        (0, largest + 1, 1, CL_INVALID_PIPE_SIZE),
        (0, largest, u32::MAX, CL_MEM_OBJECT_ALLOCATION_FAILURE),
    ] {
        assert_eq!(
            session.context.try_pipe(flags, packet_bytes, packets).err(),
            Some(code),
            "{packet_bytes} {packets}"
        );
    }
    let (context, buffer) = (session.context.raw(), session.zeroed::<i32>(100));
    assert_eq!(create(|code| unsafe { clCreatePipe(context, 0, 4, 4, &0, code) }), Err(CL_INVALID_VALUE));
    assert_eq!(info(buffer.raw(), CL_PIPE_PACKET_SIZE), Err(CL_INVALID_MEM_OBJECT));
    let (queue, from, to) = (session.queue.raw(), buffer.raw(), pipe.raw());
    let copied = unsafe { clEnqueueCopyBuffer(queue, from, to, 0, 0, 4, 0, null(), null_mut()) };
    assert_eq!(check(copied), Err(CL_INVALID_MEM_OBJECT));

    let put = session.build(SINGLES, OPTIONS).kernel("put");
    assert_eq!(put.try_set(0, &pipe), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(put.try_set(1, &buffer), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(put.try_set(1, &0usize), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(put.try_set(1, &0u32), Err(CL_INVALID_ARG_SIZE));
    assert_eq!(put.try_set(1, &Session::new().context.try_pipe(0, 4, 4).unwrap()), Err(CL_INVALID_CONTEXT));
    let about =
        |name| query::<u8>(|size, value, ret| unsafe { clGetKernelArgInfo(put.raw(), 1, name, size, value, ret) });
    assert_eq!(about(CL_KERNEL_ARG_ACCESS_QUALIFIER).unwrap(), CL_KERNEL_ARG_ACCESS_WRITE_ONLY.to_le_bytes());
    assert_eq!(about(CL_KERNEL_ARG_TYPE_QUALIFIER).unwrap(), CL_KERNEL_ARG_TYPE_PIPE.to_le_bytes());
    assert_eq!(about(CL_KERNEL_ARG_TYPE_NAME).unwrap(), b"int\0");
}

#[test]
fn packets_cross_between_the_cpu_and_a_simulated_gpu() {
    use crate::support::{Context, Device, simulated};
    simulated("gfx1100", &[], || {
        let (cpu, gpu) = (Device::cpu(), Device::gpu());
        let context = Context::new(&[&cpu, &gpu]);
        let on = |device: Device| Session { queue: context.queue(&device, 0), context: context.clone(), device };
        let (cpu, gpu) = (on(cpu), on(gpu));
        let (program, pipe) = (context.build(SINGLES, OPTIONS), cpu.context.try_pipe(0, 4, 50).unwrap());
        for (writer, reader) in [(&gpu, &cpu), (&cpu, &gpu)] {
            // Giving up the content must not give up the header, which kernels trust.
            let (queue, flags) = (writer.queue.raw(), CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
            check(unsafe { clEnqueueMigrateMemObjects(queue, 1, &pipe.raw(), flags, 0, null(), null_mut()) }).unwrap();
            let written = results(writer, &program.kernel("put"), &[&pipe, &5i32], 40, 40);
            assert_eq!(written, Vec::from_iter(5..45));
            assert_eq!(successes(results(reader, &program.kernel("get"), &[&pipe], 64, 64)), written);
        }
    });
}
