use crate::session;
use crate::support::cl::*;
use crate::support::isolated;

/// Each launch waits for all the others, for a bounded time, and counts itself if they came.
const MEET: &str = "kernel void meet(volatile global uint *counts, uint all) {
    atomic_inc(counts);
    for (ulong patience = 1ul << 32; patience > 0 && counts[0] < all; patience--) {}
    if (counts[0] == all) atomic_inc(counts + 1);
}";

#[test]
fn an_out_of_order_queue_runs_an_independent_command_on_every_unit() {
    isolated(&[("AMDOCL_CPU_COMPUTE_UNITS", "20")], || {
        let session = session();
        let queue = session.context.queue(&session.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (kernel, counts) = (session.build(MEET, "").kernel("meet"), session.zeroed::<u32>(2));
        kernel.set_all(&[&counts, &20u32]);
        // The second round fans out from one event, over lanes that are there already.
        for has_root in [false, true] {
            let root = has_root.then(|| queue.fill(&counts, 0, &[]));
            (0..20).for_each(|_| drop(queue.launch(&kernel, &[1], root.as_ref().as_slice())));
            queue.finish();
            assert_eq!(session.read(&counts), [20, 20]);
        }
    });
}

/// Ways to wait for `*flag` to be set. Each gives up in the end, and the sums then show it.
const POLLS: [&str; 4] = [
    "atomic_or(flag, 0)",
    "*(volatile global uint *)flag",
    "atomic_load((volatile atomic_uint *)flag)",
    "(mem_fence(CLK_GLOBAL_MEM_FENCE), *flag)",
];

#[test]
fn each_group_may_wait_for_the_one_before_it_on_any_queue() {
    isolated(&[("AMDOCL_CPU_COMPUTE_UNITS", "2")], || {
        let session = session();
        let queues = [0; 3].map(|_| session.context.queue(&session.device, 0));
        for poll in POLLS {
            let source = format!(
                "kernel void chain(global uint *sums) {{
                    uint group = get_group_id(0), before = 0, patience = 1 << 30;
                    global uint *flag = sums + group - 1;
                    while (group > 0 && (before = {poll}) == 0 && --patience) {{}}
                    *(volatile global uint *)(sums + group) = before + 1;
                }}"
            );
            let kernel = session.build(source, "-cl-std=CL3.0").kernel("chain");
            for _ in 0..5 {
                let all_sums = queues.each_ref().map(|queue| {
                    let sums = session.zeroed::<u32>(64);
                    kernel.set_all(&[&sums]);
                    queue.try_launch(&kernel, None, &[64], Some(&[1]), &[]).unwrap();
                    sums
                });
                for (queue, sums) in queues.iter().zip(&all_sums) {
                    assert!(queue.read(sums).into_iter().eq(1..=64), "{poll}");
                }
            }
        }
    });
}

/// In rows, the first work-item of a group would run before the last one of the group to its left.
#[test]
fn a_kernel_that_waits_keeps_its_groups_though_it_never_asks_for_them() {
    let source = "kernel void chain(volatile global uint *sums) {
        uint x = get_global_id(0), y = get_global_id(1), before = 0, patience = 1 << 28;
        if (y == 0) while (x > 0 && (before = sums[2 * x - 1]) == 0 && --patience) {}
        sums[2 * x + y] = y == 0 ? before + 1 : x + 1;
    }";
    // A second thread could run the later row meanwhile.
    isolated(&[("AMDOCL_CPU_COMPUTE_UNITS", "1")], || {
        let session = session();
        let sums = session.zeroed::<u32>(2 * 8);
        session.run(&session.build(source, "").kernel("chain"), &[&sums], &[8, 2], Some(&[1, 2]));
        assert!(session.read(&sums).into_iter().eq((1..=8).flat_map(|sum| [sum, sum])));
    });
}
