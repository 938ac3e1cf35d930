//! The reference: GNU MPFR 4.2, which rounds every function correctly at any precision.
//!
//! The library is named by its soname, because GCC brings it to every machine that can link Rust, but not its headers.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "every block is one MPFR call on numbers that `Number::new` initialized"
)]

use std::ffi::{c_int, c_long, c_void};

use crate::format::{Format, power_of_two};

/// `mpfr_t`.
#[repr(C)]
pub struct Number {
    precision: c_long,
    sign: c_int,
    exponent: c_long,
    limbs: *mut c_void,
}

type Rounding = c_int;
const NEAREST: Rounding = 0;

pub type Unary = unsafe extern "C" fn(&mut Number, &Number, Rounding) -> c_int;
pub type Binary = unsafe extern "C" fn(&mut Number, &Number, &Number, Rounding) -> c_int;
pub type WithInteger = unsafe extern "C" fn(&mut Number, &Number, c_long, Rounding) -> c_int;

macro_rules! declare {
    ($parameters:tt: $($name:ident)*) => {
        #[link(name = "libmpfr.so.6", modifiers = "+verbatim")]
        unsafe extern "C" {
            $(#[link_name = concat!("mpfr_", stringify!($name))] pub fn $name $parameters -> c_int;)*
        }
    };
}

declare!((out: &mut Number, x: &Number, rounding: Rounding):
    acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt cos cosh cospi erf erfc exp exp2 exp10 expm1 gamma
    log log2 log10 log1p rec_sqrt rint sin sinh sinpi sqrt tan tanh tanpi);
declare!((out: &mut Number, x: &Number, y: &Number, rounding: Rounding):
    atan2 atan2pi dim div fmod hypot pow powr remainder sub);
declare!((out: &mut Number, x: &Number, n: c_long, rounding: Rounding): mul_2si pow_si rootn_si);
declare!((out: &mut Number, x: &Number, y: &Number, z: &Number, rounding: Rounding): fma);
declare!((out: &mut Number, sign: &mut c_int, x: &Number, rounding: Rounding): lgamma);
declare!((out: &mut Number, quotient: &mut c_long, x: &Number, y: &Number, rounding: Rounding): remquo);
declare!((out: &mut Number, value: f64, rounding: Rounding): set_d);
declare!((x: &Number): regular_p);

unsafe extern "C" {
    fn mpfr_init2(number: &mut Number, precision: c_long);
    fn mpfr_clear(number: &mut Number);
    fn mpfr_get_d(number: &Number, rounding: Rounding) -> f64;
}

/// Over twice a double's bits, so that a quotient or a root is on the right side of every tie.
const PRECISION: c_long = 128;
/// Holds any `x * y + z` of doubles exactly.
const EXACT: c_long = 3300;

impl Number {
    fn new(precision: c_long, set: impl FnOnce(&mut Number) -> c_int) -> Number {
        let mut number = Number { precision, sign: 0, exponent: 0, limbs: std::ptr::null_mut() };
        unsafe { mpfr_init2(&mut number, precision) };
        set(&mut number);
        number
    }

    pub fn unary(function: Unary, x: f64) -> Number {
        Number::new(PRECISION, |out| unsafe { function(out, &x.into(), NEAREST) })
    }

    pub fn binary(function: Binary, x: f64, y: f64) -> Number {
        Number::new(PRECISION, |out| unsafe { function(out, &x.into(), &y.into(), NEAREST) })
    }

    pub fn with_integer(function: WithInteger, x: f64, n: i32) -> Number {
        Number::new(PRECISION, |out| unsafe { function(out, &x.into(), n.into(), NEAREST) })
    }

    pub fn fma(x: f64, y: f64, z: f64) -> Number {
        Number::new(EXACT, |out| unsafe { fma(out, &x.into(), &y.into(), &z.into(), NEAREST) })
    }

    /// With the sign of the gamma function.
    pub fn lgamma(x: f64) -> (Number, i32) {
        let mut sign = 0;
        (Number::new(PRECISION, |out| unsafe { lgamma(out, &mut sign, &x.into(), NEAREST) }), sign)
    }

    /// With the low bits of the quotient.
    pub fn remquo(x: f64, y: f64) -> (Number, i64) {
        let mut quotient = 0;
        (Number::new(PRECISION, |out| unsafe { remquo(out, &mut quotient, &x.into(), &y.into(), NEAREST) }), quotient)
    }

    /// The floor of the binary logarithm, unless this is zero, infinite or a NaN.
    pub fn exponent(&self) -> Option<i32> {
        (unsafe { regular_p(self) } != 0).then(|| self.exponent as i32 - 1)
    }

    pub fn to_f64(&self) -> f64 {
        unsafe { mpfr_get_d(self, NEAREST) }
    }

    pub fn times_power_of_two(&self, exponent: i32) -> Number {
        Number::new(self.precision, |out| unsafe { mul_2si(out, self, exponent.into(), NEAREST) })
    }

    pub fn minus(&self, other: &Number) -> Number {
        Number::new(PRECISION, |out| unsafe { sub(out, self, other, NEAREST) })
    }

    /// The nearest number of `format`.
    pub fn round(&self, format: Format) -> f64 {
        let last_place = format.last_place(self.exponent().unwrap_or(0));
        let units = Number::new(PRECISION, |out| unsafe { rint(out, &self.times_power_of_two(-last_place), NEAREST) });
        format.round(units.to_f64() * power_of_two(last_place))
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Number {
        Number::new(53, |out| unsafe { set_d(out, value, NEAREST) })
    }
}

impl Drop for Number {
    fn drop(&mut self) {
        unsafe { mpfr_clear(self) };
    }
}
