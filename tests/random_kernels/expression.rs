//! Random expressions of type `uint` and `uint4`, each as source text and as a function that evaluates it.

use std::fmt;
use std::rc::Rc;

use crate::random::Random;
use crate::reference::{ARRAY_WORDS, Item, Memory};

/// Scalars below this number may differ between work-items.
pub const VARYING: usize = 4;
/// Those from [`VARYING`] up to this are the same in a group. Loop counters follow.
pub const UNIFORM_END: usize = 6;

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

/// Source in which `A` and `B` stand for the operands, and its meaning.
pub type Operator = (&'static str, fn(u32, u32) -> u32);

pub fn apply((form, meaning): Operator, a: Expression, b: Expression) -> Expression {
    let text = form.replace('A', &a.text).replace('B', &b.text);
    Expression::new(text, move |item, memory| meaning(a.value(item, memory), b.value(item, memory)))
}

pub const ADD: Operator = ("(A + B)", u32::wrapping_add);
pub const LESS: Operator = ("(uint)(A < B)", |a, b| (a < b).into());
pub const REMAINDER: Operator = ("(A % B)", |a, b| a % b);
pub const AND: Operator = ("(A & B)", |a, b| a & b);

/// These mean the same for each component of a `uint4`.
const COMPONENTWISE: &[Operator] = &[
    ADD,
    AND,
    ("(A - B)", u32::wrapping_sub),
    ("(A * B)", u32::wrapping_mul),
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
    /// Whether the kernel may ask about its group.
    pub sees_group: bool,
    /// A kernel that leaves some features out goes deeper into the others.
    pub has_vectors: bool,
    pub has_array: bool,
    /// The loop counters in scope, each with whether it is the same in the whole group.
    pub counters: Vec<(usize, bool)>,
}

impl Scope<'_> {
    fn operator(&self) -> Operator {
        self.random.pick(if self.random.one_in(4) { SCALAR } else { COMPONENTWISE })
    }

    fn counter(&self, must_be_uniform: bool) -> Option<Expression> {
        let fitting: Vec<_> = self.counters.iter().filter(|(_, uniform)| *uniform || !must_be_uniform).collect();
        (!fitting.is_empty()).then(|| scalar(self.random.pick(&fitting).0))
    }

    /// The same for all work-items of a group, though now and then no compiler could know.
    pub fn uniform(&self, depth: u32) -> Expression {
        let random = self.random;
        match random.below(if depth == 0 { 6 } else { 12 }) {
            0 => Expression::new("n", |_, memory| memory.argument),
            1 | 2 => self.counter(true).unwrap_or_else(|| scalar(VARYING + random.below(UNIFORM_END - VARYING))),
            3 if self.sees_group => Expression::new("(uint)get_group_id(0)", |item, _| item.group_id),
            4 => scalar(VARYING + random.below(UNIFORM_END - VARYING)),
            3..6 => constant(random.word()),
            6 => self.load(apply(AND, self.uniform(depth - 1), constant(1023))),
            7 if random.one_in(3) => apply(ADD, self.uniform(depth - 1), Expression::new("zeros[index]", |_, _| 0)),
            _ => apply(self.operator(), self.uniform(depth - 1), self.uniform(depth - 1)),
        }
    }

    fn id(&self) -> Expression {
        let d = self.random.pick(&[0, 0, 0, 1, 2]);
        match self.random.below(if self.sees_group { 4 } else { 2 }) {
            0 => Expression::new(format!("(uint)get_global_id({d})"), move |item, _| item.global_id[d]),
            1 => Expression::new("index", |item, _| item.index),
            2 => Expression::new(format!("(uint)get_local_id({d})"), move |item, _| item.local_id[d]),
            _ => Expression::new("me", |item, _| item.me),
        }
    }

    pub fn any(&self, depth: u32) -> Expression {
        let random = self.random;
        match random.below(if depth == 0 { 6 } else { 16 }) {
            0 => self.id(),
            1 => self.counter(false).unwrap_or_else(|| self.id()),
            2 => self.uniform(depth.min(1)),
            3..6 => scalar(random.below(VARYING)),
            6 | 7 => self.load(self.index()),
            8 if self.has_array => self.element(depth - 1),
            9 if self.has_vectors => {
                let (vector, component) = (self.vector(depth - 1), random.below(4));
                Expression::new(format!("{vector}.s{component}"), move |item, memory| {
                    vector.value(item, memory)[component]
                })
            }
            10 => {
                let (test, then, otherwise) = (self.condition(), self.any(depth - 1), self.any(0));
                Expression::new(format!("({test} ? {then} : {otherwise})"), move |item, memory| {
                    if test.value(item, memory) != 0 { &then } else { &otherwise }.value(item, memory)
                })
            }
            _ => apply(self.operator(), self.any(depth - 1), self.any(depth - 1)),
        }
    }

    pub fn condition(&self) -> Expression {
        apply(self.random.pick(COMPARISONS), self.any(0), self.any(0))
    }

    pub fn uniform_condition(&self) -> Expression {
        apply(self.random.pick(COMPARISONS), self.uniform(1), self.uniform(0))
    }

    pub fn element(&self, depth: u32) -> Expression {
        let at = self.place_in_array(depth);
        Expression::new(format!("array[{at}]"), move |item, memory| item.array[at.value(item, memory) as usize])
    }

    pub fn place_in_array(&self, depth: u32) -> Expression {
        let at = if self.random.one_in(2) { self.uniform(depth) } else { self.any(depth) };
        apply(REMAINDER, at, constant(ARRAY_WORDS as u32))
    }

    /// Below 1024, and usually a line through the ids.
    fn index(&self) -> Expression {
        let random = self.random;
        let line = match random.below(6) {
            0 => self.any(0),
            1 => apply(COMPONENTWISE[2], self.uniform(0), self.id()),
            2 => apply(ADD, apply(COMPONENTWISE[3], self.id(), constant(2 + random.below(3) as u32)), self.uniform(0)),
            _ => apply(ADD, self.id(), self.uniform(0)),
        };
        apply(random.pick(BOUNDS), line, self.uniform(0))
    }

    fn load(&self, index: Expression) -> Expression {
        type Load = (&'static str, fn(&[u32], usize) -> u32);
        let forms: [Load; 5] = [
            ("in[A]", |input, i| input[i]),
            ("in[(int)A + 5]", |input, i| input[i + 5]),
            ("(uint)((global const uchar *)in)[A]", |input, i| (input[i / 4] >> (i % 4 * 8)) & 0xff),
            ("(uint)((global const ushort *)in)[A]", |input, i| (input[i / 2] >> (i % 2 * 16)) & 0xffff),
            ("(uint)(((global const ulong *)in)[A] >> 32)", |input, i| input[2 * i + 1]),
        ];
        let (form, meaning) = forms[self.random.below(8).saturating_sub(3)];
        Expression::new(form.replace('A', &index.text), move |item, memory| {
            meaning(&memory.input, index.value(item, memory) as usize)
        })
    }

    pub fn vector(&self, depth: u32) -> Expression<[u32; 4]> {
        let random = self.random;
        match random.below(if depth == 0 { 2 } else { 9 }) {
            number @ 0..2 => Expression::new(format!("q{number}"), move |item, _| item.vectors[number]),
            2 => {
                let (index, length) = (self.index(), random.pick(&[3, 4]));
                let text =
                    if length == 3 { format!("vload3({index}, in).xyzx") } else { format!("vload4({index}, in)") };
                Expression::new(text, move |item, memory| {
                    [0, 1, 2, 3].map(|i| memory.input[index.value(item, memory) as usize * length + i % length])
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
