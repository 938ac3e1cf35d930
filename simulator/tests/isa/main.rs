//! The interpreter by itself, on kernels that clang compiles.

mod card;
mod coverage;
mod expressions;
mod faults;
mod lanes;
mod memory;
mod strictness;

/// The same kernels in both wave sizes, each with its size.
fn cards(source: &str) -> impl Iterator<Item = (card::Card, usize)> {
    [32, 64].into_iter().map(|size| (card::Card::new(source, size, &[]), size))
}
