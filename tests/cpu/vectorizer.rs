//! What the random kernels do not reach: invalid but common code, odd control flow, and the limits of private memory.

use crate::support::cl::{CL_KERNEL_WORK_GROUP_SIZE, CL_OUT_OF_RESOURCES};
use crate::support::{self, Session};

/// Runs the kernel `k` on `data`, in groups of `group`.
fn run(source: &str, data: &[u32], group: usize) -> Vec<u32> {
    let session = Session::new();
    let buffer = session.buffer(data);
    session.run(&session.build(source, "").kernel("k"), &[&buffer], &[data.len()], Some(&[group]));
    session.read(&buffer)
}

fn count_to(end: u32) -> Vec<u32> {
    (0..end).collect()
}

/// The specification leaves this undefined, but GPUs run it, and so programs rely on it.
#[test]
fn work_items_that_returned_are_not_waited_for() {
    let source = "kernel void k(global uint *data) {
        local uint slots[50];
        uint me = get_local_id(0), value = data[get_global_id(0)];
        if (me >= 21) return;
        for (uint round = 0; round < 3; round++) {
            slots[me] = value;
            barrier(CLK_LOCAL_MEM_FENCE);
            value += slots[20 - me];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        data[get_global_id(0)] = value;
    }";
    let expected: Vec<_> = (0..100).map(|i| if i % 50 < 21 { 4 * (20 + i / 50 * 100) } else { i }).collect();
    assert_eq!(run(source, &count_to(100), 50), expected);
}

#[test]
fn a_kernel_meant_for_columns_runs_in_groups_of_any_shape() {
    let source = "kernel void k(global uint *data) {
        local uint rows[37];
        uint y = get_local_id(1), at = get_global_id(1) * 6 + get_global_id(0), mine = data[at] * 7;
        rows[y] = get_global_id(1);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < get_local_size(1); i++) mine += rows[i] * y;
        data[at] = mine;
    }";
    let session = Session::new();
    let kernel = session.build(source, "").kernel("k");
    for group in [[1, 37], [3, 37], [6, 2]] {
        let data = session.buffer(&count_to(6 * 74));
        session.run(&kernel, &[&data], &[6, 74], Some(&group));
        let expected = |at: u32| {
            let (row, rows) = (at / 6, group[1] as u32);
            at * 7 + (0..rows).map(|i| row / rows * rows + i).sum::<u32>() * (row % rows)
        };
        assert_eq!(session.read(&data), (0..6 * 74).map(expected).collect::<Vec<_>>(), "{group:?}");
    }
}

/// The constant divides multiples of 3 exactly, and makes every other number huge.
#[test]
fn an_index_that_wraps_between_lanes_reaches_the_right_element() {
    for table in [
        "local uint table[64]; table[me] = 100 + me; barrier(CLK_LOCAL_MEM_FENCE);",
        "uint table[64]; for (uint i = 0; i < 64; i++) table[i] = 100 + i + data[me] * i;",
    ] {
        let source = format!(
            "kernel void k(global uint *data) {{
                uint me = get_local_id(0), third = me * 0xAAAAAAABu;
                {table}
                if (third < 64) data[me] = table[third];
            }}"
        );
        let expected: Vec<_> = (0..64).map(|me| if me % 3 == 0 { 100 + me / 3 } else { 0 }).collect();
        assert_eq!(run(&source, &[0; 64], 64), expected, "{table}");
    }
}

#[test]
fn a_private_array_may_be_read_through_a_pointer_that_is_not_aligned() {
    let source = "kernel void k(global uint *data) {
        uint words[40], me = get_global_id(0);
        for (uint i = 0; i < 40; i++) words[i] = (4 * i) * 0x01010101u + 0x03020100u;
        data[me] = *(uint *)((uchar *)words + data[me]);
    }";
    assert_eq!(run(source, &count_to(64), 64), (0..64).map(|me| me * 0x0101_0101 + 0x0302_0100).collect::<Vec<_>>());
}

#[test]
fn a_loop_can_be_entered_in_the_middle() {
    let source = "kernel void k(global uint *data) {
        uint x = data[get_global_id(0)], steps = 0;
        if (x & 1) goto middle;
        do {
            x += 3;
            steps += data[get_global_id(0)];
        middle:
            x /= 2;
            steps++;
        } while (x > 3);
        data[get_global_id(0)] = steps;
    }";
    let steps = |start: u32| {
        let (mut x, mut steps) = if start % 2 == 1 { (start / 2, 1) } else { ((start + 3) / 2, start + 1) };
        while x > 3 {
            (x, steps) = ((x + 3) / 2, steps + start + 1);
        }
        steps
    };
    assert_eq!(run(source, &count_to(90), 45), (0..90).map(steps).collect::<Vec<_>>());
}

