//! Floating-point arithmetic and conversions.

use std::f64::consts::TAU;

use half::{bf16, f16};

use super::operation::{Halves, Lane, Operation, op};

pub fn operation(name: &str) -> Option<Operation> {
    let generic = match name.rsplit_once('_')? {
        (stem, "f32") => arithmetic::<f32>(stem),
        (stem, "f64") => arithmetic::<f64>(stem),
        _ => None,
    };
    generic
        .or_else(|| extreme(name))
        .or_else(|| unfused(name))
        .or_else(|| special(name))
        .or_else(|| approximation(name))
        .or_else(|| conversion(name))
}

/// What the instructions need of `f32` and `f64`.
pub trait Float: Lane + num_traits::Float + num_traits::AsPrimitive<f64> + Send + 'static {
    /// The largest biased exponent, which infinities and NaNs have.
    const TOP_EXPONENT: i32;
    fn from_double(value: f64) -> Self;
    fn biased_exponent(self) -> i32;
    fn quiet(self) -> Self;
    fn is_signaling(self) -> bool;
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Float for $type {
            const TOP_EXPONENT: i32 = 2 * <$type>::MAX_EXP - 1;

            #[inline(always)]
            fn from_double(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn biased_exponent(self) -> i32 {
                (self.to_bits() >> (Self::MANTISSA_DIGITS - 1)) as i32 & Self::TOP_EXPONENT
            }

            #[inline(always)]
            fn quiet(self) -> Self {
                Self::from_bits(self.to_bits() | 1 << (Self::MANTISSA_DIGITS - 2))
            }

            #[inline(always)]
            fn is_signaling(self) -> bool {
                self.is_nan() & (self.to_bits() != self.quiet().to_bits())
            }
        }
    )*};
}

floats!(f32, f64);

fn arithmetic<F: Float>(stem: &str) -> Option<Operation> {
    Some(match stem {
        "add" => op(|a: F, b: F| a + b),
        "mul" => op(|a: F, b: F| a * b),
        "fma" | "fmac" | "fmaak" | "fmamk" | "fma_mix" => op(|a: F, b: F, c: F| a.mul_add(b, c)),
        "min" => op(min::<F>),
        "max" => op(max::<F>),
        "min_num" => op(min_number::<F>),
        "max_num" => op(max_number::<F>),
        "minimum" => op(minimum::<F>),
        "maximum" => op(maximum::<F>),
        "floor" => op(|a: F| a.floor()),
        "ceil" => op(|a: F| a.ceil()),
        "trunc" => op(|a: F| a.trunc()),
        "fract" => op(|a: F| fraction(a, F::epsilon() / F::from_double(2.0))),
        "ldexp" => op(ldexp::<F>),
        "frexp_mant" => op(|a: F| F::from_double(frexp(a.as_()).0)),
        "frexp_exp_i32" => op(|a: F| frexp(a.as_()).1),
        _ => return None,
    })
}

/// Minima and maxima of three values, in each of the three ways to treat a NaN.
fn extreme(name: &str) -> Option<Operation> {
    #[inline(always)]
    fn of_three(
        shape: &str,
        min: impl Fn(f32, f32) -> f32 + Send + 'static,
        max: impl Fn(f32, f32) -> f32 + Send + 'static,
    ) -> Option<Operation> {
        Some(match shape {
            "min3" => op(move |a: f32, b: f32, c: f32| min(min(a, b), c)),
            "max3" => op(move |a: f32, b: f32, c: f32| max(max(a, b), c)),
            "minmax" => op(move |a: f32, b: f32, c: f32| max(min(a, b), c)),
            "maxmin" => op(move |a: f32, b: f32, c: f32| min(max(a, b), c)),
            "med3" => op(move |a: f32, b: f32, c: f32| {
                let any_nan = a.is_nan() | b.is_nan() | c.is_nan();
                if any_nan { min(min(a, b), c) } else { max(min(a, b), min(max(a, b), c)) }
            }),
            _ => return None,
        })
    }
    let stem = name.strip_suffix("_f32")?;
    match stem.strip_suffix("_num") {
        Some(shape) => of_three(shape, min_number, max_number),
        None if stem.contains("imum") => of_three(&stem.replace("imum", ""), minimum, maximum),
        None => of_three(stem, min, max),
    }
}

