//! AArch64, where every processor has all that is needed.

use std::arch::asm;

use crate::isa::row::Row;

#[inline]
pub fn is_supported() -> bool {
    true
}

/// Widens the `f16` in the low half of each lane to `f32`.
#[inline(always)]
pub fn widen_halves(row: &mut Row) {
    for lane in row.iter_mut() {
        // SAFETY: the instruction changes one register.
        unsafe { asm!("fcvt {0:s}, {0:h}", inout(vreg) * lane, options(nomem, nostack)) };
    }
}

/// Rounds the `f32` in each lane to `f16`, in the current rounding mode.
#[inline(always)]
pub fn narrow_to_halves(row: &mut Row) {
    for lane in row.iter_mut() {
        // SAFETY: the instruction changes one register, and clears it above the half.
        unsafe { asm!("fcvt {0:h}, {0:s}", inout(vreg) * lane, options(nomem, nostack)) };
    }
}

pub fn control() -> u64 {
    let value;
    // SAFETY: the instruction only reads a register.
    unsafe { asm!("mrs {}, fpcr", out(reg) value, options(nostack)) };
    value
}

/// FPCR numbers the rounding modes as the GPU does.
pub fn control_for(rounding: u32) -> u64 {
    u64::from(rounding) << 22
}

pub fn set_control(value: u64) {
    // SAFETY: no reserved bit is set, and `Rounding` says how far a changed mode may reach.
    unsafe { asm!("msr fpcr, {}", in(reg) value, options(nostack)) };
}
