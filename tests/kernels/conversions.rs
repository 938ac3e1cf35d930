//! `convert_*`, between all types and in every mode.

use crate::elementwise::{Suite, shapes};
use crate::numbers::{Kind, Number, Rounding, Type, all_types};
use crate::support::Session;

pub const MODES: [(&str, Rounding); 4] =
    [("_rte", Rounding::Even), ("_rtz", Rounding::Zero), ("_rtp", Rounding::Up), ("_rtn", Rounding::Down)];

fn convert(x: Number, to: Type, saturated: bool, mode: Rounding) -> Option<Number> {
    let from_float = x.ty.kind == Kind::Float;
    if to.kind == Kind::Float {
        return Some(if from_float { to.round(x.float(), mode) } else { to.round_integer(x.int(), mode) });
    }
    let whole = match mode {
        _ if !from_float => x.int(),
        Rounding::Even => x.float().round_ties_even() as i128,
        Rounding::Zero => x.float() as i128,
        Rounding::Up => x.float().ceil() as i128,
        Rounding::Down => x.float().floor() as i128,
    };
    let defined = !from_float || !x.is_nan() && (to.least()..=to.greatest()).contains(&whole);
    if saturated { Some(to.saturate(whole)) } else { defined.then(|| to.wrap(whole)) }
}

fn check_conversions(from: Type, width: usize, session: &Session) {
    let mut suite = Suite::new([from; 3], width);
    for to in all_types() {
        let (default, saturations) = match to.kind {
            Kind::Float => (Rounding::Even, &[""][..]),
            _ => (Rounding::Zero, &["", "_sat"][..]),
        };
        for (rounding, mode) in MODES.into_iter().chain([("", default)]) {
            for saturation in saturations {
                let text = format!("convert_{}#{saturation}{rounding}(a)", to.name);
                suite.add(&text, to, move |[a, ..]| convert(a, to, !saturation.is_empty(), mode));
            }
        }
    }
    suite.run(session);
}

#[test]
fn every_conversion() {
    let session = Session::new();
    for (from, width) in shapes(all_types()) {
        check_conversions(from, width.min(3), &session);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn conversions_without_hardware_for_halves_or_rounding() {
    crate::support::isolated(&[("AMDOCL_CPU_ISA", "sse2")], || {
        let session = Session::new();
        crate::numbers::FLOATS.into_iter().for_each(|from| check_conversions(from, 1, &session));
    });
}
