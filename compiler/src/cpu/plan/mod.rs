//! Chooses how a kernel runs: lists its plans, prices each, and picks the cheapest.
//!
//! The first code of a kernel has no facts and few plans, and keeps away from those that the model prices badly. A
//! variant has many, and names the runners-up, which the driver times against it.

mod cost;
mod forms;
mod frequency;
mod locality;
mod remarks;
mod tail;

use std::rc::Rc;

use amdocl_abi::cpu::{MAX_GROUP_PRIVATE_BYTES, MAX_GROUP_SIZE};
use amdocl_abi::kernel::Signature;
use amdocl_abi::target::WIDTHS;
use amdocl_abi::variant::{Facts, Form, Plan};

pub use self::cost::Model;
pub use self::tail::{Rest, Widths};
use super::analysis::{Analysis, Lanes, Shape};
use super::ir::{Access, is_serial, subroutine_called_by};
use super::processor::Processor;
use super::work_item::item;
use crate::llvm::{Machine, Module};

/// The model flatters vectors: it knows nothing of idle lanes, nor of how many scalar operations overlap.
const SPLIT_HANDICAP: f64 = 1.5;
/// A packed vector has few lanes, and so is seldom partly filled.
const PACKED_HANDICAP: f64 = 1.2;
/// The first code of a large kernel is built once for each component of its OpenCL vectors only for a clear gain.
const BALLOONING_HANDICAP: f64 = 2.0;
/// Up to this many instructions, that adds little to the time of a build.
const BALLOONED_INSTRUCTIONS: usize = 3000;
/// Each doubling of the work-items that run together doubles the code, and makes the pieces of a launch coarser.
const DOUBLING_HANDICAP: f64 = 1.08;
/// Code of this many instructions no longer fits a core's cache of decoded ones, and is slow to compile besides.
const CROWDING_INSTRUCTIONS: f64 = 4000.0;
/// Jamming and unrolling are tried on a form whose price as written is at most this many times the best.
const PROMISING_RATIO: f64 = 2.0;
/// The most registers that one value is widened over. The first code takes more than the usual ones only to hide latency.
const MOST_REGISTERS_IN_FLIGHT: u32 = 8;
const USUAL_REGISTERS_IN_FLIGHT: u32 = 4;
/// Rows may well be shorter than a vector with more lanes.
const USUAL_LANES: u32 = 32;
/// The share of the registers that a loop's carried values may take in a wide plan, in the first code and in a variant.
const COMFORTABLE_PRESSURE: [f64; 2] = [0.5, 1.0];
/// A kernel was vectorized by hand if that share is within the first of these as written, and beyond the second when split.
const MOST_PRESSURE_AS_WRITTEN: f64 = 0.75;
const MOST_PRESSURE_WHEN_SPLIT: f64 = 1.5;
/// The most instructions in a kernel that is widened over several registers, in the first code and in a variant.
const MOST_INSTRUCTIONS_TO_INTERLEAVE: [usize; 2] = [200, 3000];
/// A kernel with more instructions is large, and its code is not repeated for small gains.
const LARGE_KERNEL: usize = 600;
/// Beyond this, a vector's private arrays fall out of the caches that one work-item's would stay in.
const MOST_ARRAY_BYTES: u64 = 1 << 20;
/// A plan that the model prices at more than this many times the best is not worth timing.
const CONTENDING_RATIO: f64 = 3.0;
/// The model's errors are alike for plans of one kind, so each that is listed makes the next of its kind less promising.
const SAME_KIND_HANDICAP: f64 = 1.3;
/// A draft runs until the first variant is compiled, so that one should be small. Each time this many instructions count as
/// much as its price. A larger plan can still win as a rival.
const SLOW_INSTRUCTIONS: f64 = 1500.0;
const MOST_RIVALS: usize = 12;

/// What the choice depends on, apart from the kernel's code.
pub struct Planner<'a> {
    pub machine: &'a Machine,
    pub processor: &'static Processor,
    pub signature: &'a Signature,
    pub facts: Option<&'a Facts>,
    /// The code has to be there soon. It may take all buffers to be small.
    pub is_draft: bool,
    /// The width that the user asked for.
    pub width: Option<u32>,
    pub sub_group_size: u32,
    /// The device may cut the grid into any tiles.
    pub regroupable: bool,
    /// The kernel can tell in which order its work-items run, so they are taken along x in all its plans.
    pub keeps_order: bool,
}

/// A kernel whose plans are being listed.
struct Subject<'a> {
    written: &'a Module,
    /// As written, in normal form, and its analysis at width 1.
    alone: &'a Rc<Module>,
    scalar: &'a Analysis,
    widths: Vec<u32>,
    is_constrained: bool,
}

pub struct Priced {
    pub plan: Plan,
    /// The estimated time of one work-item.
    pub price: f64,
    /// The kernel in the plan's form.
    pub module: Rc<Module>,
}

