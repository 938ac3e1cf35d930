//! x86-64 with AVX2, FMA and F16C.

use std::arch::asm;
use std::arch::x86_64::{__m128i, __m256, _MM_FROUND_CUR_DIRECTION, _mm256_cvtph_ps, _mm256_cvtps_ph};

use bytemuck::{cast, cast_mut};

use crate::isa::row::{LANES, Row};

#[inline]
pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
}

/// Widens the `f16` in the low half of each lane to `f32`.
#[inline(always)]
pub fn widen_halves(row: &mut Row) {
    assert!(is_supported());
    let mut halves = [0; LANES];
    halves.iter_mut().zip(row.iter()).for_each(|(half, lane)| *half = *lane as u16);
    for (wide, narrow) in cast_mut::<_, [__m256; 4]>(row).iter_mut().zip(cast::<_, [__m128i; 4]>(halves)) {
        // SAFETY: the processor has F16C.
        *wide = unsafe { _mm256_cvtph_ps(narrow) };
    }
}

/// Rounds the `f32` in each lane to `f16`, in the current rounding mode.
#[inline(always)]
pub fn narrow_to_halves(row: &mut Row) {
    assert!(is_supported());
    let mut halves = [0u16; LANES];
    for (narrow, wide) in halves.as_chunks_mut::<8>().0.iter_mut().zip(cast::<_, [__m256; 4]>(*row)) {
        // SAFETY: the processor has F16C.
        *narrow = cast(unsafe { _mm256_cvtps_ph::<_MM_FROUND_CUR_DIRECTION>(wide) });
    }
    row.iter_mut().zip(halves).for_each(|(lane, half)| *lane = half.into());
}

pub fn control() -> u64 {
    let mut value = 0u32;
    // SAFETY: this stores four bytes into `value`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut value, options(nostack)) };
    value.into()
}

pub fn control_for(rounding: u32) -> u64 {
    const MASK_ALL_EXCEPTIONS: u64 = 0x1f80;
    MASK_ALL_EXCEPTIONS | [0, 2, 1, 3][rounding as usize] << 13
}

pub fn set_control(value: u64) {
    // SAFETY: no reserved bit is set, and `Rounding` says how far a changed mode may reach.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &(value as u32), options(nostack)) };
}
