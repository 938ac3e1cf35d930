//! The common, relational and geometric functions of floating-point types.

use crate::elementwise::{Expected, Suite, shapes};
use crate::numbers::{FLOATS, INT, Number, Random, Type, encode};
use crate::support::Session;
use crate::{OPTIONS, PRAGMAS};

/// `count` units in the last place of `value`.
fn ulps(ty: Type, count: f64, value: f64) -> f64 {
    let (precision, least) = ty.format();
    value.abs().max(2f64.powi(least)) * 2f64.powi(1 - precision) * count
}

#[test]
fn relational_functions() {
    let session = Session::new();
    for (ty, width) in shapes(FLOATS) {
        let mut suite = Suite::new([ty; 3], width);
        let (result, truth) = if width == 1 { (INT, 1) } else { (ty.signed(), -1) };
        let mut test = |text, holds: fn(f64, f64) -> bool| {
            suite.add(text, result, move |[a, b, _]| result.wrap(truth * i32::from(holds(a.float(), b.float()))));
        };
        test("isequal(a, b)", |a, b| a == b);
        test("isnotequal(a, b)", |a, b| a != b);
        test("isgreater(a, b)", |a, b| a > b);
        test("isgreaterequal(a, b)", |a, b| a >= b);
        test("isless(a, b)", |a, b| a < b);
        test("islessequal(a, b)", |a, b| a <= b);
        test("islessgreater(a, b)", |a, b| a.partial_cmp(&b).is_some_and(|order| order.is_ne()));
        test("isordered(a, b)", |a, b| a.partial_cmp(&b).is_some());
        test("isunordered(a, b)", |a, b| a.partial_cmp(&b).is_none());
        test("isfinite(a)", |a, _| a.is_finite());
        test("isinf(a)", |a, _| a.is_infinite());
        test("isnan(a)", |a, _| a.is_nan());
        suite.add("signbit(a)", result, move |[a, ..]| result.wrap(truth * i32::from(a.top_bit())));
        suite.add("isnormal(a)", result, move |[a, ..]| {
            result.wrap(truth * i32::from(a.float().is_finite() && a.float().abs() >= 2f64.powi(ty.format().1)))
        });
        suite.run(&session);
    }
}

#[test]
fn common_functions() {
    let session = Session::new();
    for (ty, width) in shapes(FLOATS) {
        let mut suite = Suite::new([ty; 3], width);
        let mut near = |text: &str, error: f64, reference: fn([f64; 3]) -> f64| {
            suite.add(&text.replace('T', ty.name), ty, move |inputs| {
                let (inputs, wanted) = (inputs.map(Number::float), reference(inputs.map(Number::float)));
                let defined = inputs.iter().all(|input| input.abs() < 1000.0);
                if defined { Expected::Near(wanted, ulps(ty, error, wanted)) } else { Expected::Anything }
            });
        };
        near("max(a, b)", 0.0, |[a, b, _]| a.max(b));
        near("min(a, (T)2)", 0.0, |[a, ..]| a.min(2.0));
        near("clamp(a, (T)-3, (T)70)", 0.0, |[a, ..]| a.clamp(-3.0, 70.0));
        near("degrees(a)", 2.0, |[a, ..]| a.to_degrees());
        near("radians(a)", 2.0, |[a, ..]| a.to_radians());
        near("step(a, b)", 0.0, |[a, b, _]| f64::from(b >= a));
        near("mix(fabs(a), fabs(b), (T)0.25f)", 4.0, |[a, b, _]| 0.75 * a.abs() + 0.25 * b.abs());
        near("smoothstep((T)0, (T)64, a)", 4.0, |[a, ..]| {
            let t = (a / 64.0).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        });
        suite.add("sign(a)", ty, move |[a, ..]| match a.float() {
            0.0 => a,
            value => ty.nearest(if value.is_nan() { 0.0 } else { value.signum() }),
        });
        suite.run(&session);
    }
}

/// Safe from overflow and underflow.
fn length(p: &[f64]) -> f64 {
    if p.iter().any(|x| x.is_nan()) { f64::NAN } else { p.iter().fold(0.0, |length, &x| x.hypot(length)) }
}

fn normalize(p: &[f64]) -> Vec<f64> {
    let largest = p.iter().fold(0f64, |largest, x| largest.max(x.abs()));
    let scale = |x: &f64| if x.is_infinite() { x.signum() } else { x / largest };
    let scaled: Vec<_> = p.iter().map(scale).collect();
    if length(p) == 0.0 { p.to_vec() } else { scaled.iter().map(|x| x / length(&scaled)).collect() }
}

#[test]
fn geometric_functions() {
    const COUNT: usize = 1000;
    let session = Session::new();
    for (ty, n) in FLOATS.into_iter().flat_map(|ty| [1, 2, 3, 4].map(|n| (ty, n))) {
        let (t, part) = (ty.name, &"xyzw"[..n]);
        let source = format!(
            "{PRAGMAS}kernel void k(global {t}4 *in, global {t}4 *out) {{
                size_t i = get_global_id(0);
                {t}4 p = in[2 * i], q = in[2 * i + 1];
                out[3 * i].xyz = ({t}3)(length(p.{part}), distance(p.{part}, q.{part}), dot(p.{part}, q.{part}));
                out[3 * i + 1].{part} = normalize(p.{part});
                out[3 * i + 2] = cross(p, q);
            }}"
        );
        let mut random = Random::new();
        let inputs: Vec<_> = (0..8 * COUNT).map(|_| random.number(ty)).collect();
        let out = session.zeroed::<u8>(12 * COUNT * ty.bytes());
        let kernel = session.build(source, OPTIONS).kernel("k");
        session.run(&kernel, &[&session.buffer(&encode(&inputs)), &out], &[COUNT], None);

        for (input, got) in inputs.chunks(8).zip(ty.decode(&session.read(&out)).chunks(12)) {
            let values: Vec<_> = input.iter().map(|number| number.float()).collect();
            let (p, q) = (&values[..n], &values[4..4 + n]);
            let check = |index: usize, wanted: f64, scale: f64| {
                let context = || format!("result {index} of {} {p:?} {q:?}", ty.vector(n));
                Expected::Near(wanted, ulps(ty, 4.0, scale)).check(got[index], context);
            };
            check(0, length(p), length(p));
            (4..).zip(normalize(p)).for_each(|(index, wanted)| check(index, wanted, wanted));
            if values.iter().all(|value| value.abs() < 100.0) {
                let distance = length(&p.iter().zip(q).map(|(p, q)| p - q).collect::<Vec<_>>());
                check(1, distance, distance);
                check(2, p.iter().zip(q).map(|(p, q)| p * q).sum(), length(p) * length(q));
                for (axis, y, z) in [(0, 1, 2), (1, 2, 0), (2, 0, 1), (3, 0, 0)] {
                    let (ahead, behind) = (values[y] * values[4 + z], values[z] * values[4 + y]);
                    check(8 + axis, ahead - behind, ahead.abs() + behind.abs());
                }
            }
        }
    }
}
