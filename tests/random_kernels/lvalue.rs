//! Places in memory that a kernel reads and writes, as integers of every size.

use crate::expression::{Expression, REMAINDER, Scope, apply, constant};
use crate::features::Layout;
use crate::launch::{ATOMIC_WORDS, BUFFER_NAMES, IN, LEAST_DEPTH, MATRIX, OUT, OVERLAPPING, SCATTERED_WORDS, TOTALS};
use crate::reference::{ARRAY_WORDS, Item, Memory, Space, TABLE_WORDS};

#[derive(Clone, Copy)]
pub struct Integer {
    name: &'static str,
    bytes: usize,
}

pub const UINT: Integer = Integer { name: "uint", bytes: 4 };
const INTEGERS: [Integer; 8] = [
    Integer { name: "char", bytes: 1 },
    Integer { name: "uchar", bytes: 1 },
    Integer { name: "short", bytes: 2 },
    Integer { name: "ushort", bytes: 2 },
    Integer { name: "int", bytes: 4 },
    UINT,
    Integer { name: "long", bytes: 8 },
    Integer { name: "ulong", bytes: 8 },
];

/// In the reference's private memory the array comes first, then the union, and then these variables.
const UNION_START: usize = 4 * ARRAY_WORDS;
const UNION_BYTES: usize = 16;
const VARIABLES: [(Integer, usize); 5] =
    [(INTEGERS[7], 0), (INTEGERS[2], 8), (INTEGERS[3], 10), (INTEGERS[0], 12), (INTEGERS[1], 13)];

/// Declares the union `mixed`, and a variable such as `my_short` for each of [`VARIABLES`].
pub fn mixed_declarations() -> String {
    let members = INTEGERS.map(|ty| format!("{0} {0}s[{1}];", ty.name, UNION_BYTES / ty.bytes)).join(" ");
    let variables = VARIABLES.map(|(ty, _)| format!("{0} my_{0} = 0;", ty.name)).join(" ");
    format!("union {{ {members} }} mixed = {{{{0}}}}; {variables}")
}

#[derive(Clone)]
pub struct Lvalue {
    ty: Integer,
    space: Space,
    /// Has the text of the whole lvalue, and evaluates to its offset in bytes.
    offset: Expression<usize>,
}

impl Lvalue {
    /// An element of the array that `base` names, which is `start` bytes into `space`.
    fn element(ty: Integer, space: Space, base: &str, start: usize, at: Expression) -> Lvalue {
        let text = format!("{base}[{at}]");
        let offset = move |item: &Item, memory: &Memory| start + at.value(item, memory) as usize * ty.bytes;
        Lvalue { ty, space, offset: Expression::new(text, offset) }
    }

    pub fn word(space: Space, at: Expression) -> Lvalue {
        let base = match space {
            Space::Private => "array",
            Space::Table => "table",
            Space::Argument(number) => BUFFER_NAMES[number],
        };
        Lvalue::element(UINT, space, base, 0, at)
    }

    /// The word of `totals` that belongs to the work-item's group.
    pub fn of_group() -> Lvalue {
        let first = (ATOMIC_WORDS + SCATTERED_WORDS) as u32;
        Lvalue::word(TOTALS, Expression::new(format!("{first} + group"), move |item, _| first + item.group))
    }

    pub fn variables() -> impl Iterator<Item = Lvalue> {
        VARIABLES.into_iter().map(|(ty, place)| {
            let offset = Expression::new(format!("my_{}", ty.name), move |_, _| UNION_START + UNION_BYTES + place);
            Lvalue { ty, space: Space::Private, offset }
        })
    }

    /// The value as a `uint`. That of a 64-bit integer comes from both its halves.
    pub fn read(&self) -> Expression {
        let Lvalue { ty, space, offset } = self.clone();
        let text = if ty.bytes == 8 { format!("(uint)({offset} >> 13)") } else { format!("(uint){offset}") };
        let is_signed = !ty.name.starts_with('u');
        Expression::new(text, move |item, memory| {
            let bytes = &space.bytes(item, memory)[offset.value(item, memory)..][..ty.bytes];
            let mut wide = [if is_signed && bytes[ty.bytes - 1] >= 0x80 { 0xff } else { 0 }; 8];
            wide[..ty.bytes].copy_from_slice(bytes);
            (u64::from_le_bytes(wide) >> if ty.bytes == 8 { 13 } else { 0 }) as u32
        })
    }

    /// The statement that stores `value`, and its effect.
    pub fn write(&self, value: Expression) -> (String, impl Fn(&mut Item, &mut Memory) + use<>) {
        const SPREAD: u64 = 0x3_0000_2001;
        let Lvalue { ty, space, offset } = self.clone();
        let text =
            if ty.bytes == 8 { format!("{offset} = {value} * {SPREAD}ul;") } else { format!("{offset} = {value};") };
        (text, move |item: &mut Item, memory: &mut Memory| {
            let (offset, value) = (offset.value(item, memory), u64::from(value.value(item, memory)));
            let wide = if ty.bytes == 8 { value.wrapping_mul(SPREAD) } else { value }.to_le_bytes();
            space.bytes_mut(item, memory)[offset..][..ty.bytes].copy_from_slice(&wide[..ty.bytes]);
        })
    }
}

