//! The passes that run before widening, while the kernel still describes one work-item: inlining, scalar optimization,
//! and rewrites that make it easier to vectorize.

mod arithmetic;
mod block_moves;
pub mod coalesce;
pub mod facts;
mod float_atomics;
pub mod forward;
pub mod jam;
pub mod local_memory;
mod lock_step;
pub mod merge;
mod normal_form;
pub mod objects;
mod reconvergence;
pub mod small_indices;
pub mod subroutines;
pub mod unroll;
mod volatile;

use std::collections::HashSet;

use amdocl_abi::check::Checks;
use amdocl_abi::cpu::MAX_GROUP_SIZE;
use amdocl_abi::kernel::{Argument, Signature};
use amdocl_abi::target::{CpuTarget, Isa};
use amdocl_abi::variant::Facts;

pub use normal_form::{normalize, simplify_loops};

use self::objects::Objects;
use super::ir::LOCAL_SPACE;
use super::primitive::{Primitive, Query};
use super::processor::Processor;
use super::work_item::{ITEM, definitions, describe_argument_block, item};
use super::{check, lines, object};
use crate::llvm::{Builder, Machine, Module, Opcode, Place, Type, Value};
use crate::subroutines::Budget;

const C_CONVENTION: u32 = 0;

/// The SLP vectorizer takes quadratic time.
const MOST_INSTRUCTIONS_TO_REJOIN: usize = 10_000;

/// On a larger kernel this pass takes longer than all others together, so its draft does without.
const MOST_INSTRUCTIONS_FOR_GVN: usize = 2000;

const SIMPLIFY: &str = "function(sroa<modify-cfg>,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(loop-rotate,licm<allowspeculation>),loop(loop-unroll-full),\
    loop-unroll<O3;no-partial;no-runtime;no-peeling;upperbound>,\
    sroa<modify-cfg>,simplifycfg,instcombine<no-verify-fixpoint>,gvn<no-pre>,dse,loop-mssa(licm<allowspeculation>),\
    adce,simplifycfg<hoist-common-insts>,instcombine<no-verify-fixpoint>)";

/// Gives: the work-item function, with only the calls that would be slow to compile if inlined, and arithmetic that cannot trap.
pub fn flatten(
    module: &Module,
    signature: &Signature,
    target: &CpuTarget,
    sub_group_size: u32,
    machine: &Machine,
) -> Result<(), String> {
    machine.adopt(module);
    let kernel = module.function(&signature.name).ok_or("the kernel is not in the program")?;
    let is_kept_apart = |function: &Value| function.has_attribute(Place::Function, "noinline") && *function != kernel;
    let kept_apart: HashSet<_> = definitions(module).filter(is_kept_apart).map(Value::name).collect();
    let synchronizes = module.functions().filter_map(Primitive::of_function).any(|primitive| !primitive.is_pure());
    for function in module.functions() {
        if function.is_declaration() {
            describe_primitive(function, signature, sub_group_size);
        } else {
            make_inlinable(function, synchronizes);
            arithmetic::settle(function, target.isa);
        }
    }
    // Nothing may conclude from the module that a barrier leaves a local variable alone, or that it starts undefined.
    local_memory::variables(module).for_each(Value::make_declaration);
    wrap(module, kernel, signature);
    crate::denormals::spread_from(kernel, module);
    lines::adopt(module, kernel);
    if target.checks_bounds() {
        check::mark_arguments(module, kernel, signature);
    }
    if target.checks == Checks::All {
        check::mark_built_ins(module);
    }
    // SROA deletes an access that it sees to be out of bounds.
    let promote = if target.checks_bounds() { "mem2reg" } else { "sroa<preserve-cfg>" };
    module.run_passes(&format!("globaldce,function({promote})"), Some(machine))?;
    if target.checks_bounds() {
        // The checks know more of a pointer that has not passed through a call.
        let budget = Budget { built_in_copies: u64::MAX, ..subroutines::GENEROUS };
        return subroutines::inline_within(budget, |_| false, module, machine).map(drop);
    }
    subroutines::inline_within(subroutines::TIGHT, |it| kept_apart.contains(&it.name()), module, machine).map(drop)
}

