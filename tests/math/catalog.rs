//! Each maths built-in with its reference and its error bounds, which are those of the OpenCL C specification
//! ("Relative Error as ULPs") wherever it gives one.

use std::f64::consts::PI;

use crate::format::Format;
use crate::inputs::{Operands, Shape};
use crate::mpfr::{self, Number};

/// The bound of a function that is exact or correctly rounded.
pub const ROUNDED: f64 = 0.0;

type Reference = Box<dyn Fn(Operands, Format) -> Number>;

pub struct Case {
    pub expression: String,
    pub options: &'static str,
    pub shape: Shape,
    pub reference: Reference,
    /// In ulps, for each of [`Format::ALL`] that has the function.
    pub bounds: [Option<f64>; 3],
    /// Tells the operands and results that the bounds are promised for.
    pub domain: fn(Operands, f64) -> bool,
    /// A smaller result may err as much as one of this size.
    pub least_magnitude: f64,
    /// Whether zeros, infinities and NaNs give the prescribed results.
    pub edge_cases: bool,
}

impl Case {
    fn new<R: Into<Number>>(
        expression: &str,
        shape: Shape,
        reference: impl Fn(Operands, Format) -> R + 'static,
    ) -> Case {
        Case {
            expression: expression.into(),
            options: "",
            shape,
            reference: Box::new(move |operands, format| reference(operands, format).into()),
            bounds: [Some(ROUNDED); 3],
            domain: |_, _| true,
            least_magnitude: 0.0,
            edge_cases: true,
        }
    }

    fn ulps(self, half: f64, others: f64) -> Case {
        Case { bounds: [Some(half), Some(others), Some(others)], ..self }
    }

    fn float_ulps(self, bound: f64) -> Case {
        Case { bounds: [None, Some(bound), None], ..self }
    }

    fn within(self, domain: fn(Operands, f64) -> bool) -> Case {
        Case { domain, ..self }
    }

    fn absolute_below_one(self) -> Case {
        Case { least_magnitude: 1.0, ..self }
    }
}

fn unary(name: &str, function: mpfr::Unary) -> Case {
    Case::new(&format!("{name}(x)"), Shape::X, move |o, _| Number::unary(function, o.x))
}

fn binary(name: &str, function: mpfr::Binary) -> Case {
    Case::new(&format!("{name}(x, y)"), Shape::Xy, move |o, _| Number::binary(function, o.x, o.y))
}

fn with_integer(name: &str, function: mpfr::WithInteger) -> Case {
    Case::new(&format!("{name}(x, n)"), Shape::Xn, move |o, _| Number::with_integer(function, o.x, o.n))
}

fn reciprocal(name: &str) -> Case {
    Case::new(&format!("{name}(x)"), Shape::X, |o, _| Number::binary(mpfr::div, 1.0, o.x))
}

/// MPFR gives +infinity for -0, and C gives what `1 / sqrt(x)` does.
fn reciprocal_root(name: &str) -> Case {
    Case::new(&format!("{name}(x)"), Shape::X, |o, _| match o.x {
        0.0 => (1.0 / o.x).into(),
        x => Number::unary(mpfr::rec_sqrt, x),
    })
}

/// MPFR gives 1 for `powr(1, NaN)`, and OpenCL the NaN.
fn positive_power(name: &str) -> Case {
    Case::new(&format!("{name}(x, y)"), Shape::Xy, |o, _| match o.y.is_nan() {
        true => o.y.into(),
        false => Number::binary(mpfr::powr, o.x, o.y),
    })
}

pub fn exponentials() -> Vec<Case> {
    vec![
        unary("exp", mpfr::exp).ulps(2.0, 3.0),
        unary("exp2", mpfr::exp2).ulps(2.0, 3.0),
        unary("exp10", mpfr::exp10).ulps(2.0, 3.0),
        unary("expm1", mpfr::expm1).ulps(2.0, 3.0),
        unary("log", mpfr::log).ulps(2.0, 3.0),
        unary("log2", mpfr::log2).ulps(2.0, 3.0),
        unary("log10", mpfr::log10).ulps(2.0, 3.0),
        unary("log1p", mpfr::log1p).ulps(2.0, 2.0),
        binary("pow", mpfr::pow).ulps(4.0, 16.0),
        positive_power("powr").ulps(4.0, 16.0),
        with_integer("pown", mpfr::pow_si).ulps(4.0, 16.0),
        with_integer("rootn", mpfr::rootn_si).ulps(4.0, 16.0),
        unary("cbrt", mpfr::cbrt).ulps(2.0, 2.0),
        reciprocal_root("rsqrt").ulps(1.0, 2.0),
        binary("hypot", mpfr::hypot).ulps(2.0, 4.0),
        unary("sinh", mpfr::sinh).ulps(2.0, 4.0),
        unary("cosh", mpfr::cosh).ulps(2.0, 4.0),
        unary("tanh", mpfr::tanh).ulps(2.0, 5.0),
        unary("asinh", mpfr::asinh).ulps(2.0, 4.0),
        unary("acosh", mpfr::acosh).ulps(2.0, 4.0),
        unary("atanh", mpfr::atanh).ulps(2.0, 5.0),
    ]
}

