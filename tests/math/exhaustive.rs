//! Every float through the five most used functions. Each takes a minute or two, so they run only with `--ignored`.
//!
//! The reference is the host's double-precision function, whose own error is some 2^-29 of a float's ulp.

use crate::format::same;
use crate::support::Session;

const BATCH: usize = 1 << 20;

fn error(result: f32, reference: f64) -> f64 {
    if !reference.is_normal() || (reference as f32).is_infinite() {
        return if same(result.into(), (reference as f32).into()) { 0.0 } else { f64::INFINITY };
    }
    let power = f64::from_bits(reference.to_bits() & f64::INFINITY.to_bits()).max(f32::MIN_POSITIVE.into());
    let ulps = (f64::from(result) - reference).abs() / (power * f64::from(f32::EPSILON));
    if ulps.is_nan() { f64::INFINITY } else { ulps }
}

fn sweep(name: &str, reference: fn(f64) -> f64, bound: f64) {
    let session = Session::new();
    let source = format!(
        "kernel void sweep(global float *out, uint first) {{
            out[get_global_id(0)] = {name}(as_float(first + (uint)get_global_id(0)));
        }}"
    );
    let (kernel, out) = (session.build(source, "").kernel("sweep"), session.zeroed::<f32>(BATCH));
    let (mut worst, mut worst_at) = (0.0, 0.0);
    for first in (0..=u32::MAX).step_by(BATCH) {
        session.run(&kernel, &[&out, &first], &[BATCH], None);
        for (result, bits) in session.read(&out).into_iter().zip(first..=u32::MAX) {
            let x = f32::from_bits(bits);
            let error = error(result, reference(x.into()));
            if error > worst {
                (worst, worst_at) = (error, x);
            }
        }
    }
    println!("{name}: {worst:.3} ulp at {worst_at:e}");
    assert!(worst <= bound);
}

macro_rules! sweeps {
    ($($name:ident: $reference:path, $bound:literal;)*) => {$(
        #[test]
        #[ignore = "2^32 inputs"]
        fn $name() {
            sweep(stringify!($name), $reference, $bound);
        }
    )*};
}

sweeps! {
    exp: f64::exp, 3.0;
    log: f64::ln, 3.0;
    sin: f64::sin, 4.0;
    cos: f64::cos, 4.0;
    sqrt: f64::sqrt, 0.5;
}
