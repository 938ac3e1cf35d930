//! The work-item functions.

use crate::OPTIONS;
use crate::support::Session;

#[test]
fn every_query_in_a_launch_with_offsets_and_partial_groups() {
    let source = "kernel void k(global ulong *out, uint dimensions) {
        out += 34 * get_global_linear_id();
        *out++ = get_work_dim(), *out++ = get_local_linear_id();
        for (uint d = 0; d < dimensions; d++) {
            *out++ = get_global_id(d), *out++ = get_global_size(d), *out++ = get_global_offset(d);
            *out++ = get_local_id(d), *out++ = get_local_size(d), *out++ = get_enqueued_local_size(d);
            *out++ = get_group_id(d), *out++ = get_num_groups(d);
        }
    }";
    let (offset, global, group) = ([100, 20, 3, 0], [23, 5, 4, 1], [9, 2, 3, 1]);
    let session = Session::new();
    let out = session.zeroed::<usize>(34 * global.iter().product::<usize>());
    let kernel = session.build(source, OPTIONS).kernel("k");
    kernel.set_all(&[&out, &4u32]);
    session.queue.try_launch(&kernel, Some(&offset[..3]), &global[..3], Some(&group[..3]), &[]).unwrap();

    for (linear, got) in session.read(&out).chunks(34).enumerate() {
        let position = [linear % 23, linear / 23 % 5, linear / 115, 0];
        let id = |d: usize| position[d] % group[d];
        let size = |d: usize| group[d].min(global[d] - (position[d] - id(d)));
        let mut wanted = vec![3, (id(2) * size(1) + id(1)) * size(0) + id(0)];
        for d in 0..4 {
            wanted.extend([offset[d] + position[d], global[d], offset[d], id(d), size(d), group[d]]);
            wanted.extend([position[d] / group[d], global[d].div_ceil(group[d])]);
        }
        assert_eq!(got, wanted, "at {position:?}");
    }
}
