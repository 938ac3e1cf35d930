//! What `amdocl run --check` finds in one launch, and what it leaves alone.

use crate::support::*;

const PRELUDE: &str = "\
    #define L CLK_LOCAL_MEM_FENCE\n\
    #define G CLK_GLOBAL_MEM_FENCE\n\
    #define ID ((int)get_global_id(0))\n\
    #define ME ((int)get_local_id(0))\n\
    #define FLAG ((global atomic_int *)b)\n\
    #define PUT(order) atomic_store_explicit(FLAG, 1, memory_order_##order)\n\
    #define WAIT while (!atomic_load_explicit(FLAG, memory_order_acquire))\n\
    typedef struct { char tag; int value; } Padded;\n\
    constant int table[4] = {1, 2, 3, 4};\n\
    global const int fixed[2] = {1, 2};\n\
    global int variable;\n";

/// Runs each body in two groups of 32. `a` and `b` have 256 zeros, `u` has 256 unset words, `l` has 64, and `n` is 1.
/// A body's first line is line 1.
fn findings_of<'a>(session: &Session, bodies: impl Iterator<Item = &'a str> + Clone) -> Vec<Vec<String>> {
    let kernel = |(number, body)| {
        let parameters = "global int *a, global int *b, global int *u, local int *l, int n";
        format!("kernel void k{number}({parameters}) {{\n#line 1 \"case\"\n{body} }}\n")
    };
    let source = PRELUDE.to_owned() + &bodies.clone().enumerate().map(kernel).collect::<String>();
    let program = session.build(source, "-cl-std=CL3.0");
    let run = |number| {
        let (a, b) = (session.zeroed::<i32>(256), session.zeroed::<i32>(256));
        let unset = session.context.try_buffer::<i32>(0, 256).unwrap();
        session.run(&program.kernel(&format!("k{number}")), &[&a, &b, &unset, &Local(256), &1], &[64], Some(&[32]));
        take_findings()
    };
    (0..bodies.count()).map(run).collect()
}

/// Each case has one finding, which has all its parts. Threads decide which of two accesses is seen first.
fn expect(cases: &[(&str, &[&str])]) {
    with_all_checks(&[("AMDOCL_CPU_COMPUTE_UNITS", "2")], || {
        let found = findings_of(&Session::on(Device::cpu()), cases.iter().map(|(body, _)| *body));
        let describe = |(&(body, parts), found): (&(&str, &[&str]), Vec<String>)| {
            let is_right =
                found.len() == usize::from(!parts.is_empty()) && parts.iter().all(|part| found[0].contains(part));
            (!is_right).then(|| format!("{body}\n  expected {parts:?}\n  found {found:#?}\n"))
        };
        let wrong: String = cases.iter().zip(found).filter_map(describe).collect();
        assert!(wrong.is_empty(), "{wrong}");
    });
}

fn expect_nothing(bodies: &[&str]) {
    expect(&Vec::from_iter(bodies.iter().map(|&body| (body, &[][..]))));
}

const RACE: &[&str] = &["data race", "case:1:", "case:2:"];

#[test]
fn races_are_found() {
    expect(&[
        (
            "if (ID == 3) l[5] = 1;\nif (ID == 9) a[0] = l[5];",
            &[
                "data race: work-item (9, 0, 0) of kernel `k0` at case:2:21 reads 4 bytes at offset 20 of argument `l`, \
                which work-item (3, 0, 0) of the same group writes at case:1:19",
            ],
        ),
        (
            "if (ID == 3) a[5] = 1; barrier(L | G);\nif (ID == 40) b[0] = a[5];",
            &["(3, 0, 0)", "(40, 0, 0)", "case:1:", "case:2:", "offset 20 of argument `a`", "another group"],
        ),
        ("a[0] = ID + 1;", &["data race", "writes 4 bytes", "writes at case:1:"]),
        ("variable += 1;", &["data race", "`variable`"]),
        ("local int x[33]; x[ME] = x[ME + 1] = 0; barrier(L); a[ID] = x[ME + 1];\nx[ME] = 1;", RACE),
        ("a[ID] = 1; barrier(L);\nb[ID] = a[ID ^ 1];", &["no barrier between them has CLK_GLOBAL_MEM_FENCE"]),
        ("l[ME] = 1; barrier(G);\nb[ID] = l[ME ^ 1];", &["no barrier between them has CLK_LOCAL_MEM_FENCE"]),
        ("((global char *)a)[ID] = 1;\nif (ID == 3) b[0] = ((global char *)a)[0];", RACE),
        ("vstore4((int4)1, ID, a);\nif (ID == 0) b[0] = vload2(0, a + 3).y;", RACE),
        ("if (ID == 0) ((global Padded *)a)[0] = ((constant Padded *)table)[n];\nif (ID == 1) b[0] = a[1];", RACE),
        ("global int *p[2] = {b, a}; p[n][ID] = 1;\nb[ID] = a[ID ^ 32];", RACE),
        (
            "event_t e = async_work_group_copy(l, a, 32, 0);\nif (ME == 31) b[ID] = l[0]; wait_group_events(1, &e);",
            RACE,
        ),
        ("l[ME] = 1; sub_group_barrier(L);\nif (ME == 16) b[ID] = l[15];", RACE),
        ("l[ME] = 1; sub_group_barrier(L); b[ID] = l[ME & 16];\nif (ME == 0) l[0] = 2;", RACE),
    ]);
}

