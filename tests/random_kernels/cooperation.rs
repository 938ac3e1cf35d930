//! Statements in which the work-items of a group or a sub-group work together. Each adds its result to the output.
//!
//! In the reference they all go the same way: each work-item makes an offer, and after a barrier all look at the offers.

use std::ops::Range;

use crate::expression::{
    ADD, EQUAL, Expression, MIX, OF_SUB_GROUP, REMAINDER, VARYING, Wrapping, apply, constant, me, scalar,
};
use crate::lvalue::Lvalue;
use crate::reference::{Item, Memory, Space, Step, TABLE_WORDS};
use crate::statement::{Place, Writer};

pub const HELPERS: &str = "\
uint trade(local uint *slots, uint me, uint mine, uint other) {
    slots[me] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint theirs = slots[other];
    barrier(CLK_LOCAL_MEM_FENCE);
    return theirs;
}
";

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";
const TURN: &str = "atomic_load_explicit(&turn, memory_order_acquire, memory_scope_work_group)";
const PASS_TURN: &str = "atomic_store_explicit(&turn, mine + 1, memory_order_release, memory_scope_work_group);";

/// The scalars that hold what a work-item offers, whose offer it wants, and what it gets.
pub const OFFER: usize = 29;
pub const PARTNER: usize = 30;
pub const RESULT: usize = 31;

/// The work-items of the sub-group, by their numbers in the group.
fn sub_group(item: &Item, memory: &Memory) -> Range<usize> {
    let first = item.me as usize - item.me as usize % memory.sub_group_size;
    first..(first + memory.sub_group_size).min(item.group_items as usize)
}

fn offers(memory: &Memory, items: Range<usize>) -> impl Iterator<Item = u32> {
    memory.offers[items].iter().flatten().copied()
}

fn sum(memory: &Memory, items: Range<usize>) -> u32 {
    offers(memory, items).fold(0, u32::wrapping_add)
}

type Outcome = fn(&Item, &Memory) -> u32;

/// Functions that a whole sub-group calls on `A`, each with whether all get the same result.
const COLLECTIVES: &[(&str, Outcome, bool)] = &[
    ("sub_group_reduce_add(A)", |item, memory| sum(memory, sub_group(item, memory)), true),
    ("sub_group_reduce_max(A)", |item, memory| offers(memory, sub_group(item, memory)).max().unwrap(), true),
    ("sub_group_broadcast(A, 0)", |item, memory| memory.offers[sub_group(item, memory).start].unwrap(), true),
    (
        "(sub_group_any(A % 8 == 0) != 0)",
        |item, memory| offers(memory, sub_group(item, memory)).any(|offer| offer % 8 == 0).into(),
        true,
    ),
    (
        "sub_group_scan_exclusive_add(A)",
        |item, memory| sum(memory, sub_group(item, memory).start..item.me as usize),
        false,
    ),
    (
        "sub_group_shuffle(A, v30 % get_sub_group_size())",
        |item, memory| {
            let items = sub_group(item, memory);
            memory.offers[items.start + item.scalars[PARTNER] as usize % items.len()].unwrap()
        },
        false,
    ),
];

/// Functions that only some of a sub-group call.
const NON_UNIFORM: &[(&str, Outcome)] = &[
    ("sub_group_non_uniform_reduce_add(A)", |item, memory| sum(memory, sub_group(item, memory))),
    ("sub_group_broadcast_first(A)", |item, memory| offers(memory, sub_group(item, memory)).next().unwrap()),
    ("sub_group_non_uniform_scan_inclusive_add(A)", |item, memory| {
        sum(memory, sub_group(item, memory).start..item.me as usize + 1)
    }),
    ("sub_group_ballot_bit_count(sub_group_ballot(A & 1))", |item, memory| {
        offers(memory, sub_group(item, memory)).map(|offer| offer & 1).sum()
    }),
];

