//! Chooses how many work-items share a vector.

use amdocl_abi::cpu::{MAX_GROUP_PRIVATE_BYTES, MAX_GROUP_SIZE};
use amdocl_abi::kernel::Signature;
use amdocl_abi::target::{CpuTarget, Isa, WIDTHS};

use super::analysis::{Analysis, Lanes, Shape};
use super::cost;
use super::primitive::{Primitive, Query};
use crate::llvm::Value;

/// The estimate flatters vectors: it knows nothing of partly filled ones, nor of how many scalar operations overlap.
const LEAST_GAIN: f64 = 1.5;
/// What is worth building a large kernel several times over, once for each component of its OpenCL vectors.
const LEAST_BALLOONING_GAIN: f64 = 2.0;
/// A packed vector has few lanes, and so is seldom partly filled.
const LEAST_PACKED_GAIN: f64 = 1.2;
/// The most registers that one value is widened over.
const MOST_REGISTERS_IN_FLIGHT: u32 = 4;
/// Shares of the registers that a loop's carried values take.
const COMFORTABLE_PRESSURE: f64 = 0.5;
const MOST_PRESSURE_AS_WRITTEN: f64 = 0.75;
const MOST_PRESSURE_WHEN_SPLIT: f64 = 1.5;
/// The most instructions in a kernel that is widened over several registers.
const MOST_INSTRUCTIONS_TO_INTERLEAVE: usize = 200;
/// A kernel with more instructions gets only masked code, which halves its build time and costs it little.
const MOST_INSTRUCTIONS_TO_REPEAT: usize = 600;
/// Beyond this, a vector's private arrays fall out of the caches that one work-item's would stay in.
const MOST_ARRAY_BYTES: u64 = 1 << 20;

/// A row of work-items is covered by whole vectors while they fit, and then by the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Widths {
    pub whole: Option<u32>,
    pub rest: Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Nothing,
    Masked(u32),
    OneByOne,
}

pub struct Choice {
    pub width: u32,
    /// OpenCL vectors stay whole, instead of being split into their components.
    pub is_packed: bool,
    pub reason: String,
}

/// What the choice depends on, apart from the kernel's code.
pub struct Chooser<'a> {
    pub target: &'a CpuTarget,
    pub signature: &'a Signature,
    pub sub_group_size: u32,
    pub regroupable: bool,
    pub axis: usize,
}

/// The dimension that lanes lie along: x, unless the kernel is meant for groups of one column. One that shares local
/// memory and tells its work-items apart by their y alone must be.
pub fn axis(item: Value, signature: &Signature) -> usize {
    let calls = |primitive| item.instructions().any(|call| Primitive::called_by(call) == Some(primitive));
    let asks_id = |dimension| calls(Primitive::Query(Query::LocalId, dimension));
    let is_column = match signature.required_group_size {
        Some([x, y, _]) => x == 1 && y > 1,
        None => calls(Primitive::Barrier) && asks_id(1) && !asks_id(0),
    };
    is_column.into()
}

/// A way to run the kernel, and its estimated time for each work-item.
struct Candidate {
    width: u32,
    time: f64,
}

