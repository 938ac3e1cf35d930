//! Random kernels, written side by side as source and as steps for the reference. All are valid and free of races.

use crate::expression::{ADD, AND, Expression, LESS, REMAINDER, Scope, UNIFORM_END, VARYING, apply, constant, scalar};
use crate::random::Random;
use crate::reference::{ARRAY_WORDS, Item, LARGEST_GROUP, Memory, Step};

pub const HELPERS: &str = "\
uint trade(local uint *slots, uint me, uint mine, uint other) {
    slots[me] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint theirs = slots[other];
    barrier(CLK_LOCAL_MEM_FENCE);
    return theirs;
}
";

/// Holds what `trade` is given while the work-item waits.
const SPARE_SCALAR: usize = 31;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Mixed,
    /// Every kernel has barriers, and whatever passes through one shows in the result.
    Barriers,
}

pub struct Kernel {
    pub name: String,
    pub source: String,
    pub steps: Vec<Step>,
}

/// What may happen at a point of the kernel.
#[derive(Clone)]
struct Place<'a> {
    scope: Scope<'a>,
    depth: usize,
    /// All work-items of the group get here together.
    together: bool,
    /// No barrier follows, so a work-item may return by itself.
    past_barriers: bool,
    /// The labels for `continue` and `break`, and whether only the whole group may take them.
    in_loop: Option<([usize; 2], bool)>,
}

struct Writer<'a> {
    random: &'a Random,
    style: Style,
    source: String,
    steps: Vec<Step>,
    labels: usize,
    /// The statements that may still be written.
    budget: usize,
}

impl Kernel {
    pub fn new(seed: u64, style: Style) -> Kernel {
        let random = &Random::new(seed);
        let name = format!("k{seed}");
        let source = format!(
            "kernel void {name}(global uint *out, global uint *totals, global const uint *in, global const uint *zeros, uint n) {{\n"
        );
        let mut writer = Writer { random, style, source, steps: Vec::new(), labels: 0, budget: 0 };
        let [sees_group, has_vectors, has_array] = [2, 4, 3].map(|odds| random.one_in(odds));
        let sees_group = sees_group || style == Style::Barriers;
        let scope = Scope { random, sees_group, has_vectors, has_array, counters: Vec::new() };
        let mut place = Place { together: scope.sees_group, scope, depth: 1, past_barriers: false, in_loop: None };
        writer.declarations(&place);
        if place.together {
            writer.spend(2 + random.below(4), &place);
        }
        if style == Style::Barriers {
            writer.synchronize(&place);
        }
        (place.together, place.past_barriers) = (false, true);
        writer.spend(if sees_group { 1 + random.below(3) } else { 3 + random.below(6) }, &place);
        writer.summary(&place);
        Kernel { name, source: writer.source + "}\n", steps: writer.steps }
    }
}

