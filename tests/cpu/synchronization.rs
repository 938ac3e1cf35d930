//! Work-items that wait for each other in ways that GPUs allow: uneven barriers, warps in lock step, and polling.

use crate::support::{self, Session};

/// Runs the kernel `k` on `data`, with `items` work-items in one group.
fn run(source: &str, data: &[u32], items: usize) -> Vec<u32> {
    let session = Session::new();
    let buffer = session.buffer(data);
    session.run(&session.build(source, "-cl-std=CL3.0").kernel("k"), &[&buffer], &[items], Some(&[items]));
    session.read(&buffer)
}

fn count_to(end: u32) -> Vec<u32> {
    (0..end).collect()
}

fn uneven_barriers() {
    // Those that leave the loop early must not read the sums before the others have written theirs.
    let early_leavers = "kernel void k(global uint *data) {
        local uint sums[70];
        uint me = get_local_id(0), sum = 0, rounds = 0;
        for (uint i = me; i < 250; i += 70) { barrier(CLK_LOCAL_MEM_FENCE); sums[me] = sum += data[i]; rounds++; }
        barrier(CLK_GLOBAL_MEM_FENCE);
        data[me] = sums[69 - me] * 8 + rounds;
    }";
    let expected = (0..70).map(|me| (69 - me..250).step_by(70).sum::<u32>() * 8 + (250u32 - me).div_ceil(70));
    assert_eq!(run(early_leavers, &count_to(250), 70)[..70], expected.collect::<Vec<_>>());

    // Each arm has its own barriers, and they pair off by count.
    let producers_and_consumers = "kernel void k(global uint *data) {
        local uint slots[21];
        uint me = get_local_id(0), sum = 0, rounds = data[5];
        if (me < 21) {
            for (uint i = 0; i < rounds; i++) {
                slots[me] = me * i;
                barrier(CLK_LOCAL_MEM_FENCE);
                barrier(CLK_LOCAL_MEM_FENCE);
            }
        } else {
            for (uint i = 0; i < rounds; i++) {
                barrier(CLK_LOCAL_MEM_FENCE);
                sum += slots[me - 21];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
        }
        data[me] = sum;
    }";
    let expected: Vec<_> = (0..42u32).map(|me| me.saturating_sub(21) * 10).collect();
    assert_eq!(run(producers_and_consumers, &count_to(42), 42), expected);

    // Those that skip the second barrier must not start the next iteration before the others have finished this one.
    let skipped_in_a_loop = "kernel void k(global uint *data) {
        local uint slots[40];
        uint me = get_local_id(0), value = me, rounds = data[3];
        slots[me] = me;
        for (uint i = 0; i < rounds; i++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            value += slots[me / 3 * 3];
            if (me % 3 == 0) { barrier(CLK_LOCAL_MEM_FENCE); slots[me] = ++value; }
        }
        data[me] = value;
    }";
    let expected = (0..40u32).map(|me| {
        let step = |(value, slot): (u32, u32), _| (value + slot + u32::from(me % 3 == 0), 2 * slot + 1);
        (0..3).fold((me, me / 3 * 3), step).0
    });
    assert_eq!(run(skipped_in_a_loop, &count_to(40), 40), expected.collect::<Vec<_>>());
}

#[test]
fn work_items_at_different_barriers_each_finish_their_own_path() {
    uneven_barriers();
}

#[test]
fn so_do_work_items_that_run_one_by_one() {
    support::isolated(&[("AMDOCL_CPU_WIDTH", "1")], uneven_barriers);
}

#[test]
fn a_warp_sums_and_scans_volatile_local_memory_without_barriers() {
    for warp in [32, 64] {
        // The sum is then added up as a float, whose loop of retries must not pass for a lock.
        let sum = format!(
            "kernel void k(global uint *data) {{
                local uint shared[256];
                volatile local uint *part = shared;
                uint me = get_local_id(0), old;
                shared[me] = data[me];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (uint d = 128; d > {warp}; d /= 2) {{
                    if (me < d) shared[me] += shared[me + d];
                    barrier(CLK_LOCAL_MEM_FENCE);
                }}
                if (me < {warp}) for (uint d = {warp}; d > 0; d /= 2) part[me] += part[me + d];
                if (me == 0) do old = data[0]; while (atomic_cmpxchg(data, old, as_uint(as_float(old) + part[0])) != old);
            }}"
        );
        assert_eq!(f32::from_bits(run(&sum, &count_to(256), 256)[0]), 32640.0, "{warp}");
        let scan = format!(
            "kernel void k(global uint *data) {{
                volatile local uint part[256];
                uint me = get_local_id(0);
                part[me] = data[me];
                for (uint d = 1; d < {warp}; d *= 2) if (me % {warp} >= d) part[me] += part[me - d];
                data[me] = part[me];
            }}"
        );
        let expected: Vec<u32> = (0..256).map(|me| (me / warp * warp..=me).sum()).collect();
        assert_eq!(run(&scan, &count_to(256), 256), expected, "{warp}");
    }
}

