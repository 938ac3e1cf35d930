//! The back end for the CPU, which puts work-items in SIMD lanes. `docs/vectorizer.md` walks through it.

mod analysis;
pub mod check;
mod entry;
mod frame;
mod group_order;
mod ir;
mod lines;
mod object;
mod plan;
mod prefetch;
mod prepare;
mod primitive;
mod processor;
mod rare_paths;
mod regions;
mod route;
mod searches;
mod signalling_nans;
mod widen;
mod work_item;

use std::rc::Rc;

use amdocl_abi::cpu::{AREA_ALIGNMENT, Needs};
use amdocl_abi::kernel::{KernelCode, Signature};
use amdocl_abi::target::CpuTarget;
use amdocl_abi::variant::{Choices, Plan, Variant};

use self::analysis::Analysis;
use self::entry::Entry;
use self::frame::Frame;
use self::plan::{Model, Planner, Ranking, Rest};
use self::primitive::Primitive;
use self::processor::Processor;
use crate::llvm::{Builder, Machine, Module, Motion, Opcode, Output, Value};
use crate::trace::Trace;

/// What can be shown of a kernel, in order.
pub const STAGES: &[&str] =
    &["inlined", "simplified", "width", "plan", "remarks", "shapes", "widened", "optimized", "asm"];

const CLEAN_UP: &str = "function(mem2reg,instsimplify,simplifycfg,early-cse<memssa>,loop-mssa(licm<allowspeculation>),\
    adce,loop(loop-deletion),simplifycfg),globaldce";
const CLEAN_UP_IN_PLACE: &str = "function(mem2reg,instsimplify,simplifycfg,early-cse<memssa>,adce),globaldce";

/// What is hoisted out of the loops around a larger kernel only goes to the stack, and the time to get it there grows
/// with the square of the kernel's size. The kernel's own loops have lost their invariants before it is widened.
const MOST_INSTRUCTIONS_TO_HOIST_FROM: usize = 2000;

/// Regions that run in rounds all lie in one loop, and LLVM walks every one of them for each variable that it keeps in a
/// register through any of their loops.
const MOST_REGIONS_IN_ROUNDS_TO_HOIST_FROM: usize = 32;

/// Code that has to be fast keeps the gathers of its rare paths in place, up to this many lanes of them.
const MOST_RARE_LANES: usize = 256;

const LONGEST_BLOCK: usize = 1000;

/// Which of a kernel's codes to make.
#[derive(Clone, Copy)]
pub enum Grade<'a> {
    /// What its first launch waits for: a draft if the kernel can have variants, and otherwise its general code.
    First,
    /// Code that is right for any launch, and as fast as it can be without facts.
    General,
    Variant(&'a Variant),
}