/// The multiply-adds of gfx9 and gfx10.1 that round their product, and flush denormals in every mode.
fn unfused(name: &str) -> Option<Operation> {
    let mad = |a: f32, b: f32, c: f32| flush(flush(flush(a) * flush(b)) + flush(c));
    Some(match name {
        "mad_f32" | "mac_f32" | "madak_f32" | "madmk_f32" | "mad_mix_f32" => op(mad),
        "mad_mixlo_f16" | "mad_mixhi_f16" => op(mad).narrow_result(),
        "mad_dx9_zero_f32" | "mac_dx9_zero_f32" => {
            op(move |a: f32, b: f32, c: f32| if flush(a) == 0.0 || flush(b) == 0.0 { flush(c) } else { mad(a, b, c) })
        }
        "mad_f16" | "mac_f16" | "madak_f16" | "madmk_f16" => {
            let half = |value: f32| {
                let rounded = f16::from_f32(value);
                if rounded.to_bits() & 0x7c00 == 0 { 0f32.copysign(value) } else { rounded.to_f32() }
            };
            op(move |a: f32, b: f32, c: f32| half(half(half(a) * half(b)) + half(c))).narrow()
        }
        _ => return None,
    })
}

/// What exists in one format only, or is not just the `f32` operation on narrow operands.
fn special(name: &str) -> Option<Operation> {
    Some(match name {
        "sub_f32" => op(|a: f32, b: f32| a - b),
        "subrev_f32" => op(|a: f32, b: f32| b - a),
        "rndne_f32" => op(f32::round_ties_even),
        "rndne_f64" => op(f64::round_ties_even),
        "mul_dx9_zero_f32" => op(|a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        "fma_dx9_zero_f32" | "fmac_dx9_zero_f32" => {
            op(|a: f32, b: f32, c: f32| if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) })
        }
        "fma_f16" | "fmac_f16" | "fmaak_f16" | "fmamk_f16" => {
            op(|a: f32, b: f32, c: f32| round_to_odd(f64::from(a).mul_add(b.into(), c.into()))).narrow()
        }
        "fma_mixlo_f16" | "fma_mixhi_f16" => arithmetic::<f32>("fma")?.narrow_result(),
        "fract_f16" => op(|a: f32| fraction(a, f16::EPSILON.to_f32_const() / 2.0)).narrow(),
        "dot2_f32_f16" | "dot2acc_f32_f16" => op(|a: Halves, b: Halves, c: f32| dot(a, b, c, widen)),
        "dot2_f16_f16" => special("dot2_f32_f16")?.narrow(),
        "dot2_f32_bf16" | "dot2acc_f32_bf16" => {
            op(|a: Halves, b: Halves, c: f32| dot(a, b, c, |bits| bf16::from_bits(bits).to_f32()))
        }
        _ => return None,
    })
}

/// The instructions that the hardware only approximates. The `f32` ones flush denormals in every mode.
fn approximation(name: &str) -> Option<Operation> {
    Some(match name {
        // Newton's method cannot mend a low guess at the reciprocal of a mantissa of all ones. Division is correctly
        // rounded on real cards, so they guess right.
        "rcp_f32" => {
            op(|a: f32| if !a.to_bits() << 9 == 0 { flush(flush(a).recip()) } else { approximate(a, f64::recip) })
        }
        "rcp_f64" => op(|a: f64| if !a.to_bits() << 12 == 0 { a.recip() } else { coarse(a.recip()) }),
        // LLVM takes this one to be correctly rounded.
        "sqrt_f16" => op(f32::sqrt).narrow(),
        "sqrt_f32" => op(|a: f32| approximate(a, f64::sqrt)),
        "rsq_f32" => op(|a: f32| approximate(a, |a| a.sqrt().recip())),
        "exp_f32" => op(|a: f32| approximate(a, f64::exp2)),
        "log_f32" => op(|a: f32| approximate(a, f64::log2)),
        "sin_f32" => op(|a: f32| approximate(a, sine_of_turns)),
        "cos_f32" => op(|a: f32| approximate(a, |turns| sine_of_turns(0.25 - turns % 1.0))),
        // LLVM's integer division rests on the errors that real cards make here, which are less than a whole ulp.
        "rcp_iflag_f32" => op(|a: f32| flush(flush(a).recip())),
        "sqrt_f64" => op(|a: f64| coarse(a.sqrt())),
        "rsq_f64" => op(|a: f64| coarse(a.sqrt().recip())),
        _ => return None,
    })
}

