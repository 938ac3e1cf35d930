//! Replaces a load with the value that its block has already stored at that address, or loaded from it.
//!
//! LLVM does this too, but cannot see that two 32-bit indices are the same once they are extended. Unrolled recurrences
//! and jammed stencils are full of such pairs.

use crate::cpu::analysis::Address;
use crate::cpu::ir::{Access, is_arithmetic};
use crate::cpu::primitive::Primitive;
use crate::llvm::{Layout, Scopes, Value};

/// The oldest is forgotten beyond this, which keeps the time linear.
const MOST_KNOWN: usize = 64;

struct Known {
    address: Address,
    scopes: Scopes,
    value: Value,
}

pub fn within_blocks(item: Value, layout: Layout) {
    for block in item.blocks() {
        let mut known = Vec::<Known>::new();
        for instruction in block.instructions().filter(|&instruction| !is_arithmetic(instruction)) {
            let Some(access) = Access::plain(instruction) else {
                if !Primitive::called_by(instruction).is_some_and(Primitive::is_pure) {
                    known.clear();
                }
                continue;
            };
            let (address, scopes) = (Address::of(access.address, layout), instruction.scopes());
            if access.stored.is_some() {
                known.retain(|it| {
                    let distance = it.address.constant.wrapping_sub(address.constant);
                    let is_beside =
                        distance >= layout.size(access.ty) as i64 || distance <= -(layout.size(it.value.ty()) as i64);
                    !scopes.may_alias(&it.scopes) || (it.address.terms == address.terms && is_beside)
                });
            } else if let Some(same) = known.iter().find(|it| it.address == address && it.value.ty() == access.ty) {
                instruction.replace_uses_with(same.value);
                instruction.erase();
                continue;
            }
            if known.len() == MOST_KNOWN {
                known.remove(0);
            }
            known.push(Known { address, scopes, value: access.stored.unwrap_or(instruction) });
        }
    }
}
