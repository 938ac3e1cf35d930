//! Holds every function to its bound. With `--nocapture` the worst errors are printed.

use std::process::Output;

use crate::catalog::{self, Case, ROUNDED};
use crate::format::{Format, power_of_two, same};
use crate::inputs::{self, Operands, Shape};
use crate::kernel::evaluate;
use crate::mpfr::Number;
use crate::support::{self, Session};

/// Seeded inputs for each function and format. `TEST_MATH_INPUTS` sets another number.
const QUICK: usize = 1500;

/// The error of `result` in ulps, or infinity where one answer is prescribed and this is another.
fn error(case: &Case, format: Format, operands: Operands, reference: &Number, result: f64) -> f64 {
    let nearest = reference.round(format);
    let is_exact = reference.minus(&nearest.into()).to_f64() == 0.0;
    let is_edge = |value: f64| value == 0.0 || !value.is_finite();
    let at_edge = is_edge(operands.x) || (case.shape == Shape::Xy && is_edge(operands.y));
    let prescribed = case.edge_cases && (reference.exponent().is_none() || (at_edge && is_exact));
    if prescribed || case.bounds[format as usize] == Some(ROUNDED) || (is_edge(nearest) && same(result, nearest)) {
        return if same(result, nearest) { 0.0 } else { f64::INFINITY };
    }

    // An infinity counts as the power of two after the largest number.
    let result = match result.is_infinite() {
        true => Number::from(result.signum()).times_power_of_two(format.max_exponent() + 1),
        false => result.into(),
    };
    let exponent = reference.exponent().max(Number::from(case.least_magnitude).exponent()).unwrap_or(i32::MIN);
    let ulps = reference.minus(&result).times_power_of_two(-format.last_place(exponent)).to_f64().abs();
    if ulps.is_nan() { f64::INFINITY } else { ulps }
}

const FLUSH: &str = "-cl-denorms-are-zero";

/// The error by the specification's "Edge Case Behavior in Flush To Zero Mode": any subnormal operand may count as a
/// zero, and a result that is subnormal before rounding may be a zero of either sign.
fn error_when_flushing(case: &Case, format: Format, o: Operands, result: f64) -> f64 {
    let is_tiny = |value: f64| format != Format::Half && value.abs() < power_of_two(format.min_exponent());
    // An operand that is passed on unchanged is a zero to whatever uses it next.
    let is_passed_on = is_tiny(result) && [o.x, o.y].iter().any(|operand| operand.abs() == result.abs());
    let readings = |value: f64| if is_tiny(value) && value != 0.0 { vec![value, 0.0, -0.0] } else { vec![value] };
    let with_x = readings(o.x).into_iter().map(|x| Operands { x, ..o });
    let with_y = with_x.flat_map(|o| readings(o.y).into_iter().map(move |y| Operands { y, ..o }));
    let errors = with_y.flat_map(|o| readings(o.z).into_iter().map(move |z| Operands { z, ..o })).map(|operands| {
        let reference = (case.reference)(operands, format);
        let exact = reference.to_f64();
        // The computed result is what underflows, and it may lie below the exact one by as much as the bound.
        let least = exact.abs() - case.bounds[format as usize].unwrap_or(0.0).max(1.0) * format.ulp(0.0);
        let is_flushed = (result == 0.0 || is_passed_on) && is_tiny(least);
        if is_flushed || !(case.domain)(operands, exact) {
            0.0
        } else {
            error(case, format, operands, &reference, result)
        }
    });
    errors.fold(f64::INFINITY, f64::min)
}

fn flushing(cases: Vec<Case>) -> Vec<Case> {
    cases.into_iter().map(|case| Case { options: FLUSH, ..case }).collect()
}