impl Writer<'_> {
    fn line(&mut self, place: &Place, text: impl AsRef<str>) {
        self.source += &format!("{}{}\n", "    ".repeat(place.depth), text.as_ref());
    }

    fn act(&mut self, action: impl Fn(&mut Item, &mut Memory) + 'static) {
        self.steps.push(Step::Do(Box::new(action)));
    }

    fn set(&mut self, number: usize, value: Expression) {
        self.act(move |item, memory| item.scalars[number] = value.value(item, memory));
    }

    fn assign(&mut self, place: &Place, number: usize, value: Expression) {
        self.line(place, format!("v{number} = {value};"));
        self.set(number, value);
    }

    fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels - 1
    }

    fn declarations(&mut self, place: &Place) {
        self.line(
            place,
            "uint index = get_global_linear_id(), v0 = index, v1 = in[index], v2 = n, v3 = 3, v4 = n, v5 = 5;",
        );
        self.line(place, format!("uint4 q0 = (uint4)(index, n, 1, 2), q1 = 7; uint array[{ARRAY_WORDS}] = {{0}};"));
        if place.scope.sees_group {
            self.line(
                place,
                "uint me = get_local_linear_id(), size = get_local_size(0) * get_local_size(1) * get_local_size(2);",
            );
            self.line(place, format!("local uint slots[{LARGEST_GROUP}], counter;"));
        }
        self.act(|item, memory| {
            let (index, n) = (item.index, memory.argument);
            item.scalars[..UNIFORM_END].copy_from_slice(&[index, memory.input[index as usize], n, 3, n, 5]);
            item.vectors = [[index, n, 1, 2], [7; 4]];
        });
    }

    /// Makes every variable count in the result.
    fn summary(&mut self, place: &Place) {
        let mut parts: Vec<_> = (0..UNIFORM_END).map(scalar).collect();
        if place.scope.has_array {
            parts.push(place.scope.element(0));
        }
        let mix = |sum, part| apply(("(A * 31u + B)", |a, b| a.wrapping_mul(31).wrapping_add(b)), sum, part);
        let hash = parts.into_iter().reduce(mix).unwrap();
        if place.scope.has_vectors {
            self.line(place, format!("vstore4(vload4(index, out) ^ (q0 + q1 * 3u + {hash}), index, out);"));
        } else {
            self.line(place, format!("out[index * 4] ^= {hash};"));
        }
        let has_vectors = place.scope.has_vectors;
        self.act(move |item, memory| {
            let (hash, [q0, q1]) = (hash.value(item, memory), item.vectors);
            let words = &mut memory.output[item.index as usize * 4..];
            if has_vectors {
                (0..4).for_each(|i| words[i] ^= q0[i].wrapping_add(q1[i].wrapping_mul(3)).wrapping_add(hash));
            } else {
                words[0] ^= hash;
            }
        });
    }

    fn spend(&mut self, statements: usize, place: &Place) {
        self.budget = statements;
        while self.budget > 0 {
            self.statement(place);
        }
    }

    fn block(&mut self, place: &Place) {
        let inner = Place { depth: place.depth + 1, ..place.clone() };
        for _ in 0..1 + self.random.below(2) {
            self.statement(&inner);
        }
    }

    fn statement(&mut self, place: &Place) {
        self.budget = self.budget.saturating_sub(1);
        let may_nest = self.budget > 0 && place.depth < 5;
        match self.random.below(20) {
            0..4 if may_nest => self.branch(place),
            4..8 if may_nest => self.repeat(place),
            8 if may_nest => self.switch(place),
            9 if may_nest && place.together => self.uneven_loop(place),
            0..12 if place.together && self.random.one_in(2) => self.synchronize(place),
            10..14 if place.in_loop.is_some() || self.random.one_in(3) => self.leave(place),
            _ if place.together && self.style == Style::Barriers && self.random.one_in(2) => self.synchronize(place),
            _ => self.simple(place),
        }
    }

    fn simple(&mut self, place: &Place) {
        let (random, scope) = (self.random, &place.scope);
        match random.below(10) {
            0 if place.together => self.assign(place, VARYING + random.below(UNIFORM_END - VARYING), scope.uniform(2)),
            1 | 6 if scope.has_vectors => {
                let (number, value) = (random.below(2), scope.vector(2));
                self.line(place, format!("q{number} = {value};"));
                self.act(move |item, memory| item.vectors[number] = value.value(item, memory));
            }
            2 | 3 if scope.has_array => {
                let (at, value, byte) =
                    (scope.place_in_array(0), scope.any(1), random.one_in(6).then(|| random.below(4)));
                let target = byte.map_or(format!("array[{at}]"), |byte| format!("((uchar *)array)[{at} * 4 + {byte}]"));
                self.line(place, format!("{target} = {value};"));
                let (kept, shift) = byte.map_or((0, 0), |byte| (!(0xff << (byte * 8)), byte * 8));
                self.act(move |item, memory| {
                    let (at, value) = (at.value(item, memory) as usize, value.value(item, memory));
                    item.array[at] = (item.array[at] & kept) | ((value << shift) & !kept);
                });
            }
            4 => {
                let word = random.below(4);
                self.add_to_output(place, word, scope.any(1));
            }
            5 if random.one_in(2) => {
                let (at, value) = (apply(AND, scope.any(0), constant(3)), scope.any(0));
                self.line(place, format!("atomic_add(&totals[{at}], {value});"));
                self.act(move |item, memory| {
                    let (at, value) = (at.value(item, memory) as usize, value.value(item, memory));
                    memory.totals[at] = memory.totals[at].wrapping_add(value);
                });
            }
            _ => {
                let number = random.below(VARYING);
                let value = if random.one_in(2) { apply(ADD, scalar(number), scope.any(1)) } else { scope.any(2) };
                self.assign(place, number, value);
            }
        }
    }

    fn add_to_output(&mut self, place: &Place, word: usize, value: Expression) {
        self.line(place, format!("out[index * 4 + {word}] += {value};"));
        self.act(move |item, memory| {
            let (at, value) = (item.index as usize * 4 + word, value.value(item, memory));
            memory.output[at] = memory.output[at].wrapping_add(value);
        });
    }

    /// A condition, and the place under it.
    fn test<'a>(&self, place: &Place<'a>) -> (Expression, Place<'a>) {
        if self.random.one_in(if place.together { 2 } else { 4 }) {
            return (place.scope.uniform_condition(), place.clone());
        }
        (place.scope.condition(), Place { together: false, ..place.clone() })
    }

    fn branch(&mut self, place: &Place) {
        let ((condition, inner), otherwise, end) = (self.test(place), self.label(), self.label());
        self.line(place, format!("if ({condition}) {{"));
        self.steps.push(Step::JumpUnless(condition, otherwise));
        self.block(&inner);
        self.steps.extend([Step::Jump(end), Step::Label(otherwise)]);
        if self.random.one_in(2) {
            self.line(place, "} else {");
            self.block(&inner);
        }
        self.line(place, "}");
        self.steps.push(Step::Label(end));
    }

    fn switch(&mut self, place: &Place) {
        let (selector, end) = (apply(REMAINDER, place.scope.any(0), constant(4)), self.label());
        let (cases, inner) = ([0; 3].map(|_| self.label()), Place { together: false, in_loop: None, ..place.clone() });
        self.line(place, format!("switch ({selector}) {{"));
        for (value, case) in (0..).zip(cases) {
            self.steps.push(Step::JumpUnless(apply(("", |a, b| a ^ b), selector.clone(), constant(value)), case));
        }
        self.steps.push(Step::Jump(end));
        for (value, case) in cases.into_iter().enumerate() {
            self.line(place, format!("case {value}:"));
            self.steps.push(Step::Label(case));
            self.statement(&Place { depth: place.depth + 1, ..inner.clone() });
            if !self.random.one_in(3) {
                self.line(place, "    break;");
                self.steps.push(Step::Jump(end));
            }
        }
        self.line(place, "}");
        self.steps.push(Step::Label(end));
    }

    /// Writes a `for` loop around what `body` writes, given the counter and the place inside.
    fn count(
        &mut self,
        place: &Place,
        [from, to]: [Expression; 2],
        uniform: bool,
        body: impl FnOnce(&mut Self, usize, Place),
    ) {
        let (counter, [top, next, end]) = (UNIFORM_END + 2 * place.depth, [0; 3].map(|_| self.label()));
        let (limit, mut inner) = (counter + 1, place.clone());
        self.line(
            place,
            format!("for (uint v{counter} = {from}, v{limit} = {to}; v{counter} < v{limit}; v{counter}++) {{"),
        );
        self.set(counter, from);
        self.set(limit, to);
        self.steps.extend([Step::Label(top), Step::JumpUnless(apply(LESS, scalar(counter), scalar(limit)), end)]);
        inner.scope.counters.push((counter, uniform));
        inner.together &= uniform;
        inner.in_loop = Some(([next, end], inner.together));
        body(self, counter, inner);
        self.line(place, "}");
        self.steps.push(Step::Label(next));
        self.set(counter, apply(ADD, scalar(counter), constant(1)));
        self.steps.extend([Step::Jump(top), Step::Label(end)]);
    }

    fn repeat(&mut self, place: &Place) {
        let (scope, uniform) = (&place.scope, self.random.one_in(2));
        let few = |value, most| apply(REMAINDER, value, constant(most));
        let from = if uniform || self.random.one_in(2) { constant(0) } else { few(scope.any(0), 3) };
        let to = few(if uniform { scope.uniform(1) } else { scope.any(1) }, 6);
        self.count(place, [from, to], uniform, |writer, _, inner| writer.block(&inner));
    }

    /// Work-items leave at different times, but its barriers run only on the rounds that all of them make.
    fn uneven_loop(&mut self, place: &Place) {
        let shared = 1 + self.random.below(3) as u32;
        let to = apply(ADD, apply(AND, place.scope.any(0), constant(3)), constant(shared));
        self.count(place, [constant(0), to], false, |writer, counter, inner| {
            let (skip, mut inner) = (writer.label(), Place { in_loop: None, depth: inner.depth + 1, ..inner });
            writer.line(&inner, format!("if (v{counter} < {shared}u) {{"));
            writer.steps.push(Step::JumpUnless(apply(LESS, scalar(counter), constant(shared)), skip));
            inner.together = true;
            writer.synchronize(&inner);
            inner.together = false;
            writer.line(&inner, "}");
            writer.steps.push(Step::Label(skip));
            writer.statement(&inner);
        });
    }

    fn leave(&mut self, place: &Place) {
        let (condition, inner) = self.test(place);
        let (word, step) = match place.in_loop {
            Some((labels, as_one)) if (inner.together || !as_one) && !self.random.one_in(5) => {
                let which = self.random.below(2);
                (["continue", "break"][which], Step::Jump(labels[which]))
            }
            _ if inner.together || place.past_barriers => ("return", Step::Return),
            _ => return self.simple(place),
        };
        let stay = self.label();
        self.line(place, format!("if ({condition}) {word};"));
        self.steps.extend([Step::JumpUnless(condition, stay), step, Step::Label(stay)]);
    }

    fn synchronize(&mut self, place: &Place) {
        let (number, mut mine) = (self.random.below(VARYING), place.scope.any(1));
        if self.style == Style::Barriers {
            mine = apply(ADD, mine, Expression::new("me", |item, _| item.me));
        }
        if self.random.one_in(5) {
            self.add_up(place, number, mine);
        } else {
            self.trade(place, number, mine);
        }
        if self.style == Style::Barriers {
            self.add_to_output(place, 3, scalar(number));
        }
    }

    fn trade(&mut self, place: &Place, number: usize, mine: Expression) {
        let other = apply(REMAINDER, place.scope.any(1), Expression::new("size", |item, _| item.group_items));
        self.line(place, format!("v{number} += trade(slots, me, {mine}, {other});"));
        self.set(SPARE_SCALAR, other);
        self.act(move |item, memory| memory.slots[item.me as usize] = mine.value(item, memory));
        self.steps.push(Step::Barrier);
        let theirs = Expression::new("", |item, memory| memory.slots[item.scalars[SPARE_SCALAR] as usize]);
        self.set(number, apply(ADD, scalar(number), theirs));
        self.steps.push(Step::Barrier);
    }

    /// Sums over the group with an atomic in local memory.
    fn add_up(&mut self, place: &Place, number: usize, mine: Expression) {
        let wait = "barrier(CLK_LOCAL_MEM_FENCE);";
        self.line(place, format!("if (me == 0) counter = 0; {wait} atomic_add(&counter, {mine}); {wait}"));
        self.act(|_, memory| memory.counter = 0);
        self.steps.push(Step::Barrier);
        self.act(move |item, memory| memory.counter = memory.counter.wrapping_add(mine.value(item, memory)));
        self.steps.push(Step::Barrier);
        self.assign(place, number, Expression::new("counter", |_, memory| memory.counter));
        self.line(place, wait);
        self.steps.push(Step::Barrier);
    }
}
