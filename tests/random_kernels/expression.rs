//! Random expressions of type `uint` and `uint4`, each as source text and as a function that evaluates it.

use std::fmt;
use std::rc::Rc;

use crate::features::Features;
use crate::launch::IN;
use crate::lvalue::Lvalue;
use crate::random::Random;
use crate::reference::{ARRAY_WORDS, Item, Memory, Space, TABLE_WORDS};

/// Scalars below this number may differ between work-items.
pub const VARYING: usize = 4;
/// Those from [`VARYING`] up to this are the same in a group.
pub const UNIFORM_END: usize = 6;
/// This one is the same in a sub-group. Loop counters follow.
pub const OF_SUB_GROUP: usize = UNIFORM_END;

type Evaluate<T> = Rc<dyn Fn(&Item, &Memory) -> T>;

#[derive(Clone)]
pub struct Expression<T = u32> {
    text: String,
    evaluate: Evaluate<T>,
}

impl<T> Expression<T> {
    pub fn new(text: impl Into<String>, evaluate: impl Fn(&Item, &Memory) -> T + 'static) -> Expression<T> {
        Expression { text: text.into(), evaluate: Rc::new(evaluate) }
    }

    pub fn value(&self, item: &Item, memory: &Memory) -> T {
        (self.evaluate)(item, memory)
    }
}

impl<T> fmt::Display for Expression<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub fn constant(value: u32) -> Expression {
    Expression::new(format!("{value}u"), move |_, _| value)
}

pub fn scalar(number: usize) -> Expression {
    Expression::new(format!("v{number}"), move |item, _| item.scalars[number])
}

pub fn me() -> Expression {
    Expression::new("me", |item, _| item.me)
}

pub fn index() -> Expression {
    Expression::new("index", |item, _| item.index)
}

