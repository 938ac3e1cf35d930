//! Every opcode that LLVM knows is decoded, apart from a stated list.

use std::collections::BTreeSet;

use amdocl_sim::isa::undecodable;

/// Each encoding's words with opcode 0, then the position and width of its opcode.
const ENCODINGS: &[(u64, u32, u32)] = &[
    (0xbe80_0000, 8, 8),             // SOP1
    (0x8000_0000, 23, 6),            // SOP2
    (0xbf00_0000, 16, 7),            // SOPC
    (0xb000_0001, 23, 5),            // SOPK
    (0xbf80_0001, 16, 7),            // SOPP
    (0xf400_0000, 18, 8),            // SMEM
    (0x7e00_0100, 9, 8),             // VOP1
    (0x0000_0100, 25, 6),            // VOP2
    (0x7c00_0100, 17, 8),            // VOPC
    (0x0000_0100_d400_0000, 16, 10), // VOP3
    (0x0000_0100_d400_007e, 16, 10), // VOP3, writing EXEC
    (0x1802_0100_cc00_4000, 16, 7),  // VOP3P
    (0x1c02_0100_cc00_4000, 16, 7),  // VOP3P with three sources
    (0x0000_0101_c800_0100, 17, 9),  // VOPD
    (0xd800_0000, 18, 8),            // DS
    (0x007c_0000_dc00_0000, 18, 7),  // flat
    (0x007c_0000_dc00_4000, 18, 7),  // flat, returning
    (0x007c_0000_dc01_0000, 18, 7),  // scratch
    (0x007c_0000_dc02_0000, 18, 7),  // global
    (0x007c_0000_dc02_4000, 18, 7),  // global, returning
    (0xe000_0000, 18, 8),            // MUBUF
    (0xe000_4000, 18, 8),            // MUBUF, returning
];

/// Parts of the names of instructions that are left out, or like `s_sendmsg` known only in part.
const LEFT_OUT: &[&str] = &[
    "_format_",
    "v_cube",
    "v_mullit",
    "ds_bvh",
    "ds_append",
    "ds_consume",
    "ds_wrap",
    "ds_condxchg",
    "_addtid_",
    "ds_storexchg_2addr",
    "v_wmma",
    "v_dot2_bf16",
    "qsad",
    "movrelsd",
    "v_swaprel",
    "s_subvector",
    "s_atc_probe",
    "s_setkill",
    "s_sendmsg",
];

#[test]
fn only_the_listed_instructions_are_unknown() {
    for wave64 in [false, true] {
        let mut unknown = BTreeSet::new();
        for &(base, position, width) in ENCODINGS {
            // Two words of s_nop follow, to serve as a literal or to stand alone.
            let nops = [0xbf80_0000u32; 2];
            let words = |opcode: u64| [(base | opcode << position) as u32, (base >> 32) as u32, nops[0], nops[1]];
            let code: Vec<u32> = (0..1 << width).flat_map(words).collect();
            let texts = undecodable(bytemuck::cast_slice(&code), wave64).unwrap();
            unknown.extend(texts.iter().filter_map(|text| text.split(' ').next()).map(String::from));
        }
        let unlisted: Vec<_> = unknown.iter().filter(|name| !LEFT_OUT.iter().any(|part| name.contains(part))).collect();
        assert!(unlisted.is_empty(), "{unlisted:?}");
        let outdated: Vec<_> =
            LEFT_OUT.iter().filter(|part| !unknown.iter().any(|name| name.contains(*part))).collect();
        assert!(outdated.is_empty(), "{outdated:?}");
    }
}