#[test]
fn so_are_those_that_gpus_forgive() {
    expect(&[
        ("if (ID == 0) *a = 0;\natomic_add(a, 5);", RACE),
        (
            "volatile local int *p = l; l[ME] = 1; barrier(L);\nif (ME < 2) for (int d = 2; d; d /= 2) p[ME] += p[ME + d];",
            &["data race", "of argument `l`", "the same group"],
        ),
        ("if (ID == 0) { a[0] = 7; PUT(relaxed); }\nif (ID == 32) { WAIT; a[1] = a[0]; }", RACE),
        ("if (ID == 0) { PUT(release); a[0] = 7; }\nif (ID == 32) { WAIT; a[1] = a[0]; }", RACE),
        ("if (ID == 0) { a[0] = 7; PUT(release); }\nif (ID == 32) { WAIT; } if (ID == 33) a[1] = a[0];", RACE),
        ("if (ID == 0) a[0] = 7; if (ID == 1) PUT(release);\nif (ID == 32) { WAIT; a[1] = a[0]; }", RACE),
    ]);
}

#[test]
fn ordered_accesses_are_no_race() {
    expect_nothing(&[
        "l[ME] = ID; barrier(L); a[ID] = l[31 - ME]; barrier(L); l[ME] = 0;",
        "a[ID] = 1; barrier(G); b[ID] = a[ID ^ 1];",
        "l[ME] = a[ID ^ 1]; barrier(L); a[ID] = l[ME] + 1;",
        "a[ID] = 1; mem_fence(G); barrier(L); b[ID] = a[ID ^ 1];",
        "((global char *)a)[ID] += 1; ((global short *)b)[ID] += 1;",
        "a[0] = 1; l[0] = n; b[ID] = l[0];",
        "global int4 *v = (global int4 *)a; a[4 * ID + 3] = 1; b[ID] = v[ID ^ 1].x + v[ID ^ 2].xyz.y;",
        "atomic_add(a, 1); if (ME == 0) l[0] = 0; barrier(L); atomic_inc(l); barrier(L); b[ID] = l[0];",
        "l[ME] = 1; sub_group_barrier(L); a[ID] = l[ME ^ 1];",
        "a[ID] = work_group_reduce_add(ID) + work_group_scan_exclusive_add(n) + work_group_broadcast(ID, 3);",
        "event_t e = async_work_group_copy(l, a, 64, 0); wait_group_events(1, &e); b[ID] = l[63 - ME];",
        "if (ID == 0) { a[0] = 7; PUT(release); } if (ID == 32) { WAIT; a[0]++; }",
        "a[ID] = 7; barrier(G); if (ID == 0) PUT(release); if (ID == 32) WAIT; barrier(G); if (ID > 31) a[ID - 32]++;",
        "while (atomic_xchg(b, 1)); mem_fence(G); a[0]++; mem_fence(G); atomic_xchg(b, 0);",
        "volatile global int *p = a; int old; do old = *p; while (atomic_cmpxchg(p, old, old + 2) != old);",
        "a[ID] = 1; mem_fence(G); if (atomic_inc(b) == 63) { for (int i = 0; i < 64; i++) a[64] += a[i]; *b = 0; }",
        "if (ID < 3) printf(\"%.0s\", \"text\");",
    ]);
}

