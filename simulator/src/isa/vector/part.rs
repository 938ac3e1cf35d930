//! Operands that are a part of a register: 16-bit halves, and the bytes and words that SDWA selects.

use crate::isa::row::Row;
use crate::isa::syntax::Syntax;

pub const MODIFIERS: &[&str] = &["src0_sel", "src1_sel", "dst_sel", "dst_unused"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Part {
    shift: u32,
    width: u32,
    rest: Rest,
}

/// What the other bits are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Zero,
    /// Copies of the part's sign above it, and zeros below.
    Sign,
    /// What the destination held before.
    Kept,
}

impl Part {
    pub fn half(high: bool, rest: Rest) -> Self {
        Self { shift: 16 * u32::from(high), width: 16, rest }
    }

    /// What SDWA reads of a source, unless that is all of it.
    pub fn of_source(syntax: &Syntax<'_>, index: usize, signed: bool) -> Option<Self> {
        let selector = syntax.modifier(["src0_sel", "src1_sel"].get(index)?)?;
        Self::select(selector, if signed { Rest::Sign } else { Rest::Zero })
    }

    /// Where SDWA puts a result, unless that is the whole register.
    pub fn of_result(syntax: &Syntax<'_>) -> Option<Self> {
        let rest = match syntax.modifier("dst_unused")? {
            "UNUSED_SEXT" => Rest::Sign,
            "UNUSED_PRESERVE" => Rest::Kept,
            _ => Rest::Zero,
        };
        Self::select(syntax.modifier("dst_sel")?, rest)
    }

    fn select(selector: &str, rest: Rest) -> Option<Self> {
        let (unit, index) = selector.split_once('_')?;
        let width = if unit == "BYTE" { 8 } else { 16 };
        Some(Self { shift: index.parse::<u32>().ok()? * width, width, rest })
    }

    #[inline(always)]
    pub fn extract(self, row: &mut Row) {
        let (above, spare) = (32 - self.width - self.shift, 32 - self.width);
        if self.rest == Rest::Sign {
            row.update(|bits| ((bits << above) as i32 >> spare) as u32);
        } else {
            row.update(|bits| bits << above >> spare);
        }
    }

    /// Puts the low bits of `value` into this part of `register`.
    #[inline(always)]
    pub fn insert(self, register: &mut Row, value: &Row, lanes: u32) {
        let mut placed = *value;
        Self { shift: 0, ..self }.extract(&mut placed);
        placed.update(|bits| bits << self.shift);
        let bits = if self.rest == Rest::Kept { !(u32::MAX << self.width) << self.shift } else { !0 };
        register.merge_bits(&placed, lanes, bits);
    }
}
