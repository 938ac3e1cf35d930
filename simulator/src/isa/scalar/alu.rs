//! Scalar arithmetic, logic and comparisons.

use std::cmp::Ordering;

use super::{Source, Target};
use crate::isa::handler::{Handler, simple_handler};
use crate::isa::syntax::{Syntax, Value};
use crate::isa::wave::{Wave, sgpr};

/// Narrow operands arrive zero-extended, and a narrow result is cut to 32 bits.
type Function = fn(u64, u64) -> u64;

enum Operation {
    /// Leaves SCC alone.
    Plain(Function),
    /// Sets SCC if the result is not zero.
    Testing(Function),
    /// Takes SCC and gives a new one.
    Carrying(fn(u32, u32, bool) -> (u32, bool)),
}

pub fn decode(syntax: &Syntax<'_>) -> Option<Handler> {
    let name = syntax.name.strip_prefix("s_")?;
    let (stem, suffix) = name.rsplit_once('_')?;
    let wide = suffix.ends_with("64");
    if !syntax.has_only(&[]) {
        return None;
    }
    let source = |index| match syntax.value(index)? {
        // The forms that end in k hold a 16-bit immediate.
        Value::Literal(_) | Value::Integer(_)
            if stem.ends_with('k') && !stem.ends_with("mask") || stem.starts_with("cmpk") =>
        {
            let extended = if suffix == "i32" { syntax.immediate as i16 as u32 } else { syntax.immediate.into() };
            Some(Source::constant(extended.into()))
        }
        Value::Literal(bits) if suffix == "i64" => Some(Source::constant(bits as i32 as u64)),
        value => Source::new(value, wide),
    };
    if let Some(condition) = stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpk_")) {
        return compare(condition, suffix == "i32", source(0)?, source(1)?);
    }
    if let Some(bit) = stem.strip_prefix("bitcmp") {
        let (a, b, wanted, last) = (source(0)?, source(1)?, u64::from(bit == "1"), if wide { 63 } else { 31 });
        return Some(simple_handler(move |wave| wave.set_scc(a.read(wave) >> (b.read(wave) & last) & 1 == wanted)));
    }
    let target = Target::new(syntax.value(0)?)?;
    let (a, b) = match stem {
        "addk" | "mulk" | "bitset0" | "bitset1" => (source(0)?, source(1)?),
        "cmov" | "cmovk" => (source(1)?, source(0)?),
        _ if syntax.operands.len() == 2 => (source(1)?, Source::constant(0)),
        _ => (source(1)?, source(2)?),
    };
    let width = if wide { u64::MAX } else { u32::MAX.into() };
    if let Some((logic_name, kind @ ("saveexec" | "wrexec"))) = stem.rsplit_once('_') {
        let (function, saves) = (logic(logic_name)?, kind == "saveexec");
        return Some(simple_handler(move |wave| {
            let old = wave.pair(sgpr::EXEC);
            let new = function(a.read(wave), old) & width;
            wave.set_pair(sgpr::EXEC, old & !width | new);
            target.write(wave, if saves { old } else { new });
            wave.set_scc(new != 0);
        }));
    }
    Some(match stem {
        "mov" | "movk" => simple_handler(move |wave| target.write(wave, a.read(wave))),
        "cselect" | "cmov" | "cmovk" => {
            simple_handler(move |wave| target.write(wave, if wave.scc() { a.read(wave) } else { b.read(wave) }))
        }
        "movrels" => simple_handler(move |wave| {
            target.write(wave, Source { register: relative(wave, a.register), ..a }.read(wave));
        }),
        "movreld" => simple_handler(move |wave| {
            let low = relative(wave, target.low);
            Target { low, high: if wide { low + 1 } else { sgpr::DISCARD } }.write(wave, a.read(wave));
        }),
        _ => match logic(stem).map(Operation::Testing).or_else(|| operation(name))? {
            Operation::Plain(function) => {
                simple_handler(move |wave| target.write(wave, function(a.read(wave), b.read(wave))))
            }
            Operation::Testing(function) => simple_handler(move |wave| {
                let result = function(a.read(wave), b.read(wave)) & width;
                target.write(wave, result);
                wave.set_scc(result != 0);
            }),
            Operation::Carrying(function) => simple_handler(move |wave| {
                let (result, carry) = function(a.read(wave) as u32, b.read(wave) as u32, wave.scc());
                wave.set_sgpr(target.low, result);
                wave.set_scc(carry);
            }),
        },
    })
}