pub fn trigonometry() -> Vec<Case> {
    vec![
        unary("sin", mpfr::sin).ulps(2.0, 4.0),
        unary("cos", mpfr::cos).ulps(2.0, 4.0),
        unary("tan", mpfr::tan).ulps(2.0, 5.0),
        Case::new("sincos(x, &second)", Shape::X, |o, _| Number::unary(mpfr::sin, o.x)).ulps(2.0, 4.0),
        Case::new("(sincos(x, &second), second)", Shape::X, |o, _| Number::unary(mpfr::cos, o.x)).ulps(2.0, 4.0),
        unary("sinpi", mpfr::sinpi).ulps(2.0, 4.0),
        unary("cospi", mpfr::cospi).ulps(2.0, 4.0),
        unary("tanpi", mpfr::tanpi).ulps(2.0, 6.0),
        unary("asin", mpfr::asin).ulps(2.0, 4.0),
        unary("acos", mpfr::acos).ulps(2.0, 4.0),
        unary("atan", mpfr::atan).ulps(2.0, 5.0),
        binary("atan2", mpfr::atan2).ulps(2.0, 6.0),
        unary("asinpi", mpfr::asinpi).ulps(2.0, 5.0),
        unary("acospi", mpfr::acospi).ulps(2.0, 5.0),
        unary("atanpi", mpfr::atanpi).ulps(2.0, 5.0),
        binary("atan2pi", mpfr::atan2pi).ulps(2.0, 6.0),
    ]
}

/// The specification sets no bound for `lgamma`.
pub fn special_functions() -> Vec<Case> {
    let lgamma = |expression| Case::new(expression, Shape::X, |o, _| Number::lgamma(o.x).0);
    let sign = |o: Operands, _| if o.x <= 0.0 && o.x == o.x.trunc() { 0.0 } else { Number::lgamma(o.x).1.into() };
    vec![
        unary("erf", mpfr::erf).ulps(4.0, 16.0),
        unary("erfc", mpfr::erfc).ulps(4.0, 16.0),
        unary("tgamma", mpfr::gamma).ulps(4.0, 16.0),
        lgamma("lgamma(x)").ulps(4.0, 16.0).within(|o, _| o.x.is_sign_positive()),
        lgamma("lgamma_r(x, &integer)").ulps(4.0, 64.0).absolute_below_one(),
        Case::new("(lgamma_r(x, &integer), integer)", Shape::X, sign).within(|o, _| o.x.is_finite()),
    ]
}

pub fn exact_functions() -> Vec<Case> {
    let of_x = |expression, function: fn(f64) -> f64| Case::new(expression, Shape::X, move |o, _| function(o.x));
    // Either zero may be the lesser of two.
    let choice = |expression, function: fn(f64, f64) -> f64| {
        Case::new(expression, Shape::Xy, move |o, _| function(o.x, o.y)).within(|o, _| o.x != 0.0 || o.y != 0.0)
    };
    let quotient = |o: Operands, _| match Number::remquo(o.x, o.y) {
        (remainder, _) if remainder.to_f64().is_nan() => 0.0,
        (_, quotient) => (quotient % 128) as f64,
    };
    vec![
        unary("sqrt", mpfr::sqrt),
        Case::new("fma(x, y, z)", Shape::Xyz, |o, _| Number::fma(o.x, o.y, o.z)),
        binary("fdim", mpfr::dim),
        binary("fmod", mpfr::fmod),
        binary("remainder", mpfr::remainder),
        Case::new("remquo(x, y, &integer)", Shape::Xy, |o, _| Number::remquo(o.x, o.y).0),
        Case::new("(remquo(x, y, &integer), integer)", Shape::Xy, quotient),
        of_x("ceil(x)", f64::ceil),
        of_x("floor(x)", f64::floor),
        of_x("trunc(x)", f64::trunc),
        of_x("round(x)", f64::round),
        of_x("rint(x)", f64::round_ties_even),
        of_x("modf(x, &second)", |x| if x.is_infinite() { 0.0 } else { x.fract() }.copysign(x)),
        of_x("(modf(x, &second), second)", f64::trunc),
        Case::new("fract(x, &second)", Shape::X, |o, format| fract(o.x, format)),
        of_x("(fract(x, &second), second)", f64::floor),
        of_x("fabs(x)", f64::abs),
        Case::new("copysign(x, y)", Shape::Xy, |o, _| o.x.copysign(o.y)).within(|o, _| !o.y.is_nan()),
        Case::new("nextafter(x, y)", Shape::Xy, |o, format| format.next_after(o.x, o.y)),
        choice("fmin(x, y)", f64::min),
        choice("fmax(x, y)", f64::max),
        choice("minmag(x, y)", |x, y| by_magnitude(x, y).map_or(x.min(y), |(less, _)| less)),
        choice("maxmag(x, y)", |x, y| by_magnitude(x, y).map_or(x.max(y), |(_, more)| more)),
        with_integer("ldexp", mpfr::mul_2si),
        of_x("frexp(x, &integer)", |x| exponent(x).map_or(x, |e| Number::from(x).times_power_of_two(-e - 1).to_f64())),
        of_x("(frexp(x, &integer), integer)", |x| exponent(x).map_or(0, |e| e + 1).into()),
        of_x("logb(x)", |x| exponent(x).map_or(x.abs().log2(), f64::from)),
        // The two limits are brought within the range of a half.
        of_x("(ilogb(x) % 2000)", |x| {
            (exponent(x).unwrap_or(if x == 0.0 { i32::MIN } else { i32::MAX }) % 2000).into()
        }),
    ]
}

