//! Seeded random kernels must give, at every width, what a plain evaluation of one work-item after another gives.
//!
//! `RANDOM_KERNELS=FIRST..END` replaces the quick batch with those seeds.

mod expression;
mod random;
mod reference;
mod statement;
#[path = "../support/mod.rs"]
mod support;

use std::ops::Range;

use random::Random;
use reference::{Grid, INPUT_WORDS, Memory};
use statement::{Kernel, Style};
use support::Session;

const QUICK_BATCH: u64 = 40;
const KERNELS_IN_A_PROGRAM: usize = 10;

/// Each instruction set has its own quick batch, which all widths share.
fn seeds(batch: u64) -> Range<u64> {
    let Ok(range) = std::env::var("RANDOM_KERNELS") else { return batch * QUICK_BATCH..(batch + 1) * QUICK_BATCH };
    let (first, end) = range.split_once("..").expect("RANDOM_KERNELS=FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn check(style: Style, seeds: Range<u64>) {
    let session = Session::new();
    let mut wrong = Vec::new();
    for seeds in seeds.collect::<Vec<_>>().chunks(KERNELS_IN_A_PROGRAM) {
        let kernels: Vec<_> = seeds.iter().map(|&seed| Kernel::new(seed, style)).collect();
        let source: String = kernels.iter().map(|kernel| kernel.source.as_str()).collect();
        let program = session.build(format!("{}{source}", statement::HELPERS), "-cl-std=CL3.0 -w");
        for (&seed, kernel) in seeds.iter().zip(&kernels) {
            if let Err(difference) = compare(&session, &program, kernel, seed) {
                eprintln!("seed {seed}: {difference}\n{}{}", statement::HELPERS, kernel.source);
                wrong.push(seed);
            }
        }
    }
    assert!(wrong.is_empty(), "wrong seeds: {wrong:?}");
}

fn compare(session: &Session, program: &support::Program, kernel: &Kernel, seed: u64) -> Result<(), String> {
    let native = program.try_kernel(&kernel.name).map_err(|code| format!("error {code}: {}", program.log()))?;
    let random = Random::new(!seed);
    for _ in 0..2 {
        let grid = Grid::new(&random);
        let input: Vec<_> = (0..INPUT_WORDS).map(|_| random.word()).collect();
        let argument = random.word();
        let mut expected = Memory::new(&grid, input.clone(), argument);
        let (output, totals) = (session.buffer(&expected.output), session.buffer(&expected.totals));
        reference::run(&kernel.steps, &grid, &mut expected);

        let (input, zeros) = (session.buffer(&input), session.zeroed::<u32>(grid.items()));
        native.set_all(&[&output, &totals, &input, &zeros, &argument]);
        let [offset, size, group] = [&grid.offset, &grid.size, &grid.group].map(|sizes| &sizes[..grid.dimensions]);
        session
            .queue
            .try_launch(&native, Some(offset), size, Some(group), &[])
            .map_err(|code| format!("error {code}"))?;
        for (name, buffer, expected) in [("out", &output, &expected.output), ("totals", &totals, &expected.totals)] {
            let found = session.read(buffer);
            if let Some(i) = (0..found.len()).find(|&i| found[i] != expected[i]) {
                return Err(format!("{name}[{i}] is {:#x}, not {:#x}, on {grid:?}", found[i], expected[i]));
            }
        }
    }
    Ok(())
}

/// An instruction set above the machine's is lowered to it, so these run anywhere.
macro_rules! at {
    ($($test:ident: $style:ident, $isa:literal, $width:literal, $batch:literal;)*) => {$(
        #[test]
        fn $test() {
            let settings = [("AMDOCL_CPU_ISA", $isa), ("AMDOCL_CPU_WIDTH", $width), ("AMDOCL_CACHE_SIZE", "0")];
            support::isolated(&settings, || check(Style::$style, seeds($batch)));
        }
    )*};
}

at! {
    best_set_width_1: Mixed, "", "1", 0;
    best_set_width_2: Mixed, "", "2", 0;
    best_set_width_4: Mixed, "", "4", 0;
    best_set_width_8: Mixed, "", "8", 0;
    best_set_width_16: Mixed, "", "16", 0;
    best_set_width_32: Mixed, "", "32", 0;
    avx2_width_8: Mixed, "avx2", "8", 1;
    avx2_own_choice: Mixed, "avx2", "", 1;
    sse4_width_8: Mixed, "sse4", "8", 2;
    sse2_width_4: Mixed, "sse2", "4", 3;
    barriers_width_1: Barriers, "", "1", 0;
    barriers_width_2: Barriers, "", "2", 0;
    barriers_width_4: Barriers, "", "4", 0;
    barriers_width_8: Barriers, "", "8", 0;
    barriers_width_16: Barriers, "", "16", 0;
    barriers_width_32: Barriers, "", "32", 0;
    avx2_barriers: Barriers, "avx2", "8", 1;
}

#[test]
fn simulated_gpu() {
    support::simulated("gfx1100", &[], || {
        [Style::Mixed, Style::Barriers].into_iter().for_each(|style| check(style, seeds(0)))
    });
}