pub struct Ranking {
    /// The plan that was chosen, and then the others, the most promising first.
    pub plans: Vec<Priced>,
    /// How many of the others are worth timing.
    pub contenders: usize,
    /// Why the kernel can have only one width, if so.
    pub constraint: Option<&'static str>,
}

impl Planner<'_> {
    pub fn rank(&self, written: &Module) -> Result<Ranking, String> {
        let as_written = Form::as_written(self.usual_axis(item(written)));
        let alone = Rc::new(self.rewrite(written, as_written, false)?.expect("every kernel has this form"));
        let scalar = Analysis::new(item(&alone), alone.layout(), 1, as_written.axis)?;
        let (widths, constraint) = self.possible_widths(&scalar);
        let kernel = Subject { written, alone: &alone, scalar: &scalar, widths, is_constrained: constraint.is_some() };
        let mut plans = Vec::new();
        for form in self.basic_forms(item(written)) {
            plans.extend(self.plans_in(form, &kernel)?);
        }
        let best = plans.iter().map(|it| it.price).fold(f64::INFINITY, f64::min);
        let mut promising: Vec<_> =
            plans.iter().filter(|it| it.price <= PROMISING_RATIO * best).map(|it| it.plan.form).collect();
        promising.dedup();
        for form in promising.into_iter().flat_map(|basic| self.refinements(basic, item(written))) {
            plans.extend(self.plans_in(form, &kernel)?);
        }
        // Only a variant can afford to find out that a width which was asked for is best in an unusual form.
        if let Some(width) = self.width.filter(|&width| kernel.widths == [width] && self.facts.is_none()) {
            let splits = plans.iter().any(|it| it.plan.form.splits_vectors) && width >= self.natural(as_written);
            plans.retain(|it| it.plan.form.splits_vectors == splits);
        }
        let slowness = |it: &Priced| {
            let registers = it.plan.width.div_ceil(self.processor.lanes());
            let emitted = item(&it.module).instructions().count() as f64 * f64::from(registers);
            let is_widest = registers > USUAL_REGISTERS_IN_FLIGHT;
            (1.0 + emitted / SLOW_INSTRUCTIONS) * if is_widest { SAME_KIND_HANDICAP } else { 1.0 }
        };
        let ranking =
            order(plans, scalar.size(), constraint, |it| if self.facts.is_some() { slowness(it) } else { 1.0 });
        Ok(Ranking { contenders: if self.facts.is_some() { ranking.contenders } else { 0 }, ..ranking })
    }

    /// Prices `form` at each width that is reasonable for it.
    fn plans_in(&self, form: Form, kernel: &Subject) -> Result<Vec<Priced>, String> {
        let Subject { written, alone, scalar, widths, is_constrained } = kernel;
        let may_run_alone = widths.contains(&1) && (form == Form::as_written(form.axis) || form.vectorizes_loops);
        let is_wide = widths != &[1] && !form.vectorizes_loops;
        let rewritten = match (is_wide || form.vectorizes_loops, may_run_alone) {
            (true, _) => self.rewrite(written, form, is_wide)?.map(Rc::new),
            (false, true) => Some(Rc::clone(alone)),
            (false, false) => None,
        };
        let Some(module) = rewritten else { return Ok(Vec::new()) };
        let wide = Analysis::new(item(&module), module.layout(), self.natural(form), form.axis)?;
        let mut plans = Vec::new();
        if may_run_alone {
            let plan = Plan { width: 1, form };
            plans.push(if form.vectorizes_loops {
                // The loop vectorizer has a model of its own, and is trusted to gain a quarter of what it could.
                Priced {
                    plan,
                    price: self.price(plan, scalar, scalar) * 4.0 / f64::from(self.processor.lanes()),
                    module: module.clone(),
                }
            } else {
                Priced { plan, price: self.price(plan, scalar, &wide), module: Rc::clone(alone) }
            });
        }
        for plan in widths.iter().filter(|&&width| width > 1 && is_wide).map(|&width| Plan { width, form }) {
            if *is_constrained || self.is_reasonable(plan, &wide, scalar) {
                let price = self.price(plan, &wide, &wide) * self.handicap(plan, &wide, scalar);
                plans.push(Priced { plan, price, module: module.clone() });
            }
        }
        Ok(plans)
    }

    /// The kernel in the form of a plan that an earlier ranking gave.
    pub fn adopt(&self, written: &Module, plan: Plan) -> Result<Ranking, String> {
        let module =
            self.rewrite(written, plan.form, plan.width > 1)?.ok_or("the plan does not apply to the kernel")?;
        Ok(Ranking { plans: vec![Priced { plan, price: 0.0, module: module.into() }], contenders: 0, constraint: None })
    }

    fn possible_widths(&self, scalar: &Analysis) -> (Vec<u32>, Option<&'static str>) {
        let only = |width, reason| (vec![width], Some(reason));
        let arrays_at = |width: u32| scalar.arrays.bytes() * u64::from(width);
        if scalar.has_sub_groups {
            only(self.sub_group_size, "its sub-groups are the lanes of a vector")
        } else if scalar.suspends() || scalar.retries {
            only(1, "a loop waits on an atomic, and lanes in lock step could wait for each other")
        } else if let Some(width) = self.width.filter(|&width| arrays_at(width) <= MAX_GROUP_PRIVATE_BYTES) {
            only(width, "it was asked for")
        } else if scalar.flow.instructions().filter_map(subroutine_called_by).any(is_serial) {
            only(1, "its calls would run one lane at a time")
        } else if arrays_at(self.processor.lanes()) > MOST_ARRAY_BYTES {
            only(1, "the private arrays of a whole vector would not stay in cache")
        } else {
            (WIDTHS.into_iter().filter(|&width| arrays_at(width) <= MOST_ARRAY_BYTES).collect(), None)
        }
    }

    fn is_reasonable(&self, plan: Plan, wide: &Analysis, scalar: &Analysis) -> bool {
        let (Plan { width, form }, natural, has_facts) =
            (plan, self.natural(plan.form), usize::from(self.facts.is_some()));
        let pressure = |analysis, width| Model { analysis, width, processor: self.processor }.register_pressure();
        let is_comfortable = pressure(wide, width) <= COMFORTABLE_PRESSURE[has_facts];
        let row = self.row_length(form.axis).filter(|_| !form.merges_groups).unwrap_or(MAX_GROUP_SIZE.into());
        let narrower = Model { analysis: wide, width: width / 2, processor: self.processor };
        let may_be_widest = self.facts.is_some() || narrower.has_time_to_spare();
        let in_flight = if may_be_widest { MOST_REGISTERS_IN_FLIGHT } else { USUAL_REGISTERS_IN_FLIGHT };
        if u64::from(width) > row.next_power_of_two() {
            return false;
        }
        if let Some(bytes) = longest_packed(wide) {
            let widest = if wide.size() > LARGE_KERNEL { 2 } else { self.processor.lanes() };
            let fits =
                u64::from(width) * bytes <= u64::from(in_flight * self.processor.vector_bytes) && width <= widest;
            if !form.splits_vectors && scalar.flow.instructions().any(|value| value.ty().lanes().is_some()) {
                return fits && is_comfortable;
            }
        }
        if width <= natural {
            let was_vectorized_by_hand = pressure(wide, width) > MOST_PRESSURE_WHEN_SPLIT
                && form.splits_vectors
                && pressure(scalar, 1) <= MOST_PRESSURE_AS_WRITTEN;
            let is_wide_enough = if self.facts.is_some() { 2 * width >= natural } else { width == natural };
            return is_wide_enough && !was_vectorized_by_hand && (form.jam == 1 || is_comfortable);
        }
        // Without facts, only a loop's latency is worth the risk of rows that are shorter than the vector.
        let hides_latency =
            !wide.flow.loops.is_empty() && !wide.flow.has_barriers() && (may_be_widest || width <= USUAL_LANES);
        let is_slow_to_compile = self.is_draft && gathers(wide);
        let is_safe = self.facts.is_some() || (hides_latency && !is_slow_to_compile);
        let is_small = wide.size() * (width / natural) as usize <= 4 * MOST_INSTRUCTIONS_TO_INTERLEAVE[has_facts];
        width <= in_flight * natural && is_safe && is_small && is_comfortable
    }

    /// `wide` tells what the neighbours of a work-item touch, which `analysis` does not if it is for width 1.
    fn price(&self, Plan { width, form }: Plan, analysis: &Analysis, wide: &Analysis) -> f64 {
        let work = Model { analysis, width, processor: self.processor }.of_vector();
        let cost = work + locality::lost_by_vector(wide, width, self.processor);
        let row = self.row_length(form.axis).filter(|_| !form.merges_groups && analysis.lanes != Lanes::Run);
        let filled = row.map_or(1.0, |row| row as f64 / row.next_multiple_of(width.into()) as f64);
        cost / (f64::from(width * form.jam) * filled * self.share_of_threads(width * form.jam))
    }

    fn handicap(&self, Plan { width, form }: Plan, wide: &Analysis, scalar: &Analysis) -> f64 {
        let balloons = self.facts.is_none() && wide.size() > (3 * scalar.size()).max(BALLOONED_INSTRUCTIONS);
        let is_packed = !form.splits_vectors && longest_packed(wide).is_some();
        let basic = if balloons {
            BALLOONING_HANDICAP
        } else if is_packed {
            PACKED_HANDICAP
        } else {
            SPLIT_HANDICAP
        };
        let (least, step) = match (is_packed, self.facts.is_some() || self.regroupable) {
            (false, true) => (self.natural(form), DOUBLING_HANDICAP),
            (false, false) => (self.natural(form), PACKED_HANDICAP),
            (true, _) => (2, PACKED_HANDICAP),
        };
        let growth = if form.splits_vectors { wide.size() as f64 / scalar.size() as f64 } else { 1.0 };
        let doublings = (f64::from(width * form.jam) / f64::from(least)).log2().max(0.0);
        // Instructions beyond those of the narrowest vector, which any plan has.
        let emitted = |width| Model { analysis: wide, width, processor: self.processor }.of_every_block();
        let crowding = (emitted(width) - emitted(least.min(width)) / f64::from(form.jam)) / CROWDING_INSTRUCTIONS;
        basic * DOUBLING_HANDICAP.powf(growth.log2().max(0.0)) * step.powf(doublings) * (1.0 + crowding)
    }

    /// The share of the threads that have work, if `step` work-items always run together.
    fn share_of_threads(&self, step: u32) -> f64 {
        let Some(facts) = self.facts.filter(|_| self.regroupable) else { return 1.0 };
        let Some(items) = facts.global_size.into_iter().product::<Option<u64>>() else { return 1.0 };
        let pieces = items.div_ceil(step.into());
        pieces as f64 / pieces.next_multiple_of(facts.threads.max(1).into()) as f64
    }

    /// The 32-bit lanes of a register, or fewer if rows are shorter.
    fn natural(&self, form: Form) -> u32 {
        let row = self.row_length(form.axis).filter(|_| !form.merges_groups).unwrap_or(u32::MAX.into());
        u64::from(self.processor.lanes()).min(row.next_power_of_two()).max(2) as u32
    }

    /// The size of every group, or of all but those at the grid's edges.
    fn group_size(&self) -> Option<[u32; 3]> {
        self.facts.and_then(|facts| facts.group_size).or(self.signature.required_group_size)
    }

    /// The most work-items that one call of the kernel's code has along `axis`, if that is known.
    fn row_length(&self, axis: usize) -> Option<u64> {
        self.group_size()
            .map(|size| u64::from(size[axis].max(1)))
            .or(self.facts.and_then(|facts| facts.global_size[axis]))
    }

    /// Whether every row along `axis` is sure to be a multiple of `step`. The device cuts tiles to suit a variant.
    fn rows_divide_by(&self, axis: usize, step: u32) -> bool {
        let required = self.signature.required_group_size.filter(|_| self.signature.uniform_groups);
        match self.facts.and_then(|facts| facts.group_size).or(required) {
            Some(size) => size[axis].is_multiple_of(step),
            None => self.regroupable && self.facts.is_some_and(|facts| facts.divisors[axis] >= step.into()),
        }
    }
}

