//! Tells the caches about masked loads and stores in buffers.
//!
//! The prefetchers of AMD's cores do not follow masked accesses, so a kernel that streams through a buffer under a mask waits
//! for every line, and takes up to twice as long. A prefetch of the very address that is accessed sets them going, whichever
//! way the kernel walks. It cannot fault, and Intel's cores hardly notice it.

use super::analysis::Address;
use super::ir::{is_local, is_private};
use super::processor::LINE_BYTES;
use super::rare_paths::RARE;
use crate::llvm::{Builder, Layout, Type, Value};

/// Accesses that share a line, as a stencil's do, lie close together in the code.
const REMEMBERED_LINES: usize = 8;

pub fn masked_accesses(function: Value, layout: Layout) {
    for block in function.blocks().filter(|block| !block.name().starts_with(RARE)) {
        let in_buffers = block
            .instructions()
            .filter_map(masked_access)
            .filter(|&(_, start, _)| !is_local(start) && !is_private(start));
        let mut lines = Vec::<Address>::new();
        for (access, start, ty) in in_buffers.collect::<Vec<_>>() {
            let builder = Builder::before(access);
            builder.locate(access.location());
            for offset in (0..layout.size(ty) as i64).step_by(LINE_BYTES as usize) {
                let mut line = Address::of(start, layout);
                line.constant = line.constant.wrapping_add(offset);
                let is_near =
                    |other: &Address| other.terms == line.terms && other.constant.abs_diff(line.constant) < LINE_BYTES;
                if !lines.iter().rev().take(REMEMBERED_LINES).any(is_near) {
                    // For reading, into every level of cache, as data.
                    let [intent, locality, kind] = [0, 3, 1].map(Value::i32);
                    let place = builder.offset(start, Value::i64(offset));
                    builder.intrinsic("prefetch", &[place.ty()], &[place, intent, locality, kind]);
                    lines.push(line);
                }
            }
        }
    }
}

/// A masked load or store, with its address and the type that it moves.
fn masked_access(call: Value) -> Option<(Value, Value, Type)> {
    match call.intrinsic()?.as_str() {
        "masked.load" => Some((call, call.operand(0), call.ty())),
        "masked.store" => Some((call, call.operand(1), call.operand(0).ty())),
        _ => None,
    }
}