/// Source in which `A` and `B` stand for the operands, and its meaning.
pub type Operator = (&'static str, fn(u32, u32) -> u32);

pub fn apply((form, meaning): Operator, a: Expression, b: Expression) -> Expression {
    let text = form.replace('A', &a.text).replace('B', &b.text);
    Expression::new(text, move |item, memory| meaning(a.value(item, memory), b.value(item, memory)))
}

pub const ADD: Operator = ("(A + B)", u32::wrapping_add);
pub const LESS: Operator = ("(uint)(A < B)", |a, b| (a < b).into());
pub const SUBTRACT: Operator = ("(A - B)", u32::wrapping_sub);
pub const MULTIPLY: Operator = ("(A * B)", u32::wrapping_mul);
pub const MIX: Operator = ("(A * 31u + B)", |a, b| a.wrapping_mul(31).wrapping_add(b));
pub const EQUAL: Operator = ("(uint)(A == B)", |a, b| (a == b).into());
pub const REMAINDER: Operator = ("(A % B)", |a, b| a % b);
pub const AND: Operator = ("(A & B)", |a, b| a & b);

/// These mean the same for each component of a `uint4`.
const COMPONENTWISE: &[Operator] = &[
    ADD,
    AND,
    SUBTRACT,
    MULTIPLY,
    ("(A | B)", |a, b| a | b),
    ("(A ^ B)", |a, b| a ^ b),
    ("(A << B)", u32::wrapping_shl),
    ("(A >> B)", u32::wrapping_shr),
    ("min(A, B)", u32::min),
    ("max(A, B)", u32::max),
    ("rotate(A, B)", u32::rotate_left),
    ("add_sat(A, B)", u32::saturating_add),
    ("(A / (B | 1u))", |a, b| a / (b | 1)),
];

const SCALAR: &[Operator] = &[
    ("(A % max(B, 1u))", |a, b| a % b.max(1)),
    ("(uint)((int)A / (int)((B | 1u) & ~2u))", |a, b| (a as i32 / ((b | 1) & !2) as i32) as u32),
    ("(uint)((int)A % (int)((B | 1u) & ~2u))", |a, b| (a as i32 % ((b | 1) & !2) as i32) as u32),
    ("(uint)((int)A >> B)", |a, b| (a as i32).wrapping_shr(b) as u32),
    ("(uint)max((int)A, (int)B)", |a, b| (a as i32).max(b as i32) as u32),
    ("(uint)((ulong)A * B >> 17)", |a, b| ((u64::from(a) * u64::from(b)) >> 17) as u32),
    ("(uint)((char)A * (short)B)", |a, b| (i32::from(a as i8) * i32::from(b as i16)) as u32),
    ("(uint)add_sat((char)A, (char)B)", |a, b| (a as i8).saturating_add(b as i8) as u32),
    ("(uint)rotate((ushort)A, (ushort)B)", |a, b| (a as u16).rotate_left(b).into()),
    ("(uint)(uchar)((uchar)A / (uchar)(B | 1u))", |a, b| (a as u8 / (b | 1) as u8).into()),
    ("(uint)((long)(int)A * (int)B >> 29)", |a, b| ((i64::from(a as i32) * i64::from(b as i32)) >> 29) as u32),
    ("(uint)(upsample(A, 77u) >> B)", |a, b| ((u64::from(a) << 32) | 77).wrapping_shr(b) as u32),
    ("(clz(A) + popcount(B))", |a, b| a.leading_zeros() + b.count_ones()),
    ("(uint)((float)(uchar)A * 1.5f + (float)(ushort)B)", |a, b| {
        (f32::from(a as u8) * 1.5 + f32::from(b as u16)) as u32
    }),
    ("(uint)((double)A * 0.25 + (double)(B >> 1))", |a, b| (f64::from(a) * 0.25 + f64::from(b >> 1)) as u32),
];

const COMPARISONS: &[Operator] = &[
    LESS,
    ("(uint)((int)A >= (int)B)", |a, b| (a as i32 >= b as i32).into()),
    ("(uint)((A ^ B) % 3u == 0u)", |a, b| ((a ^ b) % 3 == 0).into()),
    ("((A >> (B & 3u)) & 1u)", |a, b| (a >> (b & 3)) & 1),
];

/// Comparisons of a line through the ids with a uniform limit, which most vectors pass or fail as a whole.
const LIMITS: &[Operator] = &[
    LESS,
    LESS,
    EQUAL,
    ("(uint)(A != B)", |a, b| (a != b).into()),
    ("(uint)(A >= B)", |a, b| (a >= b).into()),
    ("(uint)((int)A < (int)B)", |a, b| ((a as i32) < b as i32).into()),
    ("(uint)((int)A > (int)B)", |a, b| (a as i32 > b as i32).into()),
    ("(uint)((uchar)A <= (uchar)B)", |a, b| (a as u8 <= b as u8).into()),
    ("(uint)((short)A < (short)B)", |a, b| ((a as i16) < b as i16).into()),
    ("(uint)((long)(int)A < (long)B)", |a, b| (i64::from(a as i32) < i64::from(b)).into()),
];

/// Ways to bring `A` below 1024, with `B` uniform. They keep a stride for some vectors and break it for others.
const BOUNDS: &[Operator] = &[
    ("(A & 1023u)", |a, _| a & 1023),
    ("(uint)(uchar)A", |a, _| a & 255),
    ("(uint)((char)A + 128)", |a, _| (i32::from(a as i8) + 128) as u32),
    ("(A % (B % 100u + 1u))", |a, b| a % (b % 100 + 1)),
    ("(A / (B % 64u + 1u) & 511u)", |a, b| (a / (b % 64 + 1)) & 511),
    ("((A ^ B) & 255u)", |a, b| (a ^ b) & 255),
    ("((A | B) & 127u)", |a, b| (a | b) & 127),
    ("(A >> 5 & 1023u)", |a, _| (a >> 5) & 1023),
    ("min(A, B % 1024u)", |a, b| a.min(b % 1024)),
    ("(uint)clamp((int)A, 0, (int)(B % 1024u))", |a, b| (a as i32).clamp(0, (b % 1024) as i32) as u32),
    ("(uint)((int)A % 200 + 200)", |a, _| (a as i32 % 200 + 200) as u32),
];

/// What an expression may mention.
#[derive(Clone)]
pub struct Scope<'a> {
    pub random: &'a Random,
    pub features: &'a Features,
    /// The loop counters in scope, each with whether it is the same in the whole group.
    pub counters: Vec<(usize, bool)>,
    /// The work-item's `index`, written as an address would have it.
    pub cell: Expression,
    /// The counter of a loop over `count`.
    pub walk: Option<Expression>,
}

/// An index that wraps around, and the test of whether it has landed within an array.
pub struct Wrapping {
    pub index: Expression,
    pub is_within: Expression,
}

