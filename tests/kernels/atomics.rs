//! Atomic functions, with many work-items on one object.

use crate::numbers::{FLOATS, INT, LONG, Number, Random, Type, UINT, ULONG, encode};
use crate::support::Session;
use crate::{OPTIONS, PRAGMAS};

const GROUP: usize = 50;
const GROUPS: usize = 4;

/// A statement that updates `*p` with `x`, and its effect, which must not depend on the order.
type Update<'a> = (&'a str, &'a dyn Fn(Number, Number) -> Number);

/// Applies each update to an object of its own, in global and in local memory.
fn check_updates(ty: Type, object: &str, values: &[Number], updates: &[Update]) {
    let (t, count) = (ty.name, updates.len());
    let in_space = |space, base| {
        let block = |(index, (text, _)): (usize, &Update)| {
            format!("{{ volatile {space} {object} *p = (volatile {space} {object} *){base} + {index}; {text}; }}\n")
        };
        updates.iter().enumerate().map(block).collect::<String>()
    };
    let source = format!(
        "{PRAGMAS}typedef {t} T;
        kernel void k(global T *values, global T *all, global T *groups) {{
            local T shared[{count}];
            T x = values[get_global_id(0)];
            size_t i = get_local_id(0);
            if (i < {count}) shared[i] = values[0];
            barrier(CLK_LOCAL_MEM_FENCE);
            {}{}
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i < {count}) groups[get_group_id(0) * {count} + i] = shared[i];
        }}",
        in_space("global", "all"),
        in_space("local", "shared"),
    );
    let session = Session::new();
    let all = session.buffer(&encode(&vec![values[0]; count]));
    let groups = session.zeroed::<u8>(GROUPS * count * ty.bytes());
    let kernel = session.build(source, OPTIONS).kernel("k");
    session.run(&kernel, &[&session.buffer(&encode(values)), &all, &groups], &[GROUP * GROUPS], Some(&[GROUP]));

    let got = ty.decode(&[session.read(&all), session.read(&groups)].concat());
    for (got, operands) in got.chunks(count).zip([values].into_iter().chain(values.chunks(GROUP))) {
        for (&got, (text, effect)) in got.iter().zip(updates) {
            assert_eq!(got, operands.iter().fold(values[0], |old, &x| effect(old, x)), "{text} on {t}");
        }
    }
}

#[test]
fn legacy_atomics() {
    for (ty, prefix) in [(INT, "atomic"), (UINT, "atomic"), (INT, "atom"), (LONG, "atom"), (ULONG, "atom")] {
        let mut random = Random::new();
        let values: Vec<_> = (0..GROUP * GROUPS).map(|_| random.number(ty)).collect();
        let call = |text: &str| text.replace('#', prefix);
        let add = |a: Number, b: Number| ty.wrap(a.int() + b.int());
        let updates: &[Update] = &[
            (&call("#_add(p, x)"), &add),
            (&call("#_sub(p, x)"), &|a, b| ty.wrap(a.int() - b.int())),
            (&call("#_inc(p)"), &|a, _| ty.wrap(a.int() + 1)),
            (&call("#_dec(p)"), &|a, _| ty.wrap(a.int() - 1)),
            (&call("#_min(p, x)"), &|a, b| ty.wrap(a.int().min(b.int()))),
            (&call("#_max(p, x)"), &|a, b| ty.wrap(a.int().max(b.int()))),
            (&call("#_and(p, x | 0x555)"), &|a, b| ty.wrap(a.bits & (b.bits | 0x555))),
            (&call("#_or(p, x & 0x555)"), &|a, b| ty.wrap(a.bits | b.bits & 0x555)),
            (&call("#_xor(p, x)"), &|a, b| ty.wrap(a.bits ^ b.bits)),
            (&call("#_xor(p, #_xchg(p, x))"), &|a, b| ty.wrap(a.bits ^ b.bits)),
            (&call("T old; do old = *p; while (#_cmpxchg(p, old, old ^ x) != old)"), &|a, b| ty.wrap(a.bits ^ b.bits)),
        ];
        check_updates(ty, ty.name, &values, updates);
    }
}

