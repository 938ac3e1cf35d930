//! Turns recursion into loops or constants, where an optimizer can.
//!
//! OpenCL has no recursion. But other drivers optimize before they look for it, so published programs have some.

use std::collections::HashMap;

use crate::leniency;
use crate::llvm::{Module, Place, Value};

/// Inlining turns functions that call each other into one that calls itself.
const FOLD: &str = "function(sroa,instsimplify,simplifycfg,tailcallelim),ipsccp,\
    cgscc(inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,sccp,simplifycfg,tailcallelim)),\
    ipsccp,function(simplifycfg),globaldce";

/// Leaves a program without recursion as it is. What cannot be folded stays, for the check to report.
pub fn fold(module: &Module) -> Result<(), String> {
    let mut on_path = HashMap::new();
    if !module.functions().any(|function| reaches_cycle(function, &mut on_path)) {
        return Ok(());
    }
    leniency::before_linking(module);
    leniency::after_linking(module);
    for function in module.functions().filter(|function| !function.is_declaration()) {
        leniency::guard_divisions(function);
        for attribute in ["norecurse", "optnone", "noinline"] {
            function.remove_attribute(Place::Function, attribute);
        }
        // Otherwise a call of `printf` would be rewritten as if it were the C library's.
        function.set_text_attribute("no-builtins", "");
        // Inlining would make `restrict` a promise that holds across barriers.
        for parameter in 0..function.parameters().len() as u32 {
            function.remove_attribute(Place::Parameter(parameter), "noalias");
        }
    }
    module.run_passes(FOLD, None)?;
    leniency::after_optimizing(module);
    Ok(())
}

/// `on_path` has the functions that were visited, each with whether the search is still inside it.
fn reaches_cycle(function: Value, on_path: &mut HashMap<Value, bool>) -> bool {
    if let Some(&is_on_path) = on_path.get(&function) {
        return is_on_path;
    }
    on_path.insert(function, true);
    let found = function.instructions().filter_map(Value::callee).any(|callee| reaches_cycle(callee, on_path));
    on_path.insert(function, false);
    found
}
