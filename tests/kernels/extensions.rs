//! The extensions that add element-wise functions, copies and clocks.

use crate::OPTIONS;
use crate::elementwise::{Suite, shapes};
use crate::numbers::{CHAR, FLOAT, INT, INTEGERS, Number, Type, UCHAR, UINT, ULONG, USHORT};
use crate::support::Session;

/// The lanes of type `part` that a word is packed from.
fn unpack(word: Number, part: Type) -> impl Iterator<Item = i128> {
    (0..word.ty.bits / part.bits).map(move |index| part.wrap(word.bits >> (index * part.bits)).int())
}

fn pack(ty: Type, part: Type, values: impl Iterator<Item = i128>) -> Number {
    ty.wrap(values.zip(0..).map(|(value, index)| part.wrap(value).bits << (index * part.bits)).sum::<u64>())
}

#[test]
fn bit_fields() {
    let session = Session::new();
    for (ty, width) in shapes(INTEGERS) {
        let (mut suite, bits) = (Suite::new([ty; 3], width), ty.bits);
        suite.add("bit_reverse(a)", ty, move |[a, ..]| ty.wrap(a.bits.reverse_bits() >> (64 - bits)));
        for (offset, count) in [(0, 0), (bits, 0), (0, bits), (3, 1), (2, bits - 3), (bits - 5, 5)] {
            let field = move |a: Number| (i128::from(a.bits) >> offset) & ((1 << count) - 1);
            // The work-item's id keeps the operands from being folded.
            let place = format!("{offset} + (uint)(i >> 20), {count} + (uint)(i >> 20)");
            suite.add(&format!("bitfield_insert(a, b, {place})"), ty, move |[a, b, _]| {
                ty.wrap(a.int() ^ (field(a) ^ b.int() & ((1 << count) - 1)) << offset)
            });
            let (signed, unsigned) = (ty.signed(), ty.unsigned());
            suite.add(&format!("bitfield_extract_unsigned(a, {place})"), unsigned, move |[a, ..]| {
                unsigned.wrap(field(a))
            });
            suite.add(&format!("bitfield_extract_signed(a, {place})"), signed, move |[a, ..]| {
                signed.wrap(field(a) - ((2 * field(a)) >> count << count))
            });
        }
        suite.run(&session);
    }
}

#[test]
fn integer_dot_products() {
    let mut suite = Suite::new([UINT; 3], 1);
    for (signs, left, right) in [("uu", UCHAR, UCHAR), ("ss", CHAR, CHAR), ("us", UCHAR, CHAR), ("su", CHAR, UCHAR)] {
        let ty = if signs == "uu" { UINT } else { INT };
        let dot = move |a, b| unpack(a, left).zip(unpack(b, right)).map(|(a, b)| a * b).sum::<i128>();
        let vectors = format!("as_{}4(a), as_{}4(b)", left.name, right.name);
        for (name, operands) in [(String::new(), vectors.as_str()), (format!("_4x8packed_{signs}_{}", ty.name), "a, b")]
        {
            suite.add(&format!("dot{name}({operands})"), ty, move |[a, b, _]| ty.wrap(dot(a, b)));
            suite.add(&format!("dot_acc_sat{name}({operands}, as_{}(c))", ty.name), ty, move |[a, b, c]| {
                ty.saturate(dot(a, b) + ty.wrap(c.bits).int())
            });
        }
    }
    suite.run(&Session::new());
}

fn differences(a: Number, b: Number, part: Type, masked: bool) -> i128 {
    unpack(a, part).zip(unpack(b, part)).filter(|&(_, b)| !masked || b != 0).map(|(a, b)| (a - b).abs()).sum()
}