#[test]
fn a_lock_taken_by_neighbouring_work_items_is_not_a_deadlock() {
    let source = "kernel void k(global volatile uint *data) {
        while (atomic_xchg(data, 1)) {}
        data[1] += 2;
        atomic_xchg(data, 0);
    }";
    assert_eq!(run(source, &[0; 256], 64)[..2], [0, 512]);
}

#[test]
fn division_by_zero_spoils_only_its_own_work_item() {
    let source = "kernel void k(global uint *data) {
        int divisor = data[get_global_id(0)];
        data[get_global_id(0)] = INT_MIN / divisor + LONG_MIN % divisor + 1000u / (uint)divisor + (char)-128 / (char)divisor;
    }";
    let found = run(source, &[0, u32::MAX, 2, 8].repeat(16), 32);
    for results in found.chunks(4) {
        assert_eq!(results[2..], [(i32::MIN / 2 + 500 - 64) as u32, (i32::MIN / 8 + 125 - 16) as u32]);
    }
}

#[test]
fn structs_are_copied_whole_through_private_memory() {
    let source = "typedef struct { uchar tag; ulong wide; ushort many[41]; } Item;
    void fill(Item *item, uint seed) {
        item->tag = seed;
        item->wide = (ulong)seed << 33;
        for (uint i = 0; i < 41; i++) item->many[i] = seed * i;
    }
    kernel void k(global uint *data) {
        uint seed = data[get_global_id(0)];
        Item items[3] = {{0}};
        fill(&items[seed % 2], seed);
        items[2] = items[seed % 3 % 2];
        data[get_global_id(0)] = items[2].tag + (items[2].wide >> 32) + items[2].many[seed % 41];
    }";
    let expected = |seed: u32| if seed % 2 == seed % 3 % 2 { 3 * seed + seed * (seed % 41) } else { 0 };
    assert_eq!(run(source, &count_to(74), 37), (0..74).map(expected).collect::<Vec<_>>());
}

/// Sums an array of `words` private words, with a barrier between writing and reading it.
fn with_private_array(words: usize) -> String {
    format!(
        "kernel void k(global uint *data) {{
            uint table[{words}];
            for (uint i = 0; i < {words}; i++) table[i] = i + get_local_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            data[get_global_id(0)] = table[data[get_global_id(0)]];
        }}"
    )
}

#[test]
fn a_private_array_larger_than_the_stack_lowers_the_group_size() {
    support::isolated(&[("AMDOCL_CPU_STACK_SIZE", "256K")], || {
        let (session, source) = (Session::new(), with_private_array(1 << 20));
        let largest: usize =
            session.build(&source, "").kernel("k").group_info(&session.device, CL_KERNEL_WORK_GROUP_SIZE);
        assert!((2..=16).contains(&largest), "{largest}");
        let expected: Vec<_> = (0..largest as u32).map(|me| 1_000_000 + me).collect();
        assert_eq!(run(&source, &vec![1_000_000; largest], largest), expected);
    });
}

#[test]
fn a_private_array_beyond_the_limit_is_refused() {
    let session = Session::new();
    let (kernel, data) = (session.build(with_private_array(1 << 28), "").kernel("k"), session.zeroed::<u32>(1));
    kernel.set_all(&[&data]);
    assert_eq!(session.queue.try_launch(&kernel, None, &[1], Some(&[1]), &[]).err(), Some(CL_OUT_OF_RESOURCES));
}

/// Each sub-group waits for the one after it, in only some of its lanes and with values to keep meanwhile.
#[test]
fn sub_groups_make_progress_independently() {
    let source = "kernel void k(global uint *data) {
        local atomic_uint turn;
        uint mine = get_sub_group_id(), value = data[get_global_id(0)] * 3, order = 0;
        if (get_local_id(0) == 0) atomic_init(&turn, get_num_sub_groups() - 1);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_sub_group_local_id() == 0) {
            while (atomic_load(&turn) != mine) {}
            order = atomic_fetch_sub(&turn, 1);
        }
        value += sub_group_broadcast(order, 0) * 1000;
        barrier(CLK_LOCAL_MEM_FENCE);
        data[get_global_id(0)] = value;
    }";
    let (session, expected) = (Session::new(), (0..140).map(|i| i * 3 + i % 70 / 16 * 1000).collect::<Vec<_>>());
    let data = session.buffer(&count_to(140));
    session.run(&session.build(source, "-cl-std=CL3.0").kernel("k"), &[&data], &[140], Some(&[70]));
    assert_eq!(session.read(&data), expected);
}

