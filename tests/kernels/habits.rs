//! Ways in which real programs write their kernels, and conformance tests do not.

use crate::OPTIONS;
use crate::support::Session;

#[test]
fn an_array_of_events_may_start_as_zeros() {
    let session = Session::new();
    for events in ["e[2] = {0, 0}", "e[] = {0, 0}", "e[2] = {0}", "e[2] = {[1] = 0}", "f[2][2] = {{0}, {0}}, *e = f[1]"]
    {
        let source = format!(
            "kernel void k(global int *a) {{
                local int tile[4];
                event_t {events};
                e[0] = async_work_group_copy(tile, a, 2, e[0]);
                event_t mixed[2] = {{async_work_group_copy(tile + 2, a + 2, 2, e[1]), 0}};
                e[1] = mixed[0];
                wait_group_events(2, e);
                barrier(CLK_GLOBAL_MEM_FENCE);
                a[get_local_id(0)] = tile[3 - get_local_id(0)];
            }}"
        );
        let a = session.buffer(&[1, 2, 3, 4]);
        session.run(&session.build(source, "-Werror").kernel("k"), &[&a], &[4], Some(&[4]));
        assert_eq!(session.read(&a), [4, 3, 2, 1], "{events}");
    }
}

/// `a` after 16 work-items have run `body`, in which `take()` counts in `a[16]` and gives 7 the first time.
fn after(session: &Session, body: &str) -> Vec<u32> {
    let source = format!(
        "#define take() (atomic_inc(a + 16) + 7)
        kernel void k(global uint *a) {{ uint i = get_local_id(0); {body} }}"
    );
    let a = session.zeroed::<u32>(17);
    session.run(&session.build(source, OPTIONS).kernel("k"), &[&a], &[16], Some(&[16]));
    session.read(&a)
}

#[test]
fn one_work_item_may_set_what_all_pass_to_a_broadcast() {
    let session = Session::new();
    for (ty, shared) in [
        ("uint", "sub_group_broadcast(v, 0)"),
        ("ulong", "sub_group_broadcast(v, 0)"),
        ("uint", "sub_group_shuffle(v, 0)"),
        ("uint", "sub_group_non_uniform_broadcast(v, 0)"),
        ("float", "sub_group_broadcast_first(v)"),
        ("uint", "work_group_broadcast(v, 0)"),
        ("uint", "sub_group_scan_inclusive_add(v) * (i == 0) + 7 * (i > 0)"),
        ("uint", "(sub_group_ballot(v).x & 1) * 7"),
    ] {
        let found = after(&session, &format!("{ty} v; if (i == 0) v = take(); a[i] = {shared};"));
        assert_eq!(found, [&[7; 16][..], &[1]].concat(), "{ty} {shared}");
    }
}

#[test]
fn a_division_by_zero_spoils_only_its_own_result() {
    let session = Session::new();
    for (ty, quotient) in [("uint", "49 / v"), ("int", "49 / v"), ("ulong", "13 % v + 1"), ("long", "-13 % v + 13")] {
        let body = format!("{ty} v = 0; if (i == 0) v = take(); a[i] = select(7u, (uint)({quotient}), i == 0);");
        assert_eq!(after(&session, &body), [&[7; 16][..], &[1]].concat(), "{ty} {quotient}");
    }
}

/// Inlined whole, its 256 calls of `stir` would be far more than either device takes.
const HUGE: &str = "
#define TIMES_4(x) x x x x
#define TIMES_16(x) TIMES_4(TIMES_4(x))

void stir(uint *state, bool salted, uint salt) {
    TIMES_16(TIMES_4(state[state[0] & 3] += (state[1] ^ state[2] >> 3) * 5 + state[3];))
    if (salted) state[0] ^= salt;
}

void stir_often(uint *state) { TIMES_16(stir(state, true, get_local_id(0));) }

kernel void k(global uint *a, global uint *odd) {
    local uint shared[40];
    uint i = get_global_id(0), salt, state[4] = {i, 1, 2, 3};
    if (i & 1) salt = ++odd[i];
    stir(state, i & 1, salt);
    TIMES_16(stir_often(state);)
    shared[i] = state[0] + state[1] + state[2] + state[3];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[i] = shared[39 - i];
}";

