//! Gives `volatile` the meaning that kernels written for GPUs count on.

use crate::cpu::ir::{Access, is_local, is_private};
use crate::llvm::{Builder, Opcode, Value};

/// Makes a volatile store to global memory release, and a volatile load acquire, as every access does on x86. Groups that
/// pass data by a volatile flag then need no fence on a processor that reorders accesses either.
pub fn order(function: Value) {
    for instruction in function.instructions().filter(|it| it.is_volatile() && !it.is_atomic()).collect::<Vec<_>>() {
        let is_shared = |access: &Access| !is_local(access.address) && !is_private(access.address);
        match Access::of(instruction).filter(is_shared) {
            Some(Access { stored: Some(_), .. }) => Builder::before(instruction).fence(),
            Some(_) => Builder::before(instruction.next_instruction().expect("a load ends no block")).fence(),
            None => {}
        }
    }
}

/// Sees through `volatile` on a private integer that is set once. Kernels keep an id there to save registers. No one can
/// watch such a variable change, but reading it back would hide the id's stride.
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
