//! Keeps the time to compile a large function in bounds. Some of LLVM's passes take quadratic time, so they are made to
//! see it in smaller pieces.

use crate::llvm::{Block, Builder, Value};

const BLOCKS_BETWEEN_WAYMARKS: usize = 64;

/// Each time that LLVM moves a load, it walks back through the blocks to the last write. A mark that counts as a write,
/// though to no memory that the program can name, ends the walk. It becomes no code.
pub fn set_waymarks(function: Value) {
    if function.blocks().nth(4 * BLOCKS_BETWEEN_WAYMARKS).is_some() {
        for block in function.blocks().step_by(BLOCKS_BETWEEN_WAYMARKS).skip(1) {
            Builder::before(block.terminator()).intrinsic("sideeffect", &[], &[]);
        }
    }
}

/// The code generator would join the pieces again behind a plain jump, but sees through a frozen condition only later.
pub fn cut_blocks(function: Value, longest: usize) {
    let own_work = |block: Block| block.instructions().skip(block.phis().count());
    let cuts = function.blocks().flat_map(|block| own_work(block).step_by(longest).skip(1));
    for cut in cuts.collect::<Vec<_>>() {
        let (rest, never) = (cut.block(), function.append_block("never"));
        let builder = Builder::at_end(rest.split_off_head(cut));
        builder.likely_branch(builder.freeze(Value::bool(true)), rest, never);
        Builder::at_end(never).unreachable();
    }
}
