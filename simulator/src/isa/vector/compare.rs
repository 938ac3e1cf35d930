//! `v_cmp` and `v_cmpx`.

use super::operation::{Lane, Operation, op};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

pub fn operation(name: &str) -> Option<Operation> {
    let (condition, format) = name.strip_prefix("cmp_").or(name.strip_prefix("cmpx_"))?.split_once('_')?;
    if condition == "class" {
        return class(format);
    }
    let outcomes = outcomes(condition)?;
    Some(match format {
        "u32" => ordered::<u32>(outcomes),
        "i32" => ordered::<i32>(outcomes),
        "f32" => ordered::<f32>(outcomes),
        "u64" => ordered::<u64>(outcomes),
        "i64" => ordered::<i64>(outcomes),
        "f64" => ordered::<f64>(outcomes),
        _ => return None,
    })
}

/// The outcomes of a comparison for which `condition` holds.
fn outcomes(condition: &str) -> Option<u8> {
    Some(match condition {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        "t" => !0,
        _ => !outcomes(condition.strip_prefix('n')?)?,
    })
}

fn ordered<T: Lane + PartialOrd>(outcomes: u8) -> Operation {
    // Being unordered is being none of the other three, so a condition that allows it is the opposite of one that
    // does not.
    let opposite = outcomes & UNORDERED != 0;
    let [less, equal, greater] = [LESS, EQUAL, GREATER].map(|outcome| (outcomes & outcome != 0) != opposite);
    op(move |a: T, b: T| ((a < b) & less | (a == b) & equal | (a > b) & greater) != opposite)
}

/// The value is taken as bits, because a denormal keeps its class in every mode.
fn class(format: &str) -> Option<Operation> {
    Some(match format {
        "f16" => op(|a: u32, mask: u32| is_in_class(a << 16, 5, mask)).narrow(),
        "f32" => op(|a: u32, mask: u32| is_in_class(a, 8, mask)),
        "f64" => op(|a: u64, mask: u32| is_in_class((a >> 32) as u32 | u32::from(a as u32 != 0), 11, mask)),
        _ => return None,
    })
}

/// `bits` begins with the sign, and `exponent_bits` follow it.
#[inline(always)]
fn is_in_class(bits: u32, exponent_bits: u32, mask: u32) -> bool {
    let magnitude = bits & !(1 << 31);
    let smallest_normal = 1 << (31 - exponent_bits);
    let infinity = (1 << 31) - smallest_normal;
    // From the middle of the mask outwards: zero, denormal, normal, infinite.
    let rank = u32::from(magnitude != 0) + u32::from(magnitude >= smallest_normal) + u32::from(magnitude == infinity);
    let number = if bits == magnitude { 6 + rank } else { 5 - rank };
    let class = if magnitude > infinity { u32::from(magnitude & smallest_normal >> 1 != 0) } else { number };
    mask >> class & 1 != 0
}