/// Optimizes the work-item, and then fixes how its floating-point operations round, so that all widths agree.
pub fn simplify(module: &Module, signature: &Signature, isa: Isa, machine: &Machine) -> Result<(), String> {
    for function in module.functions().filter(|&function| Primitive::of_function(function) == Some(Primitive::Barrier))
    {
        // Each copy of a barrier would be one more region to generate code for.
        function.add_attribute(Place::Function, "noduplicate", 0);
    }
    subroutines::settle(module);
    crate::large_functions::set_waymarks(item(module));
    volatile::forget(item(module));
    Objects { item: item(module), signature, layout: module.layout() }.mark(0);
    let passes = if is_large(module) { SIMPLIFY.replace("gvn<no-pre>", "early-cse<memssa>") } else { SIMPLIFY.into() };
    module.run_passes(&passes, Some(machine))?;
    if float_atomics::recognize(item(module)) {
        module.run_passes("function(instsimplify,simplifycfg,instcombine<no-verify-fixpoint>,adce)", Some(machine))?;
    }
    definitions(module).for_each(|function| arithmetic::fix_rounding(function, isa));
    if !Processor::of(isa).keeps_memory_order {
        definitions(module).for_each(volatile::order);
    }
    Ok(())
}

/// Lets a draft use what holds of every ordinary launch: that its ids fit in an `int`.
pub fn assume_small_ids(module: &Module, machine: &Machine) -> Result<(), String> {
    facts::substitute(module, &Facts::default());
    module.run_passes("function(instcombine<no-verify-fixpoint>)", Some(machine))
}

fn is_large(module: &Module) -> bool {
    definitions(module).flat_map(Value::instructions).nth(MOST_INSTRUCTIONS_FOR_GVN).is_some()
}

/// Does what a draft has no time for, such as inlining more subroutines. Rounding is fixed by now, so no result changes.
pub fn finish_simplifying(module: &Module, signature: &Signature, machine: &Machine) -> Result<(), String> {
    let is_cold = |function: Value| function.has_attribute(Place::Function, "cold");
    if subroutines::inline_within(subroutines::GENEROUS, is_cold, module, machine)? || is_large(module) {
        volatile::forget(item(module));
        mark_objects_anew(module, signature, 0);
        module.run_passes(SIMPLIFY, Some(machine))?;
    }
    Ok(())
}

/// Optimizes the work-item again, for the launches of which `facts` hold.
pub fn specialize(module: &Module, signature: &Signature, facts: &Facts, machine: &Machine) -> Result<(), String> {
    facts::substitute(module, facts);
    mark_objects_anew(module, signature, facts.buffers.separate);
    module.run_passes(SIMPLIFY, Some(machine))
}

/// Gives: plain loads and stores for block moves, and no hints or promises but the scopes of `objects.rs`.
pub fn settle_memory(module: &Module, signature: &Signature, facts: Option<&Facts>) {
    crate::leniency::after_optimizing(module);
    normal_form::drop_hints(module);
    definitions(module).for_each(|function| block_moves::expand(function, module.layout()));
    mark_objects_anew(module, signature, facts.map_or(0, |facts| facts.buffers.separate));
}

fn mark_objects_anew(module: &Module, signature: &Signature, separate: u64) {
    // What the source promised, as by `restrict`, holds within one work-item and says nothing about its neighbours.
    definitions(module).flat_map(Value::instructions).for_each(Value::clear_metadata);
    Objects { item: item(module), signature, layout: module.layout() }.mark(separate);
}

/// Splits arithmetic on OpenCL's vector types into components, which become vectors across work-items instead.
pub fn scalarize(module: &Module, machine: &Machine) -> Result<(), String> {
    module.run_passes("function(scalarizer,early-cse,instsimplify,adce)", Some(machine))
}

