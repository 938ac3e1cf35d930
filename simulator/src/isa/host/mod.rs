//! What the interpreter uses of the host's processor: vectors, conversions of halves and rounding modes.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

/// Defines a function that boxes a closure, compiled on x86 for AVX2 along with all that is inlined into it.
macro_rules! accelerator {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        $(#[$doc])*
        $visibility fn $name<F>(body: F) -> Box<dyn Fn($($type),*) $(-> $result)? + Send>
        where
            F: Fn($($type),*) $(-> $result)? + Send + 'static,
        {
            // A closure inherits the features of the function that it is written in.
            #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c"))]
            #[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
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

/// Keeps the thread in IEEE arithmetic with a chosen rounding until it is dropped.
///
/// Arithmetic that must round another way than to nearest has to sit behind a call that cannot be inlined, because
/// the compiler is free to move or fold what it can see.
pub struct Rounding {
    saved: u64,
}

impl Rounding {
    pub const NEAREST: u32 = 0;

    /// `mode` is a field of the GPU's MODE register: to nearest, up, down or towards zero.
    pub fn set(mode: u32) -> Self {
        let saved = control();
        set_control(control_for(mode & 3));
        Self { saved }
    }
}

impl Drop for Rounding {
    fn drop(&mut self) {
        set_control(self.saved);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::row::{LANES, Row};

    #[test]
    fn halves_round_as_the_mode_says() {
        for (mode, tenth, minus_tenth) in
            [(0, 0x2e66, 0xae66), (1, 0x2e67, 0xae66), (2, 0x2e66, 0xae67), (3, 0x2e66, 0xae66)]
        {
            let mut row = Row([0.1f32.to_bits(); LANES]);
            row[1] = (-0.1f32).to_bits();
            let _rounding = Rounding::set(mode);
            narrow_to_halves(std::hint::black_box(&mut row));
            assert_eq!(std::hint::black_box(row)[..2], [tenth, minus_tenth], "mode {mode}");
        }
        let mut row = Row([0xffff_c100; LANES]);
        widen_halves(&mut row);
        assert_eq!(row.0, [(-2.5f32).to_bits(); LANES]);
    }
}
