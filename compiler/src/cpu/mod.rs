//! The back end for the CPU, which puts work-items in SIMD lanes. `docs/vectorizer.md` walks through it.

mod analysis;
pub mod check;
mod cost;
mod entry;
mod frame;
mod group_order;
mod ir;
mod lines;
mod object;
mod prepare;
mod primitive;
mod rare_paths;
mod regions;
mod widen;
mod width;

use amdocl_abi::cpu::{MAX_GROUP_PRIVATE_BYTES, MAX_GROUP_SIZE, Needs};
use amdocl_abi::kernel::{KernelCode, Signature};
use amdocl_abi::target::CpuTarget;

use self::analysis::Analysis;
use self::frame::Frame;
use self::primitive::Primitive;
use self::width::{Choice, Chooser, Rest};
use crate::llvm::{Machine, Module, Motion, Output};
use crate::trace::Trace;

/// What can be shown of a kernel, in order.
pub const STAGES: &[&str] = &["inlined", "simplified", "width", "shapes", "widened", "optimized", "asm"];

const CLEAN_UP: &str = "function(mem2reg,instsimplify,simplifycfg,early-cse<memssa>,loop-mssa(licm<allowspeculation>),\
    adce,simplifycfg),globaldce";
const CLEAN_UP_IN_PLACE: &str = "function(mem2reg,instsimplify,simplifycfg,early-cse<memssa>,adce),globaldce";

/// What is hoisted out of the loops around a larger kernel only goes to the stack, and the time to get it there grows
/// with the square of the kernel's size. The kernel's own loops have lost their invariants before it is widened.
const MOST_INSTRUCTIONS_TO_HOIST_FROM: usize = 2000;

/// Needs: a module in which the kernel, with its built-ins linked, is the only root.
pub fn generate(
    module: Module,
    signature: &Signature,
    target: &CpuTarget,
    sub_group_size: u32,
    trace: &mut dyn Trace,
) -> Result<KernelCode, String> {
    let mut machine = object::machine(target.isa)?;
    prepare::flatten(&module, signature, target, sub_group_size, &machine)?;
    if target.checks_bounds {
        check::insert(&module, signature, &machine)?;
    }
    show(trace, "inlined", || module.to_string());
    prepare::simplify(&module, signature, &machine)?;
    show(trace, "simplified", || module.to_string());

    let local_bytes = prepare::local_memory::place(&module)?;
    let regroupable = prepare::item(&module).parameters()[1].users().is_empty()
        && !prepare::item(&module).instructions().filter_map(Primitive::called_by).any(Primitive::reveals_group);
    let axis = width::axis(prepare::item(&module), signature);
    let chooser = Chooser { target, signature, sub_group_size, regroupable, axis };
    let (module, choice) = choose_form(module, &chooser, &machine)?;
    let width = choice.width;
    show(trace, "width", || format!("width {width}: {}\n", choice.reason));
    let item = prepare::item(&module);
    let analysis = Analysis::new(item, module.layout(), width, axis)?;
    show(trace, "shapes", || analysis.to_string());

    let frame = Frame::new(&module, signature, target.isa, analysis.region_set());
    let widths = chooser.widths(&analysis, &choice);
    let single = (widths.rest == Rest::OneByOne).then(|| Analysis::new(item, module.layout(), 1, axis)).transpose()?;
    entry::build(&frame, &analysis, single.as_ref(), widths);
    let mut needs = Needs {
        width,
        axis: analysis.axis() as u8,
        vector_bytes: analysis.storage.record_bytes(),
        has_barriers: analysis.keeps_all_vectors(),
        stack_bytes: 0,
        // Work-items that wait for each other must stay in the groups that the program gave them.
        regroupable: regroupable && !analysis.suspends() && signature.required_group_size.is_none(),
        sees_group_order: group_order::is_visible(&module),
        flushes_denormals: crate::denormals::are_flushed(item),
        item_cost: (analysis.flow.loops.is_empty() && !analysis.has_subroutines)
            .then(|| cost::at_most(&analysis, width, target.isa).ceil() as u32),
    };
    let hoists = item.instructions().count() <= MOST_INSTRUCTIONS_TO_HOIST_FROM;
    machine.motion = Motion { sinks: false, hoists };
    frame.function.take_lines_of(item);
    crate::denormals::spread_from(item, &module);
    item.erase();
    prepare::definitions(&module).for_each(object::describe);
    show(trace, "widened", || module.to_string());
    module.verify().map_err(|error| format!("internal error: the vectorizer made invalid IR: {error}"))?;
    module.run_passes(if hoists { CLEAN_UP } else { CLEAN_UP_IN_PLACE }, Some(&machine))?;
    for function in prepare::definitions(&module) {
        rare_paths::gather(function);
        object::cut_long_blocks(function);
    }
    lines::fill_gaps(&module);
    show(trace, "optimized", || module.to_string());
    if trace.wants("asm") {
        trace.show("asm", &String::from_utf8_lossy(&machine.emit(module.clone(), Output::Assembly)?));
    }

    let image;
    (image, needs.stack_bytes) = object::link(module, &machine)?;
    Ok(KernelCode {
        name: signature.name.clone(),
        image,
        local_bytes,
        private_bytes: needs.vector_bytes.div_ceil(width.into()),
        max_group_size: max_group_size(&needs),
        width,
        cpu: Some(needs),
        source_folder: None,
    })
}

/// Picks the width, and with it the form of the kernel: as written, or with its OpenCL vectors split into components.
fn choose_form(written: Module, chooser: &Chooser, machine: &Machine) -> Result<(Module, Choice), String> {
    let has_vectors = prepare::item(&written).instructions().any(|instruction| instruction.ty().lanes().is_some());
    let scalarized = has_vectors.then(|| written.clone());
    if let Some(module) = &scalarized {
        prepare::scalarize(module, machine)?;
        prepare::normalize(module, machine)?;
        prepare::rejoin(&written, machine)?;
    }
    prepare::normalize(&written, machine)?;
    let analyse = |module: &Module, width| Analysis::new(prepare::item(module), module.layout(), width, chooser.axis);
    let split = analyse(scalarized.as_ref().unwrap_or(&written), chooser.natural())?;
    let packed = has_vectors.then(|| analyse(&written, chooser.natural())).transpose()?;
    let choice = chooser.choose(&analyse(&written, 1)?, &split, packed.as_ref());
    Ok((scalarized.filter(|_| choice.width > 1 && !choice.is_packed).unwrap_or(written), choice))
}

/// The limit has to hold for a group of any shape, and one with rows of a single work-item has a vector for each.
fn max_group_size(needs: &Needs) -> u32 {
    match MAX_GROUP_PRIVATE_BYTES / needs.vector_bytes.max(1) {
        0 => 0,
        vectors if needs.has_barriers => 1 << vectors.min(MAX_GROUP_SIZE.into()).ilog2(),
        _ => MAX_GROUP_SIZE,
    }
}

fn show(trace: &mut dyn Trace, stage: &str, text: impl FnOnce() -> String) {
    if trace.wants(stage) {
        trace.show(stage, &text());
    }
}