impl Chooser<'_> {
    /// The 32-bit lanes of a register, or fewer if the kernel requires shorter rows.
    pub fn natural(&self) -> u32 {
        (self.target.isa.vector_bytes() / 4).min(self.longest_row().next_power_of_two()).max(2)
    }

    fn longest_row(&self) -> u32 {
        self.signature.required_group_size.map_or(MAX_GROUP_SIZE, |size| size[self.axis].clamp(1, MAX_GROUP_SIZE))
    }

    /// `scalar` analyses the kernel as written at width 1, and `split` its scalarized form at the natural width.
    /// `packed` analyses it as written at that width, if it has OpenCL vectors.
    pub fn choose(&self, scalar: &Analysis, split: &Analysis, packed: Option<&Analysis>) -> Choice {
        let natural = self.natural();
        let choice = |width, reason: &str| Choice { width, is_packed: false, reason: reason.to_owned() };
        if split.lanes == Lanes::Run {
            return choice(self.sub_group_size, "its sub-groups are the lanes of a vector");
        }
        if split.suspends() || split.retries {
            return choice(1, "a loop waits on an atomic, and lanes in lock step could wait for each other");
        }
        let arrays_at = |width: u32| scalar.arrays.bytes() * u64::from(width);
        if let Some(width) = self.target.width.filter(|&width| arrays_at(width) <= MAX_GROUP_PRIVATE_BYTES) {
            return Choice { is_packed: packed.is_some() && width < natural, ..choice(width, "it was asked for") };
        }
        if split.has_subroutines {
            return choice(1, "it is too large to inline whole, and its calls would run one lane at a time");
        }
        if self.longest_row() == 1 {
            return choice(1, "it requires groups with one work-item in each row");
        }
        if arrays_at(natural) > MOST_ARRAY_BYTES {
            return choice(1, "the private arrays of a whole vector would not stay in cache");
        }
        self.by_cost(scalar, split, packed)
    }

    fn by_cost(&self, scalar: &Analysis, split: &Analysis, packed: Option<&Analysis>) -> Choice {
        let (isa, natural) = (self.target.isa, self.natural());
        let alone = cost::for_each_vector(scalar, 1, isa) + cost::lost_locality(split) + cost::lost_on_pipes(split);
        let spills = cost::register_pressure(split, natural, isa) > MOST_PRESSURE_WHEN_SPLIT
            && cost::register_pressure(scalar, 1, isa) <= MOST_PRESSURE_AS_WRITTEN;
        let gain = f64::from(natural) * alone / cost::for_each_vector(split, natural, isa);
        let balloons = size(split) > (3 * size(scalar)).max(MOST_INSTRUCTIONS_TO_REPEAT);
        let splitting_gains = gain >= if balloons { LEAST_BALLOONING_GAIN } else { LEAST_GAIN } && !spills;

        if let Some(Candidate { width, time }) = packed.and_then(|packed| self.best_packing(packed)) {
            let gain = (alone + cost::stalls(scalar, 1, isa)) / time;
            if gain >= LEAST_PACKED_GAIN && (!splitting_gains || time < self.time(split, natural)) {
                let reason =
                    format!("{width} lanes of whole OpenCL vectors are an estimated {gain:.1} times as fast as one");
                return Choice { width, is_packed: true, reason };
            }
        }
        let choice = |width, reason| Choice { width, is_packed: false, reason };
        if spills {
            return choice(1, "its loops are vectorized by hand, and more lanes would not fit in the registers".into());
        }
        if !splitting_gains {
            return choice(
                1,
                format!("{natural} lanes would be an estimated {gain:.1} times as fast, which is not enough"),
            );
        }
        let reason = format!("{natural} lanes are an estimated {gain:.1} times as fast as one");
        match self.interleaved(split) {
            Some(width) => {
                choice(width, format!("{reason}, and {} registers in flight hide its loops' latency", width / natural))
            }
            None => choice(natural, reason),
        }
    }

    fn time(&self, analysis: &Analysis, width: u32) -> f64 {
        let isa = self.target.isa;
        (cost::for_each_vector(analysis, width, isa) + cost::stalls(analysis, width, isa)) / f64::from(width)
    }

    /// Doubles the lanes while that gains clearly, since each doubling also doubles the code.
    fn best_packing(&self, packed: &Analysis) -> Option<Candidate> {
        let whole = packed.flow.instructions().filter(|&value| packed.shapes.of(value) == Shape::Packed);
        let bytes = whole.map(|value| packed.layout.size(value.ty())).max()?;
        let in_flight = (u64::from(MOST_REGISTERS_IN_FLIGHT * self.target.isa.vector_bytes()) / bytes) as u32;
        let widest = in_flight.min(if size(packed) > MOST_INSTRUCTIONS_TO_REPEAT { 2 } else { self.natural() });
        let fits = |&width: &u32| cost::register_pressure(packed, width, self.target.isa) <= COMFORTABLE_PRESSURE;
        let widths = WIDTHS.into_iter().filter(|width| (2..=widest).contains(width)).filter(fits);
        let candidates = widths.map(|width| Candidate { width, time: self.time(packed, width) });
        candidates.reduce(|best, wider| if wider.time * LEAST_PACKED_GAIN < best.time { wider } else { best })
    }

    /// A width of several registers, for a small kernel with latency to hide.
    fn interleaved(&self, split: &Analysis) -> Option<u32> {
        let (isa, natural) = (self.target.isa, self.natural());
        // Only a kernel that the device may regroup is sure of long rows. Any other needs narrower code as well.
        let is_worth_both = || {
            !split.flow.has_barriers() && cost::stalls(split, natural, isa) > cost::for_each_vector(split, natural, isa)
        };
        let has_latency = !split.flow.loops.is_empty() && size(split) <= MOST_INSTRUCTIONS_TO_INTERLEAVE;
        let widest = if has_latency && (self.regroupable || is_worth_both()) {
            (MOST_REGISTERS_IN_FLIGHT * natural).min(self.longest_row())
        } else {
            0
        };
        let fits = |&width: &u32| width <= widest && cost::register_pressure(split, width, isa) <= COMFORTABLE_PRESSURE;
        WIDTHS.into_iter().rfind(fits).filter(|&width| width > natural)
    }

    pub fn widths(&self, analysis: &Analysis, choice: &Choice) -> Widths {
        let (width, natural, is_large) = (choice.width, self.natural(), size(analysis) > MOST_INSTRUCTIONS_TO_REPEAT);
        let row = self
            .signature
            .required_group_size
            .filter(|_| self.signature.uniform_groups)
            .map(|size| size[analysis.axis()]);
        let whole_and = |rest| Widths { whole: Some(width), rest };
        if width == 1 || row.is_some_and(|row| row % width == 0) {
            return whole_and(Rest::Nothing);
        }
        // A vector's record and a sub-group both have one width.
        let is_bound = analysis.flow.has_barriers() || analysis.lanes == Lanes::Run;
        if choice.is_packed && !is_bound && !(is_large && self.regroupable) {
            // Kernels that are vectorized by hand often come in groups of one.
            return whole_and(Rest::OneByOne);
        }
        if width > natural && !is_bound && !self.regroupable && !is_large {
            return whole_and(Rest::Masked(natural));
        }
        // AVX-512 masks for nothing, except that a masked store does not reach the next region's load in time.
        let masks_are_free = self.target.isa == Isa::Avx512 && !analysis.flow.has_barriers();
        if masks_are_free || is_large {
            return Widths { whole: None, rest: Rest::Masked(width) };
        }
        whole_and(Rest::Masked(if is_bound { width } else { width.min(natural) }))
    }
}

fn size(analysis: &Analysis) -> usize {
    analysis.flow.instructions().count()
}
