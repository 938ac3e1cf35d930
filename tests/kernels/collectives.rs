//! Sub-group and work-group functions.

use std::fmt::Write;

use crate::numbers::{CHAR, DOUBLE, FLOAT, HALF, INT, Kind, LONG, Number, Random, Type, UINT, ULONG, USHORT, encode};
use crate::support::{Device, Session, isolated};
use crate::{OPTIONS, PRAGMAS};

/// What one work-item's result may depend on.
struct Team<'a> {
    /// The inputs of its sub-group or work-group, `None` for those that are inactive.
    inputs: &'a [Option<Number>],
    position: usize,
    full_size: usize,
}

impl Team<'_> {
    fn input(&self, position: usize) -> Option<Number> {
        *self.inputs.get(position)?
    }

    fn own(&self) -> Number {
        self.inputs[self.position].unwrap()
    }

    /// One bit for each active work-item whose input passes the test.
    fn ballot(&self, test: impl Fn(Number) -> bool) -> u64 {
        self.inputs.iter().rev().fold(0, |bits, input| bits << 1 | u64::from(input.is_some_and(&test)))
    }

    fn fold(&self, operation: &str, positions: std::ops::Range<usize>) -> Number {
        let ty = self.own().ty;
        let inputs = positions.filter_map(|position| self.input(position));
        let (floats, ints) = (inputs.clone().map(Number::float), inputs.map(Number::int));
        match (operation, ty.kind) {
            ("add", Kind::Float) => ty.nearest(floats.fold(0.0, |a, b| a + b)),
            ("min", Kind::Float) => ty.nearest(floats.fold(f64::INFINITY, f64::min)),
            ("max", Kind::Float) => ty.nearest(floats.fold(f64::NEG_INFINITY, f64::max)),
            ("add", _) => ty.wrap(ints.sum::<i128>()),
            ("mul", _) => ty.wrap(ints.fold(1, i128::wrapping_mul)),
            ("min", _) => ty.wrap(ints.fold(ty.greatest(), i128::min)),
            ("max", _) => ty.wrap(ints.fold(ty.least(), i128::max)),
            ("and", _) => ty.wrap(ints.fold(-1, |a, b| a & b)),
            ("or", _) => ty.wrap(ints.fold(0, |a, b| a | b)),
            ("xor", _) => ty.wrap(ints.fold(0, |a, b| a ^ b)),
            ("logical_and", _) => ty.wrap(ints.filter(|&x| x == 0).count() == 0),
            ("logical_or", _) => ty.wrap(ints.filter(|&x| x != 0).count() > 0),
            ("logical_xor", _) => ty.wrap(ints.filter(|&x| x != 0).count() % 2 == 1),
            _ => unreachable!("{operation}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Callers {
    WorkGroup,
    SubGroup,
    /// A random part of each sub-group.
    Some,
}

type Reference = Box<dyn Fn(&Team) -> Option<Number>>;

/// Expressions over the input `x` and the sub-group's `lane`, with results of the input's type.
struct Calls {
    ty: Type,
    required_size: Option<usize>,
    cases: Vec<(String, Reference)>,
}

impl Calls {
    fn new(ty: Type) -> Calls {
        Calls { ty, required_size: None, cases: Vec::new() }
    }

    fn add<R: Into<Option<Number>>>(&mut self, text: &str, reference: impl Fn(&Team) -> R + 'static) {
        self.cases.push((text.to_owned(), Box::new(move |team| reference(team).into())));
    }

    fn add_arithmetic(&mut self, prefix: &str, op: &'static str) {
        self.add(&format!("{prefix}_reduce_{op}(x)"), move |team| team.fold(op, 0..team.inputs.len()));
        self.add(&format!("{prefix}_scan_inclusive_{op}(x)"), move |team| team.fold(op, 0..team.position + 1));
        self.add(&format!("{prefix}_scan_exclusive_{op}(x)"), move |team| team.fold(op, 0..team.position));
    }

    fn source(&self) -> String {
        let t = self.ty.name;
        let required = self.required_size.map(|size| format!("__attribute__((intel_reqd_sub_group_size({size})))"));
        let attribute = required.unwrap_or_default();
        let mut source = format!(
            "{PRAGMAS}{attribute}
            kernel void k(global {t} *in, global uchar *active, global {t} *out, global uint *size) {{
                size_t group = get_local_size(0) * get_local_size(1);
                size_t i = get_group_id(0) * group + get_local_linear_id();
                uint lane = get_sub_group_local_id();
                {t} x = in[i];
                *size = get_max_sub_group_size();
                out += i * {};
                #define CALL(expression) *out++ = expression\n",
            self.cases.len()
        );
        self.cases.iter().for_each(|(text, _)| writeln!(source, "if (ACTIVE) CALL({text});").unwrap());
        source + "}"
    }

    /// Runs two work-groups of each shape.
    fn run(self, callers: Callers, shapes: &[[usize; 2]]) {
        let (ty, session, mut random) = (self.ty, Session::new(), Random::new());
        let options = format!("{OPTIONS} -DACTIVE={}", if callers == Callers::Some { "active[i]" } else { "1" });
        let kernel = session.build(self.source(), &options).kernel("k");
        for &[x, y] in shapes {
            let count = 2 * x * y;
            // Floating-point sums of these are exact in any order.
            let mut number =
                || if ty.kind == Kind::Float { ty.small(random.below(9) as i32 - 3) } else { random.number(ty) };
            let values: Vec<_> = (0..count).map(|_| number()).collect();
            let active: Vec<_> =
                (0..count).map(|_| u8::from(callers != Callers::Some || random.below(3) > 0)).collect();
            let (out, size) = (session.zeroed::<u8>(count * self.cases.len() * ty.bytes()), session.zeroed::<u32>(1));
            let (values_buffer, active_buffer) = (session.buffer(&encode(&values)), session.buffer(&active));
            session.run(&kernel, &[&values_buffer, &active_buffer, &out, &size], &[2 * x, y], Some(&[x, y]));

            assert!(self.required_size.is_none_or(|required| required == session.read(&size)[0] as usize));
            let full_size = if callers == Callers::WorkGroup { x * y } else { session.read(&size)[0] as usize };
            let inputs: Vec<_> =
                values.iter().zip(active).map(|(&value, active)| (active == 1).then_some(value)).collect();
            let teams = inputs.chunks(x * y).flat_map(|group| group.chunks(full_size));
            let items =
                teams.flat_map(|inputs| (0..inputs.len()).map(move |position| Team { inputs, position, full_size }));
            for (team, got) in items.zip(ty.decode(&session.read(&out)).chunks(self.cases.len())) {
                for (&got, (text, reference)) in got.iter().zip(&self.cases) {
                    let wanted = team.input(team.position).and_then(|_| reference(&team)).unwrap_or(got);
                    assert_eq!(got, wanted, "{text} on {} at {} of {:?}", ty.name, team.position, team.inputs);
                }
            }
        }
    }
}

/// Less than a sub-group, whole ones, and a partial one after rows that are no multiple of any size.
const SHAPES: &[[usize; 2]] = &[[3, 1], [128, 1], [13, 11]];

#[test]
fn work_group_functions() {
    for ty in [INT, ULONG, HALF, DOUBLE] {
        let mut calls = Calls::new(ty);
        ["add", "min", "max"].into_iter().for_each(|op| calls.add_arithmetic("work_group", op));
        calls.add("work_group_broadcast(x, 2, 0)", |team| team.input(2));
        calls.add("work_group_any(get_local_linear_id() == 100)", move |team| {
            ty.small((team.inputs.len() > 100).into())
        });
        calls.add("work_group_all(get_local_linear_id() < 130)", move |team| {
            ty.small((team.inputs.len() <= 130).into())
        });
        calls.run(Callers::WorkGroup, SHAPES);
    }
}

#[test]
fn work_group_products_and_bitwise_operations() {
    let logical = ["logical_and", "logical_or", "logical_xor"];
    for (ty, operations) in [(INT, &logical[..]), (UINT, &["mul", "xor"]), (LONG, &["mul", "and", "or"])] {
        let mut calls = Calls::new(ty);
        operations.iter().for_each(|op| calls.add_arithmetic("work_group", op));
        calls.run(Callers::WorkGroup, SHAPES);
    }
    // Powers of two have the same product in any order.
    let mut calls = Calls::new(DOUBLE);
    calls.add("work_group_scan_exclusive_mul(x > 0 ? 2.0 : -0.5)", |team| {
        let factor = |position| if team.input(position).unwrap().float() > 0.0 { 2.0 } else { -0.5 };
        DOUBLE.nearest((0..team.position).map(factor).product())
    });
    calls.run(Callers::WorkGroup, SHAPES);
}

#[test]
fn a_scan_spans_more_sub_groups_than_one_has_lanes() {
    let mut calls = Calls::new(UINT);
    calls.add_arithmetic("work_group", "add");
    calls.run(Callers::WorkGroup, &[[1021, 1]]);
}

#[test]
fn sub_group_functions() {
    for ty in [CHAR, USHORT, INT, ULONG, HALF, FLOAT] {
        let mut calls = Calls::new(ty);
        ["add", "min", "max"].into_iter().for_each(|op| calls.add_arithmetic("sub_group", op));
        calls.add("get_sub_group_size()", move |team| ty.small(team.inputs.len() as i32));
        calls.add("sub_group_broadcast(x, 1u)", |team| team.input(1));
        calls.add(&format!("sub_group_broadcast(({}4)(0, 0, x, 0), 2u).z", ty.name), |team| team.input(2));
        calls.add("sub_group_any(lane == 5)", move |team| ty.small((team.inputs.len() > 5).into()));
        calls.add("sub_group_all(lane < 5)", move |team| ty.small((team.inputs.len() <= 5).into()));
        calls.add("sub_group_shuffle(x, lane / 2)", |team| team.input(team.position / 2));
        calls.add("sub_group_shuffle_xor(x, 5u)", |team| team.input(team.position ^ 5));
        calls.add("sub_group_shuffle_up(x, 2u)", |team| team.input(team.position.wrapping_sub(2)));
        calls.add("sub_group_shuffle_down(x, 3u)", |team| team.input(team.position + 3));
        calls.add("sub_group_rotate(x, 3)", |team| team.input((team.position + 3) % team.full_size));
        calls.add("sub_group_clustered_rotate(x, -1, 4u)", |team| {
            team.input(team.position / 4 * 4 + (team.position + 3) % 4)
        });
        calls.run(Callers::SubGroup, SHAPES);
    }
}

#[test]
fn each_size_of_sub_group_can_be_required() {
    const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
    let sizes: Vec<usize> = Session::new().device.try_info(CL_DEVICE_SUB_GROUP_SIZES_INTEL).unwrap();
    // Only gfx9 has a single size.
    assert!(sizes.len() > 1 || sizes == [64]);
    for size in sizes {
        for (callers, prefix) in [(Callers::SubGroup, "sub_group"), (Callers::WorkGroup, "work_group")] {
            let mut calls = Calls { required_size: Some(size), ..Calls::new(INT) };
            calls.add_arithmetic(prefix, "add");
            calls.run(callers, SHAPES);
        }
    }
}

#[test]
fn arithmetic_among_some_lanes() {
    let cases: [(Type, &[&str]); 4] = [
        (CHAR, &["add", "min", "and", "or"]),
        (INT, &["mul", "logical_and", "logical_or", "logical_xor"]),
        (LONG, &["max", "xor"]),
        (FLOAT, &["add", "min"]),
    ];
    for (ty, operations) in cases {
        let mut calls = Calls::new(ty);
        for &op in operations {
            calls.add_arithmetic("sub_group_non_uniform", op);
            calls.add(&format!("sub_group_clustered_reduce_{op}(x, 4u)"), move |team| {
                team.fold(op, team.position / 4 * 4..team.position / 4 * 4 + 4)
            });
        }
        calls.run(Callers::Some, SHAPES);
    }
}

#[test]
fn votes_among_some_lanes() {
    let mut calls = Calls::new(ULONG);
    let mut add = |text: &str, result: fn(&Team, u64) -> u64| {
        let text = text.replace("ODD", "sub_group_ballot(x & 1)");
        calls.add(&text, move |team| ULONG.wrap(result(team, team.ballot(|x| x.bits & 1 == 1))));
    };
    add("as_ulong(ODD.xy)", |_, odd| odd);
    add("sub_group_inverse_ballot(ODD)", |team, _| team.own().bits & 1);
    add("sub_group_ballot_bit_extract(ODD, 2)", |_, odd| odd >> 2 & 1);
    add("sub_group_ballot_bit_count(ODD)", |_, odd| odd.count_ones().into());
    add("sub_group_ballot_inclusive_scan(ODD)", |team, odd| (odd << (63 - team.position)).count_ones().into());
    add("sub_group_ballot_exclusive_scan(ODD)", |team, odd| (odd << (63 - team.position) << 1).count_ones().into());
    add("sub_group_ballot_find_lsb(ODD | (uint4)(4, 0, 0, 0))", |_, odd| (odd | 4).trailing_zeros().into());
    add("sub_group_ballot_bit_count((uint4)-1)", |team, _| team.full_size as u64);
    add("sub_group_ballot_find_msb((uint4)-1)", |team, _| team.full_size as u64 - 1);
    add("sub_group_ballot_find_msb(ODD | (uint4)(1, 0, 0, 0))", |_, odd| (odd | 1).ilog2().into());
    add("as_ulong(get_sub_group_eq_mask().xy)", |team, _| 1 << team.position);
    add("as_ulong(get_sub_group_lt_mask().xy)", |team, _| (1 << team.position) - 1);
    add("as_ulong(get_sub_group_ge_mask().xy)", |team, _| (team.position..team.inputs.len()).map(|bit| 1 << bit).sum());
    add("sub_group_elect()", |team, _| (team.ballot(|_| true).trailing_zeros() as usize == team.position).into());
    add("sub_group_non_uniform_any(x & 1)", |_, odd| (odd != 0).into());
    add("sub_group_non_uniform_all(x & 1)", |team, odd| (odd == team.ballot(|_| true)).into());
    add("sub_group_non_uniform_all_equal(lane / 4)", |team, _| {
        let active = team.ballot(|_| true);
        (active.trailing_zeros() / 4 == active.ilog2() / 4).into()
    });
    add("sub_group_broadcast_first(x)", |team, _| team.inputs.iter().flatten().next().unwrap().bits);
    calls.run(Callers::Some, SHAPES);
}

/// Only the CPU has `cl_intel_subgroups`.
#[test]
fn cpu_only_intel_shuffles_and_blocks() {
    isolated(&[("TEST_DEVICE", "cpu")], intel_shuffles_and_blocks);
}

fn intel_shuffles_and_blocks() {
    for ty in [UINT, DOUBLE] {
        let mut calls = Calls::new(ty);
        // Of two sub-groups' values laid end to end, the second here is all sevens.
        let seven = format!("({})7", ty.name);
        calls.add("intel_sub_group_shuffle(x, lane / 2)", |team| team.input(team.position / 2));
        calls.add("intel_sub_group_shuffle_xor((int4)lane, 1).w", move |team| ty.small(team.position as i32 ^ 1));
        calls.add(&format!("intel_sub_group_shuffle_down(x, {seven}, 3)"), move |team| {
            team.input(team.position + 3).unwrap_or(ty.small(7))
        });
        calls.add(&format!("intel_sub_group_shuffle_up({seven}, x, 3)"), move |team| {
            team.input(team.position.wrapping_sub(3)).unwrap_or(ty.small(7))
        });
        calls.run(Callers::SubGroup, &[[128, 1]]);
    }

    let source = "__attribute__((intel_reqd_sub_group_size(16)))
    kernel void k(global uint *in, global uint8 *read, global uint *written) {
        size_t block = get_sub_group_id() * 8 * get_max_sub_group_size();
        read[get_global_id(0)] = intel_sub_group_block_read8(in + block);
        intel_sub_group_block_write8(written + block, read[get_global_id(0)]);
    }";
    let (session, size) = (Session::new(), 16u32);
    let (input, items) = ((0..16 * size).collect::<Vec<_>>(), [2 * size as usize]);
    let (read, written) = (session.zeroed::<[u32; 8]>(items[0]), session.zeroed::<u32>(input.len()));
    let kernel = session.build(source, "").kernel("k");
    session.run(&kernel, &[&session.buffer(&input), &read, &written], &items, Some(&items));
    let wanted = |item| std::array::from_fn(|row| item / size * 8 * size + row as u32 * size + item % size);
    assert_eq!(session.read(&read), (0..2 * size).map(wanted).collect::<Vec<[u32; 8]>>());
    assert_eq!(session.read(&written), input);
}

/// OpenCV's matrix product relies on this.
#[test]
fn cpu_only_a_short_required_row_is_a_sub_group_for_intels_functions() {
    let session = Session::on(Device::cpu());
    for (row, shuffle, attribute, size) in [
        (8, "intel_sub_group_shuffle", "", 8),
        (4, "intel_sub_group_shuffle", "", 4),
        (32, "intel_sub_group_shuffle", "", 16),
        (12, "intel_sub_group_shuffle", "", 16),
        (8, "intel_sub_group_shuffle", "intel_reqd_sub_group_size(32)", 32),
        (8, "sub_group_shuffle", "", 16),
    ] {
        let source = format!(
            "uint second(uint x) {{ return {shuffle}(x, 1); }}
            kernel __attribute__((reqd_work_group_size({row}, 4, 1), {attribute})) void k(global uint *out) {{
                out[get_local_linear_id()] = second(get_local_linear_id());
            }}"
        );
        let (out, group) = (session.zeroed::<u32>(row * 4), [row, 4]);
        session.run(&session.build(&source, OPTIONS).kernel("k"), &[&out], &group, Some(&group));
        let wanted: Vec<_> = (0..row as u32 * 4).map(|item| item / size * size + 1).collect();
        assert_eq!(session.read(&out), wanted, "{source}");
    }
}

#[test]
fn a_sub_group_may_wait_for_a_later_one() {
    let source = "kernel void k(global atomic_uint *finished, global uint *count) {
        uint later = get_num_sub_groups() - 1 - get_sub_group_id();
        *count = get_num_sub_groups();
        while (atomic_load(finished) != later);
        sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
        if (sub_group_elect()) atomic_store(finished, later + 1);
    }";
    let session = Session::new();
    let (finished, count) = (session.zeroed::<u32>(1), session.zeroed::<u32>(1));
    session.run(&session.build(source, OPTIONS).kernel("k"), &[&finished, &count], &[256], Some(&[256]));
    assert!(session.read(&count)[0] > 1 && session.read(&finished) == session.read(&count));
}