impl Scope<'_> {
    pub fn operator(&self) -> Operator {
        self.random.pick(if self.random.one_in(4) { SCALAR } else { COMPONENTWISE })
    }

    fn counter(&self, must_be_uniform: bool) -> Option<Expression> {
        let fitting: Vec<_> = self.counters.iter().filter(|(_, uniform)| *uniform || !must_be_uniform).collect();
        let number = (!fitting.is_empty()).then(|| self.random.pick(&fitting).0)?;
        Some(Expression::new(format!("(uint)v{number}"), move |item, _| item.scalars[number]))
    }

    fn dimension(&self) -> usize {
        if self.random.one_in(2) { 0 } else { self.random.below(self.features.dimensions) }
    }

    /// The same for all work-items of a group, though now and then no compiler could know.
    pub fn uniform(&self, depth: u32) -> Expression {
        let (random, features, d) = (self.random, self.features, self.dimension());
        match random.below(if depth == 0 { 6 } else { 13 }) {
            0 => Expression::new("n", |_, memory| memory.launch.n),
            1 | 2 => self.counter(true).unwrap_or_else(|| scalar(VARYING + random.below(UNIFORM_END - VARYING))),
            3 if features.sees_group() && random.one_in(3) => Expression::new("size", |item, _| item.group_items),
            3 if features.sees_group() => {
                Expression::new(format!("(uint)get_group_id({d})"), move |item, _| item.group_id[d])
            }
            4 => scalar(VARYING + random.below(UNIFORM_END - VARYING)),
            3..6 => constant(random.word()),
            6 => self.input(apply(AND, self.uniform(depth - 1), constant(1023))).read(),
            7 if random.one_in(3) => apply(ADD, self.uniform(depth - 1), Expression::new("zeros[index]", |_, _| 0)),
            8 if features.has_table => self.in_table(true).read(),
            9 if features.has_barriers() => Lvalue::of_group().read(),
            _ => apply(self.operator(), self.uniform(depth - 1), self.uniform(depth - 1)),
        }
    }

    /// The same for all work-items of a sub-group.
    pub fn of_sub_group(&self) -> Expression {
        let number = Expression::new("get_sub_group_id()", |item, memory| item.me / memory.sub_group_size as u32);
        if self.random.one_in(2) { number } else { scalar(OF_SUB_GROUP) }
    }

    fn id(&self) -> Expression {
        let (features, d) = (self.features, self.dimension());
        match self.random.below(3 + 2 * usize::from(features.sees_group()) + usize::from(features.has_sub_groups)) {
            0 => Expression::new(format!("(uint)get_global_id({d})"), move |item, memory| {
                item.position[d] + memory.launch.grid.offset[d] as u32
            }),
            1 => index(),
            2 => Expression::new(["(uint)x", "(uint)y", "(uint)z"][d], move |item, _| item.position[d]),
            3 => Expression::new(format!("(uint)get_local_id({d})"), move |item, _| item.local_id[d]),
            4 => me(),
            _ => Expression::new("get_sub_group_local_id()", |item, memory| item.me % memory.sub_group_size as u32),
        }
    }

    pub fn any(&self, depth: u32) -> Expression {
        let (random, features) = (self.random, self.features);
        match random.below(if depth == 0 { 6 } else { 20 }) {
            0 => self.id(),
            1 => self.counter(false).unwrap_or_else(|| self.id()),
            2 => self.uniform(depth.min(1)),
            3..6 => scalar(random.below(VARYING)),
            6 | 7 => self.input(self.bounded_line()).read(),
            8 | 9 if features.has_array || features.has_mixed_sizes => self.private(depth - 1).read(),
            10 if features.has_vectors => {
                let (vector, component) = (self.vector(depth - 1), random.below(4));
                Expression::new(format!("{vector}.s{component}"), move |item, memory| {
                    vector.value(item, memory)[component]
                })
            }
            11 => choose(self.condition(), self.any(depth - 1), self.any(0)),
            12 if features.has_table => self.in_table(false).read(),
            13 if features.layout.is_some() => self.own(false, true).read(),
            14 if random.one_in(2) => self.guarded_load(),
            _ => apply(self.operator(), self.any(depth - 1), self.any(depth - 1)),
        }
    }

    /// A load by a wrapping index, from whichever kinds of memory the kernel has.
    pub fn guarded_load(&self) -> Expression {
        let (space, words) = match self.random.below(4) {
            0..2 if self.features.has_table => (Space::Table, TABLE_WORDS),
            0..3 if self.features.has_array => (Space::Private, ARRAY_WORDS),
            _ => (IN, 1024),
        };
        let Wrapping { index, is_within } = self.wrapping(self.id(), words, true);
        choose(is_within, Lvalue::word(space, index).read(), self.any(0))
    }

    /// Multiplies `id` by a huge odd number, so that only some work-items land within `words`, and no two on one word.
    /// If it `may_be_narrow`, that holds only of ids below 256.
    pub fn wrapping(&self, id: Expression, words: usize, may_be_narrow: bool) -> Wrapping {
        let random = self.random;
        let types = [("uint", 32), ("uint", 32), ("int", 32), ("ulong", 64), ("long", 64), ("ushort", 16), ("char", 8)];
        let (ty, bits) = random.pick(&types[..if may_be_narrow { 7 } else { 5 }]);
        let factor = match random.below(6) {
            // The inverses of 3, 5 and 7, which divide their multiples exactly.
            0..3 => random.pick(&[0xaaaa_aaaa_aaaa_aaab, 0xcccc_cccc_cccc_cccd, 0x6db6_db6d_b6db_6db7]),
            3 => u64::MAX,
            _ => (1 << (bits - 1 - random.below(3))) + 1,
        };
        let start = random.below(words.min(8)) as u64;
        let text = match bits {
            64 => format!("({ty})({id} * {factor}ul + {start})"),
            _ => format!("({ty})({id} * {}u + {start})", factor as u32),
        };
        let value = move |item: &Item, memory: &Memory| {
            let high = u64::from(id.value(item, memory)).wrapping_mul(factor).wrapping_add(start) << (64 - bits);
            if ty.starts_with('u') { high >> (64 - bits) } else { (high as i64 >> (64 - bits)) as u64 }
        };
        let (test, tested) = (format!("(uint)({text} >= 0 && {text} < {words})"), value.clone());
        Wrapping {
            is_within: Expression::new(test, move |item, memory| (tested(item, memory) < words as u64).into()),
            index: Expression::new(text, move |item, memory| value(item, memory) as u32),
        }
    }

    pub fn condition(&self) -> Expression {
        if self.random.one_in(3) {
            let line = if self.random.one_in(2) { self.id() } else { self.line() };
            return apply(self.random.pick(LIMITS), line, self.uniform(0));
        }
        self.compare(self.any(0), self.any(0))
    }

    pub fn compare(&self, a: Expression, b: Expression) -> Expression {
        apply(self.random.pick(COMPARISONS), a, b)
    }

    /// Usually a line through the ids.
    pub fn line(&self) -> Expression {
        let random = self.random;
        match random.below(7) {
            0 => self.any(0),
            1 => apply(SUBTRACT, self.uniform(0), self.id()),
            2 => apply(ADD, apply(MULTIPLY, self.id(), constant(2 + random.below(3) as u32)), self.uniform(0)),
            3 => apply(ADD, apply(MULTIPLY, self.id(), constant(random.word())), self.uniform(0)),
            _ => apply(ADD, self.id(), self.uniform(0)),
        }
    }

    /// Below 1024.
    fn bounded_line(&self) -> Expression {
        apply(self.random.pick(BOUNDS), self.line(), self.uniform(0))
    }

    pub fn vector(&self, depth: u32) -> Expression<[u32; 4]> {
        let random = self.random;
        match random.below(if depth == 0 { 2 } else { 10 }) {
            number @ 0..2 => Expression::new(format!("q{number}"), move |item, _| item.vectors[number]),
            2 => {
                let (index, length) = (self.bounded_line(), random.pick(&[3, 4]));
                let text =
                    if length == 3 { format!("vload3({index}, in).xyzx") } else { format!("vload4({index}, in)") };
                Expression::new(text, move |item, memory| {
                    [0, 1, 2, 3]
                        .map(|i| IN.word(index.value(item, memory) as usize * length + i % length, item, memory))
                })
            }
            3 => {
                let parts = [0; 4].map(|_| self.any(0));
                let text = format!("((uint4)({}, {}, {}, {}))", parts[0], parts[1], parts[2], parts[3]);
                Expression::new(text, move |item, memory| parts.each_ref().map(|part| part.value(item, memory)))
            }
            4 => {
                let (vector, order) = (self.vector(depth - 1), [0; 4].map(|_| random.below(4)));
                let text = format!("{vector}.s{}", order.map(|i| i.to_string()).concat());
                Expression::new(text, move |item, memory| order.map(|i| vector.value(item, memory)[i]))
            }
            5 => {
                let vector = self.vector(depth - 1);
                Expression::new(format!("as_uint4(as_ushort8({vector}).s12345670)"), move |item, memory| {
                    let words = vector.value(item, memory);
                    [0, 1, 2, 3].map(|i| (words[i] >> 16) | (words[(i + 1) % 4] << 16))
                })
            }
            6 => {
                let (a, b) = (self.vector(depth - 1), self.vector(depth - 1));
                let text = format!("convert_uint4(convert_char4({a}) ^ convert_char4(convert_ulong4({b}) * 77 >> 30))");
                Expression::new(text, move |item, memory| {
                    let (a, b) = (a.value(item, memory), b.value(item, memory));
                    [0, 1, 2, 3].map(|i| (a[i] as i8 ^ ((u64::from(b[i]) * 77) >> 30) as i8) as u32)
                })
            }
            _ => {
                let ((form, meaning), a, b) =
                    (random.pick(COMPONENTWISE), self.vector(depth - 1), self.vector(depth - 1));
                Expression::new(form.replace('A', &a.text).replace('B', &b.text), move |item, memory| {
                    let (a, b) = (a.value(item, memory), b.value(item, memory));
                    [0, 1, 2, 3].map(|i| meaning(a[i], b[i]))
                })
            }
        }
    }
}

fn choose(test: Expression, then: Expression, otherwise: Expression) -> Expression {
    Expression::new(format!("({test} ? {then} : {otherwise})"), move |item, memory| {
        if test.value(item, memory) != 0 { &then } else { &otherwise }.value(item, memory)
    })
}
