//! Tells a kernel in the checking mode what its pointer arguments point into.

use amdocl_abi::check::{Extent, Reach};

use super::Binding;
use crate::platform::{Queue, Result};

/// One for each argument follows the block.
pub(super) fn encode(reach: Reach) -> impl Iterator<Item = u8> {
    [reach.before, reach.bytes].into_iter().flat_map(u64::to_ne_bytes)
}

pub(super) fn of(binding: &Binding, queue: &Queue) -> Result<Reach> {
    Ok(match *binding {
        Binding::Unset | Binding::Value | Binding::Null => Reach::default(),
        Binding::Local(bytes) => Reach { before: 0, bytes: bytes as u64 },
        Binding::Buffer(ref buffer) => Reach { before: 0, bytes: buffer.upgrade().map_or(0, |it| it.size() as u64) },
        Binding::Pointer { address, .. } => {
            let object = match queue.context.pointers.reach(queue.domain, address) {
                Some(buffer) => Extent { start: buffer.address(queue.domain)?, bytes: buffer.size() as u64 },
                None => Extent::UNKNOWN,
            };
            Reach { before: address - object.start, bytes: object.bytes }
        }
    })
}
