//! Chooses how many work-items share a vector.

use amdocl_abi::cpu::MAX_GROUP_PRIVATE_BYTES;
use amdocl_abi::kernel::Signature;
use amdocl_abi::target::{CpuTarget, Isa, WIDTHS};

use super::analysis::{Analysis, Lanes};
use super::cost;

/// The estimate flatters vectors: it knows nothing of partly filled ones, nor of how many scalar operations overlap.
const LEAST_GAIN: f64 = 1.5;
/// The most instructions in a kernel that is widened over several registers.
const MOST_INSTRUCTIONS_TO_INTERLEAVE: usize = 200;
/// A kernel with more instructions gets only masked code, which halves its build time and costs it little.
const MOST_INSTRUCTIONS_TO_REPEAT: usize = 600;
/// Beyond this, a vector's private arrays fall out of the caches that one work-item's would stay in.
const MOST_ARRAY_BYTES: u64 = 1 << 20;

/// A row of work-items is covered by whole vectors while they fit, and then by masked ones. Either may be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Widths {
    pub whole: Option<u32>,
    pub masked: Option<u32>,
}

pub struct Choice {
    pub width: u32,
    pub reason: String,
}

/// The 32-bit lanes of a register.
pub fn native(isa: Isa) -> u32 {
    isa.vector_bytes() / 4
}

/// `scalar` analyses the kernel as written at width 1, and `wide` its scalarized form at the native width.
pub fn choose(
    scalar: &Analysis,
    wide: &Analysis,
    target: &CpuTarget,
    sub_group_size: u32,
    regroupable: bool,
) -> Choice {
    let (isa, native) = (target.isa, native(target.isa));
    let choice = |width, reason: &str| Choice { width, reason: reason.to_owned() };
    if wide.lanes == Lanes::Run {
        return choice(sub_group_size, "its sub-groups are the lanes of a vector");
    }
    if !wide.polls.is_empty() {
        return choice(1, "a loop waits on an atomic, and lanes in lock step could wait for each other");
    }
    let arrays_at = |width: u32| scalar.arrays.bytes() * u64::from(width);
    if let Some(width) = target.width.filter(|&width| arrays_at(width) <= MAX_GROUP_PRIVATE_BYTES) {
        return choice(width, "it was asked for");
    }
    if wide.has_subroutines {
        return choice(1, "it is too large to inline whole, and its calls would run one lane at a time");
    }
    if arrays_at(native) > MOST_ARRAY_BYTES {
        return choice(1, "the private arrays of a whole vector would not stay in cache");
    }
    if cost::register_pressure(wide, native, isa) > 1.5 && cost::register_pressure(scalar, 1, isa) <= 0.5 {
        return choice(1, "its loops are vectorized by hand, and more lanes would not fit in the registers");
    }
    let alone = cost::for_each_vector(scalar, 1, isa) + cost::lost_locality(wide) + cost::lost_on_pipes(wide);
    let gain = f64::from(native) * alone / cost::for_each_vector(wide, native, isa);
    if gain < LEAST_GAIN {
        return choice(
            1,
            &format!("{native} lanes would be an estimated {gain:.1} times as fast, which is not enough"),
        );
    }
    let reason = format!("{native} lanes are an estimated {gain:.1} times as fast as one");
    // Only a kernel that the device may regroup is sure of rows long enough to fill several registers.
    let has_latency_to_hide =
        regroupable && !wide.flow.loops.is_empty() && size(wide) <= MOST_INSTRUCTIONS_TO_INTERLEAVE;
    let fits = |&width: &u32| width <= 4 * native && cost::register_pressure(wide, width, isa) <= 0.5;
    match WIDTHS.into_iter().rfind(fits).filter(|&width| has_latency_to_hide && width > native) {
        Some(width) => {
            choice(width, &format!("{reason}, and {} registers in flight hide its loops' latency", width / native))
        }
        None => choice(native, &reason),
    }
}

impl Widths {
    pub fn new(analysis: &Analysis, width: u32, signature: &Signature, isa: Isa) -> Widths {
        let row = signature.required_group_size.filter(|_| signature.uniform_groups).map(|[x, ..]| x);
        if width == 1 || row.is_some_and(|row| row % width == 0) {
            return Widths { whole: Some(width), masked: None };
        }
        // AVX-512 masks for nothing, except that a masked store does not reach the next region's load in time.
        let masks_are_free = isa == Isa::Avx512 && !analysis.flow.has_barriers();
        if masks_are_free || analysis.ragged || size(analysis) > MOST_INSTRUCTIONS_TO_REPEAT {
            return Widths { whole: None, masked: Some(width) };
        }
        // A vector's record and a sub-group both have one width.
        let is_bound = analysis.flow.has_barriers() || analysis.lanes == Lanes::Run;
        Widths { whole: Some(width), masked: Some(if is_bound { width } else { width.min(native(isa)) }) }
    }
}

fn size(analysis: &Analysis) -> usize {
    analysis.flow.instructions().count()
}
