//! Data-parallel primitives: an instruction's first source comes from another lane of the same row of 16.

use crate::isa::syntax::Syntax;
use crate::isa::wave::{Bank, LANES, Row, STAGING};

/// Where the permuted source goes.
pub const ROW: usize = STAGING + 8;

pub struct Dpp {
    register: usize,
    /// The lane that each lane reads, unless that would lie outside its row.
    from: [Option<u8>; LANES],
    /// The lanes that `row_mask` and `bank_mask` let write, in both halves.
    enabled: u64,
    /// A lane without a source reads zero. Otherwise it does not write.
    zero_missing: bool,
    fetch_inactive: bool,
}

impl Dpp {
    pub fn new(syntax: &Syntax<'_>, register: usize) -> Option<Self> {
        let mut from = [None; LANES];
        for (lane, source) in from.iter_mut().enumerate() {
            let position = source_position(syntax, lane % 16)?;
            *source = (0..16).contains(&position).then(|| (lane & 16) as u8 + position as u8);
        }
        let mask = |name| syntax.number(name).unwrap_or(15) as u64;
        let (rows, banks) = (mask("row_mask"), mask("bank_mask"));
        Some(Self {
            register,
            from,
            enabled: (0..64).map(|lane| (rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) << lane).sum(),
            zero_missing: syntax.has("bound_ctrl") || syntax.has("dpp8"),
            fetch_inactive: syntax.has("fi"),
        })
    }

    /// Fills [`ROW`], and says which lanes write.
    pub fn permute(&self, bank: &mut Bank, half: usize, exec: u32) -> u32 {
        let readable = if self.fetch_inactive { !0 } else { exec };
        let (source, mut permuted, mut found) = (bank[self.register], Row::default(), 0);
        for (lane, from) in self.from.iter().enumerate() {
            if let Some(from) = from.filter(|from| readable >> from & 1 != 0) {
                permuted[lane] = source[usize::from(from)];
                found |= 1 << lane;
            }
        }
        bank[ROW] = permuted;
        exec & (self.enabled >> (half * LANES)) as u32 & if self.zero_missing { !0 } else { found }
    }
}

/// The position in the row that `position` reads.
fn source_position(syntax: &Syntax<'_>, position: usize) -> Option<i64> {
    let listed = |name, size: usize| Some((position / size * size + syntax.entry(name, position % size)?) as i64);
    let position = position as i64;
    listed("dpp8", 8)
        .or(listed("quad_perm", 4))
        .or(syntax.number("row_shl").map(|by| position + by))
        .or(syntax.number("row_shr").map(|by| position - by))
        .or(syntax.number("row_ror").map(|by| (position - by) & 15))
        .or(syntax.number("row_xmask").map(|mask| position ^ mask))
        .or(syntax.number("row_share"))
        .or(syntax.has("row_mirror").then_some(position ^ 15))
        .or(syntax.has("row_half_mirror").then_some(position ^ 7))
}
