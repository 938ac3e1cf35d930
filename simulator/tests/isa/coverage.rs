//! Every opcode that LLVM knows is decoded, apart from a stated list.

use std::collections::BTreeSet;

use amdocl_sim::isa::{Isa, undecodable};

/// Each encoding's words with opcode 0, then the position and width of its opcode.
type Encodings = &'static [(u64, u32, u32)];

const EVERY_FAMILY: Encodings = &[
    (0xbe80_0000, 8, 8),  // SOP1
    (0x8000_0000, 23, 6), // SOP2
    (0xbf00_0000, 16, 7), // SOPC
    (0xb000_0001, 23, 5), // SOPK
    (0xbf80_0001, 16, 7), // SOPP
    (0x7e00_0100, 9, 8),  // VOP1
    (0x0000_0100, 25, 6), // VOP2
    (0x7c00_0100, 17, 8), // VOPC
];

const GFX9: Encodings = &[
    (0xc002_0000, 18, 8),            // SMEM
    (0x0006_0600_7e00_00f9, 9, 8),   // VOP1 with SDWA
    (0x0606_0600_0000_00f9, 25, 6),  // VOP2 with SDWA
    (0x0606_0000_7c00_00f9, 17, 8),  // VOPC with SDWA
    (0x0000_0100_d000_0000, 16, 10), // VOP3
    (0x1802_0100_d380_4000, 16, 7),  // VOP3P
    (0x1c02_0100_d380_4000, 16, 7),  // VOP3P with three sources
    (0xd800_0000, 17, 8),            // DS
    (0xdc00_0000, 18, 7),            // flat
    (0xdc01_0000, 18, 7),            // flat, returning
    (0xdc00_4000, 18, 7),            // scratch
    (0x007f_0000_dc00_8000, 18, 7),  // global
    (0x007f_0000_dc01_8000, 18, 7),  // global, returning
    (0xe000_0000, 18, 7),            // MUBUF
    (0xe000_4000, 18, 7),            // MUBUF, returning
];

const FROM_GFX10: Encodings = &[
    (0x0000_0100_d400_0000, 16, 10), // VOP3
    (0x0000_0100_d400_007e, 16, 10), // VOP3, writing EXEC
    (0x1802_0100_cc00_4000, 16, 7),  // VOP3P
    (0x1c02_0100_cc00_4000, 16, 7),  // VOP3P with three sources
    (0xd800_0000, 18, 8),            // DS
];

const GFX10: Encodings = &[
    (0xf400_0000, 18, 8),           // SMEM
    (0x0006_0600_7e00_00f9, 9, 8),  // VOP1 with SDWA
    (0x0606_0600_0000_00f9, 25, 6), // VOP2 with SDWA
    (0x0606_0000_7c00_00f9, 17, 8), // VOPC with SDWA
    (0x007d_0000_dc00_0000, 18, 7), // flat
    (0x007d_0000_dc01_0000, 18, 7), // flat, returning
    (0x007d_0000_dc00_4000, 18, 7), // scratch
    (0x007d_0000_dc00_8000, 18, 7), // global
    (0x007d_0000_dc01_8000, 18, 7), // global, returning
    (0xe000_0000, 18, 8),           // MUBUF
    (0xe000_4000, 18, 8),           // MUBUF, returning
];

const GFX11: Encodings = &[
    (0xf400_0000, 18, 8),           // SMEM
    (0x0000_0101_c800_0100, 17, 9), // VOPD
    (0x007c_0000_dc00_0000, 18, 7), // flat
    (0x007c_0000_dc00_4000, 18, 7), // flat, returning
    (0x007c_0000_dc01_0000, 18, 7), // scratch
    (0x007c_0000_dc02_0000, 18, 7), // global
    (0x007c_0000_dc02_4000, 18, 7), // global, returning
    (0xe000_0000, 18, 8),           // MUBUF
    (0xe000_4000, 18, 8),           // MUBUF, returning
];

const GFX12: Encodings = &[
    (0xf400_0000, 13, 6),           // SMEM
    (0x0000_0101_c800_0100, 17, 9), // VOPD
    (0xec00_007c, 14, 8),           // flat
    (0x0010_0000_ec00_007c, 14, 8), // flat, returning
    (0xed00_007c, 14, 8),           // scratch
    (0xee00_007c, 14, 8),           // global
    (0x0010_0000_ee00_007c, 14, 8), // global, returning
    (0x0080_0000_c400_0000, 14, 8), // buffer
    (0x0090_0000_c400_0000, 14, 8), // buffer, returning
];

const S_NOP: u32 = 0xbf80_0000;

/// Parts of the names of instructions that are left out.
#[rustfmt::skip]
const LEFT_OUT: &[&str] = &[
    // Graphics
    "_format_", "v_cube", "v_mullit", "ds_bvh", "v_screen_partition", "v_cvt_pkaccum", "v_exp_legacy", "v_log_legacy",
    // Matrices, and formats that OpenCL does not have
    "wmma", "mfma", "_tr_", "bf16", "fp8", "bf8", "v_cvt_scalef32", "v_cvt_sr_", "v_prng", "atomic_pk_add", "ds_pk_add",
    "qsad",
    // What only assembly uses
    "ds_append", "ds_consume", "ds_wrap", "ds_condxchg", "_addtid", "ds_storexchg_2addr", "ds_wrxchg2", "_src2_",
    "_load_lds_", "_block", "_ordered_add", "movrelsd", "v_swaprel", "s_subvector", "s_atc_probe", "s_setkill",
    "s_setvskip", "s_alloc_vgpr", "_fork", "s_cbranch_join", "s_rfe_restore", "s_get_waveid", "s_set_gpr_idx_idx",
    "s_set_gpr_idx_mode", "s_store", "s_buffer_store", "s_atomic", "s_buffer_atomic", "s_scratch", "s_dcache_discard",
    // Known in part
    "s_sendmsg", "s_barrier_", "s_get_barrier_state",
];

#[test]
fn only_the_listed_instructions_are_unknown() {
    let mut unknown = BTreeSet::new();
    for chip in
        ["gfx900", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"]
    {
        let encodings = match &chip[..5] {
            "gfx10" => [EVERY_FAMILY, FROM_GFX10, GFX10].concat(),
            "gfx11" => [EVERY_FAMILY, FROM_GFX10, GFX11].concat(),
            "gfx12" => [EVERY_FAMILY, FROM_GFX10, GFX12].concat(),
            _ => [EVERY_FAMILY, GFX9].concat(),
        };
        let isa = Isa::of(chip).unwrap();
        for (base, position, width) in encodings {
            // The third word serves as a literal, as the end of a gfx12 memory instruction, or as an instruction.
            let words = |opcode: u64| [(base | opcode << position) as u32, (base >> 32) as u32, 0, S_NOP];
            let code: Vec<u32> = (0..1 << width).flat_map(words).collect();
            for &size in isa.wave_sizes() {
                let texts = undecodable(bytemuck::cast_slice(&code), isa, size == 64).unwrap();
                unknown.extend(texts.iter().filter_map(|text| text.split(' ').next()).map(String::from));
            }
        }
    }
    let unlisted: Vec<_> = unknown.iter().filter(|name| !LEFT_OUT.iter().any(|part| name.contains(part))).collect();
    assert!(unlisted.is_empty(), "{unlisted:?}");
    let outdated: Vec<_> = LEFT_OUT.iter().filter(|part| !unknown.iter().any(|name| name.contains(*part))).collect();
    assert!(outdated.is_empty(), "{outdated:?}");
}
