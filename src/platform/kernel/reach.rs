//! Tells a kernel in the checking mode what its pointer arguments point into.

use amdocl_abi::check::{Extent, Reach};

use super::Binding;
use crate::device::cpu::checked;
use crate::platform::{Buffer, Queue, Result};

/// One for each argument follows the block.
pub(super) fn encode(reach: Reach) -> impl Iterator<Item = u8> {
    [reach.before, reach.bytes, reach.is_read_only].into_iter().flat_map(u64::to_ne_bytes)
}

pub(super) fn of(binding: &Binding, queue: &Queue) -> Result<Reach> {
    let whole = |buffer: &Buffer| Reach {
        before: 0,
        bytes: buffer.size() as u64,
        is_read_only: (!buffer.flags.kernel_writes()).into(),
    };
    Ok(match *binding {
        Binding::Unset | Binding::Value | Binding::Null => Reach::default(),
        Binding::Local(bytes) => Reach { bytes: bytes as u64, ..Reach::default() },
        Binding::Buffer(ref buffer) => buffer.upgrade().as_deref().map(whole).unwrap_or_default(),
        Binding::Pointer { address, .. } => match queue.context.pointers.reach(queue.domain, address) {
            Some(buffer) => Reach { before: address - buffer.address(queue.domain)?, ..whole(&buffer) },
            None => {
                let object = checked::freed_start(address).map_or(Extent::UNKNOWN, |start| Extent { start, bytes: 0 });
                Reach { before: address - object.start, bytes: object.bytes, is_read_only: 0 }
            }
        },
    })
}