#[test]
fn a_kernel_too_large_to_inline_runs_with_calls_and_may_pass_an_unset_variable() {
    let expected = (0..40u32).rev().map(|i| {
        let mut state = [i, 1, 2, 3];
        for salt in [i & 1].into_iter().chain([i; 256]) {
            for _ in 0..64 {
                let (at, step) = (state[0] as usize & 3, (state[1] ^ state[2] >> 3).wrapping_mul(5));
                state[at] = state[at].wrapping_add(step).wrapping_add(state[3]);
            }
            state[0] ^= salt;
        }
        state.into_iter().fold(0, u32::wrapping_add)
    });
    let session = Session::new();
    let (a, odd) = (session.zeroed::<u32>(40), session.zeroed::<u32>(40));
    session.run(&session.build(HUGE, "").kernel("k"), &[&a, &odd], &[40], Some(&[40]));
    assert_eq!(session.read(&odd), [0, 1].repeat(20));
    assert_eq!(session.read(&a), expected.collect::<Vec<_>>());
}

#[test]
fn fast_maths_keeps_the_signs_of_products_that_it_fuses() {
    let session = Session::new();
    let source = "kernel void k(global float *a) { a[3] = a[0] * a[1] - a[2]; a[4] = a[0] - a[1] * a[2]; a[5] = a[0] * a[2] + a[1]; }";
    let a = session.buffer(&[2f32, 3.0, 5.0, 0.0, 0.0, 0.0]);
    session.run(&session.build(source, "-cl-fast-relaxed-math").kernel("k"), &[&a], &[1], None);
    assert_eq!(session.read(&a)[3..], [1.0, -13.0, 13.0]);
}

#[test]
fn lanes_keep_the_address_of_their_own_branch() {
    let body = "global uint *counter;
        if (get_num_groups(1) != 1) goto refused;
        a[5] = 1;
        if (get_num_groups(2) != 1 || take() >= 11) goto refused;
        a[12] = 3;
        counter = a;
        goto count;
        refused: counter = a + 1;
        count: atomic_inc(counter);";
    assert_eq!(after(&Session::new(), body)[..2], [4, 12]);
}

#[test]
fn words_may_be_written_as_shorts() {
    let source = "kernel void k(global uint *a, int length) {
        uint i = get_global_id(0), block[16] = {0};
        for (int j = 0; j < length; j++) ((ushort *)block)[j] = a[i] + j;
        a[i] = block[0];
    }";
    let session = Session::new();
    for options in ["", "-fno-strict-aliasing", "-cl-strict-aliasing -cl-opt-disable"] {
        let a = session.buffer(&[1u32, 5]);
        session.run(&session.build(source, options).kernel("k"), &[&a, &4], &[2], None);
        assert_eq!(session.read(&a), [0x2_0001, 0x6_0005], "{options}");
    }
}

#[test]
fn recursion_may_be_written_where_it_needs_no_stack() {
    let source = "
        int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
        int bits(int n) { return n < 2 ? 0 : 1 + bits(n / 2); }
        int power(int x, int n) { if (n == 0) return 1; return x * power(x, n - 1); }
        bool is_odd(uint n);
        bool is_even(uint n) { return n == 0 || is_odd(n - 1); }
        bool is_odd(uint n) { return n != 0 && is_even(n - 1); }
        int twice(int x, bool again) { return again ? twice(x, false) ^ twice(x + 1, false) : 2 * x; }
        void fill(global int *to, int count) { if (count) { *to = count; fill(to + 1, count - 1); } }
        typedef struct { int sum, step; } Walk;
        Walk walk(Walk w, int n) { if (n == 0) return w; w.sum += w.step; return walk(w, n - 1); }
        kernel void k(global int *a) {
            local int shared[4];
            int i = get_local_id(0), x = 10 + i, spare[4];
            shared[i] = spare[i] = gcd(x, 36);
            barrier(CLK_LOCAL_MEM_FENCE);
            a += 8 * i;
            a[0] = shared[3 - i] + spare[i], a[1] = bits(128), a[2] = power(x, i), a[3] = is_even(x), a[4] = twice(x, false);
            Walk start = {0, 1};
            fill(a + 5, walk(start, 3 + i).sum - i);
            if (i > 3) printf(\"never\\n\");
        }";
    let session = Session::new();
    let expected = [[3, 7, 1, 1, 20], [13, 7, 11, 0, 22], [13, 7, 144, 1, 24], [3, 7, 2197, 0, 26]];
    for options in ["", "-cl-opt-disable -g", "-cl-std=CLC++2021"] {
        let a = session.zeroed::<i32>(32);
        session.run(&session.build(source, options).kernel("k"), &[&a], &[4], Some(&[4]));
        assert_eq!(session.read(&a), expected.map(|row| [&row[..], &[3, 2, 1]].concat()).concat(), "{options}");
    }
}
