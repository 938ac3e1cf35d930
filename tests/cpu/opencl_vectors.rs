//! OpenCL vectors of every size, by every route through memory, both packed and split into components.

use crate::support::{self, Plain, Session};

const ITEMS: usize = 74;
const GROUP: usize = 37;

const SOURCE: &str = "
    #define JOIN(a, b) a##b
    #define OF(name) JOIN2(name, N)
    #define JOIN2(a, b) JOIN(a, b)
    kernel void k(global T *out, global const T *in, global const uint *places, int last) {
        int i = get_global_id(0), place = places[i];
        OF(T) a = OF(vload)(i, in), gathered = OF(vload)(place, in), overlapping = OF(vload)(0, in + 3 * i);
        OF(T) clamped = OF(vload)(max(i - 5, 0), in), reversed = OF(vload)(last - i, in), shared = OF(vload)(i / 32, in);
        for (int round = 0; round < i % 3; round++) a = a * gathered + overlapping;
        a.s1 = place;
        a = (OF(T))(a.hi, a.lo) + (OF(T))(a.s0) + shared;
        a = clamped > overlapping ? a / (reversed | (T)1) : max(a, reversed);
        if (i % 5) OF(vstore)(a, i, out);
        else OF(vstore)(a + gathered, last + 1 + place, out);
    }";

/// What the kernel gives for vectors of `count` elements that wrap at `top`.
fn expected(input: &[u64], places: &[u32], count: usize, top: u64) -> Vec<u64> {
    let mut out = vec![0; 2 * ITEMS * count];
    for (i, place) in places.iter().map(|&place| place as usize).enumerate() {
        let [own, gathered, clamped, reversed, shared] =
            [i, place, i.saturating_sub(5), ITEMS - 1 - i, i / 32].map(|index| &input[index * count..]);
        let overlapping = &input[3 * i..];
        let rounds =
            |c: usize| (0..i % 3).fold(own[c], |a, _| a.wrapping_mul(gathered[c]).wrapping_add(overlapping[c]));
        let a = |c: usize| if c == 1 { place as u64 } else { rounds(c) };
        for c in 0..count {
            let sum = a((c + count / 2) % count).wrapping_add(a(0)).wrapping_add(shared[c]) & top;
            let result = if clamped[c] > overlapping[c] { sum / (reversed[c] | 1) } else { sum.max(reversed[c]) };
            match i % 5 {
                0 => out[(ITEMS + place) * count + c] = result.wrapping_add(gathered[c]) & top,
                _ => out[i * count + c] = result,
            }
        }
    }
    out
}

fn check<T: Plain + Into<u64> + TryFrom<u64>>(session: &Session, name: &str, counts: &[usize]) {
    let top = u64::MAX >> (64 - 8 * size_of::<T>());
    let input: Vec<_> =
        (1..=16 * ITEMS as u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) & top).collect();
    let places: Vec<_> = (0..ITEMS as u32).map(|i| i * 31 % ITEMS as u32).collect();
    let narrow: Vec<T> = input.iter().filter_map(|&value| value.try_into().ok()).collect();
    for &count in counts {
        let out = session.zeroed::<T>(2 * ITEMS * count);
        let kernel = session.build(SOURCE, &format!("-DT={name} -DN={count}")).kernel("k");
        let (given, at, last) = (session.buffer(&narrow), session.buffer(&places), ITEMS as i32 - 1);
        session.run(&kernel, &[&out, &given, &at, &last], &[ITEMS], Some(&[GROUP]));
        let found: Vec<u64> = session.read(&out).into_iter().map(Into::into).collect();
        assert_eq!(found, expected(&input, &places, count, top), "{name}{count}");
    }
}

macro_rules! at {
    ($($test:ident: $isa:literal, $width:literal;)*) => {$(
        #[test]
        fn $test() {
            support::isolated(&[("AMDOCL_CPU_ISA", $isa), ("AMDOCL_CPU_WIDTH", $width)], || {
                let session = Session::new();
                check::<u8>(&session, "uchar", &[2, 4, 16]);
                check::<u16>(&session, "ushort", &[4, 8]);
                check::<u32>(&session, "uint", &[2, 4, 16]);
                check::<u64>(&session, "ulong", &[2, 16]);
            });
        }
    )*};
}

at! {
    own_choice: "", "";
    two_lanes: "", "2";
    four_lanes_avx2: "avx2", "4";
    eight_lanes_avx2: "avx2", "8";
    two_lanes_sse2: "sse2", "2";
    sixteen_lanes: "", "16";
}
