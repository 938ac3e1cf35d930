//! Random statements, written side by side as source and as steps for the reference. All are valid and free of races.

use crate::expression::{
    ADD, AND, EQUAL, Expression, LESS, MULTIPLY, REMAINDER, Scope, UNIFORM_END, VARYING, Wrapping, apply, constant,
    index, scalar,
};
use crate::launch::{ATOMIC_WORDS, SCATTERED_WORDS, TOTALS};
use crate::lvalue::Lvalue;
use crate::random::Random;
use crate::reference::{ARRAY_WORDS, Item, Memory, Space, Step};

/// Which work-items are sure to reach a point together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Together {
    Nobody,
    SubGroup,
    Group,
}

/// What may happen at a point of the kernel.
#[derive(Clone)]
pub struct Place<'a> {
    pub scope: Scope<'a>,
    pub depth: usize,
    pub together: Together,
    /// No barrier or collective function follows, so a work-item may return by itself.
    pub past_barriers: bool,
    /// The labels for `continue` and `break`, and who must take them together.
    pub in_loop: Option<([usize; 2], Together)>,
}

pub struct Writer<'a> {
    pub random: &'a Random,
    pub source: String,
    /// The functions that come before the kernel.
    pub functions: String,
    pub steps: Vec<Step>,
    labels: usize,
    /// The statements that may still be written.
    budget: usize,
    /// Which of the scattered words of `totals` a work-item owns, if any.
    scattered: Wrapping,
}

impl<'a> Writer<'a> {
    pub fn new(scope: &Scope<'a>) -> Writer<'a> {
        let scattered = scope.wrapping(index(), SCATTERED_WORDS, false);
        Writer {
            random: scope.random,
            source: String::new(),
            functions: String::new(),
            steps: Vec::new(),
            labels: 0,
            budget: 0,
            scattered,
        }
    }

    pub fn line(&mut self, place: &Place, text: impl AsRef<str>) {
        self.source += &format!("{}{}\n", "    ".repeat(place.depth), text.as_ref());
    }

    pub fn act(&mut self, action: impl Fn(&mut Item, &mut Memory) + 'static) {
        self.steps.push(Step::Do(Box::new(action)));
    }

    /// Sets a scalar in the reference alone.
    pub fn set(&mut self, number: usize, value: Expression) {
        self.act(move |item, memory| item.scalars[number] = value.value(item, memory));
    }

    pub fn assign(&mut self, place: &Place, number: usize, value: Expression) {
        self.line(place, format!("v{number} = {value};"));
        self.set(number, value);
    }

    pub fn store(&mut self, place: &Place, target: &Lvalue, value: Expression) {
        let (text, effect) = target.write(value);
        self.line(place, text);
        self.act(effect);
    }

    pub fn add_to(&mut self, place: &Place, target: &Lvalue, value: Expression) {
        self.store(place, target, apply(ADD, target.read(), value));
    }

    /// Writes what `body` writes under `condition`.
    pub fn only_if(&mut self, place: &Place, condition: Expression, body: impl FnOnce(&mut Self, Place)) {
        let end = self.label();
        self.line(place, format!("if ({condition}) {{"));
        self.steps.push(Step::JumpUnless(condition, end));
        body(self, Place { depth: place.depth + 1, together: Together::Nobody, ..place.clone() });
        self.line(place, "}");
        self.steps.push(Step::Label(end));
    }

    fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels - 1
    }

    pub fn spend(&mut self, statements: usize, place: &Place) {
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
        let (features, may_nest) = (place.scope.features, self.budget > 0 && place.depth < 5);
        let may_synchronize = features.has_barriers() && place.together == Together::Group;
        let may_collect = features.has_sub_groups && place.together >= Together::SubGroup;
        match self.random.below(24) {
            0..4 if may_nest => self.branch(place),
            4..8 if may_nest => self.repeat(place),
            8 if may_nest => self.switch(place),
            9 if may_nest && may_synchronize => self.uneven_loop(place),
            10..14 if place.in_loop.is_some() || self.random.one_in(3) => self.leave(place),
            14..18 if features.layout.is_some() && place.scope.walk.is_none() => self.walk(place),
            18 if may_nest => self.alone(place),
            _ if may_collect && self.random.one_in(2) => self.collect(place),
            _ if may_synchronize && self.random.one_in(2) => self.synchronize(place),
            _ => self.simple(place),
        }
    }