impl Scope<'_> {
    fn below(&self, end: usize, depth: u32) -> Expression {
        match self.random.below(3) {
            0 => constant(self.random.below(end) as u32),
            1 => apply(REMAINDER, self.uniform(depth), constant(end as u32)),
            _ => apply(REMAINDER, self.any(depth), constant(end as u32)),
        }
    }

    /// Needs a kernel with an array or mixed sizes.
    pub fn private(&self, depth: u32) -> Lvalue {
        let (random, features, ty) = (self.random, self.features, self.random.pick(&INTEGERS));
        match random.below(if features.has_mixed_sizes { 4 } else { 1 }) {
            0 if features.has_array => Lvalue::word(Space::Private, self.below(ARRAY_WORDS, depth)),
            1 if features.has_array => {
                let at = self.below(4 * ARRAY_WORDS / ty.bytes, depth);
                Lvalue::element(ty, Space::Private, &format!("(({} *)array)", ty.name), 0, at)
            }
            0 | 2 => {
                let at = self.below(UNION_BYTES / ty.bytes, depth);
                Lvalue::element(ty, Space::Private, &format!("mixed.{}s", ty.name), UNION_START, at)
            }
            _ => random.pick(&Lvalue::variables().collect::<Vec<_>>()),
        }
    }

    /// Every word of private memory that the kernel has.
    pub fn all_private(&self) -> Vec<Lvalue> {
        let array = (0..ARRAY_WORDS as u32).map(|at| Lvalue::word(Space::Private, constant(at)));
        let in_union = |at| Lvalue::element(UINT, Space::Private, "mixed.uints", UNION_START, constant(at));
        let mixed = (0..UNION_BYTES as u32 / 4).map(in_union).chain(Lvalue::variables());
        array.filter(|_| self.features.has_array).chain(mixed.filter(|_| self.features.has_mixed_sizes)).collect()
    }

    /// An element of `in`, whose `index` is below 1024.
    pub fn input(&self, index: Expression) -> Lvalue {
        match self.random.below(8) {
            0..4 => Lvalue::word(IN, index),
            4 => Lvalue::word(IN, apply(("(int)A + B", u32::wrapping_add), index, Expression::new("5", |_, _| 5))),
            _ => {
                let ty = self.random.pick(&INTEGERS);
                Lvalue::element(ty, IN, &format!("((global const {} *)in)", ty.name), 0, index)
            }
        }
    }

    /// A part of the work-item's own four words of `out`.
    pub fn output(&self) -> Lvalue {
        let ty = if self.features.has_mixed_sizes { self.random.pick(&INTEGERS) } else { UINT };
        let (parts, cell) = (16 / ty.bytes as u32, self.cell.clone());
        let part = self.random.below(parts as usize) as u32;
        let at = Expression::new(format!("{cell} * {parts} + {part}"), move |item, memory| {
            cell.value(item, memory) * parts + part
        });
        Lvalue::element(ty, OUT, &format!("((global {} *)out)", ty.name), 0, at)
    }

    pub fn in_table(&self, is_uniform: bool) -> Lvalue {
        let ty = if self.features.has_mixed_sizes { self.random.pick(&INTEGERS) } else { UINT };
        let at = if is_uniform { self.uniform(0) } else { self.line() };
        let at = apply(REMAINDER, at, constant((4 * TABLE_WORDS / ty.bytes) as u32));
        Lvalue::element(ty, Space::Table, &format!("((local {} *)table)", ty.name), 0, at)
    }

    /// One of the work-item's own elements in `a`, `b` or, if it is only read, `c`. It moves with the loop over `count`
    /// if `walks`.
    pub fn own(&self, is_written: bool, walks: bool) -> Lvalue {
        let number = self.random.pick(&OVERLAPPING[..if is_written { 2 } else { 3 }]);
        let fixed = self.random.below(LEAST_DEPTH) as u32;
        let k = self
            .walk
            .clone()
            .filter(|_| walks)
            .unwrap_or_else(|| Expression::new(fixed.to_string(), move |_, _| fixed));
        let (slow, fast) =
            if self.features.layout == Some(Layout::Planes) { (k, self.cell.clone()) } else { (self.cell.clone(), k) };
        let pitch = Expression::new("pitch", |_, memory| memory.launch.pitch);
        Lvalue::word(Space::Argument(number), row_major(slow, pitch, fast))
    }

    /// An element of `matrix` as a product of matrices would take it, in round `k` of the loop over `count`.
    pub fn in_matrix(&self, k: Expression) -> Lvalue {
        let d = self.random.below(self.features.dimensions.min(2));
        let position = Expression::new(["x", "y"][d], move |item, _| item.position[d]);
        let extent = Expression::new(["width", "height"][d], move |_, memory| memory.launch.grid.extent[d] as u32);
        let at = match self.random.below(5) {
            0 => k,
            1 | 2 => row_major(k, extent, position),
            _ => row_major(position, Expression::new("count", |_, memory| memory.launch.count), k),
        };
        Lvalue::word(MATRIX, at)
    }
}

fn row_major(row: Expression, pitch: Expression, column: Expression) -> Expression {
    apply(("A + B", u32::wrapping_add), apply(("A * B", u32::wrapping_mul), row, pitch), column)
}