/// Sorts plans by price, but spreads the first places over different kinds of plan. `slowness` is a handicap
/// for the very first.
fn order(
    mut left: Vec<Priced>,
    size: usize,
    constraint: Option<&'static str>,
    slowness: impl Fn(&Priced) -> f64,
) -> Ranking {
    let mut plans = Vec::<Priced>::new();
    let kind = |it: &Priced| (it.plan.form, it.plan.width == 1);
    while plans.len() <= MOST_RIVALS && !left.is_empty() {
        let promise = |it: &Priced| {
            let likeness =
                |listed: &Priced| u8::from(kind(listed) == kind(it)) + u8::from(listed.plan.width == it.plan.width);
            it.price
                * if plans.is_empty() { slowness(it) } else { 1.0 }
                * SAME_KIND_HANDICAP.powf(plans.iter().map(|listed| f64::from(likeness(listed))).sum::<f64>() / 2.0)
        };
        let best = (0..left.len()).min_by(|&one, &other| promise(&left[one]).total_cmp(&promise(&left[other])));
        plans.push(left.remove(best.expect("a plan is left")));
    }
    let affordable = match size {
        ..300 => 4,
        300..2000 => 2,
        2000..10_000 => 1,
        _ => 0,
    };
    let contenders =
        plans[1..].iter().take(affordable).take_while(|it| it.price <= CONTENDING_RATIO * plans[0].price).count();
    Ranking { plans, contenders, constraint }
}

/// The bytes of the longest OpenCL vector that is computed with as a whole.
fn longest_packed(wide: &Analysis) -> Option<u64> {
    let whole = wide.flow.instructions().filter(|&value| wide.shapes.of(value) == Shape::Packed);
    whole.map(|value| wide.layout.size(value.ty())).max()
}

/// Each lane of a gather is code of its own.
fn gathers(wide: &Analysis) -> bool {
    wide.flow.instructions().filter_map(Access::of).any(|access| wide.shapes.of(access.address).stride().is_none())
}