/// Needs: a module in which the kernel, with its built-ins linked, is the only root.
pub fn generate(
    module: Module,
    signature: &Signature,
    target: &CpuTarget,
    sub_group_size: u32,
    grade: Grade<'_>,
    trace: &mut dyn Trace,
) -> Result<KernelCode, String> {
    let machine = object::machine(target.isa)?;
    prepare::flatten(&module, signature, target, sub_group_size, &machine)?;
    let insert_checks = || check::insert(&module, signature, target.checks, sub_group_size, &machine);
    let catalog = target.checks_bounds().then(insert_checks).transpose()?;
    show(trace, "inlined", || module.to_string());
    prepare::simplify(&module, signature, target.isa, &machine)?;

    // A child kernel costs more than any variant could save.
    let has_variants = !target.checks_bounds() && !signature.enqueues && !signature.is_block;
    let is_draft = has_variants && matches!(grade, Grade::First);
    let variant = if let Grade::Variant(variant) = grade { Some(variant) } else { None };

    // What the device relies on is found before any fact is known, so that it holds for all variants alike.
    let (sees_group_order, steering) = (group_order::is_visible(&module), prepare::facts::steering(&module, signature));
    let primitives: Vec<_> = work_item::item(&module).instructions().filter_map(Primitive::called_by).collect();
    let synchronizes = work_item::item(&module).instructions().any(|access| access.is_atomic() || access.is_volatile());
    let has_local_memory = !work_item::item(&module).parameters()[1].users().is_empty()
        || prepare::local_memory::variables(&module).any(|variable| !variable.users().is_empty());
    let regroupable = !has_local_memory
        && signature.required_group_size.is_none()
        && !primitives.iter().any(|primitive| primitive.reveals_group());
    // Someone who asks for one work-item at a time is debugging, and expects them in order.
    let is_stepped_through = target.width == Some(1);
    let keeps_order = sees_group_order
        || is_stepped_through
        || synchronizes
        || primitives.iter().any(|primitive| primitive.needs_sub_groups());

    if is_draft {
        prepare::assume_small_ids(&module, &machine)?;
    } else if !target.checks_bounds() {
        prepare::finish_simplifying(&module, signature, &machine)?;
    }
    let facts = variant.map(|variant| &variant.facts);
    if let Some(facts) = facts {
        prepare::specialize(&module, signature, facts, &machine)?;
    }
    prepare::settle_memory(&module, signature, facts);
    show(trace, "simplified", || module.to_string());
    let local_bytes = prepare::local_memory::place(&module)?;

    let (processor, width) = (Processor::of(target.isa), target.width);
    let planner = Planner {
        machine: &machine,
        processor,
        signature,
        facts,
        is_draft,
        width,
        sub_group_size,
        regroupable,
        keeps_order,
    };
    let ranking = match variant.and_then(|variant| variant.plan) {
        Some(plan) => planner.adopt(&module, plan)?,
        None => planner.rank(&module)?,
    };
    show(trace, "width", || describe_width(&ranking));
    show(trace, "plan", || describe_plans(&ranking));
    if trace.wants("remarks") {
        trace.explain(planner.explain(&module, &ranking.plans[0])?);
    }
    let (plan, contenders) = (ranking.plans[0].plan, ranking.contenders);
    let rivals = ranking.plans[1..].iter().map(|rival| rival.plan).collect();
    let module = { ranking }.plans.swap_remove(0).module;
    let module = Rc::into_inner(module).expect("the other plans are gone");

    let (image, needs, gains_little) = emit(module, plan, &planner, trace)?;
    Ok(KernelCode {
        name: signature.name.clone(),
        image,
        local_bytes,
        private_bytes: needs.vector_bytes.div_ceil(plan.width.into()),
        max_group_size: needs.largest_group(),
        width: plan.width,
        cpu: Some(Needs { sees_group_order, ..needs }),
        choices: has_variants.then_some(Choices { plan, steering, rivals, contenders, is_draft, gains_little }),
        catalog,
        source_folder: None,
    })
}

/// Whether some private variable has a size or an alignment that a kernel is refused for, unless it is optimized away.
pub fn has_doubtful_arrays(program: &Module) -> bool {
    let mut arrays = program.functions().flat_map(Value::instructions).filter(|it| it.opcode() == Some(Opcode::Alloca));
    arrays.any(|array| array.operand(0).as_int().is_none() || array.alignment() as usize > AREA_ALIGNMENT)
}