fn conversion(name: &str) -> Option<Operation> {
    let byte = |index: u32| op(move |a: u32| f32::from((a >> (8 * index)) as u8));
    Some(match name.strip_prefix("cvt_").unwrap_or(name) {
        "f32_i32" => op(|a: i32| a as f32),
        // Through f64, so that it rounds only once in any mode.
        "f32_u32" => op(|a: u32| (f64::from((a ^ 1 << 31) as i32) + 2147483648.0).abs() as f32),
        "f64_i32" => op(|a: i32| f64::from(a)),
        "f64_u32" => op(|a: u32| f64::from(a)),
        "i32_f32" => op(|a: f32| a as i32),
        "u32_f32" => op(|a: f32| a as u32),
        "i32_f64" => op(|a: f64| a as i32),
        "u32_f64" => op(|a: f64| a as u32),
        "i16_f16" => op(|a: f32| i32::from(a as i16)).narrow(),
        "u16_f16" => op(|a: f32| u32::from(a as u16)).narrow(),
        "f32_f64" => op(|a: f64| a as f32),
        "f64_f32" => op(|a: f32| f64::from(a)),
        "f16_f32" => op(|a: f32| a).narrow_result(),
        "f32_f16" => op(|a: f32| a).narrow_sources(1),
        "floor_i32_f32" => op(|a: f32| a.floor() as i32),
        "nearest_i32_f32" => op(|a: f32| (f64::from(a) + 0.5).floor() as i32),
        "off_f32_i4" => op(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        "f32_ubyte0" => byte(0),
        "f32_ubyte1" => byte(1),
        "f32_ubyte2" => byte(2),
        "f32_ubyte3" => byte(3),
        "pk_u8_f32" => op(|a: f32, index: u32, word: u32| {
            let shift = index % 4 * 8;
            word & !(0xff << shift) | u32::from(a.round_ties_even() as u8) << shift
        }),
        "pk_i16_f32" => op(|a: f32, b: f32| Halves([a as i16 as u16, b as i16 as u16])),
        "pk_u16_f32" => op(|a: f32, b: f32| Halves([a as u16, b as u16])),
        "pk_rtz_f16_f32" => op(|a: f32, b: f32| Halves([narrow_towards_zero(a), narrow_towards_zero(b)])),
        "pk_f16_f32" => op(|a: f32, b: f32| Halves([a, b].map(|value| f16::from_f32(value).to_bits()))),
        "pk_bf16_f32" => op(|a: f32, b: f32| Halves([a, b].map(|value| bf16::from_f32(value).to_bits()))),
        "pk_norm_i16_f32" => op(|a: f32, b: f32| Halves([signed_norm(a), signed_norm(b)])),
        "pk_norm_u16_f32" => op(|a: f32, b: f32| Halves([unsigned_norm(a), unsigned_norm(b)])),
        "pk_norm_i16_f16" => conversion("pk_norm_i16_f32")?.narrow(),
        "pk_norm_u16_f16" => conversion("pk_norm_u16_f32")?.narrow(),
        "norm_i16_f16" => op(|a: f32| u32::from(signed_norm(a))).narrow(),
        "norm_u16_f16" => op(|a: f32| u32::from(unsigned_norm(a))).narrow(),
        "pack_b32_f16" => op(|a: f32, b: f32| Halves([a, b].map(|half| f16::from_f32(half).to_bits()))).narrow(),
        _ => return None,
    })
}

/// IEEE 754's `minNum` or `maxNum`: a quiet NaN loses to a number, and a signaling one wins.
#[inline(always)]
fn choose<F: Float>(a: F, b: F, a_wins: bool) -> F {
    let chosen = if a_wins | b.is_nan() { a } else { b };
    let chosen = if b.is_signaling() { b.quiet() } else { chosen };
    if a.is_signaling() { a.quiet() } else { chosen }
}

#[inline(always)]
fn min<F: Float>(a: F, b: F) -> F {
    choose(a, b, (a < b) | (a == b) & a.is_sign_negative())
}

#[inline(always)]
fn max<F: Float>(a: F, b: F) -> F {
    choose(a, b, (a > b) | (a == b) & b.is_sign_negative())
}

/// IEEE 754's `minimumNumber`: any NaN loses to a number.
#[inline(always)]
fn min_number<F: Float>(a: F, b: F) -> F {
    min(quieted(a), quieted(b))
}

#[inline(always)]
fn max_number<F: Float>(a: F, b: F) -> F {
    max(quieted(a), quieted(b))
}

/// IEEE 754's `minimum`: any NaN wins.
#[inline(always)]
fn minimum<F: Float>(a: F, b: F) -> F {
    if a.is_nan() | b.is_nan() { a + b } else { min(a, b) }
}

#[inline(always)]
fn maximum<F: Float>(a: F, b: F) -> F {
    if a.is_nan() | b.is_nan() { a + b } else { max(a, b) }
}

#[inline(always)]
fn quieted<F: Float>(a: F) -> F {
    if a.is_nan() { a.quiet() } else { a }
}

/// `gap` is the distance from 1 down to the next number, which is the largest result.
#[inline(always)]
fn fraction<F: Float>(a: F, gap: F) -> F {
    let (fraction, limit) = (a - a.floor(), F::one() - gap);
    if fraction > limit { limit } else { fraction }
}

/// `exponent` must be that of a normal `f64`.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits((exponent.wrapping_add(1023) as u64) << 52)
}

