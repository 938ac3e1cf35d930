//! The helpers with which compiled code divides, and reduces large angles.
//!
//! A division scales its operands so that no step of Newton's method meets a denormal (`div_scale`), undoes that in
//! its last step (`div_fmas`), and then patches in the special cases (`div_fixup`).

use super::float::{Float, ldexp};
use super::operation::{Operation, op};

pub fn operation(name: &str) -> Option<Operation> {
    Some(match name {
        "div_scale_f32" => op(scale::<f32>),
        "div_scale_f64" => op(scale::<f64>),
        "div_fmas_f32" => op(fma_and_unscale::<f32>),
        "div_fmas_f64" => op(fma_and_unscale::<f64>),
        "div_fixup_f32" => op(fix_up::<f32>),
        "div_fixup_f64" => op(fix_up::<f64>),
        "trig_preop_f64" => op(two_over_pi),
        _ => return None,
    })
}

/// The exponent by which operands are scaled: 64 or 128.
#[inline(always)]
fn step<F>() -> i32 {
    16 * size_of::<F>() as i32
}

/// `value` is the numerator or the denominator. The flag says that only one of the two is scaled.
#[inline(always)]
fn scale<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let (huge_quotient, tiny_numerator) = if size_of::<F>() == 4 { (96, 23) } else { (768, 53) };
    let tiny = |value: F| value.abs() < F::min_positive_value();
    let exponent = numerator.biased_exponent() - denominator.biased_exponent();
    // Cards go by the exponents too, so a quotient just above the denormals counts as one of them.
    let tiny_quotient = tiny(numerator / denominator) || exponent <= 1 - F::TOP_EXPONENT / 2;
    let (up, down) = (ldexp(value, step::<F>()), ldexp(value, -step::<F>()));
    let only = |operand: F, scaled: F| (if value == operand { scaled } else { value }, true);
    if numerator.is_zero() || denominator.is_zero() {
        (F::nan(), true)
    } else if exponent >= huge_quotient {
        only(denominator, up)
    } else if tiny(denominator) {
        (up, false)
    } else if tiny(denominator.recip()) {
        if tiny_quotient { only(denominator, down) } else { (down, false) }
    } else if tiny_quotient {
        only(numerator, up)
    } else {
        (if numerator.biased_exponent() <= tiny_numerator { up } else { value }, false)
    }
}

#[inline(always)]
fn fma_and_unscale<F: Float>(a: F, b: F, quotient: F, scaled: bool) -> F {
    let sum = a.mul_add(b, quotient);
    if scaled {
        unscale(sum, a.mul_add(b, quotient - sum), quotient.biased_exponent() > F::TOP_EXPONENT / 2)
    } else {
        sum
    }
}

/// Scales `sum + error` back, with a single rounding.
#[cold]
fn unscale<F: Float>(sum: F, error: F, upwards: bool) -> F {
    if upwards {
        return ldexp(sum, step::<F>());
    }
    let rounded = ldexp(sum, -step::<F>());
    let lost = sum - ldexp(rounded, step::<F>());
    // Only when the sum lies halfway between two denormals can its own rounding error tip the balance.
    let smallest = F::min_positive_value() * F::epsilon();
    let halfway = lost.abs() == ldexp(smallest, step::<F>() - 1);
    if halfway && !error.is_zero() && error.signum() == lost.signum() {
        rounded + smallest.copysign(lost)
    } else {
        rounded
    }
}

#[inline(always)]
fn fix_up<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let underflow = if size_of::<F>() == 4 { -150 } else { -1075 };
    let ordinary = |value: F| value.is_finite() && !value.is_zero();
    let magnitude = if numerator.biased_exponent() - denominator.biased_exponent() < underflow {
        F::zero()
    } else if quotient.is_nan() {
        F::infinity()
    } else {
        quotient.abs()
    };
    let signed = if numerator.is_sign_negative() == denominator.is_sign_negative() { magnitude } else { -magnitude };
    if ordinary(numerator) && ordinary(denominator) { signed } else { numerator / denominator }
}

/// The first 1201 bits of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// The 53 bits of 2/π that make up one `segment`, after those that only add whole turns to `angle`.
fn two_over_pi(angle: f64, segment: u32) -> f64 {
    let exponent = angle.biased_exponent();
    let skipped = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    ldexp((window >> (128 - 53)) as f64, -53 - skipped + if exponent >= 1968 { 128 } else { 0 })
}
