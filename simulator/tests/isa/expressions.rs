//! Arithmetic, compared with the same source compiled for the host.

use std::ffi::c_void;
use std::fs;

use half::f16;
use libloading::Library;

use crate::card::{Card, clang};

const SOURCE: &str = include_str!("expressions.cl");
const ITEMS: usize = 16 << 10;
const UNIFORM_ITEMS: usize = 2 << 10;

#[derive(Clone, Copy)]
struct Type {
    bytes: usize,
    components: usize,
    /// Zero for an integer.
    exponent_bits: usize,
}

impl Type {
    fn parse(name: &str) -> Self {
        let element = name.trim_end_matches(char::is_numeric);
        let (bytes, exponent_bits) = match element.trim_start_matches('u') {
            "char" => (1, 0),
            "short" => (2, 0),
            "int" => (4, 0),
            "long" => (8, 0),
            "half" => (2, 5),
            "float" => (4, 8),
            "double" => (8, 11),
            other => panic!("no type {other}"),
        };
        Self { bytes, exponent_bits, components: name[element.len()..].parse().unwrap_or(1) }
    }

    /// Random bits, which lean towards the edges of the type.
    fn draw(self, random: &mut fastrand::Rng) -> u64 {
        let bits = 8 * self.bytes;
        let mut pattern = |width: usize| {
            let value = match random.u8(..5) {
                0 => random.u64(..3),
                1 => (1 << random.usize(..width)) - random.u64(..2),
                2 => random.u64(..) >> (63 - random.usize(..width)),
                _ => random.u64(..),
            };
            (if random.bool() { value } else { !value }) & u64::MAX >> (64 - width)
        };
        if self.exponent_bits == 0 {
            return pattern(bits);
        }
        let fraction_bits = bits - 1 - self.exponent_bits;
        let near_one = pattern(self.exponent_bits.min(6) - 1) + (1 << (self.exponent_bits - 1)) - 8;
        let exponent = if pattern(1) == 0 { near_one } else { pattern(self.exponent_bits) };
        pattern(1) << (bits - 1) | exponent << fraction_bits | pattern(fraction_bits)
    }

    /// Each element's bits, or `None` for any NaN.
    fn elements(self, bytes: &[u8]) -> Vec<Option<u64>> {
        let element = |bytes: &[u8]| {
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let is_nan = match self.exponent_bits {
                5 => f16::from_bits(bits as u16).is_nan(),
                8 => f32::from_bits(bits as u32).is_nan(),
                11 => f64::from_bits(bits).is_nan(),
                _ => false,
            };
            (!is_nan).then_some(bits)
        };
        bytes.chunks(self.bytes).map(element).collect()
    }

    fn size(self) -> usize {
        self.bytes * self.components
    }
}

type Reference = unsafe extern "C" fn(*const c_void, *const c_void, *const c_void, *mut c_void, usize);

/// Runs one kernel, and describes its first wrong result.
fn check(card: &mut Card, host: &Library, kernel: &str) -> Option<String> {
    let (case, form) = kernel.rsplit_once('_').unwrap();
    let [operand, result] = [0, 1].map(|index| Type::parse(case.split('_').nth(index).unwrap()));
    let (items, lanes) = if form == "uniform" { (UNIFORM_ITEMS, 64) } else { (ITEMS, 1) };
    let mut random = fastrand::Rng::with_seed(1);
    let inputs: [Vec<u8>; 3] = std::array::from_fn(|_| {
        let values = (0..items * operand.components).map(|_| operand.draw(&mut random));
        values.flat_map(|value| value.to_le_bytes().into_iter().take(operand.bytes)).collect()
    });
    let mut expected = vec![0u8; items * result.size()];
    let arguments = [&inputs[0], &inputs[1], &inputs[2], &expected].map(|bytes| card.upload(bytes));
    card.run(kernel, items * lanes, &arguments);
    let actual = result.elements(&card.download(arguments[3], expected.len()));

    // SAFETY: expressions.cl gives every reference this type.
    let reference = unsafe { host.get::<Reference>(format!("{case}_host").as_str()) }.unwrap();
    let [x, y, z] = inputs.each_ref().map(|input| input.as_ptr().cast());
    for item in 0..items {
        // SAFETY: each array holds `items` values, and malloc aligns it for any of their types.
        unsafe { reference(x, y, z, expected.as_mut_ptr().cast(), item) };
    }
    let expected = result.elements(&expected);
    let wrong = actual.iter().zip(&expected).position(|(actual, expected)| actual != expected)?;
    let operands = inputs.map(|input| input[wrong / result.components * operand.size()..][..operand.size()].to_vec());
    let operands = operands.map(|bytes| Type { exponent_bits: 0, ..operand }.elements(&bytes));
    Some(format!("{kernel}: {operands:x?} gave {:x?}, not {:x?}", actual[wrong], expected[wrong]))
}

fn compare_with_host(chip: &'static str, wave_size: usize) {
    let exact = ["-ffp-contract=off", "-cl-fp32-correctly-rounded-divide-sqrt", "-fwrapv"];
    let for_host = ["-march=x86-64-v3", "-shared", "-fPIC", "-lm", "-fuse-ld=lld", "-Xclang", "-cl-ext=+cl_khr_fp16"];
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, clang(SOURCE, &[&exact[..], &for_host].concat())).unwrap();
    // SAFETY: the library has no initializers.
    let host = unsafe { Library::new(file.path()) }.unwrap();
    let mut card = Card::new(SOURCE, chip, wave_size, &exact);
    let kernels: Vec<String> =
        card.symbols.iter().filter_map(|(name, _)| Some(name.strip_suffix(".kd")?.into())).collect();
    assert!(kernels.len() > 200);
    let failures: Vec<String> = kernels.iter().filter_map(|kernel| check(&mut card, &host, kernel)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! agree_with_the_host {
    ($($name:ident: $chip:literal, $wave_size:literal;)*) => {$(
        #[test]
        fn $name() {
            compare_with_host($chip, $wave_size);
        }
    )*};
}

agree_with_the_host! {
    gfx900_agrees_with_the_host: "gfx900", 64;
    gfx90a_agrees_with_the_host: "gfx90a", 64;
    gfx950_agrees_with_the_host: "gfx950", 64;
    gfx1010_agrees_with_the_host: "gfx1010", 64;
    gfx1030_agrees_with_the_host: "gfx1030", 32;
    gfx1100_agrees_with_the_host: "gfx1100", 32;
    gfx1151_agrees_with_the_host: "gfx1151", 64;
    gfx1201_agrees_with_the_host: "gfx1201", 32;
}
