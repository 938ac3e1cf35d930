//! Tries a program's inline assembly while its build can still fail. Programs fall back on plain code when it does.

use std::collections::HashSet;

use amdocl_abi::target::GpuTarget;

use crate::llvm::{Builder, Module, Output, Type, Value};

/// Whether some statement fails when it is assembled by itself, which takes far less time than compiling the kernels.
/// The kernels may still be right: a statement may be dead, or take an operand that only inlining makes a constant.
pub fn is_doubtful(program: &Module, target: &GpuTarget) -> bool {
    if statements(program).is_empty() {
        return false;
    }
    let (module, Ok(machine)) = (program.clone(), super::machine(target)) else { return true };
    module.strip_debug_info();
    module.functions().filter(|function| !function.is_declaration()).for_each(Value::make_internal);
    for statement in statements(&module) {
        let operands = statement.arguments();
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let function = module.add_function("statement", Type::function(statement.ty(), &types));
        let pick = |(own, parameter): (&Value, Value)| if own.as_int().is_some() { *own } else { parameter };
        let builder = Builder::at_end(function.append_block(""));
        let copy = builder.copy(statement, &operands.iter().zip(function.parameters()).map(pick).collect::<Vec<_>>());
        builder.ret(Some(copy).filter(|copy| !copy.ty().is_void()));
    }
    machine.adopt(&module);
    module.run_passes("globaldce", None).and_then(|()| machine.emit(module, Output::Object)).is_err()
}

/// One call of each different statement of inline assembly.
fn statements(module: &Module) -> Vec<Value> {
    let mut seen = HashSet::new();
    let is_new = |call: &Value| call.inline_assembly().is_some() && seen.insert(call.operands().last());
    module.functions().flat_map(Value::instructions).filter(is_new).collect()
}