#[test]
fn unset_values_are_found_where_they_matter() {
    expect(&[
        (
            "int x = u[ID];\nif (ID == 5) if (x * 2 > n) a[0] = 1;",
            &[
                "unset value: work-item (5, 0, 0) of kernel `k0` at case:2:24 branches on a value that was read at case:1:9 \
                from an unset part of argument `u`",
            ],
        ),
        ("int x = l[ME];\nb[ID] = a[x & 7];", &["case:2:", "takes an address from", "read at case:1:", "argument `l`"]),
        (
            "int x; if (n > 1) x = 1;\na[ID] = x + 1;",
            &["case:2:", "stores a value from a variable that was declared at case:1:"],
        ),
        ("int x[4]; x[0] = 1;\na[ID] = x[n];", &["stores", "the private array declared at case:1:"]),
        ("for (int i = 0; i < 2; i++) { int x[2]; if (i) a[ID] = x[n]; x[n] = 1; }", &["unset value"]),
        ("local int x[32]; if (ID < 32) x[ME] = 1; a[ID] = x[ME];", &["unset value", "`x`"]),
        ("l[ME] = u[ID]; barrier(L);\na[ID] = l[31 - ME];", &["unset value", "case:2:"]),
        ("float4 v; v.xyz = 1;\na[ID] = sin(v).w;", &["unset value", "case:1:", "case:2:"]),
        (
            "Padded p, q; p.tag = 1; q = p; a[ID] = q.tag;\nswitch (q.value) { case 1: b[ID] = 1; }",
            &["case:2:", "branches"],
        ),
        ("((global int4 *)u)[ID].x = 1; b[ID] = u[4 * ID];\na[ID] = u[4 * ID + 1];", &["unset value", "case:2:"]),
        ("atomic_inc(u);", &["unset value", "stores"]),
        ("atomic_inc(l); barrier(L);\na[ID] = l[0];", &["unset value", "case:2:"]),
    ]);
}

#[test]
fn unset_values_that_decide_nothing_are_left_alone() {
    expect_nothing(&[
        "int x = u[ID] + l[ME]; l[ME] = x; if (n > 1) a[ID] = x;",
        "float x = pow(as_float(u[ID]), 3) + sin(as_float(l[ME])); a[ID] = select(x, 1.0f, n);",
        "int x = u[ID]; a[ID] = (x & (n - 1)) + x * (n - 1);",
        "uint x; for (int i = 0; i < 4 * n; i++) x = x << 8 | i; a[ID] = x;",
        "float3 v = (float3)(n, 2, 3); ((global float3 *)u)[ID] = v; a[ID] = length(((global float3 *)u)[ID]);",
        "Padded p; p.tag = 1; p.value = n; ((global Padded *)u)[ID] = p; a[ID] = u[2 * ID + 1];",
        "float c, s = sincos((float)n, &c); int e; a[ID] = s + c + frexp(s, &e) + e;",
        "int x; if (get_sub_group_local_id() == 0) x = n; a[ID] = sub_group_broadcast(x, 0);",
        "atomic_xchg(u + ID, 1); atomic_add(u + ID, 1); a[ID] = u[ID];",
    ]);
}

#[test]
fn barriers_bounds_and_constants_are_checked() {
    expect(&[
        (
            "if (ID != 7) barrier(L);",
            &["divergent barrier: work-item (0, 0, 0) of kernel `k0` at case:1:14 waits at a barrier that work-item \
                (7, 0, 0) does not reach"],
        ),
        ("if (ID >= 60) return;\nbarrier(L);", &["(32, 0, 0)", "case:2:", "(60, 0, 0) does not reach"]),
        (
            "if (ME < 8) { l[ME] = 1; barrier(L); a[ID] = 1; }\nelse barrier(L);",
            &["waits at another", "case:1:", "case:2:"],
        ),
        ("for (int i = 0; i <= ME % 2; i++) barrier(L);", &["divergent barrier"]),
        ("if (ME) a[ID] = work_group_reduce_add(n);", &["divergent barrier"]),
        ("if (get_group_id(0)) for (int i = 0; i < 3 * n; i++) barrier(L);", &[]),
        (
            "b[ID] = a[ID + 193];",
            &["out of bounds: work-item (63, 0, 0)", "offset 1024 of argument `a`, which has 1024"],
        ),
        ("int x[2] = {}; x[2 * n] = 1;", &["out of bounds", "writes"]),
        ("if (ID == 0) ((global int *)fixed)[n] = 5;", &["read-only memory", "offset 4 of `fixed`"]),
    ]);
}
