//! Turns a function on one lane's values into a loop over rows.

use crate::isa::handler::Output;
use crate::isa::host::accelerator;
use crate::isa::row::LANES;
use crate::isa::wave::Bank;

/// The type of an operand. The 16-bit kinds reach a kernel widened to 32 bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    U16,
    I16,
    F16,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
    /// Two 16-bit floats, as they are.
    Halves,
    /// One bit of a lane mask.
    Flag,
}

impl Kind {
    #[inline(always)]
    pub fn is_narrow(self) -> bool {
        matches!(self, Self::U16 | Self::I16 | Self::F16)
    }

    #[inline(always)]
    pub fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::I64 | Self::F64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    fn narrow(self) -> Self {
        match self {
            Self::U32 => Self::U16,
            Self::I32 => Self::I16,
            Self::F32 => Self::F16,
            other => other,
        }
    }
}

/// A type that a lane's function can take or give, as two words.
pub trait Lane: Copy {
    const KIND: Kind;
    fn join(low: u32, high: u32) -> Self;
    fn split(self) -> (u32, u32);
}

/// A pair of 16-bit floats, low one first.
#[derive(Clone, Copy)]
pub struct Halves(pub [u16; 2]);

macro_rules! lanes {
    ($($type:ty: $kind:ident, $from_bits:expr, $to_bits:expr;)*) => {$(
        impl Lane for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn join(low: u32, high: u32) -> Self {
                let high = if Self::KIND.is_wide() { high } else { 0 };
                $from_bits(u64::from(low) | u64::from(high) << 32)
            }

            #[inline(always)]
            fn split(self) -> (u32, u32) {
                let bits: u64 = $to_bits(self);
                (bits as u32, (bits >> 32) as u32)
            }
        }
    )*};
}

lanes! {
    u32: U32, |bits| bits as u32, u64::from;
    i32: I32, |bits| bits as i32, |value| value as u64;
    f32: F32, |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    u64: U64, |bits| bits, |value| value;
    i64: I64, |bits| bits as i64, |value| value as u64;
    f64: F64, f64::from_bits, f64::to_bits;
    bool: Flag, |bits| bits != 0, u64::from;
    Halves: Halves, |bits| Halves([bits as u16, (bits >> 16) as u16]), |Halves([low, high]): Halves| {
        u64::from(low) | u64::from(high) << 16
    };
}

/// What a lane's function can give: a value, a flag, or both.
pub trait Outcome {
    const RESULT: Option<Kind>;
    const SETS_FLAG: bool;
    fn put(self, output: &mut Output, lane: usize);
}

impl<T: Lane> Outcome for T {
    const RESULT: Option<Kind> = if Self::SETS_FLAG { None } else { Some(T::KIND) };
    const SETS_FLAG: bool = matches!(T::KIND, Kind::Flag);

    #[inline(always)]
    fn put(self, output: &mut Output, lane: usize) {
        let (low, high) = self.split();
        if Self::SETS_FLAG {
            output.flags[lane] = low.wrapping_neg();
        } else {
            output.low[lane] = low;
        }
        if T::KIND.is_wide() {
            output.high[lane] = high;
        }
    }
}

impl<T: Lane> Outcome for (T, bool) {
    const RESULT: Option<Kind> = Some(T::KIND);
    const SETS_FLAG: bool = true;

    #[inline(always)]
    fn put(self, output: &mut Output, lane: usize) {
        self.0.put(output, lane);
        self.1.put(output, lane);
    }
}

/// The row in which each source begins. A wide one goes on in the next.
pub type Inputs = [usize; 4];

pub type Kernel = Box<dyn Fn(&Bank, &Inputs, &mut Output) + Send>;

accelerator! {
    fn kernel(bank: &Bank, inputs: &Inputs, output: &mut Output)
}

pub struct Operation {
    pub kernel: Kernel,
    pub sources: Vec<Kind>,
    pub result: Option<Kind>,
    pub sets_flag: bool,
}

impl Operation {
    /// The same operation on 16-bit operands.
    pub fn narrow(self) -> Self {
        self.narrow_sources(usize::MAX).narrow_result()
    }

    /// Makes the first `count` sources 16 bits wide.
    pub fn narrow_sources(mut self, count: usize) -> Self {
        self.sources.iter_mut().take(count).for_each(|kind| *kind = kind.narrow());
        self
    }

    pub fn narrow_result(mut self) -> Self {
        self.result = self.result.map(Kind::narrow);
        self
    }
}

/// A function of one to four lane values.
pub trait Function<Arguments> {
    fn lift(self) -> Operation;
}

pub fn op<Arguments>(function: impl Function<Arguments>) -> Operation {
    function.lift()
}

/// A separate function, so that the compiler knows that `output` overlaps no source.
#[inline(always)]
fn each_lane<R: Outcome>(output: &mut Output, function: impl Fn(usize) -> R) {
    for lane in 0..LANES {
        function(lane).put(output, lane);
    }
}

macro_rules! functions {
    ($(($($type:ident $rows:ident $index:literal),*))*) => {$(
        impl<F, R: Outcome, $($type: Lane),*> Function<($($type,)*)> for F
        where
            F: Fn($($type),*) -> R + Send + 'static,
        {
            fn lift(self) -> Operation {
                let kernel = kernel(#[inline(always)] move |bank, inputs, output| {
                    $(let $rows = (&bank[inputs[$index]], &bank[inputs[$index] + usize::from($type::KIND.is_wide())]);)*
                    each_lane(output, #[inline(always)] |lane| self($($type::join($rows.0[lane], $rows.1[lane])),*));
                });
                Operation { kernel, sources: vec![$($type::KIND),*], result: R::RESULT, sets_flag: R::SETS_FLAG }
            }
        }
    )*};
}

functions! {
    (A a 0)
    (A a 0, B b 1)
    (A a 0, B b 1, C c 2)
    (A a 0, B b 1, C c 2, D d 3)
}
