//! Finds out whether a kernel writes through a pointer argument, which its declaration and a buffer's flags often get
//! wrong. The driver needs that to tell devices that share an input from those that share out a result.
//!
//! The IR is unoptimized, so the search follows the pointer through variables, calls and returns.

use std::collections::HashSet;

use crate::llvm::{Opcode, Value};

/// `None` if no write was found, but the pointer goes where it cannot be followed.
pub fn through(parameter: Value) -> Option<bool> {
    let (mut seen, mut pending, mut is_lost) = (HashSet::new(), vec![parameter], false);
    let mut seen_variables = HashSet::new();
    while let Some(pointer) = pending.pop() {
        if !seen.insert(pointer) {
            continue;
        }
        for user in pointer.users() {
            match user.opcode() {
                Some(Opcode::Load | Opcode::ICmp) => {}
                Some(Opcode::Gep | Opcode::BitCast | Opcode::AddrSpaceCast | Opcode::Phi | Opcode::Select) => {
                    pending.push(user)
                }
                Some(Opcode::Store) if user.operand(1) == pointer => return Some(true),
                Some(Opcode::AtomicRmw | Opcode::CmpXchg) if user.operand(0) == pointer => return Some(true),
                Some(Opcode::Store) if !seen_variables.insert(user.operand(1)) => {}
                Some(Opcode::Store) if let Some(loads) = loads_of_variable(user.operand(1)) => pending.extend(loads),
                Some(Opcode::Ret) => pending.extend(user.block().function().users()),
                Some(Opcode::Call) if let Some(callee) = user.callee() => {
                    let arguments = user.arguments().into_iter().enumerate();
                    for (position, _) in arguments.filter(|&(_, argument)| argument == pointer) {
                        if !callee.is_declaration() {
                            pending.extend(callee.parameters().get(position));
                        } else if !only_reads(&callee.name(), position) {
                            return Some(true);
                        }
                    }
                }
                _ => is_lost = true,
            }
        }
    }
    (!is_lost).then_some(false)
}

/// `None` unless `address` is a private variable that is only ever loaded and stored whole.
fn loads_of_variable(mut address: Value) -> Option<Vec<Value>> {
    while address.opcode() == Some(Opcode::AddrSpaceCast) {
        address = address.operand(0);
    }
    let (mut loads, mut names) = (Vec::new(), vec![Some(address).filter(|it| it.opcode() == Some(Opcode::Alloca))?]);
    while let Some(name) = names.pop() {
        for user in name.users() {
            match user.opcode()? {
                Opcode::Load if user.ty().address_space().is_some() => loads.push(user),
                Opcode::Store if user.operand(0) != name => {}
                Opcode::AddrSpaceCast => names.push(user),
                Opcode::Call if user.intrinsic()?.starts_with("lifetime") => {}
                _ => return None,
            }
        }
    }
    Some(loads)
}

/// Whether the built-in of this mangled name only reads through the argument at `position`.
fn only_reads(name: &str, position: usize) -> bool {
    let is_any_of = |words: &[&str]| words.iter().any(|word| name.contains(word));
    is_any_of(&["vload", "prefetch", "atomic_load", "block_read", "printf"])
        || position == 1
            && is_any_of(&["async_work_group_copyP", "async_work_group_strided", "llvm.memcpy", "llvm.memmove"])
}
