//! What OpenCL leaves unspecified gives some value, and spoils nothing else.

use crate::support::{Plain, Program, Session, spir_v};

const ITEMS: usize = 32;

/// Each case has statements, and then an `int` that the specification does not pin down. `zero`
/// is 0, though no compiler can know.
const CASES: &[(&str, &str)] = &[
    ("", "INFINITY"),
    ("", "(uint)-1.0f"),
    ("", "(uchar)300.0f"),
    ("", "(long)1e30"),
    ("float x = NAN;", "x"),
    ("", "convert_int(-INFINITY)"),
    ("", "convert_int4_rte((float4)(1, 1e20f, 2, 3)).y"),
    ("", "convert_ushort(1e20f)"),
    ("", "zero ? 1.0f : 1e20f"),
    ("", "1 / 0"),
    ("", "INT_MIN / -1"),
    ("int x = 0;", "5 % x"),
    ("", "((int4)(1) / (int4)(1, 0, 1, 1)).y"),
    ("int x = 40;", "1 << x"),
    ("int x = 9; int4 v = (int4)(1, 2, 3, zero);", "v[x]"),
    ("int x = 9; int4 v = (int4)(1, 2, 3, zero); v[x] = 4;", "v.x"),
    ("int3 v = (int3)(1, 2, zero);", "as_int4(v).w"),
    ("int3 v = (int3)(1, 2, zero);", "v.hi.y"),
    ("union { int3 three; int4 four; } u; u.three = zero;", "u.four.w"),
    ("int x;", "x"),
    ("int x; if (zero) x = 4;", "x"),
    ("int4 v; v.xy = zero;", "v.z"),
    ("int x[4]; x[0] = zero;", "x[2]"),
    ("int x[500];", "x[zero]"),
    ("struct { int set, unset; } s; s.set = zero;", "s.unset"),
    ("local int x;", "x"),
    ("", "no_return(0)"),
    ("int x = 0;", "__builtin_clz(x)"),
    ("", "abs(INT_MIN)"),
    ("", "mul24(INT_MAX, INT_MAX)"),
    ("", "clamp(5, 9, 1)"),
    ("", "ldexp(1.0f, INT_MAX)"),
    ("", "pown(2.0f, INT_MIN)"),
    ("", "ilogb(NAN)"),
    ("", "exp(NAN)"),
    ("", "native_sin(INFINITY)"),
    ("int d = 7;", "get_global_id(d) + get_local_size(d)"),
    ("int2 v = (int2)(1, zero);", "shuffle(v, (uint2)(9, 100)).x"),
];

/// The same, for functions that the producer of SPIR-V does not know.
const EXTENSION_CASES: &[(&str, &str)] = &[
    ("", "sub_group_shuffle(i, 1000u)"),
    ("", "sub_group_broadcast(i, 1000u)"),
    ("", "sub_group_shuffle_up(i, 3u)"),
    ("", "sub_group_shuffle_down(i, 100u)"),
    ("", "sub_group_shuffle_xor(i, 64u)"),
    ("int x = 1; if (i & 1) x = sub_group_shuffle(i, 0u);", "x"),
    ("", "sub_group_ballot_find_lsb((uint4)(0)) + sub_group_ballot_find_msb((uint4)(0))"),
    ("", "sub_group_ballot_bit_extract((uint4)(i), 1000u)"),
    ("", "bitfield_extract_signed(i, 40u, 50u) + bitfield_insert(i, 1, 33u, 70u)"),
    ("", "amd_bfe(i, 40, 50)"),
];

/// Each case tests its value, counts in one branch or the other, stores the value, and then stores a constant.
fn program(cases: &[(&str, &str)]) -> String {
    let kernel = |(number, (statements, value)): (usize, &(&str, &str))| {
        format!(
            "kernel void k{number}(global int *values, global int *counts, global int *ends, int zero) {{
                int i = get_global_id(0);
                {statements}
                int dirty = {value};
                if (dirty < i) atomic_inc(counts); else atomic_add(counts + 1, 2);
                values[i] = dirty;
                ends[i] = 7;
            }}\n"
        )
    };
    let kernels: String = cases.iter().enumerate().map(kernel).collect();
    format!("int no_return(int x) {{ if (x) return 1; }}\n{kernels}")
}

