//! Instructions that cross lanes.

use crate::cards;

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
    ("masked", "B(update_dpp)(7u, v, 0x155, 9, 2, 0)", |id, size| {
        if matches!(id % size, 4..8 | 52..56) { 105 + id / 16 * 16 } else { OLD }
    }),
    ("beside_inactive", "v % 4 != 3 ? B(update_dpp)(7u, v, 0x161, 15, 15, 0) : 0", |id, _| {
        [101 + id, 99 + id, OLD, 0][id % 4]
    }),
    ("eights", "B(mov_dpp8)(v, 01234567)", |id, _| 100 + (id ^ 7)),
    ("across", "B(permlanex16)(7, v, 0x89abcdef, 0x01234567, 0, 0)", |id, _| 100 + (id ^ 31)),
    ("within", "B(permlane16)(7, v, 0x33333333, 0x33333333, 0, 0)", |id, _| 103 + id / 16 * 16),
    ("halves", "B(permlane64)(v)", |id, size| 100 + (id ^ (size - 32))),
    ("pulled", "B(ds_bpermute)(4 * (ID + 1), v)", |id, _| 100 + id / 32 * 32 + (id + 1) % 32),
    ("pushed", "B(ds_permute)(4 * (ID + 1), v)", |id, _| 100 + id / 32 * 32 + (id + 31) % 32),
    ("swizzled", "B(ds_swizzle)(v, 0x401f) + B(ds_swizzle)(v, 0x80aa)", |id, _| 202 + (id ^ 16) + id / 4 * 4),
];

#[test]
fn values_move_between_lanes() {
    let kernel = |(name, value, _): &Case| {
        format!("kernel void {name}(global uint *p) {{ uint v = p[ID]; p[ID] = {value}; }}\n")
    };
    let source =
        String::from("#define B(name) __builtin_amdgcn_##name\n") + &CASES.iter().map(kernel).collect::<String>();
    let values: Vec<u32> = (100..228).collect();
    for (mut card, size) in cards(&source) {
        for (name, _, expected) in CASES {
            let expected: Vec<u32> = (0..values.len()).map(|id| expected(id, size) as u32).collect();
            assert_eq!(card.map(name, &values), expected, "{name} in waves of {size}");
        }
    }
}