#[test]
fn a_kernel_that_would_inline_to_millions_of_instructions_builds() {
    let mut source = "void f0(uint *state, global uint *step) { state[*state & 3] = *state * 5 + *step; }\n".to_owned();
    for level in 1..=17 {
        source += &format!("void f{level}(uint *s, global uint *g) {{ f{0}(s, g); f{0}(s, g); }}\n", level - 1);
    }
    source += "kernel void k(global uint *data) {
        uint state[4] = {0};
        f17(state, &data[get_global_id(0)]);
        data[get_global_id(0)] = state[0] ^ state[1] ^ state[2] ^ state[3];
    }";
    let expected = |step: u32| {
        let mut state = [0u32; 4];
        (0..1 << 17).for_each(|_| state[state[0] as usize & 3] = state[0].wrapping_mul(5).wrapping_add(step));
        state.into_iter().fold(0, |all, word| all ^ word)
    };
    assert_eq!(run(&source, &count_to(6), 3), (0..6).map(expected).collect::<Vec<_>>());
}

/// Some vectors pick one table, some the other and some both, and in some only idle lanes disagree.
#[test]
fn each_work_item_walks_the_table_that_it_picked() {
    let source = "constant uint TABLES[8] = {2, 3, 5, 7, 11, 13, 17, 19};
    kernel void k(global uint *data) {
        uint value = data[get_global_id(0)], sum = 0;
        constant uint *table = TABLES + (value < 100 ? 0 : 4);
        if (value % 7 == 0) return;
        for (uint i = 0; i < get_local_size(0); i++) sum = sum * 3 + table[i % 4];
        data[get_global_id(0)] = sum;
    }";
    let data: Vec<_> = (0..180).chain([7, 8, 300].repeat(20)).chain([7, 200].repeat(30)).collect();
    let walk = |table: [u32; 4]| (0..75).fold(0u32, |sum, i| sum.wrapping_mul(3).wrapping_add(table[i % 4]));
    let expected = |&value: &u32| match value {
        _ if value % 7 == 0 => value,
        ..100 => walk([2, 3, 5, 7]),
        _ => walk([11, 13, 17, 19]),
    };
    assert_eq!(run(source, &data, 75), data.iter().map(expected).collect::<Vec<_>>());
}

/// Each work-item keeps what it found, so that a lost or repeated addition shows.
#[test]
fn floats_are_added_by_every_spelling_of_compare_and_swap() {
    let swap = "atomic_cmpxchg((volatile SPACE uint *)sum, as_uint(guess), as_uint(guess + 1))";
    let retry = format!("if ((seen = {swap}) == as_uint(guess)) return guess; guess = as_float(seen);");
    for body in [
        format!("do guess = *sum; while ({swap} != as_uint(guess)); return guess;"),
        format!("for (;;) {{ guess = as_float(atomic_add((volatile SPACE uint *)sum, 0)); {retry} }}"),
        format!("for (guess = *sum;;) {{ {retry} }}"),
        format!("for (guess = -5;;) {{ {retry} }}"),
        format!("guess = *sum; {retry} {retry} for (;;) {{ {retry} }}"),
    ] {
        for (space, sums, counted) in [("global", "(global float *)data + 300", 300), ("local", "own", 100)] {
            let source = format!(
                "#define SPACE {space}
                float count(volatile SPACE float *sum) {{ float guess; uint seen; {body} }}
                kernel void k(global uint *data) {{
                    local float own[2];
                    uint me = get_global_id(0);
                    if (get_local_id(0) < 2) own[get_local_id(0)] = 0;
                    barrier(CLK_LOCAL_MEM_FENCE);
                    if (me < 300) data[me] = 2 * (uint)count({sums} + me % 2) + me % 2;
                }}"
            );
            for found in run(&source, &[0; 400], 100)[..300].chunks_mut(counted) {
                found.sort();
                assert_eq!(found, count_to(counted as u32), "{space}: {body}");
            }
        }
    }
}

#[test]
fn one_work_item_of_each_group_repeats_a_compare_and_swap() {
    let source = "kernel void k(global uint *data) {
        uint me = get_global_id(0), seen;
        if (me > 0) data[me] *= 3;
        if (get_local_id(0) == 5)
            do seen = *(volatile global uint *)data;
            while (atomic_cmpxchg(data, seen, seen ^ me * me) != seen);
    }";
    let mut expected: Vec<_> = (0..3000).map(|me| 3 * me).collect();
    expected[0] = (5..3000).step_by(30).fold(0, |bits, me| bits ^ (me * me));
    assert_eq!(run(source, &count_to(3000), 30), expected);
}
