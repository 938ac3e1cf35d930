//! Behaviour that compiled C cannot show, or shows only by chance.

use crate::card::Card;

/// Instructions, what their operands `%0`, `%1` and `%2` hold before, and what `%0` holds after.
type Case = (&'static str, [u32; 3], u32);

const ONE: u32 = 1f32.to_bits();
const TWO: u32 = 2f32.to_bits();
const SIGNALING_NAN: u32 = 0x7f80_0001;

fn check(chip: &'static str, wave_size: usize, cases: &[Case]) {
    let kernel = |(index, (code, [a, b, c], _)): (usize, &Case)| {
        let code = code.replace(';', "\\n");
        format!(
            r#"kernel void k{index}(global uint *p) {{
                uint a = {a}u;
                __asm__ volatile("{code}" : "+&v"(a) : "v"({b}u), "v"({c}u) : "vcc", "s20", "s21", "scc");
                p[ID] = a;
            }}"#
        )
    };
    let mut card = Card::new(&cases.iter().enumerate().map(kernel).collect::<String>(), chip, wave_size, &[]);
    for (index, (code, _, expected)) in cases.iter().enumerate() {
        assert_eq!(card.map(&format!("k{index}"), &[0u32]), [*expected], "{code} on {chip}");
    }
}

#[test]
fn gfx11_scales_clamps_and_flags_as_cards_do() {
    let flag = "v_div_scale_f32 %0, vcc_lo, %1, %2, %1; v_mov_b32 %0, vcc_lo";
    let cases = [
        (flag, [0, ONE, TWO], 0),
        (flag, [0, 0, ONE], 1),
        (flag, [0, ONE, 0], 1),
        (flag, [0, f32::MIN_POSITIVE.to_bits(), ONE], 1),
        ("v_add_f32 %0, %1, %2 mul:4", [0, ONE, ONE], TWO),
        ("s_mov_b32 vcc_lo, 1; v_add_co_ci_u32 %0, vcc_lo, %1, %2, vcc_lo clamp", [0, !0, 5], !0),
        ("s_mov_b32 vcc_lo, 1; v_sub_co_ci_u32 %0, vcc_lo, %1, %2, vcc_lo clamp", [9, 5, 5], 0),
    ];
    check("gfx1100", 32, &cases);
}

#[test]
fn most_16_bit_results_clear_the_other_half_on_gfx9_alone() {
    let before = [0x1234_5678, 0xaaaa_0003, 0xbbbb_0004];
    let gfx9 = [
        ("v_mul_lo_u16 %0, %1, %2", before, 12),
        ("v_mad_legacy_u16 %0, %1, %2, 1", before, 13),
        ("v_mad_u16 %0, %1, %2, 1", before, 0x1234_000d),
    ];
    check("gfx906", 64, &gfx9);
    check("gfx1030", 32, &[("v_mul_lo_u16 %0, %1, %2", before, 0x1234_000c)]);
}

#[test]
fn sdwa_selects_and_places_bytes_and_words() {
    let before = [0x1234_5678, 0x00f0_0000, 0x0003_0000];
    let cases = [
        ("v_or_b32_sdwa %0, sext(%1), %2 src0_sel:BYTE_2 src1_sel:WORD_1", before, 0xffff_fff3),
        ("v_mov_b32_sdwa %0, %1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_2", before, 0x1234_f078),
        ("v_mov_b32_sdwa %0, %1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_2", before, 0xffff_f000),
        ("v_mov_b32_sdwa %0, %1 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_2", before, 0x00f0_0000),
    ];
    check("gfx906", 64, &cases);
    check("gfx1030", 32, &cases);
}

#[test]
fn gfx9_has_an_unfused_mad_and_a_cmpx_with_two_results() {
    // The product is 1 + 2^-11 + 2^-24, and rounding it loses the last term.
    let (factor, addend) = (ONE | 1 << 11, (-1.0 - 1.0 / 2048.0f32).to_bits());
    let cmpx = "s_mov_b64 s[20:21], exec; v_cmpx_lt_u32 vcc, %1, %2; v_mov_b32 %0, 7; s_mov_b64 exec, s[20:21];\
                v_addc_co_u32 %0, vcc, 0, %0, vcc";
    let cases = [
        ("v_mad_f32 %0, %1, %1, %2", [9, factor, addend], 0),
        ("v_fma_f32 %0, %1, %1, %2", [9, factor, addend], ONE - (24 << 23)),
        (cmpx, [3, 1, 2], 8),
        (cmpx, [3, 2, 1], 3),
    ];
    check("gfx906", 64, &cases);
}

#[test]
fn each_minimum_has_its_own_way_with_a_signaling_nan() {
    let (before, quieted) = ([0, SIGNALING_NAN, ONE], SIGNALING_NAN | 1 << 22);
    check("gfx1100", 32, &[("v_min_f32 %0, %1, %2", before, quieted)]);
    let gfx12 = [("v_min_num_f32 %0, %1, %2", before, ONE), ("v_minimum_f32 %0, %1, %2", before, quieted)];
    check("gfx1201", 32, &gfx12);
}

#[test]
fn a_wave_goes_on_between_signalling_a_barrier_and_waiting_for_it() {
    // The second wave reaches the barrier only after the first has passed its signal.
    let source = "kernel void split(global uint *p) {
        volatile local uint flag, late;
        flag = 0;
        BARRIER;
        if (__builtin_amdgcn_readfirstlane(LOCAL_ID) != 0) {
            while (!flag);
            late = 5;
        }
        __builtin_amdgcn_s_barrier_signal(-1);
        flag = 1;
        __builtin_amdgcn_s_barrier_wait(-1);
        p[ID] = late;
    }";
    assert_eq!(Card::new(source, "gfx1201", 32, &[]).map("split", &[0u32; 64]), [5; 64]);
}
