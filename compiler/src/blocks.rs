//! Blocks that kernels enqueue.
//!
//! In a program's IR each is a kernel of its own, which takes what the block captured by value and then its `local`
//! pointers. Clang's run-time functions are given that kernel's address, which becomes its number, its place among the
//! program's kernels, when code is generated.

use std::collections::{HashMap, HashSet};

use amdocl_abi::kernel::Signature;
use amdocl_abi::target::Target;

use crate::conventions::{self, AMDGPU_KERNEL, SPIR_KERNEL};
use crate::llvm::{Builder, Module, Note, Opcode, Place, Type, Value};

/// The attribute of a block's kernel.
const MARK: &str = "enqueued-block";

/// In the name of each function that clang makes of a block.
pub const INVOKE: &str = "_block_invoke";

/// The run-time functions that take a block, each with the place of the block's kernel. The literal comes next.
const TAKING_BLOCKS: [(&str, u32); 8] = [
    ("__enqueue_kernel_basic", 3),
    ("__enqueue_kernel_varargs", 3),
    ("__enqueue_kernel_basic_events", 6),
    ("__enqueue_kernel_events_varargs", 6),
    ("__get_kernel_work_group_size_impl", 0),
    ("__get_kernel_preferred_work_group_size_multiple_impl", 0),
    ("__get_kernel_max_sub_group_size_for_ndrange_impl", 1),
    ("__get_kernel_sub_group_count_for_ndrange_impl", 1),
];

/// The other built-ins that need a nursery.
const OTHERS: [&str; 8] = [
    "get_default_queue",
    "enqueue_marker",
    "create_user_event",
    "is_valid_event",
    "retain_event",
    "release_event",
    "set_user_event_status",
    "capture_event_profiling_info",
];

/// Defines the kernel of a block whose code is `invoke`, which takes a pointer to the literal and `local` pointers.
pub fn define(module: &Module, target: &Target, invoke: Value, literal_bytes: u64, alignment: u32) -> Value {
    let (convention, in_memory, argument_space) = match target {
        Target::Cpu(_) => (SPIR_KERNEL, "byval", 0),
        Target::Gpu(_) => (AMDGPU_KERNEL, "byref", 4),
    };
    let (inner, literal) = (invoke.parameters(), Type::int(8).array(literal_bytes));
    let mut types = vec![Type::pointer(3); inner.len()];
    types[0] = Type::pointer(argument_space);
    let name: String = invoke.name().chars().take_while(|&letter| letter != ' ').collect();
    let kernel = module.add_function(&format!("{name}.block"), Type::function(Type::void(), &types));
    kernel.make_internal();
    kernel.set_calling_convention(convention);
    kernel.set_text_attribute(MARK, "");
    kernel.add_attribute(Place::Function, "convergent", 0);
    kernel.add_attribute(Place::Function, "nounwind", 0);
    kernel.add_type_attribute(0, in_memory, literal);
    kernel.add_attribute(Place::Parameter(0), "align", 8);
    let space = |index| Note::Constant(Value::i32(if index == 0 { 0 } else { 3 }));
    kernel.set_notes("kernel_arg_addr_space", &(0..types.len()).map(space).collect::<Vec<_>>());

    // The code may expect more alignment than a block of arguments has.
    let (builder, mut arguments) = (Builder::at_end(kernel.append_block("")), kernel.parameters());
    let (copy, bytes) = (builder.alloca(literal), Value::i64(literal_bytes as i64));
    copy.set_alignment(alignment);
    builder.intrinsic("memcpy", &[copy.ty(), types[0], bytes.ty()], &[copy, arguments[0], bytes, Value::bool(false)]);
    arguments[0] = copy;
    let pass = |(outer, inner): (Value, Value)| builder.cast(Opcode::AddrSpaceCast, outer, inner.ty());
    builder.call(invoke, &arguments.into_iter().zip(inner).map(pass).collect::<Vec<_>>());
    builder.ret(None);
    kernel
}

pub fn is_block(function: Value) -> bool {
    function.text_attribute(MARK).is_some()
}

