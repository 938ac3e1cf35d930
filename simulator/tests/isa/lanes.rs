//! Instructions that cross lanes.

use crate::TARGETS;
use crate::card::Card;

/// A name, an expression in `v`, and what it gives for a work-item and a wave size. `v` is 100 more than the id.
type Case = (&'static str, &'static str, fn(usize, usize) -> usize);

const OLD: usize = 7;

const CASES: &[Case] = &[
    ("first", "B(readfirstlane)(v)", |id, size| 100 + id / size * size),
    ("chosen", "B(readlane)(v, 63)", |id, size| 100 + (id | (size - 1))),
    ("counted", "B(mbcnt_hi)(~0u, B(mbcnt_lo)(~0u, 0))", |id, size| id % size),
    ("ballot", "__builtin_popcountl(B(ballot_w64)(v % 4 == 0))", |_, size| size / 4),
    ("quad", "B(update_dpp)(7u, v, 0x1b, 15, 15, 0)", |id, _| 100 + (id ^ 3)),
    ("left", "B(update_dpp)(7u, v, 0x102, 15, 15, 0)", |id, _| if id % 16 < 14 { 102 + id } else { OLD }),
    ("right", "v + B(update_dpp)(0u, v, 0x113, 15, 15, 1)", |id, _| if id % 16 < 3 { 100 + id } else { 197 + 2 * id }),
    ("rotated", "B(update_dpp)(7u, v, 0x121, 15, 15, 0)", |id, _| 100 + id / 16 * 16 + (id + 15) % 16),
    ("mirrored", "B(update_dpp)(7u, v, 0x140, 15, 15, 0)", |id, _| 100 + (id ^ 15)),
    ("masked", "B(update_dpp)(7u, v, 0x55, 9, 2, 0)", |id, size| {
        if matches!(id % size, 4..8 | 52..56) { 101 + id / 4 * 4 } else { OLD }
    }),
    ("beside_inactive", "v % 4 != 3 ? B(update_dpp)(7u, v, 0xb1, 15, 15, 0) : 0", |id, _| {
        [101 + id, 99 + id, OLD, 0][id % 4]
    }),
    ("swizzled", "B(ds_swizzle)(v, 0x401f) + B(ds_swizzle)(v, 0x80aa)", |id, _| 202 + (id ^ 16) + id / 4 * 4),
];

const FROM_GFX10: &[Case] = &[
    ("shared", "B(update_dpp)(7u, v, 0x155, 15, 15, 0)", |id, _| 105 + id / 16 * 16),
    ("exchanged", "B(update_dpp)(7u, v, 0x165, 15, 15, 0)", |id, _| 100 + (id ^ 5)),
    ("eights", "B(mov_dpp8)(v, 01234567)", |id, _| 100 + (id ^ 7)),
    ("across", "B(permlanex16)(7, v, 0x89abcdef, 0x01234567, 0, 0)", |id, _| 100 + (id ^ 31)),
    ("within", "B(permlane16)(7, v, 0x33333333, 0x33333333, 0, 0)", |id, _| 103 + id / 16 * 16),
];

const FROM_GFX11: &[Case] = &[("halves", "B(permlane64)(v)", |id, size| 100 + (id ^ (size - 32)))];

const GFX12: &[Case] =
    &[("varying", "B(permlanex16_var)(7, v, ID + 1, 0, 0)", |id, _| 100 + (id & !15 ^ 16) + (id + 1) % 16)];

const GFX9: &[Case] = &[
    ("next_row", "B(update_dpp)(7u, v, 0x142, 15, 15, 0)", |id, _| if id % 64 < 16 { OLD } else { 99 + id / 16 * 16 }),
    ("next_half", "B(update_dpp)(7u, v, 0x143, 15, 15, 0)", |id, _| if id % 64 < 32 { OLD } else { 99 + id / 32 * 32 }),
    ("wave_left", "B(update_dpp)(7u, v, 0x130, 15, 15, 0)", |id, _| if id % 64 == 63 { OLD } else { 101 + id }),
    ("wave_rotated", "B(update_dpp)(v, v, 0x13c, 15, 15, 0)", |id, _| 100 + id / 64 * 64 + (id + 63) % 64),
];

const WITHIN_HALVES: &[Case] = &[
    ("pulled", "B(ds_bpermute)(4 * (ID + 1), v)", |id, _| 100 + id / 32 * 32 + (id + 1) % 32),
    ("pushed", "B(ds_permute)(4 * (ID + 1), v)", |id, _| 100 + id / 32 * 32 + (id + 31) % 32),
];

const ACROSS_HALVES: &[Case] = &[
    ("pulled", "B(ds_bpermute)(4 * (ID + 1), v)", |id, size| 100 + id / size * size + (id + 1) % size),
    ("pushed", "B(ds_permute)(4 * (ID + 1), v)", |id, size| 100 + id / size * size + (id + size - 1) % size),
];

#[test]
fn values_move_between_lanes() {
    let kernel = |(name, value, _): &Case| {
        format!("kernel void {name}(global uint *p) {{ uint v = p[ID]; p[ID] = {value}; }}\n")
    };
    let values: Vec<u32> = (100..228).collect();
    for (chip, size) in TARGETS {
        let cases = match &chip[..5] {
            "gfx10" => [CASES, FROM_GFX10, WITHIN_HALVES].concat(),
            "gfx11" => [CASES, FROM_GFX10, FROM_GFX11, WITHIN_HALVES].concat(),
            "gfx12" => [CASES, FROM_GFX10, FROM_GFX11, GFX12, ACROSS_HALVES].concat(),
            _ => [CASES, GFX9, ACROSS_HALVES].concat(),
        };
        let source =
            String::from("#define B(name) __builtin_amdgcn_##name\n") + &cases.iter().map(kernel).collect::<String>();
        let mut card = Card::new(&source, chip, size, &[]);
        for (name, _, expected) in cases {
            let expected: Vec<u32> = (0..values.len()).map(|id| expected(id, size) as u32).collect();
            assert_eq!(card.map(name, &values), expected, "{name} on {chip} in waves of {size}");
        }
    }
}
