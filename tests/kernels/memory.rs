//! Vector loads and stores, shuffles, asynchronous copies, and the generic address space.

use crate::conversions::MODES;
use crate::numbers::{CHAR, DOUBLE, FLOAT, HALF, Random, Rounding, USHORT, encode, suffix};
use crate::support::Session;
use crate::{OPTIONS, PRAGMAS};

#[test]
fn vectors_pass_unaligned_through_every_address_space() {
    let session = Session::new();
    for (ty, n) in [(CHAR, 3), (USHORT, 16), (HALF, 2), (FLOAT, 4), (DOUBLE, 3), (CHAR, 8)] {
        let t = ty.name;
        let source = format!(
            "{PRAGMAS}kernel void k(constant {t} *in, global {t} *out) {{
                size_t i = get_global_id(0);
                local {t} shared[20 * {n} + 1];
                {t} own[{n} + 1];
                vstore{n}(vload{n}(i, in + 1), i, shared + 1);
                barrier(CLK_LOCAL_MEM_FENCE);
                vstore{n}(vload{n}(19 - i, shared + 1), 0, own + 1);
                vstore{n}(vload{n}(0, (generic {t} *)own + 1), 19 - i, out + 1);
            }}"
        );
        let mut bytes = Random::new().bytes((20 * n + 2) * ty.bytes());
        let out = session.zeroed::<u8>(bytes.len());
        session.run(&session.build(source, OPTIONS).kernel("k"), &[&session.buffer(&bytes), &out], &[20], Some(&[20]));
        bytes[..ty.bytes()].fill(0);
        bytes[(20 * n + 1) * ty.bytes()..].fill(0);
        assert_eq!(session.read(&out), bytes, "{}", ty.vector(n));
    }
}

#[test]
fn every_half_loads_exactly() {
    let session = Session::new();
    let halves: Vec<_> = (0..=u16::MAX).map(|bits| HALF.wrap(bits)).collect();
    for (load, n, stride) in
        [("vload_half", 1, 1), ("vload_half3", 3, 3), ("vloada_half3", 3, 4), ("vload_half8", 8, 8)]
    {
        let (vector, slot) = (FLOAT.vector(n), usize::next_power_of_two(n));
        let source = format!(
            "kernel void k(global half *in, global {vector} *out) {{ out[get_global_id(0)] = {load}(get_global_id(0), in); }}"
        );
        let out = session.zeroed::<u8>(halves.len() / stride * slot * 4);
        let kernel = session.build(source, "").kernel("k");
        session.run(&kernel, &[&session.buffer(&encode(&halves)), &out], &[halves.len() / stride], None);
        for (got, halves) in FLOAT.decode(&session.read(&out)).chunks(slot).zip(halves.chunks(stride)) {
            assert!(got[..n].iter().zip(halves).all(|(&got, half)| got == FLOAT.nearest(half.float())), "{halves:?}");
        }
    }
}

#[test]
fn halves_are_stored_in_every_rounding_mode() {
    const COUNT: usize = 500;
    let session = Session::new();
    let modes = [&MODES[..], &[("", Rounding::Even)]].concat();
    for (ty, store, n, stride) in [(FLOAT, "vstore", 1, 1), (DOUBLE, "vstore", 3, 3), (FLOAT, "vstorea", 3, 4)] {
        let store = |(index, (mode, _))| {
            format!("{store}_half{}{mode}(in[i], i, out + {});", suffix(n), index * COUNT * stride)
        };
        let stores: String = modes.iter().copied().enumerate().map(store).collect();
        let vector = ty.vector(n);
        let source =
            format!("kernel void k(global {vector} *in, global half *out) {{ size_t i = get_global_id(0); {stores} }}");
        let (slot, mut random) = (usize::next_power_of_two(n), Random::new());
        let inputs: Vec<_> = (0..COUNT * slot).map(|_| random.number(ty)).collect();
        let out = session.zeroed::<u8>(2 * modes.len() * COUNT * stride);
        session.run(&session.build(source, "").kernel("k"), &[&session.buffer(&encode(&inputs)), &out], &[COUNT], None);
        for (all, &(name, mode)) in HALF.decode(&session.read(&out)).chunks(COUNT * stride).zip(&modes) {
            for (got, inputs) in all.chunks(stride).zip(inputs.chunks(slot)) {
                let mut wanted: Vec<_> = inputs[..n].iter().map(|input| HALF.round(input.float(), mode)).collect();
                wanted.resize(stride, HALF.wrap(0));
                assert_eq!(got, wanted, "{name} of {inputs:?}");
            }
        }
    }
}

#[test]
fn shuffles_use_the_low_bits_of_the_mask() {
    let source = "kernel void k(global uchar16 *in, global uchar16 *out) {
        size_t i = get_global_id(0);
        out[i] = (uchar16)(shuffle(in[i].s0123, in[i].hi), shuffle2(in[i].lo, in[i].hi, in[i].s89ab),
                           shuffle(in[i], in[i].s01), shuffle2(in[i].s01, in[i].s23, (uchar2)(3, 4)));
    }";
    let (session, bytes) = (Session::new(), Random::new().bytes(16 * 50));
    let out = session.zeroed::<u8>(bytes.len());
    session.run(&session.build(source, "").kernel("k"), &[&session.buffer(&bytes), &out], &[50], None);
    for (got, v) in session.read(&out).chunks(16).zip(bytes.chunks(16)) {
        let pick = |count, mask: &[u8]| mask.iter().map(|&index| v[usize::from(index) % count]).collect::<Vec<_>>();
        assert_eq!(got, [pick(4, &v[8..]), pick(16, &v[8..12]), pick(16, &v[..2]), pick(4, &[3, 4])].concat());
    }
}

#[test]
fn asynchronous_copies_gather_and_scatter() {
    let source = "kernel void k(global int2 *in, global int2 *out, int which) {
        local int2 tile[74];
        event_t events[2];
        prefetch(in, 37);
        events[which] = async_work_group_strided_copy(tile, in, 37, 3, 0);
        events[1 - which] = async_work_group_copy(tile + 37, in, 37, 0);
        wait_group_events(2, events);
        event_t done = async_work_group_strided_copy(out, tile, 74, 2, 0);
        wait_group_events(1, &done);
    }";
    let (session, values) = (Session::new(), (1..=111).collect::<Vec<u64>>());
    let out = session.zeroed::<u64>(148);
    let kernel = session.build(source, "").kernel("k");
    session.run(&kernel, &[&session.buffer(&values), &out, &1i32], &[5, 3], Some(&[5, 3]));
    let tile = values.iter().step_by(3).chain(&values[..37]);
    assert_eq!(session.read(&out), tile.flat_map(|&value| [value, 0]).collect::<Vec<_>>());
}

#[test]
fn generic_pointers_know_their_address_space() {
    let source = "kernel void k(global int *out) {
        local int shared[8];
        int own = 0, i = get_global_id(0);
        generic int *p = i % 3 == 0 ? (generic int *)&out[i] : i % 3 == 1 ? (generic int *)&shared[i] : &own;
        *p = (to_global(p) != NULL) + 2 * (to_local(p) != NULL) + 4 * (to_private(p) != NULL);
        out[i] = *p + 8 * (get_fence(p) == CLK_LOCAL_MEM_FENCE);
    }";
    let session = Session::new();
    let out = session.zeroed::<i32>(7);
    session.run(&session.build(source, OPTIONS).kernel("k"), &[&out], &[7], Some(&[7]));
    assert_eq!(session.read(&out), [1, 10, 4, 1, 10, 4, 1]);
}