fn check(session: &Session, program: &Program, cases: &[(&str, &str)]) {
    const UNTOUCHED: i32 = 0x1234_5678;
    for (number, case) in cases.iter().enumerate() {
        let (values, counts, ends) =
            (session.buffer(&[UNTOUCHED; ITEMS]), session.zeroed::<usize>(1), session.zeroed::<i32>(ITEMS));
        session.run(&program.kernel(&format!("k{number}")), &[&values, &counts, &ends, &0], &[ITEMS], Some(&[ITEMS]));
        let (values, counts) = (session.read(&values), session.read(&counts)[0]);
        let below = (0..).zip(&values).filter(|&(i, &value)| value < i).count();
        assert!(!values.contains(&UNTOUCHED), "{case:?} was not stored");
        assert_eq!([counts & 0xffff_ffff, counts >> 32], [below, 2 * (ITEMS - below)], "{case:?}: {values:?}");
        assert_eq!(session.read(&ends), [7; ITEMS], "{case:?}");
    }
}

#[test]
fn from_source() {
    let session = Session::new();
    for options in ["-w", "-w -cl-std=CLC++2021 -cl-fast-relaxed-math"] {
        check(&session, &session.build(program(CASES), options), CASES);
    }
}

#[test]
fn from_extensions() {
    let session = Session::new();
    check(&session, &session.build(program(EXTENSION_CASES), "-w -cl-std=CL3.0"), EXTENSION_CASES);
}

#[test]
fn from_spir_v() {
    let session = Session::new();
    // The producer makes no valid module of these.
    let cases: Vec<_> =
        CASES.iter().copied().filter(|case| !["__builtin_clz(x)", "v.hi.y"].contains(&case.1)).collect();
    let program = session.context.try_program_from_il(&spir_v(&program(&cases), "-O0 -w")).unwrap();
    assert_eq!(program.try_build(""), Ok(()), "{}", program.log());
    check(&session, &program, &cases);
}

/// `a` after each work-item has run `body` on its element `x`.
fn apply<T: Plain>(ty: &str, body: &str, options: &str, values: &[T]) -> Vec<T> {
    let session = Session::new();
    let source = format!("kernel void k(global {ty} *a) {{ size_t i = get_global_id(0); {ty} x = a[i]; {body} }}");
    let a = session.buffer(values);
    session.run(&session.build(source, options).kernel("k"), &[&a], &[values.len()], None);
    session.read(&a)
}

#[test]
fn constants_saturate() {
    let body =
        "float big = 1e20f; int all[] = {x, INFINITY, -big, convert_int(big), (uint)big, (int)NAN}; a[i] = all[i];";
    assert_eq!(apply("int", body, "-w", &[0; 6]), [0, i32::MAX, i32::MIN, i32::MAX, -1, 0]);
}

#[test]
fn a_narrow_conversion_out_of_range_leaves_its_neighbours_alone() {
    let values: Vec<_> = (0..64).map(|i| if i % 3 == 0 { -70_000 } else { i }).collect();
    for (narrow, mask) in [("uchar", 0xff), ("ushort", 0xffff)] {
        let found = apply("int", &format!("*(global {narrow} *)(a + i) = (float)x;"), "", &values);
        assert!(found.iter().zip(&values).all(|(found, value)| (found ^ value) & mask == 0), "{narrow}: {found:?}");
    }
}

#[test]
fn three_components_survive_being_read_as_one_number() {
    let body = "a[i] = as_uint((uchar3)(x, x + 1, x + 2)) & 0xffffff;";
    assert_eq!(apply("uint", body, "", &[1u32, 16]), [0x03_0201, 0x12_1110]);
}

#[test]
fn a_search_may_start_at_infinity_under_fast_math() {
    let body = "float least = INFINITY;
        for (int j = 0; j < 3; j++) if (x - j < least) least = x - j;
        a[i] = least == INFINITY ? -1 : fmin(least, INFINITY);";
    for options in ["-cl-finite-math-only", "-cl-fast-relaxed-math"] {
        assert_eq!(apply("float", body, options, &[5.0, f32::INFINITY, 9.0]), [3.0, -1.0, 7.0], "{options}");
    }
}

#[test]
fn an_unsigned_index_may_step_back() {
    let body = "int row[4] = {0}, *middle = row + 2; middle[(size_t)x - 1] = 5; a[i] = row[1];";
    assert_eq!(apply("int", body, "", &[0, 1, 0, 2]), [5, 0, 5, 0]);
}

#[test]
fn an_array_that_is_cleared_by_hand_is_clear() {
    let body = "int sum = 0;
        for (int round = 0; round < x; round++) {
            int counts[40];
            for (int j = 0; j < 40; j++) counts[j] = 0;
            sum += ++counts[x] + counts[round];
        }
        a[i] = sum;";
    assert_eq!(apply("int", body, "", &[1, 5, 39]), [1, 5, 39]);
}