fn exponent(x: f64) -> Option<i32> {
    Number::from(x).exponent()
}

fn by_magnitude(x: f64, y: f64) -> Option<(f64, f64)> {
    [(x, y), (y, x)].into_iter().find(|(less, more)| less.abs() < more.abs())
}

fn fract(x: f64, format: Format) -> f64 {
    match x {
        _ if x.is_nan() => x,
        _ if x == 0.0 || x.is_infinite() => 0f64.copysign(x),
        _ => format.round(x - x.floor()).min(format.next_after(1.0, 0.0)),
    }
}

/// The functions that have a `half_` and a `native_` form, other than the trigonometric ones.
fn reduced(prefix: &str) -> Vec<Case> {
    let name = |name| format!("{prefix}{name}");
    vec![
        unary(&name("exp"), mpfr::exp),
        unary(&name("exp2"), mpfr::exp2),
        unary(&name("exp10"), mpfr::exp10),
        unary(&name("log"), mpfr::log),
        unary(&name("log2"), mpfr::log2),
        unary(&name("log10"), mpfr::log10),
        positive_power(&name("powr")),
        unary(&name("sqrt"), mpfr::sqrt),
        reciprocal_root(&name("rsqrt")),
        reciprocal(&name("recip")),
        binary(&name("divide"), mpfr::div),
    ]
}

pub fn half_forms() -> Vec<Case> {
    let angles = [unary("half_sin", mpfr::sin), unary("half_cos", mpfr::cos), unary("half_tan", mpfr::tan)];
    let angles = angles.map(|case| case.within(|o, _| o.x.abs() <= 65536.0 || !o.x.is_finite()));
    reduced("half_").into_iter().chain(angles).map(|case| case.float_ulps(8192.0)).collect()
}

/// Clear of overflow and of the subnormals, even after a reciprocal.
fn is_moderate(value: f64) -> bool {
    (1e-37..1e37).contains(&value.abs())
}

fn approximate(case: Case, bound: f64) -> Case {
    let case = match case.shape {
        Shape::X => case.within(|o, result| is_moderate(o.x) && is_moderate(result)),
        _ => case.within(|o, result| is_moderate(o.x) && is_moderate(o.y) && is_moderate(result)),
    };
    Case { edge_cases: false, ..case.float_ulps(bound) }
}

fn approximate_angles(prefix: &str) -> [Case; 3] {
    let case = |name, function| approximate(unary(&format!("{prefix}{name}"), function), 4096.0).absolute_below_one();
    [
        case("sin", mpfr::sin).within(|o, _| o.x.abs() <= PI),
        case("cos", mpfr::cos).within(|o, _| o.x.abs() <= PI),
        case("tan", mpfr::tan).within(|o, _| o.x.abs() <= 1.5),
    ]
}

/// The specification sets no bounds for these.
pub fn native_forms() -> Vec<Case> {
    reduced("native_").into_iter().map(|case| approximate(case, 512.0)).chain(approximate_angles("native_")).collect()
}

/// The bounds of the exponentials grow with the argument, and are given for the end of the range.
pub fn relaxed_forms() -> Vec<Case> {
    let angles = approximate_angles("");
    let others = [
        approximate(unary("exp", mpfr::exp), 173.0),
        approximate(unary("exp2", mpfr::exp2), 3.0),
        approximate(unary("exp10", mpfr::exp10), 8192.0),
        approximate(unary("log", mpfr::log), 3.0).absolute_below_one(),
        approximate(unary("log2", mpfr::log2), 3.0).absolute_below_one(),
        approximate(binary("pow", mpfr::pow), 8192.0),
        approximate(positive_power("powr"), 8192.0),
    ];
    angles.into_iter().chain(others).map(|case| Case { options: "-cl-fast-relaxed-math", ..case }).collect()
}