/// The register M0 places after `base`, or one that does not matter if there is none.
fn relative(wave: &Wave, base: u8) -> u8 {
    let index = u32::from(base).saturating_add(wave.sgpr(sgpr::M0));
    if index < sgpr::VCC.into() { index as u8 } else { sgpr::DISCARD }
}

fn compare(condition: &str, signed: bool, a: Source, b: Source) -> Option<Handler> {
    let holds = match condition {
        "eq" => Ordering::is_eq,
        "lg" => Ordering::is_ne,
        "lt" => Ordering::is_lt,
        "le" => Ordering::is_le,
        "gt" => Ordering::is_gt,
        "ge" => Ordering::is_ge,
        _ => return None,
    };
    let outcomes = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(holds);
    // Flipping the sign bit turns signed order into unsigned order.
    let bias = u64::from(signed) << 31;
    Some(simple_handler(move |wave| {
        let order = (a.read(wave) ^ bias).cmp(&(b.read(wave) ^ bias));
        wave.set_scc(outcomes[(order as isize + 1) as usize]);
    }))
}

/// The operations that are the same in both widths.
fn logic(stem: &str) -> Option<Function> {
    Some(match stem {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "and_not0" => |a, b| !a & b,
        "and_not1" => |a, b| a & !b,
        "or_not0" => |a, b| !a | b,
        "or_not1" => |a, b| a | !b,
        "not" => |a, _| !a,
        "bcnt1_i32" => |a, _| a.count_ones().into(),
        "quadmask" => |a, _| (0..16).map(|quad| u64::from(a >> (4 * quad) & 15 != 0) << quad).sum(),
        "wqm" => |a, _| (0..16).map(|quad| 15 << (4 * quad)).filter(|quad| a & quad != 0).sum(),
        _ => return None,
    })
}

