//! Sees through `volatile` on a private integer that is set once.
//!
//! Kernels written for GPUs keep an id there to save registers. No one can watch such a variable change, but reading it
//! back would hide the id's stride.

use crate::cpu::ir::Access;
use crate::llvm::{Opcode, Value};

pub fn forget(function: Value) {
    let is_integer =
        |&value: &Value| value.opcode() == Some(Opcode::Alloca) && value.allocated_type().int_bits().is_some();
    for variable in function.instructions().filter(is_integer) {
        let mut users = variable.users();
        users.retain(|user| !user.intrinsic().is_some_and(|name| name.starts_with("lifetime.")));
        let own = |&user: &Value| Access::of(user).filter(|access| access.stored != Some(variable));
        let accesses: Option<Vec<_>> = users.iter().map(own).collect();
        if accesses.is_some_and(|accesses| accesses.iter().filter(|access| access.stored.is_some()).count() == 1) {
            users.into_iter().for_each(|access| access.set_volatile(false));
        }
    }
}