impl Writer<'_> {
    /// Gives [`OFFER`] and [`PARTNER`] new values.
    fn prepare(&mut self, place: &Place) {
        self.assign(place, OFFER, apply(ADD, place.scope.any(1), me()));
        self.assign(place, PARTNER, place.scope.any(1));
    }

    /// The reference's side: work-items for which `takes_part` holds make their offers and then get their outcomes.
    fn exchange(&mut self, barrier: fn() -> Step, takes_part: Expression, outcome: Outcome) {
        self.act(move |item, memory| {
            memory.offers[item.me as usize] = (takes_part.value(item, memory) != 0).then_some(item.scalars[OFFER]);
        });
        self.steps.push(barrier());
        self.act(move |item, memory| {
            item.scalars[RESULT] = memory.offers[item.me as usize].map_or(0, |_| outcome(item, memory));
        });
        self.steps.push(barrier());
    }

    fn use_result(&mut self, place: &Place) {
        let number = self.random.below(VARYING);
        self.assign(place, number, apply(ADD, scalar(number), scalar(RESULT)));
        self.add_to(place, &place.scope.output(), scalar(number));
    }

    fn barrier(&mut self, place: &Place) {
        self.line(place, BARRIER);
        self.steps.push(Step::Barrier);
    }

    /// Needs a place that the whole sub-group reaches.
    pub fn collect(&mut self, place: &Place) {
        let offer = format!("v{OFFER}");
        self.prepare(place);
        if self.random.one_in(3) {
            let (condition, (form, outcome)) = (place.scope.condition(), self.random.pick(NON_UNIFORM));
            self.line(place, format!("v{RESULT} = 0; if ({condition}) v{RESULT} = {};", form.replace('A', &offer)));
            self.exchange(|| Step::SubGroupBarrier, condition, outcome);
        } else {
            let (form, outcome, is_shared) = self.random.pick(COLLECTIVES);
            self.line(place, format!("v{RESULT} = {};", form.replace('A', &offer)));
            self.exchange(|| Step::SubGroupBarrier, constant(1), outcome);
            if is_shared {
                self.assign(place, OF_SUB_GROUP, scalar(RESULT));
            }
        }
        self.use_result(place);
    }

    /// Needs a place that the whole group reaches.
    pub fn synchronize(&mut self, place: &Place) {
        let features = place.scope.features;
        self.prepare(place);
        match self.random.below(8) {
            0..3 if features.has_sub_groups || features.has_waiting_items => self.take_turns(place),
            3 | 4 => self.publish(place),
            5 => self.add_up(place),
            _ => self.trade(place),
        }
        self.use_result(place);
    }

    fn trade(&mut self, place: &Place) {
        self.line(place, format!("v{RESULT} = trade(slots, me, v{OFFER}, v{PARTNER} % size);"));
        self.exchange(
            || Step::Barrier,
            constant(1),
            |item, memory| memory.offers[(item.scalars[PARTNER] % item.group_items) as usize].unwrap(),
        );
    }

    /// Sums over the group with an atomic in local memory.
    fn add_up(&mut self, place: &Place) {
        self.line(place, format!("if (me == 0) counter = 0; {BARRIER}"));
        self.line(place, format!("atomic_add(&counter, v{OFFER}); {BARRIER}"));
        self.line(place, format!("v{RESULT} = counter; {BARRIER}"));
        self.exchange(|| Step::Barrier, constant(1), |item, memory| sum(memory, 0..item.group_items as usize));
    }

    /// Changes memory that the whole group reads. What was read before has to outlast the change.
    fn publish(&mut self, place: &Place) {
        let scope = &place.scope;
        let size = Expression::new("size", |item, _| item.group_items);
        let is_chosen = apply(EQUAL, me(), apply(REMAINDER, scope.uniform(0), size));
        let (seen, condition, target) = match self.random.below(3) {
            0 if scope.features.has_table => {
                let Wrapping { index, is_within } = scope.wrapping(me(), TABLE_WORDS, true);
                (scope.in_table(true), is_within, Lvalue::word(Space::Table, index))
            }
            1 if scope.features.has_table => {
                let target = scope.in_table(true);
                (target.clone(), is_chosen, target)
            }
            _ => (Lvalue::of_group(), is_chosen, Lvalue::of_group()),
        };
        self.assign(place, RESULT, seen.read());
        self.barrier(place);
        self.only_if(place, condition, |writer, inner| writer.store(&inner, &target, scalar(OFFER)));
        self.barrier(place);
        self.assign(place, RESULT, apply(MIX, scalar(RESULT), seen.read()));
    }

    /// Sub-groups or work-items advance a counter in turn, first to last or last to first. All read one address, and
    /// yet each has its own value to keep across the barrier.
    fn take_turns(&mut self, place: &Place) {
        let (by_sub_group, is_forward) = (place.scope.features.has_sub_groups, self.random.one_in(2));
        let (own, count) = if by_sub_group { ("get_sub_group_id()", "get_num_sub_groups()") } else { ("me", "size") };
        let mine = if is_forward { own.to_owned() } else { format!("{count} - 1 - {own}") };
        let (sum_up, pass_on) = match by_sub_group {
            true => {
                ("sub_group_reduce_add", "sub_group_barrier(CLK_LOCAL_MEM_FENCE); if (get_sub_group_local_id() == 0)")
            }
            false => ("", ""),
        };
        self.line(place, format!("if (me == 0) {{ atomic_init(&turn, 0); counter = 0; }} {BARRIER}"));
        self.line(place, format!("{{ uint mine = {mine}, sum = {sum_up}(v{OFFER});"));
        self.line(place, format!("  while ({TURN} != mine) {{}}"));
        self.line(place, format!("  v{RESULT} = counter;"));
        self.line(place, format!("  {pass_on} {{ counter = v{RESULT} + sum; {PASS_TURN} }} }}"));
        self.line(place, BARRIER);
        let outcome: Outcome = match (by_sub_group, is_forward) {
            (true, true) => |item, memory| sum(memory, 0..sub_group(item, memory).start),
            (true, false) => |item, memory| sum(memory, sub_group(item, memory).end..item.group_items as usize),
            (false, true) => |item, memory| sum(memory, 0..item.me as usize),
            (false, false) => |item, memory| sum(memory, item.me as usize + 1..item.group_items as usize),
        };
        self.exchange(|| Step::Barrier, constant(1), outcome);
    }
}
