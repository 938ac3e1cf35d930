//! Gives the kernel's `local` variables their places in the group's area.
//!
//! They stay globals while the work-item is optimized, because that is how LLVM knows that they do not overlap.

use std::collections::HashMap;

use amdocl_abi::cpu::AREA_ALIGNMENT;

use crate::cpu::ir::LOCAL_SPACE;
use crate::cpu::work_item::item;
use crate::llvm::{Module, Value};
use crate::rebase::replace_globals;

pub fn variables(module: &Module) -> impl Iterator<Item = Value> + use<> {
    module.globals().filter(|global| global.ty().address_space() == Some(LOCAL_SPACE))
}

/// Returns the bytes that the variables take.
pub fn place(module: &Module) -> Result<u64, String> {
    let (layout, mut offsets, mut end) = (module.layout(), HashMap::new(), 0u64);
    for variable in variables(module).filter(|variable| !variable.users().is_empty()) {
        let bytes = layout.size(variable.content_type());
        let alignment = variable.alignment().max(layout.alignment(variable.content_type()));
        if alignment as usize > AREA_ALIGNMENT {
            return Err(format!("a local variable cannot be aligned to more than {AREA_ALIGNMENT} bytes"));
        }
        // Starting an array on a cache line keeps its vectors from straddling two.
        let offset = end.checked_next_multiple_of(if bytes >= 64 { alignment.max(64) } else { alignment }.into());
        end = offset.and_then(|offset| offset.checked_add(bytes)).ok_or("the local variables are too large")?;
        offsets.insert(variable, (end - bytes) as i64);
    }
    let area = item(module).parameters()[1];
    replace_globals(item(module), |builder, global| Some(builder.offset(area, Value::i64(*offsets.get(&global)?))));
    Ok(end)
}
