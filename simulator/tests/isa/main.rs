//! The interpreter by itself, on kernels that clang compiles.

mod assembly;
mod coverage;
mod expressions;
mod faults;
mod lanes;
mod memory;
mod strictness;

use amdocl_sim_test_card as card;

/// A chip of each family, and of each variant that sets its waves up differently, in each size of wave that it has.
const TARGETS: [(&str, usize); 10] = [
    ("gfx906", 64),
    ("gfx908", 64),
    ("gfx90a", 64),
    ("gfx942", 64),
    ("gfx1030", 32),
    ("gfx1030", 64),
    ("gfx1100", 32),
    ("gfx1100", 64),
    ("gfx1201", 32),
    ("gfx1201", 64),
];

/// The same kernels for each target, each with its size of wave. A test that fails has named the target last.
fn cards(source: &str) -> impl Iterator<Item = (card::Card, usize)> {
    TARGETS.into_iter().map(|(chip, size)| {
        println!("{chip} in waves of {size}");
        (card::Card::new(source, chip, size, &[]), size)
    })
}
