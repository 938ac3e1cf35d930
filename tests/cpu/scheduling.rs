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
