//! What the interpreter uses of the host's processor: AVX2, FMA, F16C and its rounding modes.

use std::arch::asm;
use std::arch::x86_64::{__m128i, __m256, _MM_FROUND_CUR_DIRECTION, _mm256_cvtph_ps, _mm256_cvtps_ph};

use bytemuck::{cast, cast_mut};

use super::row::{LANES, Row};

#[inline]
pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
}

/// Defines a function that boxes a closure, compiled for AVX2 along with all that is inlined into it.
macro_rules! accelerator {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        $(#[$doc])*
        $visibility fn $name<F>(body: F) -> Box<dyn Fn($($type),*) $(-> $result)? + Send>
        where
            F: Fn($($type),*) $(-> $result)? + Send + 'static,
        {
            // A closure inherits the features of the function that it is written in.
            #[target_feature(enable = "avx2,fma,f16c")]
            fn with_features<F>(body: F) -> Box<dyn Fn($($type),*) $(-> $result)? + Send>
            where
                F: Fn($($type),*) $(-> $result)? + Send + 'static,
            {
                Box::new(move |$($argument),*| body($($argument),*))
            }
            assert!($crate::isa::host::is_supported());
            // SAFETY: the processor has these features.
            unsafe { with_features(body) }
        }
    };
}
pub(super) use accelerator;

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

/// Keeps the thread in IEEE arithmetic with a chosen rounding until it is dropped.
///
/// Arithmetic that must round another way than to nearest has to sit behind a call that cannot be inlined, because
/// the compiler is free to move or fold what it can see.
pub struct Rounding {
    saved: u32,
}

impl Rounding {
    pub const NEAREST: u32 = 0;

    /// `mode` is a field of the GPU's MODE register: to nearest, up, down or towards zero.
    pub fn set(mode: u32) -> Self {
        const MASK_ALL_EXCEPTIONS: u32 = 0x1f80;
        let mut saved = 0;
        // SAFETY: this stores four bytes into `saved`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut saved, options(nostack)) };
        load_control(MASK_ALL_EXCEPTIONS | [0, 2, 1, 3][mode as usize & 3] << 13);
        Self { saved }
    }
}

impl Drop for Rounding {
    fn drop(&mut self) {
        load_control(self.saved);
    }
}

fn load_control(value: u32) {
    // SAFETY: no reserved bit is set, and `Rounding` says how far a changed mode may reach.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &value, options(nostack)) };
}