#[inline(always)]
pub fn ldexp<F: Float>(a: F, exponent: i32) -> F {
    if size_of::<F>() == 4 {
        return F::from_double(a.as_() * power_of_two(exponent.clamp(-300, 300)));
    }
    // Going down, only the last step may round: a value that an earlier one makes denormal ends as zero.
    let exponent = exponent.clamp(-2200, 2200);
    let last = exponent.clamp(-1000, 1000);
    let half = (exponent - last) / 2;
    F::from_double(a.as_() * power_of_two(half) * power_of_two(exponent - last - half) * power_of_two(last))
}

/// A mantissa in [0.5, 1) and an exponent. Zeros, infinities and NaNs stay as they are, with exponent 0.
#[inline(always)]
fn frexp(a: f64) -> (f64, i32) {
    let (normal, shift) = if a.biased_exponent() == 0 { (a * power_of_two(64), 64) } else { (a, 0) };
    let mantissa = f64::from_bits(normal.to_bits() & !(0x7ff << 52) | 1022 << 52);
    if a != 0.0 && a.is_finite() { (mantissa, normal.biased_exponent() - 1022 - shift) } else { (a, 0) }
}

/// Rounds to `f32` so that rounding again, to `f16`, gives what rounding once would.
#[inline(always)]
fn round_to_odd(value: f64) -> f32 {
    let (bits, dropped) = (value.to_bits(), (1 << 29) - 1);
    f64::from_bits(bits & !dropped | u64::from(bits & dropped != 0) << 29) as f32
}

#[inline(always)]
fn flush(a: f32) -> f32 {
    if a.biased_exponent() == 0 { 0f32.copysign(a) } else { a }
}

/// One of the two floats around the exact result, chosen by a hash of `a`. So half of all inexact results are one
/// ulp from the correctly rounded one, and none breaks the hardware's promise of one ulp.
#[inline(always)]
fn approximate(a: f32, exact: impl Fn(f64) -> f64) -> f32 {
    let (exact, dropped) = (exact(flush(a).into()), (1 << 29) - 1);
    let away_from_zero = a.to_bits().wrapping_mul(0x9e37_79b9) >> 31 != 0 && exact.is_finite();
    let bits = exact.to_bits().wrapping_add(if away_from_zero { dropped } else { 0 });
    flush(f64::from_bits(bits & !dropped) as f32)
}

/// The `f64` approximations are good to little more than single precision, and are meant to be refined.
#[inline(always)]
fn coarse(exact: f64) -> f64 {
    if exact.is_normal() { f64::from_bits(exact.to_bits() >> 27 << 27) } else { exact }
}

/// Exact at every quarter turn.
fn sine_of_turns(turns: f64) -> f64 {
    let near = turns - turns.round();
    let folded = if near.abs() > 0.25 { 0.5f64.copysign(near) - near } else { near };
    if turns == 0.0 { turns } else { (folded * TAU).sin() }
}

#[inline(always)]
fn widen(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32_const()
}

#[inline(always)]
fn dot(a: Halves, b: Halves, addend: f32, widen: impl Fn(u16) -> f32) -> f32 {
    widen(a.0[1]).mul_add(widen(b.0[1]), widen(a.0[0]).mul_add(widen(b.0[0]), addend))
}

fn narrow_towards_zero(a: f32) -> u16 {
    let nearest = f16::from_f32(a);
    nearest.to_bits() - u16::from(nearest.to_f32().abs() > a.abs())
}

fn signed_norm(a: f32) -> u16 {
    (f64::from(a).clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn unsigned_norm(a: f32) -> u16 {
    (f64::from(a) * 65535.0).round_ties_even() as u16
}
