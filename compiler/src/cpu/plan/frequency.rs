//! Estimates how often each block runs.

use std::ops::Range;

use crate::cpu::analysis::{Analysis, Counter, Flow};
use crate::llvm::Value;

/// The iterations of a loop whose bound is not known.
const USUAL_TRIPS: f64 = 16.0;
/// A loop that lanes leave at different times runs until the slowest has.
const DIVERGENT_LOOP_WASTE: f64 = 1.8;
/// In such a loop each lane has its own course, so a vector nearly always runs both arms of a branch on their data.
const SHARE_OF_EACH_ARM: f64 = 0.8;
/// Deep nests of loops that are only guessed at must not drown everything else.
const HIGHEST_FREQUENCY: f64 = 1e10;

pub fn trips_of(counter: &Counter) -> f64 {
    counter.trips().unwrap_or(USUAL_TRIPS)
}

fn trips(flow: &Flow, blocks: &Range<usize>) -> f64 {
    let latch = flow.nodes[blocks.end - 1].block.terminator();
    latch.expected_trips().unwrap_or_else(|| Counter::of(flow, blocks).as_ref().map_or(USUAL_TRIPS, trips_of))
}

/// For a work-item that runs alone. A branch goes either way equally often, unless it leaves or skips a loop.
pub fn of_item(flow: &Flow) -> Vec<f64> {
    with_shares(flow, |_| 0.0)
}

/// `least_share` gives, for a block's number, how much of its frequency each of its targets gets at least.
fn with_shares(flow: &Flow, least_share: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut frequencies = vec![0.0f64; flow.nodes.len()];
    frequencies[0] = 1.0;
    let is_header = |block: usize| flow.loops.iter().any(|blocks| blocks.start == block);
    for (number, node) in flow.nodes.iter().enumerate() {
        frequencies[number] = frequencies[number].min(1.0);
        let targets: Vec<_> = node.block.successors().map(|to| flow.number(to)).collect();
        let leaves_loop = targets.iter().any(|&to| flow.nodes[to].loop_depth < node.loop_depth);
        let enters_loop = |&to: &usize| {
            flow.nodes[to].block.successors().any(|next| flow.number(next) > to && is_header(flow.number(next)))
        };
        let is_sure = leaves_loop || targets.iter().any(enters_loop);
        let share =
            frequencies[number] * if is_sure { 1.0 } else { least_share(number).max(1.0 / targets.len() as f64) };
        targets.into_iter().filter(|&to| to > number).for_each(|to| frequencies[to] += share);
    }
    for blocks in &flow.loops {
        let trips = trips(flow, blocks);
        frequencies[blocks.clone()]
            .iter_mut()
            .for_each(|frequency| *frequency = (*frequency * trips).min(HIGHEST_FREQUENCY));
    }
    frequencies
}

pub fn of_vector(analysis: &Analysis) -> Vec<f64> {
    // Lanes whose counters are a stride apart, or whose bounds follow from their ids, leave at about the same time.
    let (flow, is_erratic) = (&analysis.flow, |condition: Value| analysis.guards.follows_data(condition));
    let erratic_loops: Vec<_> =
        flow.loops.iter().filter(|blocks| flow.exit_conditions(blocks).any(is_erratic)).collect();
    let parts_lanes = |number: usize| {
        flow.nodes[number].block.terminator().condition().is_some_and(is_erratic)
            && erratic_loops.iter().any(|blocks| blocks.contains(&number))
    };
    let mut frequencies = with_shares(flow, |number| if parts_lanes(number) { SHARE_OF_EACH_ARM } else { 0.0 });
    for &blocks in &erratic_loops {
        frequencies[blocks.clone()].iter_mut().for_each(|frequency| *frequency *= DIVERGENT_LOOP_WASTE);
    }
    frequencies
}
