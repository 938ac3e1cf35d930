//! Operands: every combination of the edge cases, then seeded ones that crowd where the algorithms are weakest.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG10_2, SQRT_2};

use crate::format::{Format, power_of_two};

/// The variables that an expression under test may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Operands {
    pub x: f64,
    pub y: f64,
    pub z: f64,
    pub n: i32,
}

/// Those of them that it does use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    X,
    Xy,
    Xyz,
    Xn,
}

const INTEGER_EDGES: [i32; 15] =
    [0, 1, -1, 2, -2, 3, -3, 25, -150, 277, -1075, 2098, (1 << 24) + 1, i32::MAX, i32::MIN];

/// The double nearest to a multiple of pi/2, and the float.
const NEAREST_TO_RIGHT_ANGLES: [f64; 2] = [5.319372648326541e255, 7.729178919452902e28];

pub fn operands(shape: Shape, format: Format, seeded: usize) -> Vec<Operands> {
    let few = edges(format);
    let with_x = |&x| Operands { x, ..Operands::default() };
    let pairs = || few.iter().flat_map(|x| few.iter().map(move |&y| Operands { y, ..with_x(x) }));
    let addends = [0.0, -0.0, 1.0, format.ulp(0.0), -format.largest(), f64::INFINITY, f64::NAN];
    let mut all: Vec<_> = match shape {
        Shape::X => few.iter().chain(&thresholds(format)).map(with_x).collect(),
        Shape::Xy => pairs().collect(),
        Shape::Xyz => pairs().flat_map(|pair| addends.map(|z| Operands { z, ..pair })).collect(),
        Shape::Xn => few.iter().flat_map(|x| INTEGER_EDGES.map(|n| Operands { n, ..with_x(x) })).collect(),
    };
    let mut source = Source { state: 1, format };
    all.extend((0..seeded).map(|_| source.operands(shape)));
    all
}

fn edges(format: Format) -> Vec<f64> {
    let (epsilon, normal) = (format.epsilon(), power_of_two(format.min_exponent()));
    let tiny = [0.0, format.ulp(0.0), normal - format.ulp(0.0), normal];
    let plain = [0.5, 1.0 - epsilon / 2.0, 1.0, 1.0 + epsilon, 1.5, 2.0, 2.5, 3.0];
    let huge = [1.0 / epsilon - 0.5, 1.0 / epsilon + 1.0, 2.0 / epsilon, format.largest(), f64::INFINITY];
    tiny.into_iter().chain(plain).chain(huge).flat_map(|x| [x, -x]).chain([f64::NAN]).collect()
}

/// Where some function overflows, underflows or changes its method, with both neighbours.
fn thresholds(format: Format) -> Vec<f64> {
    let (top, bottom) = (format.max_exponent() + 1, format.min_exponent());
    let exponents = [top, top + 1, bottom, bottom - format.fraction_bits(), bottom - format.fraction_bits() - 1];
    let limits = exponents.into_iter().flat_map(|e| [1.0, LN_2, LOG10_2].map(|unit| f64::from(e) * unit));
    let methods = [0.25, 0.5, SQRT_2 / 2.0, SQRT_2, SQRT_2 - 1.0, 4.0, 6.0, 10.5, 12.0, 20.0, 27.5, 35.04, 171.62];
    let powers = [-54, -25, 18, 20, 25, 36, 54].map(power_of_two);
    // An intermediate value that is a little smaller than these is subnormal.
    let barely_normal = [1.3, 2.7, 5.1, 11.3, 1e3].map(|factor| factor * power_of_two(bottom));
    let points = limits
        .chain(methods)
        .chain(powers)
        .chain(barely_normal)
        .chain(NEAREST_TO_RIGHT_ANGLES)
        .map(|x| format.round(x));
    let around = points.flat_map(|x| [x, format.next_after(x, 0.0), format.next_after(x, 2.0 * x)]);
    around.flat_map(|x| [x, -x]).collect()
}

/// SplitMix64, so that the inputs never change with a crate's version.
struct Source {
    state: u64,
    format: Format,
}

impl Source {
    fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// Both ends are included.
    fn between(&mut self, low: i32, high: i32) -> i32 {
        low + (self.bits() % (high - low + 1) as u64) as i32
    }

    /// Between -1 and 1.
    fn unit(&mut self) -> f64 {
        self.bits() as i64 as f64 * power_of_two(-63)
    }

    fn scaled(&mut self, low: i32, high: i32) -> f64 {
        2.0 * self.unit() * power_of_two(self.between(low, high))
    }

    fn value(&mut self) -> f64 {
        let (format, digits) = (self.format, self.format.fraction_bits());
        format.round(match self.between(0, 8) {
            0 => self.scaled(format.min_exponent() - digits, format.max_exponent()),
            1 => self.scaled(-digits - 4, digits + 4),
            2 => self.scaled(0, 10),
            3 => 1f64.copysign(self.unit()) + self.scaled(-digits, -1),
            4 => self.scaled(0, digits * 3 / 4).round() * FRAC_PI_2,
            5 => self.scaled(0, 8).round() / 2.0 + self.scaled(-2 * digits, -1),
            6 => 13.0 * self.unit(),
            7 => 2.0 * self.unit(),
            _ => self.unit(),
        })
    }

    fn operands(&mut self, shape: Shape) -> Operands {
        let format = self.format;
        let (mut x, mut y, mut z) = (self.value(), self.value(), self.value());
        let mut n = self.bits() as i32 >> self.between(0, 31);
        match (shape, self.between(0, 3)) {
            // Powers anywhere in the range of the format.
            (Shape::Xy | Shape::Xn, 0 | 1) => {
                y = self.unit() * f64::from(format.max_exponent() + format.fraction_bits()) / x.abs().log2();
                n = y as i32;
            }
            // Sums that cancel, wholly or in part.
            (Shape::Xyz, 0) => z = -x * y,
            (Shape::Xyz, 1) => z *= x * y,
            // Products next to a tie, among the subnormals or just above them.
            (Shape::Xyz, 2) => {
                let nudge = f64::from(self.between(-2, 2)) * format.epsilon();
                (x, y) = (power_of_two(format.min_exponent()) * (1.0 + nudge), format.epsilon() / 2.0 * (1.0 - nudge));
                z = self.scaled(format.min_exponent() - format.fraction_bits(), format.min_exponent() + 1);
            }
            _ => {}
        }
        Operands { x: format.round(x), y: format.round(y), z: format.round(z), n }
    }
}