#[test]
fn a_loop_that_waits_for_a_later_work_item_ends() {
    let flag = "(global atomic_uint *)data";
    let set = format!("atomic_store({flag}, 7);");
    for (wait, set) in [
        (format!("while (atomic_load({flag}) == 0) {{}}"), &*set),
        ("while (*(volatile global uint *)data == 0) {}".into(), "*(volatile global uint *)data = 7;"),
        ("while (atomic_cmpxchg(data, 7, 7) != 7) {}".into(), &set),
        ("do got = data[0] | 7; while (atomic_cmpxchg(data, got, got) != got);".into(), &set),
        (format!("do seen[me & 3] = atomic_load({flag}); while (seen[(me + data[1]) & 3] == 0);"), &set),
        (format!("for (uint i = 0; i < seen[data[1]] + 1; i++) seen[me & 3] += !atomic_load({flag});"), &set),
        (format!("while (!atomic_load({flag})) if (data[1]) barrier(CLK_LOCAL_MEM_FENCE);"), &set),
        (format!("for (got = 0; !got; seen[me & 3]++) if (atomic_load({flag})) got = seen[data[1]];"), &set),
        (format!("while (!seen[data[1]]) if (atomic_load({flag})) seen[me & 3] = 1;"), &set),
        (format!("while (!data[2]) if (atomic_load({flag})) atomic_inc(data + 2);"), &set),
        (
            format!("for (got = 0; got < 2;) for (got = 0; got < min(atomic_load({flag}), 3u); got++) seen[got]++;"),
            &set,
        ),
        ("while (atomic_inc(data) < 7) atomic_dec(data); atomic_dec(data);".into(), "atomic_add(data, 7);"),
        ("while (!shared) mem_fence(CLK_LOCAL_MEM_FENCE);".into(), "shared = 1; data[0] = 7;"),
    ] {
        for waiter in ["me == 0", "get_sub_group_id() == 0 && get_sub_group_local_id() == 0"] {
            let source = format!(
                "kernel void k(global uint *data) {{
                    local uint shared;
                    uint me = get_global_id(0), seen[4] = {{0}}, got;
                    {}
                    if ({waiter}) {{ {wait} data[2] = data[0]; }}
                    else if (me == 127) {{ {set} }}
                }}",
                if wait.contains("shared") { "shared = 0; barrier(CLK_LOCAL_MEM_FENCE);" } else { "" }
            );
            assert_eq!(run(&source, &[0; 3], 128), [7, 0, 7], "{wait} where {waiter}");
        }
    }
}

#[test]
fn work_items_that_share_a_queue_take_each_entry_once() {
    let source = "kernel void k(global uint *next, global uint *taken) {
        for (uint entry; (entry = atomic_inc(next)) < 1000;) taken[entry] += entry;
    }";
    let session = Session::new();
    let (next, taken) = (session.buffer(&[0u32]), session.buffer(&[0u32; 1000]));
    session.run(&session.build(source, "").kernel("k"), &[&next, &taken], &[120], Some(&[40]));
    assert_eq!((session.read(&next), session.read(&taken)), (vec![1120], count_to(1000)));
}

#[test]
fn what_work_items_read_from_one_address_in_turn_stays_their_own_across_a_barrier() {
    let in_turns = "kernel void k(global uint *data) {
        local atomic_uint turn;
        local uint total;
        if (get_local_id(0) == 0) atomic_init(&turn, 0), total = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        while (atomic_load(&turn) != get_sub_group_id()) {}
        uint base = total;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        if (get_sub_group_local_id() == 0) total = base + 16, atomic_fetch_add(&turn, 1);
        barrier(CLK_LOCAL_MEM_FENCE);
        data[get_global_id(0)] = base + get_sub_group_local_id();
    }";
    assert_eq!(run(in_turns, &[0; 128], 128), count_to(128));

    // Only the first work-item uses what it read, so the others' reads do no harm.
    let dropped = "kernel void k(global uint *data) {
        uint before = data[5];
        if (get_local_id(0) == 0) data[5] = 99;
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (get_local_id(0) == 0) data[0] = before;
    }";
    assert_eq!(run(dropped, &count_to(6), 128), [5, 1, 2, 3, 4, 99]);
}
