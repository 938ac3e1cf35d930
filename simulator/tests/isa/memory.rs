//! Address spaces, atomics, barriers and the shape of the grid.

use amdocl_sim::isa::{Launch, Progress};

use crate::cards;

#[test]
fn every_width_passes_through_every_space() {
    let types = [("char", 1), ("ushort", 2), ("uint", 4), ("ulong", 8), ("Three", 12), ("uint4", 16)];
    let mut source = String::from(
        "typedef struct { uint words[3]; } Three;
        __attribute__((noinline)) generic void *hide(generic void *p) { __asm__(\"\" : \"+v\"(p)); return p; }
        #define REVERSE(T) kernel void reverse_##T(global T *p, long zero) { \\
            local T shared[64]; T own[9]; uint i = LOCAL_ID, k = i % 9; \\
            own[k] = p[ID]; \\
            shared[i] = own[k + zero]; \\
            BARRIER; \\
            own[k + zero] = shared[63 - i]; \\
            BARRIER; \\
            generic T *any = hide(i % 3 == 0 ? (generic T *)&own[(k + 1) % 9] : i % 3 == 1 ? (generic T *)&shared[i] : (generic T *)&p[ID]); \\
            *any = *(generic T *)hide(&own[k]); \\
            p[ID] = *(generic T *)hide(any); \\
        }\n",
    );
    source.extend(types.map(|(name, _)| format!("REVERSE({name})\n")));
    for (mut card, _) in cards(&source) {
        for (name, size) in types {
            let bytes: Vec<u8> = (0..128 * size).map(|index| (index * 7 % 251) as u8).collect();
            let address = card.upload(&bytes);
            card.run(&format!("reverse_{name}"), 128, &[address, 0]);
            let expected: Vec<u8> =
                bytes.chunks(64 * size).flat_map(|group| group.rchunks(size).flatten()).copied().collect();
            assert_eq!(card.download::<u8>(address, bytes.len()), expected, "{name}");
        }
    }
}

#[test]
fn scratch_takes_any_offset_and_alignment() {
    let source = "typedef struct __attribute__((packed)) { uint3 words; } Loose;
    kernel void shuffle(global uchar *p) {
        uchar own[48];
        global uchar *mine = p + 48 * ID;
        __builtin_memcpy(own, mine, 48);
        uint3 words = ((volatile Loose *)(own + ID % 7))->words;
        ushort pair = *(volatile ushort __attribute__((aligned(1))) *)(own + 40 + ID % 5);
        *(volatile uint2 __attribute__((aligned(1))) *)(own + 21 + ID % 6) = words.yz;
        *(volatile ushort __attribute__((aligned(1))) *)(own + ID % 9) = pair;
        __builtin_memcpy(mine, own, 48);
    }";
    for (mut card, _) in cards(source) {
        let mut bytes: Vec<u8> = (0..64 * 48).map(|index| (index % 251) as u8).collect();
        let address = card.upload(&bytes);
        card.run("shuffle", 64, &[address]);
        for (id, own) in bytes.chunks_mut(48).enumerate() {
            own.copy_within(id % 7 + 4..id % 7 + 12, 21 + id % 6);
            own.copy_within(40 + id % 5..42 + id % 5, id % 9);
        }
        assert_eq!(card.download::<u8>(address, bytes.len()), bytes);
    }
}

#[test]
fn registers_are_indexed_and_spilled() {
    let source = r#"
    kernel void index(global uint16 *p, ulong at) { uint16 v = p[ID]; v[(int)at] = v[(int)at + 2] + 1; p[ID] = v; }
    kernel void spill(global uint *p) {
    #if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__)
        uint held;
        __asm__ volatile("" : "=a"(held) : "0"(p[ID] + 1));
        __asm__ volatile("v_mov_b32 v0, 0" ::: "v0");
        p[ID] = held;
    #else
        p[ID]++;
    #endif
    }"#;
    for (mut card, _) in cards(source) {
        let mut values: Vec<u32> = (0..64 * 16).collect();
        let address = card.upload(&values);
        card.run("index", 64, &[address, 5]);
        values.chunks_mut(16).for_each(|vector| vector[5] = vector[7] + 1);
        assert_eq!(card.download::<u32>(address, values.len()), values);
        assert!(card.map("spill", &values).iter().zip(&values).all(|(new, old)| *new == old + 1));
    }
}

#[test]
fn scattered_accesses_and_pairs_in_lds() {
    let source = "kernel void scatter(global uint *p) {
        local uint shared[512];
        uint i = LOCAL_ID;
        shared[i] = p[i * 37 % 64 * 20], shared[i + 64] = 2, shared[i + 448] = 3;
        BARRIER;
        if (i % 5) p[i * 11 % 64 * 20 + 1] = shared[i] + shared[i + 1] * shared[i + 448];
    }";
    for (mut card, _) in cards(source) {
        let mut values: Vec<u32> = (0..1280).collect();
        let address = card.upload(&values);
        card.run("scatter", 64, &[address]);
        let shared = |i: usize| if i < 64 { (i * 37 % 64 * 20) as u32 } else { 2 };
        (0..64).filter(|i| i % 5 != 0).for_each(|i| values[i * 11 % 64 * 20 + 1] = shared(i) + 3 * shared(i + 1));
        assert_eq!(card.download::<u32>(address, 1280), values);
    }
}

