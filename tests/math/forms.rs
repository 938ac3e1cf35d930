//! One function gives the same bits in all its forms: at any SIMD width, as a vector, and through any pointer.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::format::{Format, same};
use crate::inputs::{self, Shape};
use crate::kernel::evaluate;
use crate::support::{self, Session};

/// Between them: selects, a rare branch, a table, and loops whose lengths differ between work-items.
const VARIED: [&str; 7] = ["exp(x)", "sin(x)", "erf(x)", "tgamma(x)", "pow(x, y)", "remainder(x, y)", "mad(x, y, x)"];

fn digest() -> String {
    let (session, mut hasher) = (Session::new(), DefaultHasher::new());
    for format in [Format::Float, Format::Double] {
        let operands = inputs::operands(Shape::Xy, format, 4000);
        for expression in VARIED {
            let results = evaluate(&session, format, expression, "", &operands);
            results.iter().for_each(|result| (!result.is_nan()).then(|| result.to_bits()).hash(&mut hasher));
        }
    }
    format!("digest {:x}", hasher.finish())
}

#[test]
fn vectorized_code_agrees_with_scalar_code() {
    if let Some(scalar) = support::isolated(&[("AMDOCL_CPU_WIDTH", "1")], || println!("{}", digest())) {
        assert!(String::from_utf8_lossy(&scalar.stdout).contains(&digest()));
    }
}

#[test]
fn vector_overloads_agree_with_scalar_ones() {
    let session = Session::new();
    for format in Format::ALL {
        let (real, operands) = (format.name(), inputs::operands(Shape::Xy, format, 500));
        for (scalar, vector) in [
            ("sin(x)", format!("sin(({real}3)(y, y, x)).z")),
            ("pow(x, y)", format!("pow(({real}8)(x), ({real}8)(y)).s5")),
            ("ldexp(x, n)", format!("ldexp(({real}4)(y, x, y, y), n).y")),
        ] {
            let [scalars, vectors] = [scalar, &vector].map(|form| evaluate(&session, format, form, "", &operands));
            let difference = scalars.iter().zip(&vectors).position(|(&a, &b)| !same(a, b));
            assert!(difference.is_none(), "{vector} differs at {:?}", difference.map(|i| operands[i]));
        }
    }
}

#[test]
fn second_results_reach_every_address_space() {
    let session = Session::new();
    for format in Format::ALL {
        let real = format.name();
        for (call, kind, expected) in [
            ("fract(x, p)", real, [0.25, -6.0]),
            ("modf(x, p)", real, [-0.75, -5.0]),
            ("sincos(x - x, p)", real, [0.0, 1.0]),
            ("frexp(x, p)", "int", [-0.71875, 3.0]),
            ("remquo(x, -x / x * 2, p)", "int", [0.25, 3.0]),
            ("lgamma_r(x / x, p)", "int", [0.0, 1.0]),
        ] {
            let source = format!(
                "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
                #define THROUGH(SPACE, place) {{ SPACE {kind} *p = place; *out++ = {call}; *out++ = *p; *p = 0; }}
                kernel void k(global float *out, global {kind} *in_global, float value) {{
                    local {kind} in_local;
                    {kind} in_private;
                    {real} x = value;
                    THROUGH(global, in_global)
                    THROUGH(local, &in_local)
                    THROUGH(private, &in_private)
                    THROUGH(generic, value < 0 ? (generic {kind} *)&in_local : in_global)
                }}"
            );
            let (kernel, out) = (session.build(source, "-cl-std=CL3.0").kernel("k"), session.zeroed::<f32>(8));
            session.run(&kernel, &[&out, &session.zeroed::<u64>(1), &-5.75f32], &[1], None);
            assert_eq!(session.read(&out), expected.repeat(4), "{real} {call}");
        }
    }
}

#[test]
fn nan_is_quiet_and_carries_its_code() {
    let session = Session::new();
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global ulong *out, uint code) {
            out[0] = as_ushort(nan((ushort)code));
            out[1] = as_uint(nan(code));
            out[2] = as_ulong(nan((ulong)code));
        }";
    let out = session.zeroed::<u64>(3);
    session.run(&session.build(source, "").kernel("k"), &[&out, &5u32], &[1], None);
    assert_eq!(session.read(&out), [0x7e05, 0x7fc0_0005, 0x7ff8_0000_0000_0005]);
}
