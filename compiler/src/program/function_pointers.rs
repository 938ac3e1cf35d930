//! Turns calls through pointers, such as those of virtual functions, into direct ones.
//!
//! Each kernel has its own copy of every function, and the back ends inline all calls, so a function has no address. Its
//! pointer becomes a number instead, which means the same to all kernels of the program. A call through a pointer
//! becomes a `switch` among the functions of that type whose address is taken.

use std::collections::HashMap;

use crate::conventions::is_kernel;
use crate::llvm::{Builder, Module, Opcode, Place, Type, Value};

/// Needs: a whole program, without the functions that no kernel reaches.
pub fn resolve(module: &Module) {
    // The address of a block's kernel is `blocks`' business.
    let targets: Vec<_> =
        module.functions().filter(|&function| !is_kernel(function) && is_pointed_to(function)).collect();
    let targets: Vec<_> = targets.into_iter().zip((1..).map(|index| Value::i64(index * SPACING))).collect();
    let is_indirect = |call: &Value| {
        call.opcode() == Some(Opcode::Call) && call.callee().is_none() && call.inline_assembly().is_none()
    };
    let calls: Vec<_> = module.functions().flat_map(Value::instructions).filter(is_indirect).collect();

    if let Some(anywhere) = module.functions().find_map(|function| function.instructions().next()) {
        for &(function, number) in &targets {
            let direct: Vec<_> = function.users().into_iter().filter(|user| user.callee() == Some(function)).collect();
            function.replace_uses_with(Builder::before(anywhere).cast(Opcode::IntToPtr, number, function.ty()));
            direct.into_iter().for_each(|call| call.set_operand(call.operand_count() - 1, function));
        }
    }
    let mut dispatchers = HashMap::new();
    for call in calls {
        // The pointer is the last operand, and so the dispatcher's last parameter.
        let operands: Vec<_> = call.operands().collect();
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let dispatcher = dispatchers.entry(Type::function(call.ty(), &types));
        let dispatcher = *dispatcher.or_insert_with(|| define_dispatcher(module, call, &types, &targets));
        let direct = Builder::before(call).call(dispatcher, &operands);
        if !call.ty().is_void() {
            call.replace_uses_with(direct);
        }
        call.erase();
    }
}

/// Keeps the numbers even, since C++ tells a pointer to a virtual member by its lowest bit.
const SPACING: i64 = 16;

fn is_pointed_to(function: Value) -> bool {
    function.users().into_iter().any(|user| user.callee() != Some(function) || user.arguments().contains(&function))
}

/// A pointer to no function of the right type calls nothing, and gives zero.
fn define_dispatcher(module: &Module, call: Value, types: &[Type], targets: &[(Value, Value)]) -> Value {
    let dispatcher = module.add_function("a function pointer", Type::function(call.ty(), types));
    dispatcher.make_internal();
    dispatcher.set_calling_convention(call.calling_convention());
    dispatcher.add_attribute(Place::Function, "convergent", 0);
    dispatcher.add_attribute(Place::Function, "nounwind", 0);
    let mut arguments = dispatcher.parameters();
    let pointer = arguments.pop().expect("a call has a callee");
    let called = Type::function(call.ty(), &types[..arguments.len()]);
    let returned = |value| (!call.ty().is_void()).then_some(value);

    let (entry, otherwise) = (dispatcher.append_block(""), dispatcher.append_block(""));
    let mut cases = Vec::new();
    for &(function, number) in targets.iter().filter(|(function, _)| function.content_type() == called) {
        let builder = Builder::at_end(dispatcher.append_block(""));
        builder.ret(returned(builder.call(function, &arguments)));
        cases.push((number, builder.block()));
    }
    Builder::at_end(otherwise).ret((!call.ty().is_void()).then(|| call.ty().zero()));
    let builder = Builder::at_end(entry);
    builder.switch(builder.cast(Opcode::PtrToInt, pointer, Type::int(64)), otherwise, &cases);
    dispatcher
}