#[test]
fn amd_media_operations() {
    let session = Session::new();
    for width in [1, 4] {
        let mut suite = Suite::new([UINT; 3], width);
        let mut add = |text, result: fn([Number; 3]) -> i128| suite.add(text, UINT, move |x| UINT.wrap(result(x)));
        add("amd_bitalign(a, b, c)", |[a, b, c]| (a.int() << 32 | b.int()) >> (c.bits % 32));
        add("amd_bytealign(a, b, c)", |[a, b, c]| (a.int() << 32 | b.int()) >> (c.bits % 4 * 8));
        add("amd_lerp(a, b, c)", |[a, b, c]| {
            let bytes = unpack(a, UCHAR).zip(unpack(b, UCHAR)).zip(unpack(c, UCHAR));
            pack(UINT, UCHAR, bytes.map(|((a, b), c)| (a + b + c % 2) / 2)).int()
        });
        add("amd_sad(a, b, c)", |[a, b, c]| c.int() + differences(a, b, UCHAR, false));
        add("amd_sadhi(a, b, c)", |[a, b, c]| c.int() + (differences(a, b, UCHAR, false) << 16));
        add("amd_msad(a, b, c)", |[a, b, c]| c.int() + differences(a, b, UCHAR, true));
        add("amd_sadw(a, b, c)", |[a, b, c]| c.int() + differences(a, b, USHORT, false));
        add("amd_sadd(a, b, c)", |[a, b, c]| c.int() + differences(a, b, UINT, false));
        add("amd_bfm(a, b)", |[a, b, _]| ((1 << (a.bits % 32)) - 1) << (b.bits % 32));
        add("amd_bfe(a, b, c)", |[a, b, c]| a.int() >> (b.bits % 32) & ((1 << (c.bits % 32)) - 1));
        add("as_uint#(amd_bfe(as_int#(a), b, c))", |[a, b, c]| match c.bits % 32 {
            0 => 0,
            count => INT.wrap(a.bits).int() >> (b.bits % 32) << (128 - count) >> (128 - count),
        });
        add("amd_min3(a, b, c)", |x| x.map(Number::int).into_iter().min().unwrap());
        add("amd_max3(a, b, c)", |x| x.map(Number::int).into_iter().max().unwrap());
        add("amd_median3(a, b, c)", |[a, b, c]| a.int().clamp(b.int().min(c.int()), b.int().max(c.int())));
        if width == 1 {
            add("amd_sad4((uint4)(a, b, a, a), (uint4)(b, b, b, a), c)", |[a, b, c]| {
                c.int() + 2 * differences(a, b, UCHAR, false)
            });
            add("amd_pack(convert_float4(as_uchar4(a)))", |[a, ..]| a.int());
        }
        for byte in 0..4 {
            suite.add(&format!("amd_unpack{byte}(a)"), FLOAT, move |[a, ..]| {
                FLOAT.small((a.bits >> (8 * byte)) as u8 as i32)
            });
        }
        suite.run(&session);

        let mut suite = Suite::new([ULONG, UINT, ULONG], width);
        for (text, masked) in [("amd_qsad(a, b, c)", false), ("amd_mqsad(a, b, c)", true)] {
            suite.add(text, ULONG, move |[a, b, c]| {
                let window = |(sum, index)| sum + differences(UINT.wrap(a.bits >> (8 * index)), b, UCHAR, masked);
                pack(ULONG, USHORT, unpack(c, USHORT).zip(0u32..).map(window))
            });
        }
        suite.run(&session);
    }
}

#[test]
fn copies_of_rectangles_and_boxes() {
    let source = "kernel void k(global short *in, global short *out) {
        local short tile[25];
        event_t event = async_work_group_copy_3D3D(tile, 1, in, 5, 2, 4, 3, 2, 10, 50, 4, 12, 0);
        async_work_group_copy_fence(CLK_LOCAL_MEM_FENCE);
        event = async_work_group_copy_2D2D(out, 2, tile, 1, 2, 4, 6, 4, 7, event);
        wait_group_events(1, &event);
    }";
    let session = Session::new();
    let (input, out) = (session.buffer(&(0..100).collect::<Vec<i16>>()), session.zeroed::<i16>(42));
    session.run(&session.build(source, OPTIONS).kernel("k"), &[&input, &out], &[5], Some(&[5]));
    let line = |start| [0, 0, start, start + 1, start + 2, start + 3, 0];
    assert_eq!(session.read(&out), [5, 15, 25, 55, 65, 75].map(line).as_flattened());
}

#[test]
fn clocks_advance() {
    let source = "kernel void k(volatile global ulong *out) {
        out += 4 * get_global_id(0);
        out[0] = clock_read_device();
        out[1] = as_ulong(clock_read_hilo_work_group());
        for (int i = 0; i < 1000; i++) out[3] += 1;
        out[2] = clock_read_sub_group();
    }";
    let session = Session::new();
    let out = session.zeroed::<[u64; 4]>(20);
    session.run(&session.build(source, OPTIONS).kernel("k"), &[&out], &[20], None);
    assert!(session.read(&out).iter().all(|[first, second, last, _]| first <= second && second < last));
}
