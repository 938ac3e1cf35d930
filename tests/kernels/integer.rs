//! The integer functions, and the relational ones that take any type.

use crate::elementwise::{Suite, shapes};
use crate::numbers::{INT, INTEGERS, Kind, Number, Type, UINT, all_types};
use crate::support::Session;

fn high_product(a: Number, b: Number) -> i128 {
    match a.ty.kind {
        Kind::Signed => (a.int() * b.int()) >> a.ty.bits,
        _ => ((u128::from(a.bits) * u128::from(b.bits)) >> a.ty.bits) as i128,
    }
}

#[test]
fn integer_functions() {
    let session = Session::new();
    for (ty, width) in shapes(INTEGERS) {
        let (mut suite, unsigned) = (Suite::new([ty; 3], width), ty.unsigned());
        suite.add("abs(a)", unsigned, move |[a, ..]| unsigned.wrap(a.int().abs()));
        suite.add("abs_diff(a, b)", unsigned, move |[a, b, _]| unsigned.wrap((a.int() - b.int()).abs()));
        suite.add("add_sat(a, b)", ty, move |[a, b, _]| ty.saturate(a.int() + b.int()));
        suite.add("sub_sat(a, b)", ty, move |[a, b, _]| ty.saturate(a.int() - b.int()));
        suite.add("hadd(a, b)", ty, move |[a, b, _]| ty.wrap((a.int() + b.int()) >> 1));
        suite.add("rhadd(a, b)", ty, move |[a, b, _]| ty.wrap((a.int() + b.int() + 1) >> 1));
        suite.add("max(a, b)", ty, move |[a, b, _]| ty.wrap(a.int().max(b.int())));
        suite.add(&format!("min(a, ({})9)", ty.name), ty, move |[a, ..]| ty.wrap(a.int().min(9)));
        suite.add("clamp(a, b, c)", ty, move |[a, b, c]| {
            (b.int() <= c.int()).then(|| ty.wrap(a.int().clamp(b.int(), c.int())))
        });
        suite.add("clz(a)", ty, move |[a, ..]| ty.wrap(a.bits.leading_zeros() - (64 - ty.bits)));
        suite.add("ctz(a)", ty, move |[a, ..]| ty.wrap(a.bits.trailing_zeros().min(ty.bits)));
        suite.add("popcount(a)", ty, move |[a, ..]| ty.wrap(a.bits.count_ones()));
        suite.add("rotate(a, b)", ty, move |[a, b, _]| {
            let shifted = i128::from(a.bits) << (b.bits % u64::from(ty.bits));
            ty.wrap(shifted | shifted >> ty.bits)
        });
        suite.add("mul_hi(a, b)", ty, move |[a, b, _]| ty.wrap(high_product(a, b)));
        suite.add("mad_hi(a, b, c)", ty, move |[a, b, c]| ty.wrap(high_product(a, b) + c.int()));
        suite.add("mad_sat(a, b, c)", ty, move |[a, b, c]| {
            ty.saturate(a.int().saturating_mul(b.int()).saturating_add(c.int()))
        });
        if ty.bits < 64 {
            let wide = Type::integer(2 * ty.bits, ty.kind);
            let text = format!("upsample(a, as_{}#(b))", unsigned.name);
            suite.add(&text, wide, move |[a, b, _]| wide.wrap(a.bits << ty.bits | b.bits));
        }
        if ty == INT || ty == UINT {
            let product = |a: Number, b: Number| (a.int() >> 8) * (b.int() >> 8);
            suite.add("mul24(a >> 8, b >> 8)", ty, move |[a, b, _]| ty.wrap(product(a, b)));
            suite.add("mad24(a >> 8, b >> 8, c)", ty, move |[a, b, c]| ty.wrap(product(a, b) + c.int()));
        }
        suite.run(&session);
    }
}

#[test]
fn selections() {
    let session = Session::new();
    for (ty, width) in shapes(all_types()) {
        let mut suite = Suite::new([ty; 3], width);
        let select = move |[a, b, c]: [Number; 3]| if c.top_bit() || width == 1 && c.bits != 0 { b } else { a };
        suite.add(&format!("select(a, b, as_{}#(c))", ty.signed().name), ty, select);
        suite.add(&format!("select(a, b, as_{}#(c))", ty.unsigned().name), ty, select);
        suite.add("bitselect(a, b, c)", ty, move |[a, b, c]| ty.wrap(a.bits & !c.bits | b.bits & c.bits));
        suite.run(&session);
    }
}

#[test]
fn any_and_all_look_at_every_top_bit() {
    let session = Session::new();
    let source = "#define BOTH(v) *out++ = any(v), *out++ = all(v)
        kernel void k(global int *out) {
            int bits = get_global_id(0);
            int16 v = (int16)bits << (int16)(31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16);
            out += 12 * bits;
            BOTH(v.s0), BOTH(convert_long2(v.s01)), BOTH(convert_char3_sat(v.s012)), BOTH(v.s0123);
            BOTH(convert_short8_sat(v.lo)), BOTH(v);
        }";
    let out = session.zeroed::<i32>(12 << 16);
    session.run(&session.build(source, "").kernel("k"), &[&out], &[1 << 16], None);
    for (bits, got) in session.read(&out).chunks(12).enumerate() {
        let masks = [1, 2, 3, 4, 8, 16].map(|width| (1 << width) - 1);
        assert_eq!(got, masks.map(|mask| [bits & mask != 0, bits & mask == mask].map(i32::from)).as_flattened());
    }
}
