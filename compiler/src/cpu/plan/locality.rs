//! Estimates what a vector loses in the caches, which depends on the order in which a plan touches memory.

use super::frequency;
use crate::cpu::analysis::{Address, Analysis, Counter, Node};
use crate::cpu::ir::{Access, is_global};
use crate::cpu::processor::{LINE_BYTES, Processor};

/// Addresses this far apart compete for one set of the first-level cache, or for very few.
const CONFLICTING_STRIDE: i64 = 1024;
/// Fetching a line that no prefetcher saw coming.
const CACHE_MISS: f64 = 6.0;
/// The bytes in a row whose fetching costs as much as one such miss.
const BYTES_FOR_A_MISS: f64 = 128.0;
/// Fetching a line from the second-level cache again, after other rows have pushed it out of the first.
const CONFLICT: f64 = 4.0;

/// `wide` analyses the kernel in lanes, even if `width` is 1: it tells what the next work-item will touch.
pub fn lost_by_vector(wide: &Analysis, width: u32, processor: &Processor) -> f64 {
    let frequencies = frequency::of_item(&wide.flow);
    let may_conflict = |stride: Option<i64>| stride.is_none_or(|it| it != 0 && it % CONFLICTING_STRIDE == 0);
    let lost_in = |(number, node): (usize, &Node)| {
        let accesses: Vec<_> =
            node.block.instructions().filter_map(Access::of).filter(|it| is_global(it.address)).collect();
        let innermost =
            wide.flow.loops.iter().filter(|blocks| blocks.contains(&number)).min_by_key(|blocks| blocks.len());
        let counter = innermost.and_then(|blocks| Counter::of(&wide.flow, blocks));
        let mut rows = Vec::new();
        let mut lost = 0.0;
        for access in accesses {
            let (address, size) = (Address::of(access.address, wide.layout), wide.layout.size(access.ty));
            // How far one work-item moves in an iteration, if that is known and short.
            let advance =
                counter.as_ref().and_then(|it| Some(address.terms.get(&it.phi)?.wrapping_mul(it.step.as_int()?)));
            let advance = advance.map(i64::unsigned_abs).filter(|&bytes| bytes <= LINE_BYTES);
            match (wide.shapes.of(access.address).stride(), advance) {
                // Neighbours share the line, but it is gone before they come unless they are in this vector.
                (Some(stride), None) if innermost.is_some() && stride.unsigned_abs() == size => {
                    lost += CACHE_MISS * (1.0 + (u64::from(width - 1) * size) as f64 / BYTES_FOR_A_MISS);
                }
                (Some(stride), None) if stride.unsigned_abs() > LINE_BYTES => lost += CACHE_MISS * f64::from(width),
                (stride, Some(_)) if may_conflict(stride) && !rows.contains(&address.terms) => rows.push(address.terms),
                _ => {}
            }
        }
        let lines = rows.len() as f64 * f64::from(width);
        frequencies[number]
            * (lost + CONFLICT * lines * (lines / f64::from(processor.cache_ways)).log2().clamp(0.0, 3.0))
    };
    wide.flow.nodes.iter().enumerate().map(lost_in).sum()
}