#[test]
fn a_buffer_ends_where_its_descriptor_says() {
    let source = "kernel void shift(global uint *p) {
        __amdgpu_buffer_rsrc_t buffer = __builtin_amdgcn_make_buffer_rsrc((generic void *)p, 0, 4 * 20, 0x31004000);
        uint2 pair = __builtin_amdgcn_raw_buffer_load_b64(buffer, 4 * ID, 0, 0);
        __builtin_amdgcn_raw_buffer_store_b32(pair.y, buffer, 4 * ID, 0, 0);
    }";
    for (mut card, _) in cards(source) {
        let expected: Vec<u32> = (1..20).chain([0]).chain(20..32).collect();
        assert_eq!(card.map("shift", &(0..32).collect::<Vec<u32>>()), expected);
    }
}

#[test]
fn atomics_combine_every_lane() {
    type Combine = fn(i64, i64) -> i64;
    let cases: [(&str, Combine); 7] = [
        ("add", i64::wrapping_add),
        ("sub", i64::wrapping_sub),
        ("and", |a, b| a & b),
        ("or", |a, b| a | b),
        ("xor", |a, b| a ^ b),
        ("min", i64::min),
        ("max", i64::max),
    ];
    let mut source = String::from(
        "#define FOLD(T, op) kernel void op##_##T(global long *p) { \\
            local T shared; global T *cell = (global T *)&p[64]; \\
            shared = *cell; \\
            BARRIER; \\
            __atomic_fetch_##op(cell, (T)p[ID], __ATOMIC_RELAXED); \\
            __atomic_fetch_##op(&shared, (T)p[ID], __ATOMIC_RELAXED); \\
            BARRIER; \\
            p[65] = shared, p[66] = __atomic_load_n(cell, __ATOMIC_RELAXED); \\
        }
        kernel void tickets(global uint *p) {
            uint seen = 0;
            while (!__atomic_compare_exchange_n(&p[0], &seen, seen + 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
            p[2 + seen] = __atomic_fetch_add(&p[1], 1, __ATOMIC_RELAXED);
        }\n",
    );
    source.extend(cases.map(|(name, _)| format!("FOLD(int, {name}) FOLD(long, {name})\n")));
    for (mut card, _) in cards(&source) {
        for ((name, combine), (format, spare)) in
            cases.into_iter().flat_map(|case| [(case, ("int", 32)), (case, ("long", 0))])
        {
            let values: Vec<i64> =
                (1..68).map(|i: i64| (i.wrapping_mul(0x1234_5678_9abc_def1) & !0xf00 | 0xf0) >> spare).collect();
            let address = card.upload(&values);
            card.run(&format!("{name}_{format}"), 64, &[address]);
            let expected = values[..64].iter().copied().fold(values[64], combine) << spare >> spare;
            assert_eq!(card.download::<i64>(address + 8 * 65, 2), [expected; 2], "{name} of {format}");
        }
        let address = card.upload(&[0u32; 202]);
        card.run("tickets", 200, &[address]);
        let mut tickets = card.download::<u32>(address + 8, 200);
        tickets.sort();
        assert_eq!(tickets, (0..200).collect::<Vec<_>>());
    }
}

#[test]
fn a_wave_that_spins_lets_later_waves_and_groups_run() {
    let source = "kernel void relay(global uint *turn) {
        if (LOCAL_ID % __builtin_amdgcn_wavefrontsize() != 0) return;
        while (__atomic_load_n(turn, __ATOMIC_ACQUIRE) != ID + __builtin_amdgcn_wavefrontsize());
        __atomic_store_n(turn, ID, __ATOMIC_RELEASE);
    }";
    for (mut card, _) in cards(source) {
        let turn = card.upload(&[640u32]);
        card.run("relay", 640, &[turn]);
        assert_eq!(card.download::<u32>(turn, 1), [0]);
    }
}

#[test]
fn groups_at_the_edge_of_the_grid_are_cut() {
    let source = "#define AT(d, size) (__builtin_amdgcn_workgroup_id_##d() * size + __builtin_amdgcn_workitem_id_##d())
    kernel void count(global uint *p) { p[(AT(z, 3) * 8 + AT(y, 5)) * 16 + AT(x, 7)] += 1; BARRIER; }";
    for (mut card, _) in cards(source) {
        let address = card.upload(&[0u32; 16 * 8 * 6]);
        let launch = Launch { group_size: [7, 5, 3], grid_size: [10, 7, 4], ..card.launch("count", 1, &[address]) };
        assert_eq!(card.dispatch(launch), Ok(Progress::Finished));
        let expected: Vec<u32> =
            (0..16 * 8 * 6).map(|i| u32::from(i % 16 < 10 && i / 16 % 8 < 7 && i / 128 < 4)).collect();
        assert_eq!(card.download::<u32>(address, expected.len()), expected);
    }
}
