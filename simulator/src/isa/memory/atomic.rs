//! What each atomic instruction does to a value.

/// Takes the value in memory and the instruction's two operands. 32-bit values are zero-extended.
pub type Update = fn(u64, u64, u64) -> u64;

pub fn operation(verb: &str, format: &str) -> Option<Update> {
    Some(match (verb, format) {
        ("swap" | "storexchg", _) => |_, a, _| a,
        ("cmpswap" | "cmpstore", "f32") => |old, a, b| if single(old) == single(b) { a } else { old },
        ("cmpswap" | "cmpstore", "f64") => |old, a, b| if double(old) == double(b) { a } else { old },
        ("cmpswap" | "cmpstore", _) => |old, a, b| if old == b { a } else { old },
        ("add", "f32") => |old, a, _| (single(old) + single(a)).to_bits().into(),
        ("add", "f64") => |old, a, _| (double(old) + double(a)).to_bits(),
        ("add", _) => |old, a, _| old.wrapping_add(a),
        ("sub", _) => |old, a, _| old.wrapping_sub(a),
        ("rsub", _) => |old, a, _| a.wrapping_sub(old),
        ("csub", _) => |old, a, _| old.saturating_sub(a),
        ("condsub", _) => |old, a, _| old.checked_sub(a).unwrap_or(old),
        ("inc", _) => |old, a, _| if old >= a { 0 } else { old + 1 },
        ("dec", _) => |old, a, _| if old == 0 || old > a { a } else { old - 1 },
        ("min", "i32") => |old, a, _| (old as i32).min(a as i32) as u64,
        ("min", "i64") => |old, a, _| (old as i64).min(a as i64) as u64,
        ("min", "f32") => |old, a, _| single(old).min(single(a)).to_bits().into(),
        ("min", "f64") => |old, a, _| double(old).min(double(a)).to_bits(),
        ("min", _) => |old, a, _| old.min(a),
        ("max", "i32") => |old, a, _| (old as i32).max(a as i32) as u64,
        ("max", "i64") => |old, a, _| (old as i64).max(a as i64) as u64,
        ("max", "f32") => |old, a, _| single(old).max(single(a)).to_bits().into(),
        ("max", "f64") => |old, a, _| double(old).max(double(a)).to_bits(),
        ("max", _) => |old, a, _| old.max(a),
        ("and", _) => |old, a, _| old & a,
        ("or", _) => |old, a, _| old | a,
        ("xor", _) => |old, a, _| old ^ a,
        ("mskor", _) => |old, a, b| old & !a | b,
        _ => return None,
    })
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}