/// The opposite, for a kernel that spells out each component of a long vector, as in `a.s0 == b.s0 || ...`.
pub fn rejoin(module: &Module, machine: &Machine) -> Result<(), String> {
    let picks_from_long_vector = |instruction: Value| {
        instruction.opcode() == Some(Opcode::ExtractElement) && instruction.operand(0).ty().lanes() >= Some(8)
    };
    let is_huge = item(module).instructions().nth(MOST_INSTRUCTIONS_TO_REJOIN).is_some();
    if is_huge || !item(module).instructions().any(picks_from_long_vector) {
        return Ok(());
    }
    object::describe(item(module), machine);
    module.run_passes("function(slp-vectorizer,instcombine<no-verify-fixpoint>)", Some(machine))
}

fn make_inlinable(function: Value, synchronizes: bool) {
    function.make_internal();
    for attribute in ["optnone", "noinline", "alwaysinline"] {
        function.remove_attribute(Place::Function, attribute);
    }
    function.set_calling_convention(C_CONVENTION);
    if synchronizes {
        // Other work-items write through a `restrict` pointer while this one waits at a barrier.
        (0..function.parameters().len() as u32).for_each(|i| function.remove_attribute(Place::Parameter(i), "noalias"));
    }
    for call in function.instructions().filter(|instruction| instruction.callee().is_some()) {
        if call.callee().is_some_and(|callee| !callee.is_declaration()) {
            call.set_calling_convention(C_CONVENTION);
        }
        call.remove_attribute(Place::Function, "noinline");
        call.remove_attribute(Place::Function, "convergent");
    }
}

/// Tells the optimizer what is known about a primitive.
fn describe_primitive(function: Value, signature: &Signature, sub_group_size: u32) {
    let Some(primitive) = Primitive::of_function(function) else { return };
    if !primitive.is_pure() {
        return function.add_attribute(Place::Function, "convergent", 0);
    }
    describe_as_pure(function);
    let replace_calls = |result: Value| {
        for call in function.users() {
            call.replace_uses_with(result);
            call.erase();
        }
    };
    match primitive {
        Primitive::SubGroupSize => replace_calls(Value::i32(sub_group_size as i32)),
        Primitive::Lane => function.set_result_range(32, 0..sub_group_size.into()),
        Primitive::Query(query, dimension) => {
            let required = signature.required_group_size.map(|size| u64::from(size[dimension]));
            let largest = required.unwrap_or(MAX_GROUP_SIZE.into()).max(1);
            let is_fixed = required.is_some() && (query == Query::EnqueuedLocalSize || signature.uniform_groups);
            match query {
                Query::LocalId => function.set_result_range(64, 0..largest),
                Query::LocalSize | Query::EnqueuedLocalSize if is_fixed => replace_calls(Value::i64(largest as i64)),
                Query::LocalSize | Query::EnqueuedLocalSize => function.set_result_range(64, 1..largest + 1),
                _ => {}
            }
        }
        _ => {}
    }
}

fn describe_as_pure(function: Value) {
    function.remove_attribute(Place::Function, "convergent");
    for attribute in ["memory", "nounwind", "willreturn", "speculatable"] {
        function.add_attribute(Place::Function, attribute, 0);
    }
}

/// Makes the work-item function, which calls `kernel` with the contents of the argument block.
fn wrap(module: &Module, kernel: Value, signature: &Signature) {
    let item = module.declare(ITEM, Type::function(Type::void(), &[Type::pointer(0), Type::pointer(LOCAL_SPACE)]));
    describe_argument_block(item, signature);
    let [block, local] = item.parameters()[..] else { unreachable!() };
    let builder = Builder::at_end(item.append_block("entry"));
    let read = |((parameter, argument), index): ((Value, &Argument), u32)| {
        let address = builder.offset(block, Value::i64(argument.offset.into()));
        if kernel.type_attribute(Place::Parameter(index), "byval").is_some() {
            return address;
        }
        if parameter.ty().address_space() != Some(LOCAL_SPACE) {
            return builder.load_aligned(parameter.ty(), address, 1);
        }
        let offset = builder.load_aligned(Type::int(argument.size * 8), address, 1);
        builder.offset(local, offset)
    };
    let arguments: Vec<_> = kernel.parameters().into_iter().zip(&signature.arguments).zip(0..).map(read).collect();
    builder.call(kernel, &arguments);
    builder.ret(None);
}
