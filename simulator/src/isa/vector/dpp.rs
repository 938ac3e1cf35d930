//! Data-parallel primitives: an instruction's first source comes from another lane.

use crate::isa::row::{LANES, Row};
use crate::isa::syntax::{Syntax, Value};
use crate::isa::wave::{STAGING, Wave, sgpr};

/// Where the permuted source goes. A wide one goes on in the next row.
pub const ROW: usize = STAGING + 8;

pub const MODIFIERS: &[&str] = &[
    "quad_perm",
    "row_shl",
    "row_shr",
    "row_ror",
    "row_mirror",
    "row_half_mirror",
    "row_share",
    "row_newbcast",
    "row_xmask",
    "row_bcast",
    "wave_shl",
    "wave_shr",
    "wave_rol",
    "wave_ror",
    "row_mask",
    "bank_mask",
    "bound_ctrl",
    "fi",
    "dpp8",
];

pub struct Dpp {
    registers: std::ops::Range<usize>,
    /// The lane that each lane reads, if there is one.
    from: [Option<u8>; 2 * LANES],
    /// The lanes that `row_mask` and `bank_mask` let write.
    enabled: u64,
    /// A lane without a source reads zero. Otherwise it does not write.
    zero_missing: bool,
    fetch_inactive: bool,
}

impl Dpp {
    pub fn new(syntax: &Syntax<'_>, source: Value) -> Option<Self> {
        let Value::Vector { first, count } = source else { return None };
        let mut from = [None; 2 * LANES];
        for (lane, source) in (0..).zip(&mut from) {
            let (chosen, reach) = match position_in_row(syntax, lane % 16) {
                Some(position) => (lane / 16 * 16 + position, lane / 16 * 16..lane / 16 * 16 + 16),
                None => (lane_in_wave(syntax, lane)?, 0..64),
            };
            *source = reach.contains(&chosen).then_some(chosen as u8);
        }
        let mask = |name| syntax.number(name).unwrap_or(15) as u64;
        let (rows, banks) = (mask("row_mask"), mask("bank_mask"));
        Some(Self {
            registers: first..first + count,
            from,
            enabled: (0..64).map(|lane| (rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) << lane).sum(),
            zero_missing: syntax.has("bound_ctrl") || syntax.has("dpp8"),
            fetch_inactive: syntax.has("fi"),
        })
    }

    /// Fills [`ROW`] in every half, and says which lanes write.
    pub fn permute(&self, wave: &mut Wave) -> u64 {
        let exec = wave.lane_mask(sgpr::EXEC);
        let (readable, mut found) = (if self.fetch_inactive { !0 } else { exec }, 0);
        for (register, row) in self.registers.clone().zip(ROW..) {
            for half in 0..wave.halves() {
                let mut permuted = Row::default();
                for (lane, from) in self.from[half * LANES..][..LANES].iter().enumerate() {
                    if let Some(from) = from.map(usize::from).filter(|from| readable >> from & 1 != 0) {
                        permuted[lane] = wave.banks[from / LANES][register][from % LANES];
                        found |= 1 << (half * LANES + lane);
                    }
                }
                wave.banks[half][row] = permuted;
            }
        }
        exec & self.enabled & if self.zero_missing { !0 } else { found }
    }
}

/// The position that `position` reads, for the patterns that stay within a row of 16.
fn position_in_row(syntax: &Syntax<'_>, position: i64) -> Option<i64> {
    let listed =
        |name, size: i64| Some(position / size * size + syntax.entry(name, (position % size) as usize)? as i64);
    listed("dpp8", 8)
        .or(listed("quad_perm", 4))
        .or(syntax.number("row_shl").map(|by| position + by))
        .or(syntax.number("row_shr").map(|by| position - by))
        .or(syntax.number("row_ror").map(|by| (position - by) & 15))
        .or(syntax.number("row_xmask").map(|mask| position ^ mask))
        .or(syntax.number("row_share"))
        .or(syntax.number("row_newbcast"))
        .or(syntax.has("row_mirror").then_some(position ^ 15))
        .or(syntax.has("row_half_mirror").then_some(position ^ 7))
}

/// The lane that `lane` reads, for gfx9's patterns that cross rows.
fn lane_in_wave(syntax: &Syntax<'_>, lane: i64) -> Option<i64> {
    // `row_bcast` names the last lane of a block, and gives that lane's value to the whole of the next block.
    let last_of_block_before = |last: i64| (lane & !last) - 1;
    (syntax.number("row_bcast").map(last_of_block_before))
        .or(syntax.has("wave_shl").then_some(lane + 1))
        .or(syntax.has("wave_shr").then_some(lane - 1))
        .or(syntax.has("wave_rol").then_some((lane + 1) & 63))
        .or(syntax.has("wave_ror").then_some((lane - 1) & 63))
}