/// Replaces the kernels that clang made for blocks, which differ between the targets and hide the literal's size.
pub fn adopt(module: &Module, target: &Target) -> Result<(), String> {
    let made: Vec<_> = module.functions().filter(|function| function.name().contains(INVOKE)).collect();
    let (mut kernels, mut handles) = (HashMap::new(), HashSet::new());
    for (call, place) in calls_taking_blocks(module) {
        let (given, literal) = (without_casts(call.operand(place)), without_casts(call.operand(place + 1)));
        // On amdgcn, a variable stands for the kernel.
        let theirs = module.function(given.name().trim_end_matches(".runtime.handle")).filter(|f| made.contains(f));
        let invoke = theirs.and_then(|theirs| theirs.instructions().find_map(Value::callee));
        let literal_type = match literal.opcode() {
            Some(Opcode::Alloca) => Some(literal.allocated_type()),
            _ => literal.is_global_variable().then(|| literal.content_type()),
        };
        let (Some(theirs), Some(invoke), Some(literal_type)) = (theirs, invoke, literal_type) else {
            return Err("error: an enqueued block must be a literal, or a variable that was given one\n".into());
        };
        let bytes = module.layout().size(literal_type);
        let ours = *kernels.entry(theirs).or_insert_with(|| define(module, target, invoke, bytes, literal.alignment()));
        call.set_operand(place, Builder::before(call).cast(Opcode::AddrSpaceCast, ours, call.operand(place).ty()));
        handles.extend(given.is_global_variable().then_some(given));
    }
    if !handles.is_empty() {
        module.globals().filter(|global| global.name() == "llvm.used").for_each(Value::erase);
    }
    for function in made.into_iter().filter(|function| !kernels.contains_key(function)) {
        // Every call of a block is direct, so its literal need not hold the address, which would prevent inlining.
        let calls: Vec<_> = function.users().into_iter().filter(|user| user.callee() == Some(function)).collect();
        function.replace_uses_with(function.ty().zero());
        calls.into_iter().for_each(|call| call.set_operand(call.operand_count() - 1, function));
    }
    kernels.into_keys().chain(handles).for_each(Value::erase);
    Ok(())
}

/// Notes in the signatures, which are those of all the module's kernels, what each kernel may enqueue.
pub fn describe(module: &Module, signatures: &mut [Signature]) {
    let needs_nursery = |function: &Value| {
        let name = function.name();
        TAKING_BLOCKS.iter().any(|&(known, _)| known == name)
            || conventions::split_mangled(&name).is_some_and(|(name, _)| OTHERS.contains(&name))
    };
    let built_ins: HashSet<_> = module.functions().filter(|f| f.is_declaration()).filter(needs_nursery).collect();
    if built_ins.is_empty() {
        return;
    }
    let numbers: HashMap<_, _> = conventions::kernels(module).zip(0..).collect();
    let blocks: HashMap<_, _> =
        calls_taking_blocks(module).map(|(call, place)| (call, without_casts(call.operand(place)))).collect();
    for (kernel, signature) in conventions::kernels(module).zip(signatures) {
        let (mut reached, mut pending) = (HashSet::new(), vec![kernel]);
        while let Some(function) = pending.pop() {
            for call in function.instructions() {
                let block = blocks.get(&call).copied().filter(|block| numbers.contains_key(block));
                pending.extend(call.callee().into_iter().chain(block).filter(|&next| reached.insert(next)));
            }
        }
        signature.is_block = is_block(kernel);
        signature.enqueues = !reached.is_disjoint(&built_ins);
        signature.blocks = reached.iter().filter_map(|function| numbers.get(function).copied()).collect();
        signature.blocks.sort_unstable();
    }
}

/// The number of each block's kernel, by name.
pub fn numbers(module: &Module) -> HashMap<String, i64> {
    let numbered = conventions::kernels(module).zip(0..).filter(|&(kernel, _)| is_block(kernel));
    numbered.map(|(kernel, number)| (kernel.name(), number)).collect()
}

/// Replaces each block's address by its number, and drops the code of all blocks but the kernel `kept`.
pub fn refer_by_number(module: &Module, numbers: &HashMap<String, i64>, kept: &str) -> Result<(), String> {
    if numbers.is_empty() {
        return Ok(());
    }
    for (call, place) in calls_taking_blocks(module) {
        let number = *numbers.get(&without_casts(call.operand(place)).name()).ok_or("a call names no block")?;
        let builder = Builder::before(call);
        call.set_operand(place, builder.cast(Opcode::IntToPtr, Value::i64(number), call.operand(place).ty()));
    }
    numbers.keys().filter(|&name| name != kept).filter_map(|name| module.function(name)).for_each(Value::erase);
    module.run_passes("globaldce", None)
}

fn calls_taking_blocks(module: &Module) -> impl Iterator<Item = (Value, u32)> {
    let declared = |&(name, place)| Some((module.function(name).filter(|function| function.is_declaration())?, place));
    TAKING_BLOCKS.iter().filter_map(declared).flat_map(|(function, place)| {
        let takes_block = move |call: &Value| call.callee() == Some(function) && call.operand_count() > place + 2;
        function.users().into_iter().filter(takes_block).map(move |call| (call, place))
    })
}

fn without_casts(mut pointer: Value) -> Value {
    while pointer.operation() == Some(Opcode::AddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    pointer
}
