//! How many lane-instructions the interpreter runs in a second on one core, against flat memory.
//!
//! A lane-instruction is one instruction of a wave times the wave's size, whatever the instruction and EXEC are.

use amdocl_sim_test_card::Card;

const ITEMS: usize = 1 << 18;
const ROUNDS: usize = 5;

/// The time that this thread has spent running, which other programs do not add to.
fn processor_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// The best of several rounds, in millions.
fn rate(card: &mut Card, kernel: &str, wave_size: usize) -> f64 {
    let values: Vec<f32> = (0..ITEMS).map(|index| 0.3 + (index % 97) as f32 / 400.0).collect();
    let arguments = [(); 3].map(|()| card.upload(&values));
    let round = |_| {
        let start = processor_seconds();
        card.run(kernel, ITEMS, &arguments);
        card.instructions as f64 * wave_size as f64 / (processor_seconds() - start) / 1e6
    };
    (0..ROUNDS).map(round).fold(0.0, f64::max)
}

fn main() {
    let targets = [("gfx1100", 32), ("gfx1100", 64), ("gfx906", 64), ("gfx1030", 32), ("gfx1201", 32)];
    let mut cards = targets.map(|(chip, size)| (Card::new(include_str!("interpreter.cl"), chip, size, &[]), size));
    let names = targets.map(|(chip, size)| format!("{chip}, wave{size}"));
    println!("Millions of lane-instructions a second\n\n| Kernel | {} |", names.join(" | "));
    println!("{}|", "|---".repeat(1 + targets.len()));
    for kernel in ["triad", "polynomial", "hash", "divergent", "divide", "reduce", "gather", "spill"] {
        let rates = cards.each_mut().map(|(card, size)| format!("{:.0}", rate(card, kernel, *size)));
        println!("| {kernel} | {} |", rates.join(" | "));
    }
}
