//! Integer arithmetic, logic and moves.

use super::operation::{Operation, op};
use crate::isa::syntax::Syntax;

pub fn operation(name: &str, syntax: &Syntax<'_>) -> Option<Operation> {
    dot_product(name, syntax).or_else(|| truth_table(name, syntax)).or_else(|| match syntax.has("clamp") {
        true => saturating(name),
        false => arithmetic(name).or_else(|| bitwise(name)),
    })
}

fn arithmetic(name: &str) -> Option<Operation> {
    Some(match name {
        "add_u32" | "add_i32" => op(u32::wrapping_add),
        "sub_u32" | "sub_i32" => op(u32::wrapping_sub),
        "subrev_u32" => op(|a: u32, b: u32| b.wrapping_sub(a)),
        "add3_u32" => op(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "add_co_u32" => op(|a: u32, b: u32| add(a, b, false)),
        "sub_co_u32" => op(|a: u32, b: u32| subtract(a, b, false)),
        "subrev_co_u32" => op(|a: u32, b: u32| subtract(b, a, false)),
        "add_co_ci_u32" => op(add),
        "sub_co_ci_u32" => op(subtract),
        "subrev_co_ci_u32" => op(|a: u32, b: u32, borrow: bool| subtract(b, a, borrow)),
        "lshl_add_u64" => op(|a: u64, by: u32, c: u64| (a << (by & 7)).wrapping_add(c)),
        "ashr_pk_i8_i32" => op(|a: i32, b: i32, by: u32| shift_and_pack(a, b, by, -128)).narrow_result(),
        "ashr_pk_u8_i32" => op(|a: i32, b: i32, by: u32| shift_and_pack(a, b, by, 0)).narrow_result(),
        "mul_lo_u32" => op(u32::wrapping_mul),
        "mul_hi_u32" => op(|a: u32, b: u32| (unsigned_product(a, b) >> 32) as u32),
        "mul_hi_i32" => op(|a: i32, b: i32| (signed_product(a, b) >> 32) as i32),
        "mul_u32_u24" => op(|a: u32, b: u32| u24(a).wrapping_mul(u24(b))),
        "mul_i32_i24" => op(|a: i32, b: i32| i24(a).wrapping_mul(i24(b))),
        "mul_hi_u32_u24" => op(|a: u32, b: u32| (unsigned_product(u24(a), u24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => op(|a: i32, b: i32| (signed_product(i24(a), i24(b)) >> 32) as i32),
        "mad_u32_u24" => op(|a: u32, b: u32, c: u32| u24(a).wrapping_mul(u24(b)).wrapping_add(c)),
        "mad_i32_i24" => op(|a: i32, b: i32, c: i32| i24(a).wrapping_mul(i24(b)).wrapping_add(c)),
        "mad_u32_u16" => arithmetic("mad_u32_u24")?.narrow_sources(2),
        "mad_i32_i16" => arithmetic("mad_i32_i24")?.narrow_sources(2),
        "mad_u16" => arithmetic("mad_u32_u24")?.narrow(),
        "mad_i16" => arithmetic("mad_i32_i24")?.narrow(),
        "mad_u64_u32" => op(|a: u32, b: u32, c: u64| {
            let sum = unsigned_product(a, b).wrapping_add(c);
            (sum, sum < c)
        }),
        // The flag is bit 64 of the sum, which is its true sign.
        "mad_i64_i32" => op(|a: i32, b: i32, c: i64| (signed_product(a, b).wrapping_add(c), c < -signed_product(a, b))),
        "min_u32" => op(u32::min),
        "max_u32" => op(u32::max),
        "min_i32" => op(i32::min),
        "max_i32" => op(i32::max),
        "min3_u32" => op(|a: u32, b: u32, c: u32| a.min(b).min(c)),
        "max3_u32" => op(|a: u32, b: u32, c: u32| a.max(b).max(c)),
        "med3_u32" => op(|a: u32, b: u32, c: u32| a.min(b).max(a.max(b).min(c))),
        "minmax_u32" => op(|a: u32, b: u32, c: u32| a.min(b).max(c)),
        "maxmin_u32" => op(|a: u32, b: u32, c: u32| a.max(b).min(c)),
        "min3_i32" => op(|a: i32, b: i32, c: i32| a.min(b).min(c)),
        "max3_i32" => op(|a: i32, b: i32, c: i32| a.max(b).max(c)),
        "med3_i32" => op(|a: i32, b: i32, c: i32| a.min(b).max(a.max(b).min(c))),
        "minmax_i32" => op(|a: i32, b: i32, c: i32| a.min(b).max(c)),
        "maxmin_i32" => op(|a: i32, b: i32, c: i32| a.max(b).min(c)),
        "sad_u32" => op(|a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c)),
        "sad_u16" => op(|a: u32, b: u32, c: u32| differences::<16>(a, b).wrapping_add(c)),
        "sad_u8" => op(|a: u32, b: u32, c: u32| differences::<8>(a, b).wrapping_add(c)),
        "sad_hi_u8" => op(|a: u32, b: u32, c: u32| (differences::<8>(a, b) << 16).wrapping_add(c)),
        "msad_u8" => op(|a: u32, b: u32, c: u32| {
            let counted = bytewise(|byte| if field::<8>(b, byte) == 0 { 0 } else { 0xff });
            differences::<8>(a & counted, b).wrapping_add(c)
        }),
        "lerp_u8" => op(|a: u32, b: u32, c: u32| {
            bytewise(|byte| (field::<8>(a, byte) + field::<8>(b, byte) + (field::<8>(c, byte) & 1)) >> 1)
        }),
        "cvt_u32_u16" => bitwise("mov_b32")?.narrow_sources(1),
        "cvt_i32_i16" => op(|a: i32| a).narrow_sources(1),
        "cvt_pk_u16_u32" => op(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
        "cvt_pk_i16_i32" => op(|a: i32, b: i32| a.clamp(-0x8000, 0x7fff) & 0xffff | b.clamp(-0x8000, 0x7fff) << 16),
        "sat_pk_u8_i16" => op(|a: i32| (a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8).narrow_result(),
        _ => return None,
    })
}

/// The operations that `clamp` changes. A 16-bit result is clamped again on its way out.
fn saturating(name: &str) -> Option<Operation> {
    let unsigned = |value: u64| value.min(u32::MAX.into()) as u32;
    let signed = |value: i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    Some(match name {
        "add_u32" => op(u32::saturating_add),
        "sub_u32" => op(u32::saturating_sub),
        "subrev_u32" => op(|a: u32, b: u32| b.saturating_sub(a)),
        "add_i32" => op(i32::saturating_add),
        "sub_i32" => op(i32::saturating_sub),
        "add_co_u32" => op(|a: u32, b: u32| (a.saturating_add(b), a > !b)),
        "sub_co_u32" => op(|a: u32, b: u32| (a.saturating_sub(b), a < b)),
        "subrev_co_u32" => op(|a: u32, b: u32| (b.saturating_sub(a), b < a)),
        "add_co_ci_u32" => op(|a: u32, b: u32, carry: bool| saturate(add(a, b, carry), !0)),
        "sub_co_ci_u32" => op(|a: u32, b: u32, borrow: bool| saturate(subtract(a, b, borrow), 0)),
        "subrev_co_ci_u32" => op(|a: u32, b: u32, borrow: bool| saturate(subtract(b, a, borrow), 0)),
        "mul_u32_u24" => op(move |a: u32, b: u32| unsigned(unsigned_product(u24(a), u24(b)))),
        "mul_i32_i24" => op(move |a: i32, b: i32| signed(signed_product(i24(a), i24(b)))),
        "mad_u32_u24" => op(move |a: u32, b: u32, c: u32| unsigned(unsigned_product(u24(a), u24(b)) + u64::from(c))),
        "mad_i32_i24" => op(move |a: i32, b: i32, c: i32| signed(signed_product(i24(a), i24(b)) + i64::from(c))),
        "mad_u32_u16" => saturating("mad_u32_u24")?.narrow_sources(2),
        "mad_i32_i16" => saturating("mad_i32_i24")?.narrow_sources(2),
        "mad_u16" => saturating("mad_u32_u24")?.narrow(),
        "mad_i16" => saturating("mad_i32_i24")?.narrow(),
        _ => return None,
    })
}

fn bitwise(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b32" => op(|a: u32| a),
        "mov_b64" => op(|a: u64| a),
        "cndmask_b32" => op(|a: u32, b: u32, second: bool| if second { b } else { a }),
        "not_b32" => op(|a: u32| !a),
        "and_b32" => op(|a: u32, b: u32| a & b),
        "or_b32" => op(|a: u32, b: u32| a | b),
        "xor_b32" => op(|a: u32, b: u32| a ^ b),
        "xnor_b32" => op(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => op(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => op(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => op(|a: u32, b: u32, c: u32| a & b | c),
        "xad_u32" => op(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "lshlrev_b16" => op(|by: u32, a: u32| a << (by & 15)).narrow(),
        "lshrrev_b16" => op(|by: u32, a: u32| a >> (by & 15)).narrow(),
        "ashrrev_i16" => op(|by: u32, a: i32| a >> (by & 15)).narrow(),
        "lshlrev_b32" => op(|by: u32, a: u32| a.wrapping_shl(by)),
        "lshrrev_b32" => op(|by: u32, a: u32| a.wrapping_shr(by)),
        "ashrrev_i32" => op(|by: u32, a: i32| a.wrapping_shr(by)),
        "lshlrev_b64" => op(|by: u32, a: u64| a.wrapping_shl(by)),
        "lshrrev_b64" => op(|by: u32, a: u64| a.wrapping_shr(by)),
        "ashrrev_i64" => op(|by: u32, a: i64| a.wrapping_shr(by)),
        "lshl_add_u32" => op(|a: u32, by: u32, c: u32| a.wrapping_shl(by).wrapping_add(c)),
        "add_lshl_u32" => op(|a: u32, b: u32, by: u32| a.wrapping_add(b).wrapping_shl(by)),
        "lshl_or_b32" => op(|a: u32, by: u32, c: u32| a.wrapping_shl(by) | c),
        "alignbit_b32" => op(funnel_shift),
        "alignbyte_b32" => op(|high: u32, low: u32, bytes: u32| funnel_shift(high, low, bytes << 3)),
        "bfe_u32" => op(|a: u32, offset: u32, width: u32| a.wrapping_shr(offset) & ones(width)),
        "bfe_i32" => op(|a: i32, offset: u32, width: u32| {
            let spare = width.wrapping_neg();
            if width & 31 == 0 { 0 } else { a.wrapping_shr(offset).wrapping_shl(spare).wrapping_shr(spare) }
        }),
        "bfi_b32" => op(|mask: u32, a: u32, b: u32| a & mask | b & !mask),
        "bfm_b32" => op(|width: u32, offset: u32| ones(width).wrapping_shl(offset)),
        "bfrev_b32" => op(u32::reverse_bits),
        "bcnt_u32_b32" => op(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "ctz_i32_b32" => op(|a: u32| if a == 0 { !0 } else { a.trailing_zeros() }),
        "clz_i32_u32" => op(leading_zeros),
        "cls_i32" => op(|a: i32| leading_zeros((a ^ a >> 31) as u32)),
        "perm_b32" => op(|high: u32, low: u32, selectors: u32| {
            bytewise(|byte| select_byte(high, low, field::<8>(selectors, byte)))
        }),
        _ => return None,
    })
}

/// Bit `4a + 2b + c` of the table is the result for the bits `a`, `b` and `c`.
fn truth_table(name: &str, syntax: &Syntax<'_>) -> Option<Operation> {
    let table = syntax.number("bitop3").unwrap_or(0);
    let rows: [u32; 8] = std::array::from_fn(|row| if table >> row & 1 != 0 { !0 } else { 0 });
    (name == "bitop3_b32").then(|| {
        op(move |a: u32, b: u32, c: u32| {
            let pick = |by: u32, zero: u32, one: u32| zero & !by | one & by;
            let given_a = |rows: &[u32]| pick(b, pick(c, rows[0], rows[1]), pick(c, rows[2], rows[3]));
            pick(a, given_a(&rows[..4]), given_a(&rows[4..]))
        })
    })
}

fn dot_product(name: &str, syntax: &Syntax<'_>) -> Option<Operation> {
    let (bits, signed) = match &*name.replace("acc_", "_") {
        "dot2_u32_u16" => (16, [false; 2]),
        "dot4_u32_u8" => (8, [false; 2]),
        "dot8_u32_u4" => (4, [false; 2]),
        "dot2_i32_i16" => (16, [true; 2]),
        "dot4_i32_i8" => (8, [true; 2]),
        "dot8_i32_i4" => (4, [true; 2]),
        "dot4_i32_iu8" => (8, [0, 1].map(|source| syntax.is_set("neg_lo", source))),
        "dot8_i32_iu4" => (4, [0, 1].map(|source| syntax.is_set("neg_lo", source))),
        _ => return None,
    };
    let (signed_sum, clamp) = (name.contains("_i32_"), syntax.has("clamp"));
    Some(op(move |a: u32, b: u32, c: u32| {
        let element = |word: u32, signed, index: u32| {
            let top = word << (index * bits);
            if signed { i64::from(top as i32 >> (32 - bits)) } else { i64::from(top >> (32 - bits)) }
        };
        let sum: i64 = (0..32 / bits).map(|i| element(a, signed[0], i) * element(b, signed[1], i)).sum();
        match clamp {
            true if signed_sum => (sum + i64::from(c as i32)).clamp(i32::MIN.into(), i32::MAX.into()) as u32,
            true => (sum + i64::from(c)).min(u32::MAX.into()) as u32,
            false => c.wrapping_add(sum as u32),
        }
    }))
}

#[inline(always)]
fn saturate((value, overflowed): (u32, bool), limit: u32) -> (u32, bool) {
    (if overflowed { limit } else { value }, overflowed)
}

/// Two bytes, each clamped to the 256 values from `least` up.
#[inline(always)]
fn shift_and_pack(a: i32, b: i32, by: u32, least: i32) -> u32 {
    let byte = |value: i32| value.wrapping_shr(by).clamp(least, least + 255) as u32 & 0xff;
    byte(a) | byte(b) << 8
}

/// The carry is worked out from the top bits, which vectorizes where the overflow flag does not.
#[inline(always)]
fn add(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (a & b | (a | b) & !sum) >> 31 != 0)
}

#[inline(always)]
fn subtract(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let (difference, carry) = add(a, !b, !borrow);
    (difference, !carry)
}

#[inline(always)]
fn unsigned_product(a: u32, b: u32) -> u64 {
    u64::from(a).wrapping_mul(b.into())
}

#[inline(always)]
fn signed_product(a: i32, b: i32) -> i64 {
    i64::from(a).wrapping_mul(b.into())
}

#[inline(always)]
fn u24(value: u32) -> u32 {
    value & 0xff_ffff
}

#[inline(always)]
fn i24(value: i32) -> i32 {
    value << 8 >> 8
}

/// As many low bits as the five low bits of `width` say.
#[inline(always)]
fn ones(width: u32) -> u32 {
    !u32::MAX.wrapping_shl(width)
}

#[inline(always)]
fn leading_zeros(value: u32) -> u32 {
    if value == 0 { !0 } else { value.leading_zeros() }
}

#[inline(always)]
fn funnel_shift(high: u32, low: u32, by: u32) -> u32 {
    low.wrapping_shr(by) | (high << 1).wrapping_shl(!by)
}

#[inline(always)]
fn field<const BITS: u32>(word: u32, index: u32) -> u32 {
    word >> (index * BITS) & ones(BITS)
}

#[inline(always)]
fn bytewise(byte: impl Fn(u32) -> u32) -> u32 {
    byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24
}

/// The sum of the distances between the fields of `a` and those of `b`.
#[inline(always)]
fn differences<const BITS: u32>(a: u32, b: u32) -> u32 {
    (0..32 / BITS).map(|index| field::<BITS>(a, index).abs_diff(field::<BITS>(b, index))).sum()
}

/// Selectors 0 to 7 name a byte, 8 to 11 the sign of a 16-bit half, 12 zero, and the rest all ones.
#[inline(always)]
fn select_byte(high: u32, low: u32, selector: u32) -> u32 {
    let byte = field::<8>(if selector & 4 == 0 { low } else { high }, selector & 3);
    let sign = field::<16>(if selector & 2 == 0 { low } else { high }, selector & 1) >> 15;
    match selector {
        ..8 => byte,
        8..12 => sign * 0xff,
        12 => 0,
        _ => 0xff,
    }
}