#[test]
fn c11_atomics() {
    for ty in [INT, UINT, LONG, ULONG] {
        let mut random = Random::new();
        let values: Vec<_> = (0..GROUP * GROUPS).map(|_| random.number(ty)).collect();
        let xor = |a: Number, b: Number| ty.wrap(a.bits ^ b.bits);
        let updates: &[Update] = &[
            ("atomic_fetch_add(p, x)", &|a, b| ty.wrap(a.int() + b.int())),
            ("atomic_fetch_sub_explicit(p, x, memory_order_release)", &|a, b| ty.wrap(a.int() - b.int())),
            ("atomic_fetch_min_explicit(p, x, memory_order_relaxed, memory_scope_all_devices)", &|a, b| {
                ty.wrap(a.int().min(b.int()))
            }),
            ("atomic_fetch_max(p, x)", &|a, b| ty.wrap(a.int().max(b.int()))),
            ("atomic_fetch_and(p, x | 0x555)", &|a, b| ty.wrap(a.bits & (b.bits | 0x555))),
            ("atomic_fetch_or(p, x & 0x555)", &|a, b| ty.wrap(a.bits | b.bits & 0x555)),
            ("atomic_fetch_xor(p, atomic_exchange(p, x))", &xor),
            ("T old = atomic_load(p); while (!atomic_compare_exchange_weak(p, &old, old ^ x))", &xor),
            ("atomic_store(p, (T)7)", &|_, _| ty.wrap(7)),
        ];
        check_updates(ty, &format!("atomic_{}", ty.name), &values, updates);
    }
}

#[test]
fn floating_point_atomics() {
    for ty in FLOATS {
        // Sums of these are exact.
        let mut random = Random::new();
        let values: Vec<_> = (0..GROUP * GROUPS).map(|_| ty.small(random.below(15) as i32 - 5)).collect();
        let updates: &[Update] = &[
            ("atomic_fetch_add(p, x)", &|a, b| ty.nearest(a.float() + b.float())),
            ("atomic_fetch_sub(p, x)", &|a, b| ty.nearest(a.float() - b.float())),
            ("atomic_fetch_min(p, x)", &|a, b| ty.nearest(a.float().min(b.float()))),
            ("atomic_fetch_max(p, x)", &|a, b| ty.nearest(a.float().max(b.float()))),
            ("atomic_fetch_add(p, atomic_exchange(p, x))", &|a, b| ty.nearest(a.float() + b.float())),
            ("atomic_store(p, (T)7)", &|_, _| ty.small(7)),
            ("atomic_store_explicit(p, (T)5, memory_order_relaxed); atomic_load(p)", &|_, _| ty.small(5)),
        ];
        check_updates(ty, &format!("atomic_{}", ty.name), &values, updates);
    }
}

#[test]
fn one_work_item_wins_a_flag() {
    let source = "kernel void k(global atomic_flag *flags, global atomic_int *winners) {
        if (!atomic_flag_test_and_set(&flags[0])) atomic_fetch_add(winners, 1);
        atomic_flag_clear(&flags[1]);
    }";
    let session = Session::new();
    let (flags, winners) = (session.buffer(&[0, 1]), session.zeroed::<i32>(1));
    session.run(&session.build(source, OPTIONS).kernel("k"), &[&flags, &winners], &[1000], None);
    assert_eq!((session.read(&flags), session.read(&winners)), (vec![1, 0], vec![1]));
}

#[test]
fn lanes_that_share_a_counter_each_get_a_range_of_their_own() {
    // Asking for the lane keeps the kernel in vectors.
    let source = "kernel void k(global uint *counters, global uint2 *starts) {
        uint i = get_global_id(0), amount = i % 7;
        if (i % 3 == 0 || get_sub_group_local_id() > 99) return;
        starts[i] = (uint2)(atomic_add(&counters[0], amount), -atomic_sub(&counters[1], amount));
    }";
    let session = Session::new();
    let (counters, starts) = (session.zeroed::<u32>(2), session.zeroed::<[u32; 2]>(1000));
    session.run(&session.build(source, OPTIONS).kernel("k"), &[&counters, &starts], &[1000], Some(&[100]));
    let (counters, starts) = (session.read(&counters), session.read(&starts));
    for (side, total) in [(0, counters[0]), (1, counters[1].wrapping_neg())] {
        let mut ranges: Vec<_> = (0..1000).filter(|i| i % 3 != 0).map(|i| (starts[i][side], i as u32 % 7)).collect();
        ranges.sort_unstable();
        assert_eq!(
            ranges.iter().try_fold(0, |end, &(start, amount)| (start == end).then_some(end + amount)),
            Some(total)
        );
    }
}