    fn simple(&mut self, place: &Place) {
        let (random, scope, features) = (self.random, &place.scope, place.scope.features);
        match random.below(14) {
            0 if place.together == Together::Group => {
                self.assign(place, VARYING + random.below(UNIFORM_END - VARYING), scope.uniform(2));
            }
            1..3 | 12 if features.has_vectors => {
                let (number, value) = (random.below(2), scope.vector(2));
                self.line(place, format!("q{number} = {value};"));
                self.act(move |item, memory| item.vectors[number] = value.value(item, memory));
            }
            3..7 if features.has_array || features.has_mixed_sizes => {
                self.store(place, &scope.private(0), scope.any(1))
            }
            7 => self.add_to(place, &scope.output(), scope.any(1)),
            8 if random.one_in(2) => {
                let (at, value) = (apply(REMAINDER, scope.any(0), constant(ATOMIC_WORDS as u32)), scope.any(0));
                self.line(place, format!("atomic_add(&totals[{at}], {value});"));
                let total = Lvalue::word(TOTALS, at);
                self.act(total.write(apply(ADD, total.read(), value)).1);
            }
            9 => self.by_wrapping_index(place),
            10 | 11 if features.layout.is_some() => self.store(place, &scope.own(true, true), scope.any(1)),
            _ => {
                let number = random.below(VARYING);
                let value = if random.one_in(2) { apply(ADD, scalar(number), scope.any(1)) } else { scope.any(2) };
                self.assign(place, number, value);
            }
        }
    }

    fn by_wrapping_index(&mut self, place: &Place) {
        let scope = &place.scope;
        let (is_within, target) = match self.random.below(4) {
            0 if scope.features.has_array => {
                let Wrapping { index, is_within } = scope.wrapping(index(), ARRAY_WORDS, true);
                (is_within, Lvalue::word(Space::Private, index))
            }
            1 => {
                let at = apply(ADD, self.scattered.index.clone(), constant(ATOMIC_WORDS as u32));
                (self.scattered.is_within.clone(), Lvalue::word(TOTALS, at))
            }
            _ => return self.add_to(place, &scope.output(), scope.guarded_load()),
        };
        self.only_if(place, is_within, |writer, inner| writer.add_to(&inner, &target, scope.any(0)));
    }

    /// One work-item runs a block by itself, and reaches its own elements by an address that is uniform.
    fn alone(&mut self, place: &Place) {
        let chosen = apply(AND, place.scope.uniform(0), constant(31));
        self.only_if(place, apply(EQUAL, index(), chosen.clone()), |writer, mut inner| {
            inner.scope.cell = chosen;
            writer.add_to(&inner, &inner.scope.output(), inner.scope.any(1));
            writer.statement(&inner);
        });
    }

    /// A loop over `count` that walks along rows or columns, and often keeps a sum in global memory.
    fn walk(&mut self, place: &Place) {
        let (random, ty) = (self.random, place.scope.features.id_type);
        let sum = place.scope.own(true, false);
        if random.one_in(3) {
            self.store(place, &sum, constant(0));
        }
        let bounds = [Expression::new("0", |_, _| 0), Expression::new("count", |_, memory| memory.launch.count)];
        self.count(place, ty, bounds, Together::Group, |writer, counter, mut outer| {
            outer.scope.walk = Some(scalar(counter));
            let inner = Place { depth: outer.depth + 1, ..outer };
            let scope = &inner.scope;
            let factor =
                || if random.one_in(2) { scope.own(false, true) } else { scope.in_matrix(scalar(counter)) }.read();
            let term = apply(if random.one_in(4) { scope.operator() } else { MULTIPLY }, factor(), factor());
            match random.below(8) {
                0..3 => writer.add_to(&inner, &sum, term),
                3 => writer.only_if(&inner, scope.condition(), |writer, inner| writer.add_to(&inner, &sum, term)),
                4 => writer.store(&inner, &scope.own(true, true), term),
                5 => writer.store(&inner, &scope.own(true, true), apply(ADD, scope.own(false, false).read(), term)),
                _ => {
                    let number = random.below(VARYING);
                    writer.assign(&inner, number, apply(ADD, scalar(number), term));
                }
            }
            if random.one_in(3) {
                writer.statement(&inner);
            }
        });
    }