fn operation(name: &str) -> Option<Operation> {
    use Operation::{Carrying, Plain, Testing};
    Some(match name {
        "add_u32" => Carrying(|a, b, _| a.overflowing_add(b)),
        "sub_u32" => Carrying(|a, b, _| a.overflowing_sub(b)),
        "addc_u32" => Carrying(u32::carrying_add),
        "subb_u32" => Carrying(u32::borrowing_sub),
        "add_i32" | "addk_i32" => Carrying(|a, b, _| (a.wrapping_add(b), (a as i32).checked_add(b as i32).is_none())),
        "sub_i32" => Carrying(|a, b, _| (a.wrapping_sub(b), (a as i32).checked_sub(b as i32).is_none())),
        "lshl1_add_u32" => Carrying(shift_and_add::<1>),
        "lshl2_add_u32" => Carrying(shift_and_add::<2>),
        "lshl3_add_u32" => Carrying(shift_and_add::<3>),
        "lshl4_add_u32" => Carrying(shift_and_add::<4>),
        "min_u32" => Carrying(|a, b, _| (a.min(b), a < b)),
        "max_u32" => Carrying(|a, b, _| (a.max(b), a >= b)),
        "min_i32" => Carrying(|a, b, _| if (a as i32) < b as i32 { (a, true) } else { (b, false) }),
        "max_i32" => Carrying(|a, b, _| if a as i32 >= b as i32 { (a, true) } else { (b, false) }),
        "add_nc_u64" => Plain(u64::wrapping_add),
        "sub_nc_u64" => Plain(u64::wrapping_sub),
        "mul_i32" | "mulk_i32" | "mul_u64" => Plain(u64::wrapping_mul),
        "mul_hi_u32" => Plain(|a, b| (a * b) >> 32),
        "mul_hi_i32" => Plain(|a, b| ((signed(a) * signed(b)) >> 32) as u64),
        "abs_i32" => Testing(|a, _| signed(a).unsigned_abs()),
        "absdiff_i32" => Testing(|a, b| signed(a.wrapping_sub(b)).unsigned_abs()),
        "lshl_b32" => Testing(|a, b| a << (b & 31)),
        "lshl_b64" => Testing(|a, b| a << (b & 63)),
        "lshr_b32" => Testing(|a, b| a >> (b & 31)),
        "lshr_b64" => Testing(|a, b| a >> (b & 63)),
        "ashr_i32" => Testing(|a, b| (signed(a) >> (b & 31)) as u64),
        "ashr_i64" => Testing(|a, b| (a as i64 >> (b & 63)) as u64),
        "bfe_u32" => Testing(|a, b| field((a >> (b & 31)).into(), b, false)),
        "bfe_u64" => Testing(|a, b| field((a >> (b & 63)).into(), b, false)),
        "bfe_i32" => Testing(|a, b| field((signed(a) >> (b & 31)).into(), b, true)),
        "bfe_i64" => Testing(|a, b| field((a as i64 >> (b & 63)).into(), b, true)),
        "bfm_b32" => Plain(|a, b| ((1 << (a & 31)) - 1) << (b & 31)),
        "bfm_b64" => Plain(|a, b| ((1 << (a & 63)) - 1) << (b & 63)),
        "bitset0_b32" => Plain(|a, b| a & !(1 << (b & 31))),
        "bitset0_b64" => Plain(|a, b| a & !(1 << (b & 63))),
        "bitset1_b32" => Plain(|a, b| a | 1 << (b & 31)),
        "bitset1_b64" => Plain(|a, b| a | 1 << (b & 63)),
        "brev_b32" => Plain(|a, _| a.reverse_bits() >> 32),
        "brev_b64" => Plain(|a, _| a.reverse_bits()),
        "bitreplicate_b64_b32" => Plain(|a, _| (0..32).map(|bit| ((a >> bit & 1) * 3) << (2 * bit)).sum()),
        "bcnt0_i32_b32" => Testing(|a, _| (a as u32).count_zeros().into()),
        "bcnt0_i32_b64" => Testing(|a, _| a.count_zeros().into()),
        "ctz_i32_b32" | "ctz_i32_b64" => Plain(|a, _| if a == 0 { !0 } else { a.trailing_zeros().into() }),
        "ff0_i32_b32" => Plain(|a, _| if a as u32 == !0 { !0 } else { a.trailing_ones().into() }),
        "ff0_i32_b64" => Plain(|a, _| if a == !0 { !0 } else { a.trailing_ones().into() }),
        "clz_i32_u32" => Plain(|a, _| leading_zeros(a << 32)),
        "clz_i32_u64" => Plain(|a, _| leading_zeros(a)),
        "cls_i32" => Plain(|a, _| leading_zeros((a ^ (signed(a) >> 63) as u64) << 32)),
        "cls_i32_i64" => Plain(|a, _| leading_zeros(a ^ (a as i64 >> 63) as u64)),
        "sext_i32_i8" => Plain(|a, _| a as i8 as u64),
        "sext_i32_i16" => Plain(|a, _| a as i16 as u64),
        "pack_ll_b32_b16" => Plain(|a, b| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => Plain(|a, b| a & 0xffff | b >> 16 << 16),
        "pack_hl_b32_b16" => Plain(|a, b| a >> 16 | b << 16),
        "pack_hh_b32_b16" => Plain(|a, b| a >> 16 | b >> 16 << 16),
        _ => return None,
    })
}

fn signed(narrow: u64) -> i64 {
    (narrow as i32).into()
}

fn shift_and_add<const SHIFT: u32>(a: u32, b: u32, _: bool) -> (u32, bool) {
    let sum = (u64::from(a) << SHIFT) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// The low bits of `shifted`, as many as bits 22:16 of `control` say.
fn field(shifted: i128, control: u64, extend_sign: bool) -> u64 {
    let spare = 128 - (control >> 16 & 0x7f) as u32;
    let top = shifted.unbounded_shl(spare);
    if extend_sign { top.unbounded_shr(spare) as u64 } else { (top as u128).unbounded_shr(spare) as u64 }
}

/// All ones when no bit is set.
fn leading_zeros(value: u64) -> u64 {
    if value == 0 { !0 } else { value.leading_zeros().into() }
}