/// Widens `module`, which is in the form of `plan`, and makes a shared object of it. Also tells whether a variant
/// is likely to gain little over this code.
fn emit(
    module: Module,
    plan: Plan,
    planner: &Planner,
    trace: &mut dyn Trace,
) -> Result<(Vec<u8>, Needs, bool), String> {
    let (item, Plan { width, form }) = (work_item::item(&module), plan);
    let analyse = |width| Analysis::new(item, module.layout(), width, form.axis);
    let analysis = analyse(width)?;
    show(trace, "shapes", || analysis.to_string());

    let mut frame = Frame::new(&module, planner.signature, planner.processor, planner.is_draft, analysis.region_set());
    frame.goes_in_rounds = analysis.has_stragglers();
    frame.subroutines = widen::widen_all(&module, &analysis, &frame, width);
    let widths = planner.widths(plan, &analysis);
    let single = (widths.rest == Rest::OneByOne).then(|| analyse(1)).transpose()?;
    let group_size = planner.facts.and_then(|facts| facts.group_size);
    let builder = Builder::at_end(frame.start);
    Entry { builder, frame: &frame, analysis: &analysis, single: single.as_ref(), form, widths, group_size }.build();
    let mut tile_step = [1; 3];
    if planner.facts.is_some() {
        (tile_step[form.axis], tile_step[form.row_axis()]) = (width, form.jam);
    }
    let model = Model { analysis: &analysis, width, processor: planner.processor };
    let needs = Needs {
        width,
        axis: analysis.axis() as u8,
        tile_step,
        vector_bytes: analysis.storage.record_bytes(),
        has_barriers: analysis.keeps_all_vectors(),
        // Work-items that wait for each other must stay in the groups that the program gave them.
        regroupable: planner.regroupable && !analysis.suspends(),
        flushes_denormals: crate::denormals::are_flushed(item),
        item_cost: (analysis.flow.loops.is_empty() && analysis.subroutines.iter().all(Analysis::is_cold))
            .then(|| (model.of_every_block() / f64::from(form.jam)).ceil() as u32),
        ..Needs::default()
    };
    let gains_little = model.leaves_little_to_gain();
    let regions_in_rounds = if analysis.has_stragglers() { analysis.flow.region_starts().len() } else { 0 };
    let hoists = item.instructions().count() <= MOST_INSTRUCTIONS_TO_HOIST_FROM
        && regions_in_rounds <= MOST_REGIONS_IN_ROUNDS_TO_HOIST_FROM;
    let mut machine: Machine = *planner.machine;
    machine.motion = Motion { sinks: false, hoists, reschedules: !planner.is_draft, ..machine.motion };
    frame.function.take_lines_of(item);
    crate::denormals::spread_from(item, &module);
    item.erase();
    analysis.subroutines.iter().rev().for_each(|scalar| scalar.flow.function().erase());
    work_item::definitions(&module).for_each(|function| object::describe(function, &machine));
    show(trace, "widened", || module.to_string());
    module.verify().map_err(|error| format!("internal error: the vectorizer made invalid IR: {error}"))?;
    module.run_passes(if hoists { CLEAN_UP } else { CLEAN_UP_IN_PLACE }, Some(&machine))?;
    if !planner.processor.gathers(4) {
        rare_paths::share_gathers(&module, if planner.is_draft { 0 } else { MOST_RARE_LANES / width as usize });
    }
    for function in work_item::definitions(&module) {
        object::describe(function, &machine);
        rare_paths::gather(function);
        if planner.processor.masked_element_bytes.is_some() {
            prefetch::masked_accesses(function, module.layout());
        }
        if width == 1 && planner.facts.is_some() {
            searches::mark_unpredictable(function);
        }
        if !planner.processor.rotates {
            object::keep_rotations_whole(function);
        }
        if planner.processor.passes_signalling_nans {
            signalling_nans::stop_at_extrema(function);
        }
        crate::large_functions::cut_blocks(function, LONGEST_BLOCK);
    }
    lines::fill_gaps(&module);
    show(trace, "optimized", || module.to_string());
    if trace.wants("asm") {
        trace.show("asm", &String::from_utf8_lossy(&machine.emit(module.clone(), Output::Assembly)?));
    }
    let (image, stack_bytes) = object::link(module, &machine)?;
    Ok((image, Needs { stack_bytes, ..needs }, gains_little))
}

fn describe_width(ranking: &Ranking) -> String {
    let chosen = &ranking.plans[0];
    let other = ranking.plans.iter().find(|other| (other.plan.width == 1) != (chosen.plan.width == 1));
    let reason = match (ranking.constraint, other) {
        (Some(constraint), _) => constraint.into(),
        (None, Some(other)) => {
            format!("{} is an estimated {:.1} times as fast as {}", chosen.plan, other.price / chosen.price, other.plan)
        }
        (None, None) => format!("{} is its only plan", chosen.plan),
    };
    format!("width {}: {reason}\n", chosen.plan.width)
}

fn describe_plans(ranking: &Ranking) -> String {
    let line = |(place, priced): (usize, &plan::Priced)| {
        let role = ["chosen", "timed", ""][usize::from(place > 0) + usize::from(place > ranking.contenders)];
        format!("{role:6} {:10.2}  {}\n", priced.price, priced.plan)
    };
    ranking.plans.iter().enumerate().map(line).collect()
}

fn show(trace: &mut dyn Trace, stage: &str, text: impl FnOnce() -> String) {
    if trace.wants(stage) {
        trace.show(stage, &text());
    }
}