    /// A condition, and the place under it.
    fn test<'b>(&self, place: &Place<'b>) -> (Expression, Place<'b>) {
        let scope = &place.scope;
        let (condition, agree) = if scope.features.has_sub_groups && self.random.one_in(2) {
            (scope.compare(scope.of_sub_group(), scope.uniform(0)), Together::SubGroup)
        } else if self.random.one_in(if place.together == Together::Group { 2 } else { 4 }) {
            (scope.compare(scope.uniform(1), scope.uniform(0)), Together::Group)
        } else {
            (scope.condition(), Together::Nobody)
        };
        (condition, Place { together: place.together.min(agree), ..place.clone() })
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
        let (cases, inner) =
            ([0; 3].map(|_| self.label()), Place { together: Together::Nobody, in_loop: None, ..place.clone() });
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

    /// Writes a `for` loop around what `body` writes, given the counter and the place inside. `agree` says which
    /// work-items have the same bounds.
    fn count(
        &mut self,
        place: &Place,
        ty: &str,
        [from, to]: [Expression; 2],
        agree: Together,
        body: impl FnOnce(&mut Self, usize, Place),
    ) {
        let (counter, [top, next, end]) = (UNIFORM_END + 2 * place.depth, [0; 3].map(|_| self.label()));
        let (limit, mut inner) = (counter + 1, place.clone());
        self.line(
            place,
            format!("for ({ty} v{counter} = {from}, v{limit} = {to}; v{counter} < v{limit}; v{counter}++) {{"),
        );
        self.set(counter, from);
        self.set(limit, to);
        self.steps.extend([Step::Label(top), Step::JumpUnless(apply(LESS, scalar(counter), scalar(limit)), end)]);
        inner.scope.counters.push((counter, agree == Together::Group));
        inner.together = place.together.min(agree);
        inner.in_loop = Some(([next, end], inner.together));
        body(self, counter, inner);
        self.line(place, "}");
        self.steps.push(Step::Label(next));
        self.set(counter, apply(ADD, scalar(counter), constant(1)));
        self.steps.extend([Step::Jump(top), Step::Label(end)]);
    }

    fn repeat(&mut self, place: &Place) {
        let scope = &place.scope;
        let few = |value, most| apply(REMAINDER, value, constant(most));
        let (from, to, agree) = match self.random.below(4) {
            0 if scope.features.has_sub_groups => (constant(0), scope.of_sub_group(), Together::SubGroup),
            0 | 1 => (constant(0), scope.uniform(1), Together::Group),
            2 => (constant(0), scope.any(1), Together::Nobody),
            _ => (few(scope.any(0), 3), scope.any(1), Together::Nobody),
        };
        let ty = self.random.pick(&["uint", "int", "int", "uchar", "short", "ulong"]);
        self.count(place, ty, [from, few(to, 6)], agree, |writer, _, inner| writer.block(&inner));
    }

    /// Work-items leave at different times, but its barriers run only on the rounds that all of them make.
    fn uneven_loop(&mut self, place: &Place) {
        let shared = 1 + self.random.below(3) as u32;
        let to = apply(ADD, apply(AND, place.scope.any(0), constant(3)), constant(shared));
        self.count(place, "uint", [constant(0), to], Together::Nobody, |writer, counter, inner| {
            let (skip, mut inner) = (writer.label(), Place { in_loop: None, depth: inner.depth + 1, ..inner });
            writer.line(&inner, format!("if (v{counter} < {shared}u) {{"));
            writer.steps.push(Step::JumpUnless(apply(LESS, scalar(counter), constant(shared)), skip));
            inner.together = Together::Group;
            writer.synchronize(&inner);
            inner.together = Together::Nobody;
            writer.line(&inner, "}");
            writer.steps.push(Step::Label(skip));
            writer.statement(&inner);
        });
    }

    fn leave(&mut self, place: &Place) {
        let (condition, inner) = self.test(place);
        let (word, step) = match place.in_loop {
            Some((labels, needed)) if inner.together >= needed && !self.random.one_in(5) => {
                let which = self.random.below(2);
                (["continue", "break"][which], Step::Jump(labels[which]))
            }
            _ if inner.together == Together::Group || place.past_barriers => ("return", Step::Return),
            _ => return self.simple(place),
        };
        let stay = self.label();
        self.line(place, format!("if ({condition}) {word};"));
        self.steps.extend([Step::JumpUnless(condition, stay), step, Step::Label(stay)]);
    }
}
