//! The back end for the CPU, which puts work-items in SIMD lanes. `docs/vectorizer.md` walks through it.

mod analysis;
pub mod check;
mod cost;
mod entry;
mod frame;
mod ir;
mod lines;
mod object;
mod prepare;
mod primitive;
mod widen;
mod width;

use amdocl_abi::cpu::{MAX_GROUP_PRIVATE_BYTES, MAX_GROUP_SIZE, Needs};
use amdocl_abi::kernel::{KernelCode, Signature};
use amdocl_abi::target::CpuTarget;

use self::analysis::Analysis;
use self::frame::Frame;
use self::primitive::Primitive;
use self::width::Widths;
use crate::llvm::{Machine, Module, Output};
use crate::trace::Trace;

/// What can be shown of a kernel, in order.
pub const STAGES: &[&str] = &["inlined", "simplified", "width", "shapes", "widened", "optimized", "asm"];

const CLEAN_UP: &str = "function(mem2reg,instsimplify,simplifycfg,early-cse<memssa>,loop-mssa(licm<allowspeculation>),\
    adce,simplifycfg),globaldce";

/// Needs: a module in which the kernel, with its built-ins linked, is the only root.
pub fn generate(
    module: Module,
    signature: &Signature,
    target: &CpuTarget,
    sub_group_size: u32,
    trace: &mut dyn Trace,
) -> Result<KernelCode, String> {
    let machine = object::machine(target.isa)?;
    prepare::flatten(&module, signature, target, sub_group_size, &machine)?;
    if target.checks_bounds {
        check::insert(&module, signature, &machine)?;
    }
    show(trace, "inlined", || module.to_string());
    prepare::simplify(&module, &machine)?;
    show(trace, "simplified", || module.to_string());

    let local_bytes = prepare::local_memory::place(&module)?;
    let regroupable = prepare::item(&module).parameters()[1].users().is_empty()
        && !prepare::item(&module).instructions().filter_map(Primitive::called_by).any(Primitive::reveals_group);
    let (module, width) = choose_form(module, target, sub_group_size, regroupable, &machine, trace)?;
    let item = prepare::item(&module);
    let analysis = Analysis::new(item, module.layout(), width)?;
    show(trace, "shapes", || analysis.to_string());

    let frame = Frame::new(&module, signature, target.isa);
    entry::build(&frame, &analysis, Widths::new(&analysis, width, signature, target.isa));
    let mut needs = Needs {
        width,
        vector_bytes: analysis.storage.record_bytes(),
        has_barriers: analysis.keeps_all_vectors(),
        stack_bytes: 0,
        regroupable: regroupable && signature.required_group_size.is_none(),
        item_cost: (analysis.flow.loops.is_empty() && !analysis.has_subroutines)
            .then(|| cost::for_each_vector(&analysis, width, target.isa).ceil() as u32),
    };
    frame.function.take_lines_of(item);
    item.erase();
    prepare::definitions(&module).for_each(object::describe);
    show(trace, "widened", || module.to_string());
    module.verify().map_err(|error| format!("internal error: the vectorizer made invalid IR: {error}"))?;
    module.run_passes(CLEAN_UP, Some(&machine))?;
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

/// Picks the width, and with it the form of the kernel: as written for width 1, and otherwise scalarized.
fn choose_form(
    scalar: Module,
    target: &CpuTarget,
    sub_group_size: u32,
    regroupable: bool,
    machine: &Machine,
    trace: &mut dyn Trace,
) -> Result<(Module, u32), String> {
    let has_vectors = prepare::item(&scalar).instructions().any(|instruction| instruction.ty().lanes().is_some());
    let scalarized = has_vectors.then(|| scalar.clone());
    if let Some(module) = &scalarized {
        prepare::scalarize(module, machine)?;
        prepare::normalize(module, machine)?;
    }
    prepare::normalize(&scalar, machine)?;
    let analyse = |module: &Module, width| Analysis::new(prepare::item(module), module.layout(), width);
    let wide = analyse(scalarized.as_ref().unwrap_or(&scalar), width::native(target.isa))?;
    let choice = width::choose(&analyse(&scalar, 1)?, &wide, target, sub_group_size, regroupable);
    show(trace, "width", || format!("width {}: {}\n", choice.width, choice.reason));
    Ok((scalarized.filter(|_| choice.width > 1).unwrap_or(scalar), choice.width))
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
