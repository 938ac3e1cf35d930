//! What a card does not promise, the interpreter does not give.

use std::collections::HashSet;

use amdocl_sim::isa::{Access, FaultKind, Launch, Scratch};

use crate::card::Card;
use crate::cards;

#[test]
fn registers_lds_and_scratch_start_as_noise() {
    let source = r#"
        kernel void vector(global uint *p) { uint v; __asm__ volatile("v_mov_b32 %0, v20" : "=v"(v) :: "v20"); p[ID] = v; }
        kernel void scalar(global uint *p) { uint v; __asm__ volatile("s_mov_b32 %0, s40" : "=s"(v)); p[ID] = v; }
        kernel void lds(global uint *p) { volatile local uint s[64]; p[ID] = s[LOCAL_ID]; s[LOCAL_ID] = 0; }
        kernel void scratch(global uint *p) { volatile uint own[4]; p[ID] = own[ID % 4]; own[ID % 4] = 0; }"#;
    for (mut card, _) in cards(source) {
        for kernel in ["vector", "scalar", "lds", "scratch"] {
            let seen: HashSet<u32> = card.map(kernel, &[0; 1024]).into_iter().collect();
            assert!(seen.len() >= 16 && !seen.contains(&0), "{kernel}");
        }
    }
}

#[test]
fn approximate_instructions_are_often_one_ulp_off_and_never_more() {
    type Exact = fn(f64) -> f64;
    let cases: [(&str, Exact); 6] = [
        ("rcpf", f64::recip),
        ("sqrtf", f64::sqrt),
        ("rsqf", |x| x.powf(-0.5)),
        ("exp2f", f64::exp2),
        ("logf", f64::log2),
        ("sinf", |x| (x * std::f64::consts::TAU).sin()),
    ];
    let kernel =
        |(name, _)| format!("kernel void use_{name}(global float *p) {{ p[ID] = __builtin_amdgcn_{name}(p[ID]); }}");
    let mut card = Card::new(&cases.map(kernel).concat(), "gfx1100", 32, &[]);
    let inputs: Vec<f32> = (1..1000).map(|i| i as f32 * 0.012347).collect();
    for (name, exact) in cases {
        let results = card.map(&format!("use_{name}"), &inputs);
        let distance = |(x, y): (&f32, f32)| (exact((*x).into()) as f32).to_bits().abs_diff(y.to_bits());
        let distances: Vec<u32> = inputs.iter().zip(results).map(distance).collect();
        assert_eq!(distances.iter().max(), Some(&1), "{name}");
        assert!(distances.iter().sum::<u32>() > 300, "{name}");
    }
    assert_eq!(card.map("use_rcpf", &[4.0, 1e-38, 3e38]), [0.25, f32::INFINITY, 0.0]);
}

#[test]
fn the_mode_register_decides_denormals_and_rounding() {
    let source = r#"
        kernel void halve(global float *p) { p[ID] *= 0.5f; }
        kernel void upwards(global float *p) {
            __asm__ volatile("s_round_mode 1\n v_add_f32 %0, 1.0, %0\n s_round_mode 0" : "+v"(p[ID]));
        }"#;
    let inputs = [f32::MIN_POSITIVE, -1e-40, 3.0];
    let mut keeping = Card::new(source, "gfx1100", 32, &[]);
    assert_eq!(keeping.map("halve", &inputs), inputs.map(|x| x * 0.5));
    assert_eq!(keeping.map("upwards", &[1e-20f32, -1e-20]), [1f32.next_up(), 1.0]);
    let flushed = Card::new(source, "gfx1100", 32, &["-cl-denorms-are-zero"]).map("halve", &inputs.map(f32::to_bits));
    assert_eq!(flushed, [0.0, -0.0, 1.5].map(f32::to_bits));
}

#[test]
fn old_code_runs_until_the_cache_is_invalidated() {
    let mut card = Card::new("kernel void mark(global uint *p) { p[ID] = 0x11223344; }", "gfx1100", 32, &[]);
    assert_eq!(card.map("mark", &[0u32]), [0x1122_3344]);
    let entry = card.symbol("mark");
    let literal = card.download::<u32>(entry, 32).iter().position(|&word| word == 0x1122_3344).unwrap();
    card.memory.at(entry + 4 * literal as u64, 4).unwrap().fill(0x55);
    assert_eq!(card.map("mark", &[0u32]), [0x1122_3344]);
    card.code.invalidate();
    assert_eq!(card.map("mark", &[0u32]), [0x5555_5555]);
}

const SPILL: &str = "kernel void spill() { volatile uint own[4]; own[ID % 4] = 100 + ID; }";

#[test]
fn the_highest_scratch_slot_must_be_mapped() {
    for (mut card, _) in cards(SPILL) {
        let launch = card.launch("spill", 1, &[]);
        let one_too_many = Scratch { waves: launch.scratch.waves + 1, ..launch.scratch };
        let address = launch.scratch.base + u64::from(launch.scratch.waves) * launch.scratch.wave_bytes;
        let fault = card.dispatch(Launch { scratch: one_too_many, ..launch }).unwrap_err();
        assert_eq!(fault.kind, FaultKind::Page { address, access: Access::Write });
    }
}

#[test]
fn scratch_lies_in_the_queues_memory_with_the_lanes_interleaved() {
    for (mut card, size) in cards(SPILL) {
        let Scratch { base, wave_bytes, waves, .. } = card.launch("spill", size, &[]).scratch;
        card.run("spill", size, &[]);
        let slot = card.download::<u32>(base + u64::from(waves - 1) * wave_bytes, 4 * size);
        assert!((0..size).all(|lane| slot[lane % 4 * size + lane] == 100 + lane as u32), "{slot:?}");
    }
}

#[test]
fn gfx9_and_gfx10_reach_scratch_through_the_queues_descriptor() {
    const ADD_TID_ENABLE: u32 = 1 << 23;
    const INDEX_STRIDE: u32 = 1 << 21;
    const OOB_SELECT: u32 = 1 << 29;
    for (chip, size, mistake) in
        [("gfx906", 64, INDEX_STRIDE), ("gfx90a", 64, INDEX_STRIDE), ("gfx1030", 32, OOB_SELECT)]
    {
        let mut card = Card::new(SPILL, chip, size, &[]);
        let mut run_with = |word: usize, flipped: u32| {
            let mut launch = card.launch("spill", 64, &[]);
            launch.scratch.descriptor[word] ^= flipped;
            format!("{:?}", card.dispatch(launch))
        };
        assert_eq!(run_with(0, 0), "Ok(Finished)");
        assert!(run_with(0, 1 << 24).contains("where the wave's slot is"), "{chip}");
        for (word, flipped) in [(1, 1 << 31), (3, ADD_TID_ENABLE), (3, mistake)] {
            assert!(run_with(word, flipped).contains("does not describe scratch"), "{chip}: {flipped:#x}");
        }
    }
}