fn hold_to_bounds(cases: Vec<Case>) {
    let session = Session::new();
    let seeded = std::env::var("TEST_MATH_INPUTS").map_or(QUICK, |count| count.parse().expect("a number of inputs"));
    let mut failures = Vec::new();
    for case in &cases {
        for (format, bound) in Format::ALL.into_iter().zip(case.bounds) {
            let Some(bound) = bound else { continue };
            let operands = inputs::operands(case.shape, format, seeded);
            let results = evaluate(&session, format, &case.expression, case.options, &operands);
            let errors = operands.into_iter().zip(results).filter_map(|(operands, result)| {
                let reference = (case.reference)(operands, format);
                let error = match case.options {
                    FLUSH => error_when_flushing(case, format, operands, result),
                    _ => error(case, format, operands, &reference, result),
                };
                let expected = reference.to_f64();
                (case.domain)(operands, expected).then_some((error, operands, result, expected))
            });
            let (worst, operands, result, expected) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some input");
            let summary = format!("{} {} {}: {worst:.2} of {bound} ulp", format.name(), case.expression, case.options);
            println!("{summary}");
            if worst > bound {
                failures.push(format!("{summary}, {result:e} for {expected:e} at {operands:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Runs the calling test in a child, and passes on what that prints.
fn relay(child: Option<Output>) {
    print!("{}", child.map_or_else(String::new, |child| String::from_utf8_lossy(&child.stdout).into()));
}

/// Each group runs on the device under test, as SSE2 code, which has no fused multiply-add, and on the simulated GPU.
macro_rules! groups {
    ($($group:ident)*) => {$(
        mod $group {
            use super::*;

            #[test]
            fn within_bounds() {
                hold_to_bounds(catalog::$group());
            }

            #[test]
            #[cfg(target_arch = "x86_64")]
            fn within_bounds_without_fma() {
                let variables = [("AMDOCL_CPU_ISA", "sse2"), ("TEST_DEVICE", "cpu")];
                relay(support::isolated(&variables, || hold_to_bounds(catalog::$group())));
            }

            #[test]
            fn within_bounds_on_simulated_gpu() {
                relay(support::simulated("gfx1100", &[], || hold_to_bounds(catalog::$group())));
            }
        }
    )*};
}

groups!(exponentials trigonometry special_functions exact_functions half_forms native_forms relaxed_forms);

fn hold_to_bounds_when_flushing() {
    use catalog::*;
    let groups = [exponentials(), trigonometry(), special_functions(), exact_functions(), half_forms()];
    hold_to_bounds(groups.into_iter().flat_map(flushing).collect());
}

#[test]
fn within_bounds_when_flushing() {
    hold_to_bounds_when_flushing();
}

#[test]
#[cfg(target_arch = "x86_64")]
fn within_bounds_when_flushing_without_fma() {
    relay(support::isolated(&[("AMDOCL_CPU_ISA", "sse2"), ("TEST_DEVICE", "cpu")], hold_to_bounds_when_flushing));
}

#[test]
fn within_bounds_when_flushing_on_simulated_gpu() {
    relay(support::simulated("gfx1100", &[], hold_to_bounds_when_flushing));
}

#[test]
fn a_sample_on_each_simulated_family() {
    support::repeat_on_other_families(&["--exact", "accuracy::exponentials::within_bounds"]);
}

/// This chip has a multiply-add that rounds twice, which the compiler may use once denormals are flushed.
#[test]
fn angles_are_reduced_exactly_when_flushing_on_a_simulated_gfx9() {
    relay(support::simulated("gfx90c", &[], || hold_to_bounds(flushing(catalog::trigonometry()))));
}

/// No bound promises these, but programs truncate such results to integers.
#[test]
fn small_whole_results_are_exact() {
    let session = Session::new();
    for format in [Format::Float, Format::Double] {
        let fits = |value: f64| value <= 2.0 / format.epsilon();
        let all_powers = (2..200).flat_map(|base| (0..53).map(move |n| (f64::from(base), n, f64::from(base).powi(n))));
        // x^n = y
        let powers: Vec<_> =
            all_powers.filter(|p| fits(p.2)).map(|(x, n, y)| Operands { x, y, z: n.into(), n }).collect();
        for claim in [
            "pow(x, z) == y && powr(x, z) == y && pown(x, n) == y",
            "n == 0 || rootn(y, n) == x",
            "n != 3 || cbrt(y) == x",
            "x != 2 || (exp2(z) == y && log2(y) == z)",
            "x != 10 || (exp10(z) == y && log10(y) == z)",
            "x > 10 || tgamma(x + 1) == x * tgamma(x)",
        ] {
            let holds = evaluate(&session, format, claim, "", &powers);
            let exception = powers.iter().zip(holds).find(|(_, holds)| *holds != 1.0);
            assert!(exception.is_none(), "{format:?}: {claim} fails at {exception:?}");
        }
    }
}

#[test]
fn mad_rounds_once_or_twice() {
    let session = Session::new();
    for format in Format::ALL {
        let operands = inputs::operands(Shape::Xyz, format, QUICK);
        for (o, result) in operands.iter().zip(evaluate(&session, format, "mad(x, y, z)", "", &operands)) {
            let rounded = |x, y, z| Number::fma(x, y, z).round(format);
            let (once, twice) = (rounded(o.x, o.y, o.z), rounded(rounded(o.x, o.y, -0.0), 1.0, o.z));
            assert!(same(result, once) || same(result, twice), "{format:?}: {result:e} at {o:?}");
        }
    }
}

#[test]
fn approximate_sines_stay_in_range_at_any_angle() {
    let session = Session::new();
    let mut operands = inputs::operands(Shape::X, Format::Float, QUICK);
    operands.retain(|o| o.x.is_finite());
    for (call, limit) in
        [("half_sin(x)", 1.0), ("half_cos(x)", 1.0), ("native_sin(x)", 1.000001), ("native_cos(x)", 1.000001)]
    {
        let results = evaluate(&session, Format::Float, call, "", &operands);
        assert!(results.iter().all(|result| result.abs() <= limit), "{call}");
    }
}
